"""Sampling well spread points."""

# mypy: disable-error-code="empty-body"

from typing import Any, SupportsIndex

from gokern._operations.declaration import operation
from gokern._types import ArrayInput


@operation(
    instead_on_cuda="sample once on the CPU, and index the points on the GPU",
    instead_with_dask="call it on chunks of whole clouds with map_blocks",
)
def farthest_points(points: ArrayInput, k: SupportsIndex, *, start: SupportsIndex = 0) -> Any:
    """Choose `k` well spread points: each is the one that is farthest from those before it.

    Distances are Euclidean. Ties go to the lowest index, and no index comes twice. Points with a
    NaN or an infinity come last.

    Parameters
    ----------
    points : (..., n, d) array_like
        Each cloud of a batch is sampled by itself.
    k : int
        From 0 to `n`.
    start : int, default 0
        The index of the first.

    Returns
    -------
    (..., k) int64 array
        Indices, in the order of their choice.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.farthest_points([[0, 0], [1, 0], [9, 0], [5, 0]], 3)
    array([0, 2, 3])
    """
