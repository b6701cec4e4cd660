"""CuPy's arrays, as inputs and as results. CuPy is never imported here."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from gokern import _core
from gokern._fallbacks.conditions import evaluate
from gokern._inputs.conditions import Condition, arrays_in
from gokern._inputs.libraries import library_of
from gokern._libraries import cuda, dtypes
from gokern._types import Arguments, Array, Description, Shape

_MAY_CALL_CUBLAS = {"batched_matmul", "cdist", "nearest"}


class CuPy:
    """The `Library` of CuPy's arrays."""

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def describe(self, array: Any, /) -> Description:
        address, _ = array.__cuda_array_interface__["data"]
        size = array.dtype.itemsize
        if any(n > 1 and s % size for n, s in zip(array.shape, array.strides, strict=True)):
            raise NotImplementedError(
                f"the strides {array.strides} are not multiples of the item size, {size}, "
                "as the CUDA kernels need"
            )
        strides = tuple(stride // size for stride in array.strides)
        return address, self.dtype_code(array.dtype), size, array.shape, strides, array.device.id

    def max_threads(self) -> int:
        return 0

    def stream(self, device: int, /) -> int:
        with self.cupy.cuda.Device(device):
            return int(self.cupy.cuda.get_current_stream().ptr)

    def empty(self, shape: Shape, strides: Shape, code: int, like: Any, device: int, /) -> Any:
        dtype = np.dtype(dtypes.NAMES[code]) if like is None else like.dtype
        with self.cupy.cuda.Device(device):
            return self.cupy.empty(shape, dtype, order="F" if strides and strides[-1] > 1 else "C")

    def workspace(self, size: int, device: int, /) -> Any:
        with self.temporaries(device):
            return self.cupy.empty((size,), np.uint8)

    @contextlib.contextmanager
    def temporaries(self, device: int) -> Iterator[None]:
        """Allocate what a call frees before it returns.

        A captured graph goes on using that memory, which CuPy's pool would hand out again. So
        during a capture it is allocated in the stream, which makes it the graph's own.
        """
        cuda = self.cupy.cuda
        with cuda.Device(device):
            if cuda.get_current_stream().is_capturing():
                with cuda.using_allocator(cuda.malloc_async):
                    yield
            else:
                yield

    def element(self, value: Any, like: Any, /) -> Array:
        return np.array(value, like.dtype).reshape(())

    def dtype_code(self, dtype: Any, /) -> int:
        return dtypes.code_of(dtype) if np.dtype(dtype).isnative else dtypes.OPAQUE


@functools.cache
def _load_cublas() -> None:
    """CuPy loads its cuBLAS only on demand, and from where gokern could not find it."""
    with contextlib.suppress(ImportError):  # gokern's own kernels then serve
        _ = sys.modules["cupy"].cuda.cublas


def run(name: str, arguments: Arguments, keys: list[str]) -> Any:
    """The kernels refuse any array that is not CuPy's."""
    cupy = sys.modules["cupy"]
    cuda.require_operation(name)
    if name in _MAY_CALL_CUBLAS:
        _load_cublas()
    if "mask" in keys and cuda.scatters_scalar(name, arguments):
        shape = cuda.shape_of_values(arguments)
        with arguments["mask"].device:
            arguments["values"] = cupy.broadcast_to(cupy.asarray(arguments["values"]), shape)
    return cuda.require_kernel(name, _core.run(name, CuPy(cupy), **arguments))


def as_bools(name: str, condition: Condition) -> Any:
    array = next(a for a in arrays_in(condition) if library_of(a))
    with CuPy(sys.modules["cupy"]).temporaries(array.device.id):
        return evaluate(condition)
