"""CuPy's arrays, as inputs and as results. CuPy is never imported here."""

import contextlib
import functools
import sys
from typing import Any

import numpy as np

from gokern import _core
from gokern._parameters import public_name
from gokern._types import Arguments, Array, Description, Shape

_OPAQUE = _core.DTYPE_CODES["opaque"]
_MAY_CALL_CUBLAS = {"batched_matmul", "cdist", "nearest"}
_SEARCH_POINTS = "give the points themselves to nearest"
_WAYS_ROUND = {
    "pdist": "use cdist(X, X), whose upper triangle it is",
    "within": "compare cdist with the radius, and call nonzero",
    "count_within": "compare cdist with the radius, and call count_nonzero",
    "index": _SEARCH_POINTS,
    "index_nearest": _SEARCH_POINTS,
    "index_within": "compare cdist with the radius, and call nonzero",
    "index_count_within": "compare cdist with the radius, and call count_nonzero",
}
_NAMES = {code: name for name, code in _core.DTYPE_CODES.items()}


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
        dtype = np.dtype(_NAMES[code]) if like is None else like.dtype
        with self.cupy.cuda.Device(device):
            return self.cupy.empty(shape, dtype, order="F" if strides and strides[-1] > 1 else "C")

    def element(self, value: Any, like: Any, /) -> Array:
        return np.array(value, like.dtype).reshape(())

    def dtype_code(self, dtype: Any, /) -> int:
        return _code_of(np.dtype(dtype))


@functools.cache
def _code_of(dtype: np.dtype[Any]) -> int:
    return _core.DTYPE_CODES.get(dtype.name, _OPAQUE) if dtype.isnative else _OPAQUE


@functools.cache
def _load_cublas() -> None:
    """CuPy loads its cuBLAS only on demand, and from where gokern could not find it."""
    with contextlib.suppress(ImportError):  # gokern's own kernels then serve
        _ = sys.modules["cupy"].cuda.cublas


def run(name: str, arguments: Arguments) -> Any:
    """Run an operation of which some array is CuPy's. The kernels refuse any that is not."""
    require_operation(name)
    if name in _MAY_CALL_CUBLAS:
        _load_cublas()
    return require_kernel(name, _core.run(name, CuPy(sys.modules["cupy"]), **arguments))


def require_operation(name: str) -> None:
    """Refuse an operation that only the CPU has."""
    if name in _WAYS_ROUND:
        raise NotImplementedError(
            f"{public_name(name)} has no CUDA kernel: move the arrays to the CPU, "
            f"or {_WAYS_ROUND[name]}"
        )


def require_kernel(name: str, result: Any) -> Any:
    """Refuse the way out that arrays on the CPU have, since it leads through the host."""
    if result is NotImplemented:
        raise NotImplementedError(f"{name}: there is no CUDA kernel for this metric or dtype")
    return result
