"""gokern and PyTorch share a process, whichever comes first."""

import pytest
from processes import run_quietly

SCRIPT = """
import os, signal, threading
import numpy as np

def work():
    x = torch.ones(300, 300)
    for _ in range(20):  # each pool starts while the other's threads still spin
        assert torch.equal(gokern.batched_matmul(x, x), x @ x)

torch.set_num_threads(2)
gokern.set_num_threads(2)
thread = threading.Thread(target=work)
thread.start()
work()
thread.join()

signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    gokern.batched_matmul(*[torch.ones(1).expand(1 << 45)] * 2)
except KeyboardInterrupt:
    work()

mapped = np.memmap("data", mode="w+", shape=1 << 23)
os.truncate("data", 0)
try:
    print(gokern.count_nonzero(mapped))
except OSError:
    pass

if (pid := os.fork()) == 0:
    os._exit(0 if gokern.count_nonzero(np.ones(1 << 22)) == 1 << 22 else 1)
assert os.waitpid(pid, 0)[1] == 0
"""


@pytest.mark.parametrize("order", ["gokern, torch", "torch, gokern"])
def test_threads_interrupts_faults_and_forks_work(order, tmp_path):
    run_quietly(f"import {order}", SCRIPT, cwd=tmp_path)
