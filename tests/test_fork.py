"""Forked children of C programs and of Python."""

import textwrap

import pytest

from tests.c.harness import HERE, cases_of, compile_program, copy_package, run, run_python

SOURCE = HERE / "fork.c"

PRELUDE = """
import os, signal, threading, time, traceback
import numpy as np
import gokern as gk

DATA = np.arange(1 << 22, dtype=np.int32) % 4
ENDLESS = np.lib.stride_tricks.as_strided(DATA, (1 << 16,) * 3, (4, 4, 4))

def work(_=None):
    assert gk.count_nonzero(DATA) == 3 << 20
    assert np.array_equal(gk.flatnonzero(DATA), np.flatnonzero(DATA))
    return True

def in_child(body):
    if (pid := os.fork()) == 0:
        try:
            body()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
"""


def passes(script, **options):
    """Whether the script reaches its end, once, and has nothing else to say."""
    return run_python(f"{PRELUDE}{textwrap.dedent(script)}\nprint('end')", **options) == "end\n"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("fork"))


@pytest.mark.parametrize("case", cases_of(SOURCE))
def test_from_c(program, case, tmp_path):
    assert "1 passed" in run([program, case], cwd=tmp_path)


def test_children_and_grandchildren_inherit_the_thread_count():
    assert passes("""
        def descend(depth):
            assert work() and gk.get_num_threads() == 5 - depth
            gk.set_num_threads(4 - depth)
            if depth < 3:
                in_child(lambda: descend(depth + 1))
            assert gk.get_num_threads() == 4 - depth

        gk.set_num_threads(5)
        descend(0)
    """)


def test_a_child_has_worker_threads_again():
    assert passes("""
        def work_until_shared():
            while (others := time.process_time() - time.thread_time()) < 0.2:
                gk.count_nonzero(ENDLESS[0, :1024])
            assert others > time.thread_time() / 10

        gk.set_num_threads(2)
        work()
        in_child(work_until_shared)
    """)


def test_a_multiprocessing_pool_works_after_a_call():
    assert passes("""
        import multiprocessing

        work()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            assert all(pool.map(work, range(6)))
    """)


def test_fork_while_another_thread_is_inside_a_call():
    assert passes("""
        finished = threading.Event()

        def keep_busy():
            while not finished.is_set():
                gk.count_nonzero(DATA)

        thread = threading.Thread(target=keep_busy, daemon=True)
        thread.start()
        for _ in range(10):
            in_child(work)
        finished.set()
        thread.join()
    """)


def test_a_thread_that_has_called_gokern_may_fork():
    assert passes("""
        thread = threading.Thread(target=lambda: work() and in_child(work))
        thread.start()
        thread.join()
    """)


def test_a_signal_handler_may_fork_in_the_middle_of_a_call():
    assert passes("""
        def fork(*_):
            global pid
            if pid := os.fork():
                raise TimeoutError

        work()
        signal.signal(signal.SIGVTALRM, fork)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        try:
            gk.count_nonzero(ENDLESS)
        except TimeoutError:
            assert os.waitpid(pid, 0)[1] == 0
        except RuntimeError as error:
            os._exit(0 if pid == 0 and "forked" in str(error) and work() else 1)
        assert pid and work()
    """)


@pytest.mark.parametrize("replacement", [None, b"a later release"])
def test_a_child_runs_the_parents_library_after_an_upgrade(tmp_path, replacement):
    library = copy_package(tmp_path) / "libgokern_go.so"
    script = f"""
        work()
        assert {str(library)!r} in open("/proc/self/maps").read()
        os.remove({str(library)!r})
        if {replacement!r}:
            with open({str(library)!r}, "wb") as file:
                file.write({replacement!r})
        in_child(lambda: work() and in_child(work))
    """
    assert passes(script, PYTHONPATH=str(tmp_path))
