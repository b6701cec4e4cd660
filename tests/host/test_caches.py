"""What the extension remembers between calls, when many threads fill and replace it at once.

With the GIL they take turns. tests/install repeats this on free-threaded Python.
"""

import ctypes
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from processes import run_quietly

from gokern import _core

THREADS = 16


def test_threads_make_the_first_calls_together():
    run_quietly(f"""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        import ml_dtypes, numpy as np, gokern as gk

        start = threading.Barrier({THREADS})
        index = gk.Index(np.arange(100.0)[:, None])

        def work(n):
            ones = np.ones((n, n), ml_dtypes.bfloat16)
            start.wait()
            for _ in range(200):
                product = gk.batched_matmul(ones, ones)
                assert product.dtype == ones.dtype and (product == n).all()
                assert gk.flatnonzero([0] * n + [1]).tolist() == [n]
                assert index.nearest([[n + 0.25]]).indices.item() == n

        with ThreadPoolExecutor({THREADS}) as pool:
            list(pool.map(work, range(1, {THREADS} + 1)))
    """)


Describe = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
CAPSULE_NAME = b"dlpack_exchange_api"


class ExchangeTable(ctypes.Structure):
    """DLPack's table of C functions for an array type."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("unused", ctypes.c_void_p * 4),
        ("describe", Describe),
    )


class Library:
    def describe(self, array):
        a = array.data
        return a.ctypes.data, _core.DTYPE_CODES["int8"], 1, a.shape, a.strides, -1


def test_each_array_type_gets_its_own_exchange_table():
    start = threading.Barrier(THREADS)
    tables = []  # DLPack promises that a table outlives every call

    def work(n):
        asked = []
        # It declines, which leaves the array to the Library.
        table = ExchangeTable((1, 0), describe=Describe(lambda array, _: asked.append(array) or -1))
        tables.append(table)
        capsule = new_capsule(ctypes.addressof(table), CAPSULE_NAME, None)
        members = {"__dlpack_c_exchange_api__": capsule, "data": np.ones((2, n), "i1")}
        array, library, calls = type("Array", (), members)(), Library(), 5000
        start.wait()
        for _ in range(calls):
            assert _core.plan("count_nonzero", library, array, axis=0) == (n,)
        assert asked == [array] * calls
        asked.clear()
        return weakref.ref(type(array))

    with ThreadPoolExecutor(THREADS) as pool:
        types = list(pool.map(work, range(1, THREADS + 1)))

    # The last type is remembered until another takes its place.
    _core.plan("count_nonzero", Library(), type("Array", (), {"data": np.ones(1, "i1")})())
    gc.collect()
    assert not any(reference() for reference in types)
