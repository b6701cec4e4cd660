"""Under a limit on address space or threads, a call works or raises MemoryError.

Each limit gets a forked process of its own, which is much faster than a new interpreter.
"""

import os
import sys
import textwrap

import pytest
from processes import PACKAGE, run, run_quietly
from systems import needs_reserve

resource = pytest.importorskip("resource", reason="needs rlimits")
pytestmark = needs_reserve

PRELUDE = """
import os, pickle, resource, threading, traceback
import numpy as np

MB = 1 << 20
DATA = np.ones(1 << 22, bool)
X = np.ones((200, 200))
WORKED, REFUSED, NOT_LOADED = 0, 10, 11

def mapped():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[0]) * resource.getpagesize()

def writable():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[5]) * resource.getpagesize()

def limit(kind, value):
    resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))

def lift(kind):
    limit(kind, resource.getrlimit(kind)[1])

def become_a_user():
    '''The limit on threads is on all those of one user, and spares root.'''
    if os.getuid() == 0:
        os.setuid(50_000 + os.getppid() % 10_000)

def outcome(body, *args):
    '''What body returns in a child, which must not end in any other way.'''
    if (pid := os.fork()) == 0:
        try:
            os._exit(body(*args))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (WORKED, REFUSED, NOT_LOADED), (body.__name__, args, status)
    return status

def load():
    global gk
    try:
        import gokern as gk
        gk.get_num_threads()
    except MemoryError as error:
        assert isinstance(error, OSError) and "ulimit" in str(error)
        return False
    return True

def work():
    '''Calls that want workers, their scratch, and room in Go's heap.'''
    status = WORKED
    for call in [
        lambda: gk.count_nonzero(DATA) == DATA.size,
        lambda: gk.batched_matmul(X, X)[-1, -1] == 200,
        lambda: gk.nearest(X, X, 3).indices[-1, -1] == 2,
        lambda: litter(300),
    ]:
        try:
            assert call()
        except MemoryError:
            status = REFUSED
    return status

DEEP = np.ones((1,) * 64)

def litter(calls):
    '''Each call leaves some 10 KB for Go's collector.'''
    for _ in range(calls):
        try:
            gk.boolean_mask(DEEP, DEEP, 1)
        except gk.MaskError:
            pass
    return True

def with_newcomers(count, impose):
    '''Work here, and in threads whose first call comes after the limit is imposed.'''
    statuses = [WORKED] * count
    ready, go = threading.Barrier(count + 1), [threading.Lock() for _ in statuses]
    def arrive(i):
        repr(X[0, 0] + X.sum())  # glibc aborts if it has no room for NumPy's thread-local data
        ready.wait()
        with go[i]:
            statuses[i] = work()
    threads = [threading.Thread(target=arrive, args=[i]) for i in range(count)]
    for lock, thread in zip(go, threads):
        lock.acquire()
        thread.start()
    ready.wait()
    impose()
    for lock in go:
        lock.release()
    status = work()
    for thread in threads:
        thread.join()
    return max(status, *statuses)
"""

# NumPy's own threads would count against the limits, and be restarted after every fork.
QUIET_BLAS = {"OPENBLAS_NUM_THREADS": "1"}


def check(script, **variables):
    run_quietly(PRELUDE, script, **QUIET_BLAS, **variables)


def first_call_after(ulimits):
    script = """
        try:
            import gokern
            print(gokern.count_nonzero([1]))
        except MemoryError as error:
            print(isinstance(error, OSError), error)
    """
    python = [sys.executable, "-c", textwrap.dedent(script)]
    command = ["sh", "-c", f'{ulimits} && exec "$@"', "sh", *python]
    return run(command, PYTHONPATH=str(PACKAGE.parent), GOKERN_NUM_THREADS="1", **QUIET_BLAS)


def test_a_first_call_under_ulimit_is_a_memory_error_and_an_oserror():
    output = first_call_after("ulimit -v 1000000")
    assert output.startswith("True cannot load") and "ulimit -v" in output


@pytest.mark.skipif(0 <= resource.getrlimit(resource.RLIMIT_STACK)[1] < 1 << 30, reason="ulimit -s")
def test_large_default_stacks_take_none_of_the_room():
    assert first_call_after("ulimit -s 1000000 && ulimit -v 2500000") == "1\n"


@pytest.mark.parametrize("threads", [1, 8])
def test_address_space_limited_before_the_load(threads):
    script = f"""
        def attempt(room):
            limit(resource.RLIMIT_AS, mapped() + room * MB)
            if not load():
                return NOT_LOADED
            status = work()
            gk.set_num_threads(64)
            return max(status, work())

        needed = 1600 + 72 * {threads}
        rooms = [50, 800, *range(needed - 20, needed + 400, 37), 1 << 16]
        outcomes = [outcome(attempt, room) for room in rooms]
        assert outcomes[0] == NOT_LOADED and outcomes[-1] == WORKED, outcomes
    """
    check(script, GOKERN_NUM_THREADS=str(threads))


