"""Running the kernels on blocks, with a limit on the threads of each call."""

import functools
import threading
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from gokern import _core
from gokern._libraries import dtypes
from gokern._libraries.dask import threads
from gokern._operations import OPERATIONS
from gokern._types import Array, Library, Shape

# The threads of this process that are in a kernel, for whichever graph.
_busy: set[int] = set()


@dataclass(frozen=True)
class Kernels:
    """The public functions, for one of a number of tasks that may run side by side.

    The extension takes a limit on threads from a call's `Library`, so this is one: NumPy's.
    It lacks the methods that are never called for ndarrays.
    """

    tasks: int

    def run(self, name: str, /, *blocks: Any, **options: Any) -> Any:
        arrays = [*blocks, *(options[key] for key in OPERATIONS[name].arrays(options))]
        if all(array is None or isinstance(array, np.ndarray) for array in arrays):
            _busy.add(threading.get_ident())
            try:
                result = _core.run(name, cast(Library, self), *blocks, **options)
            finally:
                _busy.discard(threading.get_ident())
            if result is not NotImplemented:
                return result
        return OPERATIONS[name].function(*blocks, **options)  # on a device, or by NumPy or SciPy

    def bind(self, name: str, /, **options: Any) -> functools.partial[Any]:
        return functools.partial(self.run, name, **options)

    def max_threads(self) -> int:
        return threads.share(max(self.tasks, len(_busy))) if _core.get_num_threads() > 1 else 0

    def empty(self, shape: Shape, strides: Shape, code: int, like: Any, device: int, /) -> Array:
        dtype = dtypes.NAMES[code] if like is None else like.dtype
        return np.empty(shape, dtype, "F" if strides and strides[-1] > 1 else "C")

    def dtype_code(self, dtype: Any, /) -> int:
        return dtypes.code_of(dtype)


def can_compute(*samples: Any) -> bool:
    """Whether the kernels do arithmetic on such matrices, rather than NumPy or SciPy."""
    on_host = [x if isinstance(x, np.ndarray) else np.empty(x.shape, x.dtype) for x in samples]
    return all(_core.plan("batched_matmul", None, x, x) is not NotImplemented for x in on_host)
