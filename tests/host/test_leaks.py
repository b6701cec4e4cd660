"""Calls leave nothing behind, whether they succeed or fail, and an idle process does nothing."""

import textwrap

import pytest
from processes import run_python
from systems import needs_proc, only_on

PRELUDE = """
import _thread, array, ctypes, gc, os, signal, sys, threading, time, tracemalloc
import numpy as np, psutil
import gokern as gk

gk.set_num_threads(2)
A, ROWS = np.arange(12.0).reshape(4, 3) % 5, np.array([True, False, True, True])
LARGE = np.ones((600, 600), np.float32)
LIST, BUFFER, OBJECTS = A.tolist(), array.array("f", [0, 1, 2]), A.astype(object)
WORDS, TIMES = np.array(["a", "", "b" * 40, "c"]), np.arange(4).astype("m8[s]")
OUT, PICKED, FROZEN = np.empty((4, 4)), np.empty((3, 3)), np.broadcast_to(0.0, (4, 4))
W, VI, ORDER, FILL, BIG = np.ones(3), np.eye(3), 2.5, 7.5, 1 << 70
HUGE, MASKED = np.broadcast_to(1.0, (1 << 28, 1)), np.ma.masked_equal(A, 0)
ENDLESS = np.lib.stride_tricks.as_strided(LARGE, (1 << 16,) * 3, (4, 4, 4))

GONE = np.frombuffer((ctypes.c_char * 8).from_address(1 << 13), np.uint8)  # no system maps it

class Exported:
    def __dlpack__(self, **options):
        return A.__dlpack__(**options)

    def __dlpack_device__(self):
        return A.__dlpack_device__()

class Broken:
    def __array__(self, dtype=None, copy=None):
        raise ValueError("broken")

DLPACK, BROKEN = Exported(), Broken()

def failing(kind, call):
    def expect():
        try:
            call()
        except kind:
            return
        raise AssertionError(f"no {kind} on line {call.__code__.co_firstlineno}")
    return expect

def interrupted():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.01, _thread.interrupt_main).start()
    gk.count_nonzero(ENDLESS)

DIRECT = [
    lambda: gk.count_nonzero(A),
    lambda: gk.count_nonzero(TIMES, (0,), keepdims=True),
    lambda: gk.nonzero(A),
    lambda: gk.nonzero(ROWS),
    lambda: gk.argwhere(A, size=20),
    lambda: gk.flatnonzero(A),
    lambda: gk.boolean_mask(A, ROWS, size=5, fill_value=FILL),
    lambda: gk.boolean_mask(WORDS, np.ones(WORDS.shape, bool)),
    lambda: gk.boolean_mask(A, ROWS, out=PICKED),
    lambda: gk.boolean_scatter(PICKED, ROWS, fill_value=FILL),
    lambda: gk.bincount((ROWS, ROWS), A, (2, 3), where=gk.lazy(A[:, 0]) > 0),
    lambda: gk.cdist(A, A, p=ORDER, w=W, dtype=np.float32),
    lambda: gk.cdist(A, A, "mahalanobis", VI=VI, out=OUT),
    lambda: gk.nearest(A, A, 2),
    lambda: gk.farthest_points(A, 2),
    lambda: gk.batched_matmul(W, W),
    lambda: gk.linalg.solve(VI, W),
    lambda: gk.linalg.eigh(VI, "U"),
    lambda: gk.linalg.det(VI),
    failing(np.linalg.LinAlgError, lambda: gk.linalg.cholesky(-VI)),
    lambda: gk.batched_matmul(VI, VI, out=VI.T),
    lambda: gk.set_num_threads(gk.get_num_threads()),
    failing(TypeError, lambda: gk.nonzero(A, what=A)),
    failing(TypeError, lambda: gk.count_nonzero(A, FILL)),
    failing(TypeError, lambda: gk.cdist(A, A, p=LIST)),
    failing(TypeError, lambda: gk.batched_matmul(A, W, dtype=FILL)),
    failing(TypeError, lambda: gk.boolean_mask(TIMES, ROWS, out=W)),
    failing(ValueError, lambda: gk.argwhere(A, size=BIG)),
    failing(ValueError, lambda: gk.batched_matmul(A, A)),
    failing(ValueError, lambda: gk.cdist(A, A, out=FROZEN)),
    failing(ValueError, lambda: gk.nearest(A, A, 5)),
    failing(ValueError, lambda: gk.bincount((ROWS, -1 * ROWS))),
    failing(ValueError, lambda: gk.boolean_mask(A, ROWS, fill_value="x")),
    failing(ValueError, lambda: gk.set_num_threads(0)),
    failing(np.exceptions.AxisError, lambda: gk.count_nonzero(A, 2)),
    failing(gk.MaskError, lambda: gk.boolean_scatter(A, ROWS)),
    failing(MemoryError, lambda: gk.flatnonzero(A, size=1 << 55)),
    failing(MemoryError, lambda: gk.cdist(HUGE, HUGE)),
    failing(np.linalg.LinAlgError, lambda: gk.cdist(FROZEN, FROZEN, "mahalanobis")),
    failing(OSError, lambda: gk.flatnonzero(GONE)),
]
ADAPTED = [
    lambda: gk.count_nonzero(LIST),
    lambda: gk.nonzero(BUFFER),
    lambda: gk.argwhere(OBJECTS, size=3),
    lambda: gk.flatnonzero(MASKED),
    lambda: gk.boolean_mask(DLPACK, ROWS, out=memoryview(PICKED)),
    lambda: gk.boolean_scatter(OBJECTS[1:], ROWS, fill_value=FILL),
    lambda: gk.cdist(LIST, DLPACK, out=OUT),
    lambda: gk.nearest(DLPACK, LIST),
    lambda: gk.bincount((ROWS, [0, 1, 2, 3]), MASKED),
    lambda: gk.batched_matmul(OBJECTS, W),
    lambda: gk.cdist(A[:1], A[:1], np.dot),
    lambda: gk.cdist(A[:1], A[:1], lambda u, v, scale: scale, scale=FILL),
    lambda: gk.boolean_mask(A, OBJECTS),
    lambda: gk.info(),
    failing(TypeError, lambda: gk.boolean_mask(WORDS, WORDS)),
    failing(ValueError, lambda: gk.nonzero(BROKEN)),
    failing(ValueError, lambda: gk.batched_matmul(OBJECTS, LIST)),
    failing(TypeError, lambda: gk.cdist(LIST, A, out=LIST)),
    failing(gk.MaskError, lambda: gk.boolean_mask(DLPACK, BUFFER)),
]
POOLED = [
    lambda: gk.count_nonzero(LARGE, 0),
    lambda: gk.boolean_mask(LARGE, LARGE),
    lambda: gk.nearest(LARGE[:24], LARGE, 3),
    lambda: gk.batched_matmul(LARGE[:24], LARGE),
]
STOPPED = [failing(KeyboardInterrupt, interrupted)]

WATCHED = [
    *(A, ROWS, LARGE, LIST, BUFFER, OBJECTS, WORDS, TIMES, OUT, PICKED, FROZEN, W, VI, ORDER, FILL),
    *(BIG, HUGE, MASKED, ENDLESS, GONE, DLPACK, BROKEN, None, True, False, NotImplemented),
    *(WORDS.dtype, TIMES.dtype, *map(np.dtype, "?BlfdO"), np.float32, np.ndarray, gk.Neighbors),
    *(TypeError, ValueError, MemoryError, OSError, KeyboardInterrupt, gk.MaskError),
]

def descriptors():
    if os.name != "nt":
        return psutil.Process().num_fds()
    # Wine does not count a process's handles, so each is tried.
    is_open, flags = ctypes.windll.kernel32.GetHandleInformation, ctypes.c_ulong()
    return sum(is_open(ctypes.c_void_p(h), ctypes.byref(flags)) for h in range(4, 4096, 4))

def measure():
    gc.collect()
    # Python's cache of attributes holds on to None and to names.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    process = psutil.Process()
    return {
        "resident": process.memory_info().rss,
        "traced": tracemalloc.get_traced_memory()[0],
        "blocks": sys.getallocatedblocks(),
        "objects": len(gc.get_objects()),
        "threads": process.num_threads(),
        "descriptors": descriptors(),
        "references": np.array([sys.getrefcount(x) for x in WATCHED]),
    }

# Go's heap swings by 4 MB between collections, and a joined thread takes a moment to go.
SLACK = {"resident": 8 << 20, "traced": 50_000, "blocks": 200, "objects": 50, "threads": 3,
         "descriptors": 0, "references": 15}
if os.name == "nt":
    SLACK["descriptors"] = 5 * SLACK["threads"]  # the handles that Go keeps for them

def repeat(calls, rounds):
    for _ in range(rounds):
        for call in calls:
            call()

def leaks(calls, rounds):
    '''What changes over the rounds, once caches and pools have filled.'''
    repeat(calls, rounds // 10 + 1)
    measure()
    before = measure()
    repeat(calls, rounds)
    after = measure()
    growth = {name: after[name] - before[name] for name in SLACK}
    growth["references"] = abs(growth["references"]).max()  # a lost one is as bad
    return {name: int(grown) for name, grown in growth.items() if grown > SLACK[name]}

def in_a_thread(call):
    thread = threading.Thread(target=call)
    thread.start()
    thread.join()

def state():
    '''Idle, if there soon comes a pause in which no other thread runs or wakes.'''
    import resource
    def spent():
        whole, own = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_THREAD])
        return np.array([time.process_time() - time.thread_time(), whole.ru_nvcsw - own.ru_nvcsw])
    for _ in range(8):
        before = spent()
        time.sleep(0.25)
        seconds, wakeups = spent() - before
        if seconds < 0.001 and wakeups == 0:
            return "idle"
    return "busy"
"""


