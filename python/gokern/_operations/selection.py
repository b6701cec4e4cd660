"""Selecting by a mask, and its inverse."""

# mypy: disable-error-code="empty-body"

from typing import Any, SupportsIndex

from gokern._operations.declaration import operation
from gokern._types import ArrayInput


@operation()
def boolean_mask(
    a: ArrayInput,
    mask: ArrayInput,
    axis: SupportsIndex = 0,
    *,
    size: SupportsIndex | None = None,
    fill_value: object = 0,
    out: ArrayInput | None = None,
) -> Any:
    """Select the parts of `a` where `mask` is true.

    Parameters
    ----------
    a : array_like
    mask : array_like or Condition
        Of shape ``a.shape[axis:axis + mask.ndim]``. Numbers mean ``mask != 0``.
    axis : int, default 0
        The first masked axis of `a`.
    size : int, optional
        Fixes the length of the selection: the rest is cut, and a shortfall is padded.
    fill_value : scalar, default 0
        The padding. 0 is the element of `numpy.zeros`, for strings and records too.
    out : array, optional
        Receives the result, whose shape and dtype it must have.

    Returns
    -------
    array
        ``a[(slice(None),) * axis + (mask,)]``, C-contiguous, with the dtype of `a`.

    Raises
    ------
    MaskError
        If `mask` does not fit `a`. It is a ValueError and an IndexError.

    Examples
    --------
    >>> import gokern as gk
    >>> a = [[1, 2, 3], [4, 5, 6]]
    >>> gk.boolean_mask(a, [True, False, True], axis=1)
    array([[1, 3],
           [4, 6]])
    >>> gk.boolean_mask(a, [[0, 1, 0], [1, 0, 0]], size=3, fill_value=-1)
    array([ 2,  4, -1])
    """


@operation()
def boolean_scatter(
    values: ArrayInput,
    mask: ArrayInput,
    axis: SupportsIndex = 0,
    *,
    fill_value: object = 0,
    out: ArrayInput | None = None,
) -> Any:
    """Put `values` where `mask` is true: the inverse of `boolean_mask`.

    Parameters
    ----------
    values : array_like or scalar
        Has one entry along `axis` for each true element of `mask`. A scalar goes to all
        of them, converted to the dtype of `out`.
    mask : array_like or Condition
        Its shape replaces that axis. Numbers mean ``mask != 0``.
    axis : int, default 0
        The first masked axis of the result. A negative one counts from the result's end.
    fill_value : scalar, default 0
        For the other positions of a new result.
    out : array, optional
        Receives the values, and keeps what it holds at the other positions.

    Returns
    -------
    array
        With the dtype of `values`.

    Examples
    --------
    >>> import gokern as gk
    >>> merged = gk.boolean_scatter([1, 2], [True, False, True])
    >>> merged
    array([1, 0, 2])
    >>> gk.boolean_scatter([9], [False, True, False], out=merged)
    array([1, 9, 2])
    """


# The backward pass of gokern.torch.
@operation()
def sized_scatter(
    values: ArrayInput,
    mask: ArrayInput,
    axis: SupportsIndex,
    size: SupportsIndex | None,
    fill_value: object,
) -> Any:
    """The transpose of `boolean_mask` with a size: values or true elements may be left over."""
