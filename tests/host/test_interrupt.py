"""Long calls let other threads run and can be stopped, and vanished memory is an exception.

Each test has a process of its own, since a failure here is a hang or a crash.
"""

import textwrap

import processes
import pytest
from distances import METRICS
from systems import needs_second_runtime, needs_unix

PRELUDE = """
import _thread, os, signal, sys, threading, time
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
    if os.name == "nt":
        signal.raise_signal(signal.SIGINT)  # as the C runtime does for the console's event
    else:
        os.kill(os.getpid(), signal.SIGINT)

def keep_pressing_ctrl_c():
    while True:
        time.sleep(0.005)
        _thread.interrupt_main()
"""

# Each would run for many minutes at the least.
ENDLESS = {
    "count_nonzero": "windows(2**16, 2**16, 2**16, dtype=np.uint8),",
    "bincount": "windows(2**16, 2**16, 2**16, dtype=np.uint8),",
    "cdist": "windows(2**13, 2**19), windows(2**13, 2**19)",
    "nearest": "windows(2**20, 64), windows(2**21, 64)",
    "batched_matmul": "windows(2**13, 2**19), windows(2**19, 2**13)",
}


def run_python(code, **options):
    return processes.run_python(PRELUDE + textwrap.dedent(code), **options).splitlines()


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


# A handler runs whenever a call polls, so the longest time between two of its runs is the
# longest that Ctrl-C would wait. It is measured as CPU time, which load does not stretch.
STOPWATCH = """
def ones(*shape, dtype=np.float32):
    return np.broadcast_to(np.ones((), dtype), shape)

def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)

def two_ends(n):
    mask = np.zeros(n, bool)
    mask[[0, -1]] = True
    return mask

def ignore(*_):
    pass

signal.signal(signal.SIGINT, ignore)
threading.Thread(target=keep_pressing_ctrl_c, daemon=True).start()

def longest_wait(call, patience):
    '''Let Ctrl-C through once `patience` seconds of the call have passed.'''
    times = [time.process_time()]
    def tick(*_):
        times.append(time.process_time())
        if times[-1] - times[0] > patience:
            signal.signal(signal.SIGINT, ignore)
            raise KeyboardInterrupt
    try:
        signal.signal(signal.SIGINT, tick)
        call()
        signal.signal(signal.SIGINT, ignore)
    except KeyboardInterrupt:
        pass
    times.append(time.process_time())
    assert gk.count_nonzero(ones(1 << 22)) == 1 << 22
    return np.diff(times).max()
"""

PROMPT = 0.4  # seconds


def slow_to_stop(calls, patience=0.02, threads=1, **variables):
    """The calls that would leave Ctrl-C waiting. Their arguments are made beforehand."""
    script = f"""
        gk.set_num_threads({threads})
        for call in {list(calls)}:
            function, arguments = call.split("(", 1)
            args, kwargs = eval("(lambda *args, **kwargs: (args, kwargs))(" + arguments)
            wait = longest_wait(lambda: eval(function)(*args, **kwargs), {patience})
            if wait > {PROMPT}:
                print(f"{{call}}: {{wait:.1f}} s")
    """
    return run_python(STOPWATCH + textwrap.dedent(script), **variables)


def test_the_stopwatch_sees_a_call_that_does_not_poll():
    script = """
        n = 1 << 24
        while longest_wait(lambda: ones(n).sum(), 0.02) < {} and n < 1 << 36:
            n *= 2
        print(n < 1 << 36)
    """
    assert run_python(STOPWATCH + textwrap.dedent(script.format(PROMPT))) == ["True"]


