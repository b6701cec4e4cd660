"""The types that the extension and the adapters share."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from numpy.typing import ArrayLike, NDArray


class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


ArrayInput: TypeAlias = ArrayLike | _SupportsDLPack
Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Metric: TypeAlias = str | Callable[..., float]

# An array's address, dtype code, item size, shape, strides (in elements) and device.
Description: TypeAlias = tuple[int, int, int, Shape, Shape, int]

# A call's arguments, by the names of their parameters.
Arguments: TypeAlias = dict[str, Any]

_ArrayT = TypeVar("_ArrayT")


class Neighbors(NamedTuple, Generic[_ArrayT]):
    """The result of `nearest`: two arrays of shape (..., m, k), nearest first.

    Attributes
    ----------
    distances : float32 or float64 array
    indices : int64 array
        The rows of `points` that those distances lead to.
    """

    distances: _ArrayT
    indices: _ArrayT


class Neighborhoods(NamedTuple, Generic[_ArrayT]):
    """The result of `within`: a sparse matrix in CSR form, with a row for each query.

    Attributes
    ----------
    distances : float32 or float64 array
    indices : int64 array
        The rows of `points` that those distances lead to.
    offsets : (m + 1,) int64 array
        Query i has the entries from ``offsets[i]`` to ``offsets[i + 1]``, nearest first.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.within([[0], [9]], [[3], [1]], radius=5)
    Neighborhoods(distances=array([1., 3.]), indices=array([1, 0]), offsets=array([0, 2, 2]))
    """

    distances: _ArrayT
    indices: _ArrayT
    offsets: _ArrayT


class MaskError(ValueError, IndexError):
    """A mask that does not fit its array. NumPy raises IndexError for that, others ValueError."""


class InputError(TypeError, ValueError):
    """An argument that is no array, or not of the kind needed. NumPy raises either for that."""


class RangeError(OverflowError, ValueError):
    """An integer option that does not fit in int64."""


Neighbors.__module__ = Neighborhoods.__module__ = MaskError.__module__ = "gokern"


class Library(Protocol):
    """What `_core.run` asks of a library other than NumPy, to use and to create its arrays.

    A dtype code is a value of `_core.DTYPE_CODES`. A device is a CUDA index, or -1 for the CPU.
    """

    def describe(self, array: Any, /) -> Description:
        """Say where and how an array is stored.

        It is not asked about an array that DLPack's C exchange table describes.
        """

    def max_threads(self) -> int:
        """Return a limit on the threads of the coming call, or 0 for none."""

    def stream(self, device: int, /) -> int:
        """Return the handle of the library's current stream on a CUDA device."""

    def empty(self, shape: Shape, strides: Shape, code: int, like: Any, device: int, /) -> Any:
        """Allocate a result. Unless `like` is None, its exact dtype replaces `code`."""

    def workspace(self, size: int, device: int, /) -> Any:
        """Allocate `size` bytes on a CUDA device, for the work that a call puts in the stream."""

    def element(self, value: Any, like: Any, /) -> Any:
        """Return a 0-d array on the CPU that holds `value` in the dtype of `like`."""

    def dtype_code(self, dtype: Any, /) -> int:
        """Translate a ``dtype=`` option."""
