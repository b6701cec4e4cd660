"""Long calls let other threads run and can be stopped, and vanished memory is an exception.

Each test has a process of its own, since a failure here is a hang or a crash.
"""

import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, signal, sys, threading
import numpy as np
import gokern as gk

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
gk.set_num_threads(2)

def windows(*shape, dtype=np.float32):
    '''A huge array whose rows overlap in a small buffer.'''
    buffer = np.random.default_rng(0).integers(0, 9, sum(shape), np.uint8).astype(dtype)
    return np.lib.stride_tricks.as_strided(buffer, shape, buffer.strides * len(shape))

def once_the_gil_is_released(action):
    '''Run action in a thread, which Python will not switch to by itself.'''
    sys.setswitchinterval(1000)
    ready = threading.Event()
    threading.Thread(target=lambda: (ready.wait(), action()), daemon=True).start()
    ready.set()

def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)
"""

# Each would run for many minutes at the least.
ENDLESS = {
    "count_nonzero": "windows(2**16, 2**16, 2**16, dtype=np.uint8),",
    "cdist": "windows(2**13, 2**19), windows(2**13, 2**19)",
    "nearest": "windows(2**20, 64), windows(2**21, 64)",
    "batched_matmul": "windows(2**13, 2**19), windows(2**19, 2**13)",
}


def run_python(code):
    process = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.splitlines()


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_a_call_and_the_next_one_works(name):
    assert run_python(f"""
        arrays = {ENDLESS[name]}
        once_the_gil_is_released(press_ctrl_c)
        try:
            gk.{name}(*arrays)
        except KeyboardInterrupt:
            print(gk.count_nonzero(np.arange(1 << 22)))
    """) == [str((1 << 22) - 1)]


def test_a_handler_may_call_gokern_and_let_the_call_go_on():
    assert run_python(f"""
        counts = []
        def handler(number, frame):
            counts.append(int(gk.count_nonzero(np.ones(1 << 22, bool))))
            if len(counts) == 3:
                raise TimeoutError
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        signal.signal(signal.SIGALRM, handler)
        arrays = {ENDLESS["count_nonzero"]}
        once_the_gil_is_released(lambda: signal.setitimer(signal.ITIMER_REAL, 0.01))
        try:
            gk.count_nonzero(*arrays)
        except TimeoutError:
            print(counts)
    """) == [str([1 << 22] * 3)]


def test_ctrl_c_works_in_a_child_forked_from_another_thread():
    assert run_python(f"""
        arrays = {ENDLESS["count_nonzero"]}
        def fork():
            if child := os.fork():
                print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
                return
            signal.alarm(100)  # ends a child that cannot be interrupted
            once_the_gil_is_released(press_ctrl_c)
            try:
                gk.count_nonzero(*arrays)
            except KeyboardInterrupt:
                os._exit(7)
        thread = threading.Thread(target=fork)
        thread.start()
        thread.join()
    """) == ["7"]


def test_python_can_exit_while_a_daemon_thread_computes():
    assert run_python(f"""
        arrays = {ENDLESS["count_nonzero"]}
        sys.setswitchinterval(1000)
        entered = threading.Event()
        def compute():
            entered.set()
            gk.count_nonzero(*arrays)
        threading.Thread(target=compute, daemon=True).start()
        entered.wait()
        print("alongside")
    """) == ["alongside"]


def test_a_tiny_call_keeps_the_gil():
    assert run_python("""
        a, switches = np.ones((4, 4)), []
        once_the_gil_is_released(lambda: switches.append(1))
        for _ in range(5000):
            gk.count_nonzero(a), gk.nonzero(a), gk.boolean_mask(a, a)
            gk.cdist(a, a), gk.batched_matmul(a, a)
        print(len(switches))
    """) == ["0"]


@pytest.mark.parametrize("rows", [8, 1 << 16], ids=["on the caller", "on the workers"])
def test_a_truncated_memmap_is_an_oserror(rows, tmp_path):
    calls = [
        "gk.count_nonzero(a)",
        "gk.nonzero(a)",
        "gk.boolean_mask(a, np.arange(len(a)) % 2)",
        "gk.boolean_scatter(np.ones(a.shape), np.ones(len(a)), out=a)",
        "gk.cdist(a, np.ones((8, 16)))",
        "gk.nearest(np.ones((8, 16)), a)",
        "gk.batched_matmul(a, np.ones((16, 16)))",
    ]
    assert run_python(f"""
        path = {str(tmp_path / "shrinks")!r}
        a = np.memmap(path, np.float64, "w+", shape=({rows}, 16))
        os.truncate(path, a.nbytes // 2 // os.sysconf("SC_PAGESIZE") * os.sysconf("SC_PAGESIZE"))
        for call in {calls}:
            try:
                eval(call)
            except OSError:
                print(call)
        print(gk.count_nonzero(np.ones(1 << 22)))
    """) == [*calls, str(1 << 22)]
