"""Counting and summing by label."""

# mypy: disable-error-code="empty-body"

from typing import Any, SupportsIndex

from gokern._operations.declaration import operation
from gokern._types import ArrayInput


@operation()
def bincount(
    labels: ArrayInput | tuple[ArrayInput, ...],
    weights: ArrayInput | None = None,
    minlength: SupportsIndex | tuple[SupportsIndex, ...] = 0,
    *,
    axis: SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None = None,
    where: ArrayInput | None = None,
) -> Any:
    """Count the elements that have each label, or sum their weights.

    Parameters
    ----------
    labels : array_like, or a tuple of up to four
        Integers from 0 up, or bools, of any shape. A tuple of arrays of one shape gives their
        joint table, with an axis for each.
    weights : array_like, optional
        Real numbers, with the shape of `labels`. Any further axes come last in the result.
    minlength : int or tuple of ints, default 0
        The least length of each axis of labels. Dask arrays need one above every label.
    axis : int, or tuple or list of ints, optional
        The axes to count along. All of them by default. The others come first in the result.
    where : array_like or Condition, optional
        Leaves out the elements where it is false, as a masked array's mask does. It broadcasts
        to `labels`.

    Returns
    -------
    int64 array of counts, or float64 array of sums

    Examples
    --------
    >>> import gokern as gk
    >>> gk.bincount([0, 2, 2])
    array([1, 0, 2])
    >>> gk.bincount(([0, 1, 1], [0, 0, 1]))
    array([[1, 0],
           [1, 1]])
    >>> gk.bincount([1, 0, 1], [[1, 2], [3, 4], [5, 6]])
    array([[3., 4.],
           [6., 8.]])
    """


@operation(shown="bincount", instead_on_cuda="call PyTorch's or CuPy's own bincount")
def joint_bincount(
    labels: ArrayInput,
    labels1: ArrayInput | None = None,
    labels2: ArrayInput | None = None,
    labels3: ArrayInput | None = None,
    *,
    weights: ArrayInput | None = None,
    minlength: SupportsIndex | tuple[SupportsIndex, ...] = 0,
    axis: SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None = None,
    where: ArrayInput | None = None,
) -> Any:
    """`bincount` with a parameter for each array: see gokern._inputs.joint."""
