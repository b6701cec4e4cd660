"""Forked children of C programs and of Python."""

import textwrap

import pytest
from processes import copy_package, run, run_python, run_quietly
from systems import needs_second_runtime, needs_unix, only_on

from tests.c.harness import HERE, cases_of, compile_program

pytestmark = needs_unix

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


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("fork"))


@needs_second_runtime
@pytest.mark.parametrize("case", cases_of(SOURCE))
def test_from_c(program, case, tmp_path):
    assert "1 passed" in run([program, case], cwd=tmp_path)


@needs_second_runtime
def test_children_and_grandchildren_inherit_the_thread_count():
    script = """
        def descend(depth):
            assert work() and gk.get_num_threads() == 5 - depth
            gk.set_num_threads(4 - depth)
            if depth < 3:
                in_child(lambda: descend(depth + 1))
            assert gk.get_num_threads() == 4 - depth

        gk.set_num_threads(5)
        descend(0)
    """
    run_quietly(PRELUDE, script)


@needs_second_runtime
def test_a_child_has_worker_threads_again():
    script = """
        def work_until_shared():
            while (others := time.process_time() - time.thread_time()) < 0.2:
                gk.count_nonzero(ENDLESS[0, :1024])
            assert others > time.thread_time() / 10

        gk.set_num_threads(2)
        work()
        in_child(work_until_shared)
    """
    run_quietly(PRELUDE, script)


@needs_second_runtime
def test_500_forks_while_other_threads_are_inside_calls():
    script = """
        finished = threading.Event()

        def keep_busy(call):
            while not finished.is_set():
                call()

        def come_and_go():
            thread = threading.Thread(target=count)
            thread.start()
            thread.join()
            gk.set_num_threads(2)

        def count():
            assert gk.count_nonzero(DATA[: 1 << 20]) == 3 << 18

        threads = [threading.Thread(target=keep_busy, args=[f]) for f in (count, come_and_go)]
        for thread in threads:
            thread.start()
        try:
            for _ in range(500):
                in_child(count)
        finally:
            finished.set()
    """
    run_quietly(PRELUDE, script, timeout=300)


@needs_second_runtime
def test_a_thread_that_has_called_gokern_may_fork():
    script = """
        thread = threading.Thread(target=lambda: work() and in_child(work))
        thread.start()
        thread.join()
    """
    run_quietly(PRELUDE, script)


@needs_second_runtime
def test_a_signal_handler_may_fork_in_the_middle_of_a_call():
    script = """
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
    """
    run_quietly(PRELUDE, script)


@needs_second_runtime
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
    run_quietly(PRELUDE, script, PYTHONPATH=str(tmp_path))


def test_a_child_that_is_forked_before_the_first_call_works():
    run_quietly(PRELUDE, "in_child(work); work()")


@only_on("posix", "a child has a runtime of its own elsewhere")
def test_a_child_that_cannot_have_a_runtime_says_so_at_once():
    script = """
        def refused():
            for call in [work, work, lambda: gk.set_num_threads(2)]:
                try:
                    call()
                    raise AssertionError
                except OSError as error:
                    assert "spawn" in str(error)

        work()
        threading.Thread(target=gk.count_nonzero, args=[ENDLESS], daemon=True).start()
        for _ in range(20):
            in_child(lambda: (refused(), in_child(refused)))
        work()
    """
    run_quietly(PRELUDE, script)


@pytest.mark.parametrize(
    ("parent", "child"),
    [
        pytest.param("work()", "work()", marks=needs_second_runtime),
        ("pass", "work()"),
        ("work()", "pass"),
    ],
)
def test_a_child_that_is_forked_from_a_thread_ends_when_that_returns(parent, child):
    script = f"""
        def fork():
            {parent}
            if pid := os.fork():
                print(os.waitpid(pid, 0)[1])
            else:
                {child}

        thread = threading.Thread(target=fork)
        thread.start()
        thread.join()
    """
    assert run_python(PRELUDE + textwrap.dedent(script), timeout=30) == "0\n"


@pytest.mark.parametrize(
    "case",
    ["with_the_first_runtime", pytest.param("with_a_second_runtime", marks=needs_second_runtime)],
)
def test_a_process_ends_with_its_last_thread_and_no_sooner(case, tmp_path):
    assert "1 passed" in run([compile_program(HERE / "exit.c", tmp_path), case])