def output(script):
    return run_python(PRELUDE + textwrap.dedent(script), OPENBLAS_NUM_THREADS="1").strip()


def test_a_million_calls_leak_nothing():
    assert output("print(leaks(DIRECT, 1_000_000 // len(DIRECT) + 1))") == "{}"


@pytest.mark.parametrize(
    ("calls", "rounds"), [("DIRECT + ADAPTED", 1000), ("POOLED", 500), ("STOPPED", 20)]
)
def test_no_route_leaks(calls, rounds):
    assert output(f"tracemalloc.start(); print(leaks({calls}, {rounds}))") == "{}"


def test_threads_that_make_one_call_leak_nothing():
    script = "print(leaks([lambda: in_a_thread(DIRECT[0]), lambda: in_a_thread(POOLED[0])], 2500))"
    assert output(script) == "{}"


@only_on("windows", "elsewhere Go keeps a thread attached by itself")
def test_a_thread_stays_attached_between_calls():
    """Go holds a handle to each thread that is attached."""
    script = """
        def first_call():
            before = descriptors()
            DIRECT[0]()
            print(descriptors() > before)

        for _ in range(3):
            in_a_thread(DIRECT[0])
        time.sleep(0.5)  # for the last one to detach
        in_a_thread(first_call)
    """
    assert output(script) == "True"


def test_each_measurement_sees_a_planted_leak():
    script = """
        kept, malloc = [], ctypes.pythonapi.PyMem_RawMalloc
        malloc.restype, malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
        tracemalloc.start()
        for name, leak in {
            "resident": lambda: ctypes.memset(malloc(100_000), 1, 100_000),
            "traced": lambda: kept.append(np.empty(100)),
            "blocks": lambda: kept.extend([object(), object()]),
            "objects": lambda: kept.append([]),
            "threads": lambda: threading.Thread(target=time.sleep, args=[999], daemon=True).start(),
            "descriptors": lambda: os.dup(1),
            "references": lambda: ctypes.pythonapi.Py_IncRef(ctypes.py_object(A)),
        }.items():
            print(name in leaks([leak], 200))
    """
    assert output(script).split() == ["True"] * 7


@needs_proc
def test_an_idle_process_uses_no_cpu():
    script = """
        gk.set_num_threads(8)
        repeat(POOLED + DIRECT, 100)
        print(state())
        def tick():
            while True:
                time.sleep(0.1)
        threading.Thread(target=tick, daemon=True).start()
        print(state())
    """
    assert output(script).split() == ["idle", "busy"]
