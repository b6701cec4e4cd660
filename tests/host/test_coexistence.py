"""gokern beside the rest of a process: its threads, its signal handlers, its children, its exit."""

import textwrap

import pytest
from processes import run_python, run_quietly
from systems import needs_second_runtime, needs_unix

PRELUDE = """
import faulthandler, os, signal, sys, threading, time
import numpy as np
import gokern as gk

X = np.random.default_rng(0).random((300, 200), np.float32)
BITS = np.arange(1 << 21) % 3 == 0
CALLS = [
    lambda: gk.count_nonzero(X[0]),
    lambda: gk.count_nonzero(BITS),
    lambda: gk.flatnonzero(BITS),
    lambda: gk.boolean_mask(BITS, BITS),
    lambda: gk.cdist(X, X),
    lambda: gk.nearest(X[:4], X, 5).indices,
    lambda: gk.nearest(X[:3, :4], X.reshape(-1, 4), 5).indices,
    lambda: gk.farthest_points(X.reshape(5, -1, 3), 300),
    lambda: gk.batched_matmul(X, X.T),
]
WANTED = [call() for call in CALLS]

def work(rounds=1):
    for _ in range(rounds):
        for call, want in zip(CALLS, WANTED):
            assert np.array_equal(call(), want)
    return True
"""


def test_many_threads_call_while_the_thread_count_changes():
    script = """
        threads = [threading.Thread(target=work, args=[12]) for _ in range(24)]
        for thread in threads:
            thread.start()
        changes = 0
        while any(thread.is_alive() for thread in threads):
            gk.set_num_threads([1, 2, 7, 3, 32][changes % 5])
            changes += 1
            time.sleep(0.0002)
        assert changes > 5
    """
    run_quietly(PRELUDE, script, GOKERN_GOGC="10")


@pytest.mark.parametrize(
    "method",
    [*(pytest.param(name, marks=needs_second_runtime) for name in ["fork", "forkserver"]), "spawn"],
)
def test_a_multiprocessing_pool_works_after_a_call(method, tmp_path):
    (tmp_path / "tasks.py").write_text(PRELUDE)
    script = f"""
        import multiprocessing
        from tasks import work

        context = multiprocessing.get_context({method!r})
        if {method == "forkserver"}:
            context.set_forkserver_preload(["tasks"])  # so that the server has a runtime too
        with context.Pool(2, maxtasksperchild=1) as pool:
            assert pool.map(work, [1] * 4, chunksize=1) == [True] * 4
    """
    run_quietly(script, cwd=tmp_path)


@pytest.mark.parametrize("ending", ["pass", "sys.exit(3)", "os._exit(3)"])
def test_python_can_exit_while_daemon_threads_enter_and_leave_calls(ending):
    script = f"""
        for _ in range(4):
            threading.Thread(target=work, args=[1 << 60], daemon=True).start()
        work(3)
        {ending}
    """
    source = PRELUDE + textwrap.dedent(script)
    assert run_python(source, status=0 if ending == "pass" else 3) == ""


@needs_unix
@pytest.mark.parametrize("early", ["1", ""], ids=["before the first call", "after it"])
def test_calls_work_under_faulthandler_and_a_storm_of_signals(early):
    script = """
        faulthandler.enable()
        faulthandler.register(signal.SIGUSR2, open(os.devnull, "w"), all_threads=False)
        seen = set()
        handled = {signal.SIGALRM, signal.SIGPROF, signal.SIGUSR1, signal.SIGCHLD, signal.SIGURG}
        for number in handled:
            signal.signal(number, lambda number, _: seen.add(number))
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
        signal.setitimer(signal.ITIMER_PROF, 0.0005, 0.0005)

        gk.set_num_threads(4)
        caller = threading.Thread(target=work, args=[40])
        caller.start()
        while caller.is_alive() or seen != handled:
            for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD, signal.SIGURG):
                os.kill(os.getpid(), number)
            work()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)
    """
    run_quietly(PRELUDE, script, PYTHONFAULTHANDLER=early, GOKERN_GOGC="10")