@pytest.mark.parametrize("threads", [1, 3, 64])
def test_address_space_limited_after_the_load(threads):
    script = f"""
        def attempt(room):
            assert load()
            gk.set_num_threads({threads})
            status = with_newcomers(4, lambda: limit(resource.RLIMIT_AS, mapped() + room * MB))
            lift(resource.RLIMIT_AS)
            assert work() == WORKED
            return status

        outcomes = [outcome(attempt, room) for room in (-1000, 0, 1, 9, 20, 70, 200, 600, 1 << 16)]
        assert outcomes[0] == REFUSED and outcomes[-1] == WORKED, outcomes
    """
    check(script, GOKERN_NUM_THREADS="1")


def test_data_limited_before_the_load():
    check(
        """
        def attempt(room):
            limit(resource.RLIMIT_DATA, writable() + room * MB)
            return work() if load() else NOT_LOADED

        outcomes = [outcome(attempt, room) for room in (20, 60, 100, 130, 140, 160, 1 << 16)]
        assert outcomes[0] == NOT_LOADED and outcomes[-1] == WORKED, outcomes
    """,
        GOKERN_NUM_THREADS="1",
    )


@pytest.mark.parametrize(("kind", "megabytes"), [("RLIMIT_AS", 60), ("RLIMIT_DATA", 20)])
def test_the_heap_can_grow_when_a_limit_leaves_no_room(kind, megabytes):
    script = f"""
        assert load()
        statm = os.open("/proc/self/statm", os.O_RDONLY)
        resident = lambda: int(os.pread(statm, 99, 0).split()[1]) * resource.getpagesize()
        before = resident()
        limit(resource.{kind}, MB)
        while resident() < before + {megabytes} * MB:
            litter(100)
    """
    check(script, GOKERN_GOGC="off")


def test_data_limited_after_the_load():
    script = """
        def attempt(room):
            assert load()
            gk.set_num_threads(8)
            status = with_newcomers(4, lambda: limit(resource.RLIMIT_DATA, writable() + room * MB))
            lift(resource.RLIMIT_DATA)
            assert work() == WORKED
            return status

        outcomes = [outcome(attempt, room) for room in (-50, 0, 1, 9, 20, 70, 1 << 16)]
        assert outcomes[0] == REFUSED and outcomes[-1] == WORKED, outcomes
    """
    check(script)


def test_a_child_without_room_for_a_runtime_raises_until_it_has_some():
    check("""
        def attempt(room):
            limit(resource.RLIMIT_AS, mapped() + room * MB)
            try:
                gk.count_nonzero(DATA)
                return work()
            except MemoryError as error:
                lift(resource.RLIMIT_AS)
                assert str(pickle.loads(pickle.dumps(error))) == str(error)
                assert work() == WORKED
                return NOT_LOADED

        assert load()
        gk.set_num_threads(2)
        outcomes = [outcome(attempt, room) for room in (0, 900, 1750, 1800, 1900, 1 << 16)]
        assert outcomes[0] == NOT_LOADED and outcomes[-1] == WORKED, outcomes
    """)


def can_change_user():
    if sys.platform != "linux":
        return False
    with open("/proc/self/uid_map") as ranges:
        return os.getuid() == 0 and any(int(line.split()[2]) > 60_000 for line in ranges)


limits_threads = pytest.mark.skipif(
    os.getuid() == 0 and not can_change_user(), reason="no limit on threads applies to root"
)


@limits_threads
@pytest.mark.parametrize("threads_before", [1, 12])
def test_calls_work_when_no_thread_can_be_started(threads_before):
    script = f"""
        def forbid():
            become_a_user()
            limit(resource.RLIMIT_NPROC, 1)
            gk.set_num_threads(64)

        assert load()
        gk.set_num_threads({threads_before})
        assert work() == WORKED and with_newcomers(8, forbid) == WORKED
        try:
            threading.Thread().start()
            print("the limit does not hold")
        except RuntimeError:
            pass
    """
    check(script, GOKERN_GOGC="1")


@limits_threads
def test_threads_limited_before_the_load():
    script = """
        def attempt(threads):
            become_a_user()
            limit(resource.RLIMIT_NPROC, threads)
            return work() if load() else NOT_LOADED

        assert load()
        gk.set_num_threads(64)
        outcomes = [outcome(attempt, threads) for threads in [*range(1, 21), 30, 50, 90]]
        assert outcomes[0] == NOT_LOADED and REFUSED not in outcomes, outcomes
        assert os.getuid() != 0 or outcomes[-1] == WORKED, outcomes
    """
    check(script, GOKERN_GOGC="1")
