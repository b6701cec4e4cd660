"""As much of CuPy's interface as gokern and the tests use, over the stand-in's memory."""

import contextlib
import ctypes
import itertools
import math
import threading
from types import SimpleNamespace

import numpy as np

from standin import driver

_sides = itertools.cycle([0, 1, 1, 0, 1])  # of an odd length, so that no argument keeps its side
_stream_handles = itertools.count(0x100)


class _Current(threading.local):
    device = 0
    stream = None
    allocator = None  # the pool


_current = _Current()


class Device:
    def __init__(self, id):
        self.id = id

    def __enter__(self):
        self._outer, _current.device = _current.device, self.id

    def __exit__(self, *exception):
        _current.device = self._outer


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else next(_stream_handles)
        self._capturing = False
        self.pooled = []  # the size and the address of each block that was freed during a capture

    def __enter__(self):
        self._outer, _current.stream = _current.stream, self
        return self

    def __exit__(self, *exception):
        _current.stream = self._outer

    def synchronize(self):
        _copy(None, None, 0, self)

    def is_capturing(self):
        return self._capturing

    def begin_capture(self):
        self._capturing = True
        driver.standin_begin_capture(self.ptr)

    def end_capture(self):
        self._capturing = False
        assert driver.standin_end_capture(self.ptr), "the capture was invalidated"
        return SimpleNamespace(launch=lambda: driver.standin_replay(self.ptr))


_null_stream = Stream(null=True)


def _current_stream():
    return _current.stream or _null_stream


class _Cuda(SimpleNamespace):
    @property
    def cublas(self):
        """As in CuPy, the library is loaded only when this is asked for."""
        if self.blas_path is None:
            raise ImportError("there is no cuBLAS")
        return ctypes.CDLL(self.blas_path)


@contextlib.contextmanager
def _using_allocator(allocator):
    outer, _current.allocator = _current.allocator, allocator
    try:
        yield
    finally:
        _current.allocator = outer


cuda = _Cuda(
    Device=Device,
    Stream=Stream,
    get_current_stream=_current_stream,
    using_allocator=_using_allocator,
    malloc_async=lambda size: _Pointer(_Memory(size)),
    blas_path=None,
)


def _copy(destination, source, count, stream=None):
    status = driver.standin_copy(destination, source, count, (stream or _current_stream()).ptr)
    assert status == 0, f"the copy failed with status {status}"


class _Memory:
    """If it is freed during a capture, it stays with the graph."""

    def __init__(self, size):
        self.size, self.device, self.stream = size, Device(_current.device), _current_stream()
        self.ptr = driver.standin_allocate(size, next(_sides)) if size else 0

    def __del__(self):
        if self.ptr:
            driver.standin_free(self.ptr, self.stream.ptr)


class _PooledMemory(_Memory):
    """As in CuPy's pool, a block is handed out again although a graph has recorded its use."""

    def __init__(self, size):
        stream = _current_stream()
        fitting = [block for block in stream.pooled if 0 < size <= block[0]]
        super().__init__(0 if fitting else size)
        if fitting:
            stream.pooled.remove(min(fitting))
            self.size, self.ptr = size, min(fitting)[1]

    def __del__(self):
        if self.stream.is_capturing():
            self.stream.pooled.append((self.size, self.ptr))
        else:
            super().__del__()


class _Pointer:
    def __init__(self, mem, offset=0):
        self.mem, self.offset, self.ptr = mem, offset, mem.ptr + offset

    def __add__(self, offset):
        return _Pointer(self.mem, self.offset + offset)


def _on_host(ufunc):
    return lambda *args: asarray(ufunc(*(x.get() if isinstance(x, ndarray) else x for x in args)))


class ndarray:
    def __init__(self, shape, dtype, memptr, strides):
        self.shape, self.dtype, self.strides = tuple(shape), np.dtype(dtype), tuple(strides)
        self.ndim, self.data, self.device = len(self.shape), memptr, memptr.mem.device

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "data": (self.data.ptr if math.prod(self.shape) else 0, False),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "stream": _current_stream().ptr or 1,
        }

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __int__(self):
        return int(self.get())

    __lt__, __gt__, __eq__ = map(_on_host, (np.less, np.greater, np.equal))
    __and__, __xor__, __invert__ = map(_on_host, (np.bitwise_and, np.bitwise_xor, np.invert))

    def __getitem__(self, i):
        start = self.data + i * self.strides[0]
        return ndarray(self.shape[1:], self.dtype, start, self.strides[1:])

    def get(self):
        if not math.prod(self.shape):
            return np.empty(self.shape, self.dtype)
        memory = np.empty(self.data.mem.size, np.uint8)
        _copy(memory.ctypes.data, self.data.mem.ptr, memory.size)
        return np.ndarray(self.shape, self.dtype, memory, self.data.offset, self.strides).copy()

    def set(self, values):
        _copy(self.data.ptr, values.ctypes.data, values.nbytes)


def empty(shape, dtype, order="C"):
    layout = np.empty(shape, dtype, order)
    allocate = _current.allocator or (lambda size: _Pointer(_PooledMemory(size)))
    return ndarray(layout.shape, dtype, allocate(layout.nbytes), layout.strides)


def asarray(values):
    array = empty(values.shape, values.dtype)
    array.set(np.ascontiguousarray(values))
    return array


def broadcast_to(array, shape):
    strides = np.broadcast_to(np.empty(array.shape, array.dtype), shape).strides
    return ndarray(shape, array.dtype, array.data, strides)