PATHS = [
    "gk.count_nonzero(windows(2**20, 2**20, 3), (0, 1))",
    "gk.count_nonzero(windows(2**20, 2**10, 2**10), 1)",
    "gk.count_nonzero(windows(2**20, 2**20)[::2].T, 0)",
    "gk.count_nonzero(ones(2**27, 2), 1)",
    "gk.nonzero(ones(2**33), size=1)",
    "gk.argwhere(windows(2**16, 2**17 + 1)[:, ::2], size=1)",
    "gk.flatnonzero(ones(2), size=2**27)",
    "gk.boolean_mask(ones(2**33), ones(2**33), size=1)",
    "gk.boolean_mask(ones(2, 2**28), [True, False])",
    "gk.boolean_mask(ones(2**27, 3), [True, False, True], 1)",
    "gk.boolean_scatter(ones(1, 2**27), [True, False])",
    "gk.bincount(windows(2**20, 2**20, dtype='i8'), minlength=2**24)",
    "gk.bincount(windows(2**20, dtype='i2'), windows(2**20, 2**20))",
    "gk.bincount(ones(2**40, dtype='?'), where=False)",
    "gk.bincount(windows(2**23, 2, dtype='u1'), axis=1)",
    "gk.batched_matmul(ones(2**45), ones(2**45))",
    "gk.batched_matmul(ones(2**45, dtype='?'), ones(2**45, 3, dtype='c16'))",
    "gk.batched_matmul(ones(2**12, 2**30, dtype='i1'), ones(2**30))",
    "gk.batched_matmul(ones(2**24, 2, 2**10), ones(2**24, 2**10, 2))",
    "gk.batched_matmul(ones(2**14, 0), ones(0, 2**14))",
    "gk.linalg.det(ones(2**24, 30, 30))",
    "gk.linalg.eigvalsh(windows(2**22, 12, 12))",
    "gk.linalg.solve(np.eye(32), ones(32, 2**22))",
    "gk.linalg.det(ones(2**22, 64, 64, dtype='c16'))",
    "gk.cdist(ones(2**14, 0), ones(2**14, 0))",
    "gk.cdist(ones(0, 2**26), ones(0, 2**26), w=ones(2**26, dtype='>f2'))",
    "gk.cdist(windows(30, 2**22), windows(300, 2**22), V=ones(2**22), metric='se')",
    "gk.cdist(ones(2**22, 2, 2**10), ones(2, 2**10), 'seuclidean')",
    "gk.cdist(ones(2**25, 256), ones(1, 256), 'mahalanobis')",
    "gk.cdist(ones(48, 2**13), ones(48, 2**13), 'mahalanobis', VI=ones(2**13, 2**13))",
    "gk.nearest(ones(1, 1), ones(2**45, 1))",
    "gk.nearest(ones(256, 512), ones(2**40, 512), 8)",
    "gk.nearest(ones(2**24, 1, 8), ones(2**24, 20, 8))",
    "gk.farthest_points(ones(2**27, 3), 1000)",
    "gk.farthest_points(ones(2**20, 256), 1000)",
    "gk.farthest_points(ones(2**26, 40, 2), 2)",
    "gk.farthest_points(noise(30_000, 64), 30_000)",
    "gk._core.run('cdist_gradient', None, ones(99, 256), ones(2**30, 256), "
    "ones(99, 2**30), ones(99, 2**30), 3)",
]


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_is_prompt_on_every_path(threads):
    assert slow_to_stop(PATHS, threads=threads) == []


def test_ctrl_c_is_prompt_for_every_metric():
    options = [repr(name) for name in METRICS if name not in ("seuclidean", "mahalanobis")]
    calls = [
        call.format(option)
        for option in [*options, "p=0", "p=2.5"]
        for call in [
            "gk.cdist(ones(2, 2**40), ones(3, 2**40), {})",
            "gk.nearest(ones(200, 4096), ones(2**30, 4096), 3, {})",
        ]
    ]
    # The portable kernels are the slowest.
    assert slow_to_stop(calls, GOKERN_ISA="portable") == []


def test_ctrl_c_is_prompt_in_the_later_stages_of_a_call():
    calls = [
        "gk.cdist(ones(160, 3000), ones(160, 3000), 'mahalanobis', VI=np.eye(3000) + 1)",
        "gk.cdist(noise(1, 2000), noise(2200, 2000), 'mahalanobis')",
        "gk.nearest(noise(1, 1), noise(2**24, 1), 2**24)",
        "gk.boolean_mask(ones(500, 2**30, 1024), two_ends(2**30), 1)",
    ]
    assert slow_to_stop(calls, patience=2) == []


def test_a_handler_may_call_gokern_and_let_the_call_go_on():
    assert run_python(f"""
        counts = []
        def handler(number, frame):
            counts.append(int(gk.count_nonzero(np.ones(1 << 22, bool))))
            if len(counts) == 3:
                raise TimeoutError
            threading.Timer(0.01, press_ctrl_c).start()
        signal.signal(signal.SIGINT, handler)
        arrays = {ENDLESS["count_nonzero"]}
        once_the_gil_is_released(press_ctrl_c)
        try:
            gk.count_nonzero(*arrays)
        except TimeoutError:
            print(counts)
    """) == [str([1 << 22] * 3)]


@needs_second_runtime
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


@needs_unix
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
