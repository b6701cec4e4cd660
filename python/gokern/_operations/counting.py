"""Counting and finding the elements that are not zero."""

# mypy: disable-error-code="empty-body"

from typing import Any, SupportsIndex

from gokern._operations.declaration import operation
from gokern._types import ArrayInput


@operation()
def count_nonzero(
    a: ArrayInput,
    axis: SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None = None,
    *,
    keepdims: bool = False,
) -> Any:
    """Count the elements that are not zero.

    -0.0 is zero. NaN and subnormals are not.

    Parameters
    ----------
    a : array_like or Condition
    axis : int, or tuple or list of ints, optional
        The axes to count along. All of them by default.
    keepdims : bool, default False
        Keep those axes in the result, with length 1.

    Returns
    -------
    int64 array or scalar
        As `numpy.count_nonzero` gives it.

    Examples
    --------
    >>> import gokern as gk
    >>> a = [[0, 7, 0], [3, 5, 0]]
    >>> print(gk.count_nonzero(a))
    3
    >>> gk.count_nonzero(a, axis=0)
    array([1, 2, 0])
    """


@operation()
def nonzero(
    a: ArrayInput, *, size: SupportsIndex | None = None, fill_value: SupportsIndex = -1
) -> tuple[Any, ...]:
    """Find the elements that are not zero, as one array of indices per axis.

    Parameters
    ----------
    a : array_like or Condition
        With at least one dimension.
    size : int, optional
        Fixes the number of indices: extra ones are cut, and a shortfall is padded.
    fill_value : int, default -1
        The padding.

    Returns
    -------
    tuple of int64 arrays
        The indices, in C order.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.nonzero([[0, 7, 0], [3, 5, 0]])
    (array([0, 1, 1]), array([1, 0, 1]))
    >>> gk.nonzero([0, 7, 0, 9], size=3)
    (array([ 1,  3, -1]),)
    """


@operation()
def argwhere(
    a: ArrayInput, *, size: SupportsIndex | None = None, fill_value: SupportsIndex = -1
) -> Any:
    """Find the elements that are not zero, as one row of indices per element.

    Parameters
    ----------
    a : array_like or Condition
    size, fill_value
        As for `nonzero`.

    Returns
    -------
    (n, a.ndim) int64 array
        The elements come in C order. Each column is contiguous, as in NumPy.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.argwhere([[0, 7, 0], [3, 5, 0]])
    array([[0, 1],
           [1, 0],
           [1, 1]])
    """


@operation()
def flatnonzero(
    a: ArrayInput, *, size: SupportsIndex | None = None, fill_value: SupportsIndex = -1
) -> Any:
    """Find the elements that are not zero, as indices into the flattened array.

    Parameters
    ----------
    a : array_like or Condition
    size, fill_value
        As for `nonzero`.

    Returns
    -------
    (n,) int64 array
        Increasing indices into ``a.ravel()``.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.flatnonzero([[0, 7, 0], [3, 5, 0]])
    array([1, 3, 4])
    """
