"""Searching for the points that are near a query."""

# mypy: disable-error-code="empty-body"

from typing import Any, SupportsFloat, SupportsIndex

from gokern._operations.declaration import operation
from gokern._types import ArrayInput, Metric, Neighborhoods, Neighbors


@operation()
def nearest(
    queries: ArrayInput | None,
    points: ArrayInput,
    k: SupportsIndex = 1,
    metric: Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    radius: SupportsFloat | None = None,
    packed: bool = False,
    box: ArrayInput | None = None,
    where: ArrayInput | None = None,
) -> Neighbors[Any]:
    """Find the `k` nearest points to each query, exactly, by whichever method is fastest.

    Parameters
    ----------
    queries : (..., m, d) or (d,) array_like, or None
        With None each point looks for the others, its duplicates among them.
    points : (..., n, d) array_like
        The leading dimensions broadcast.
    k : int, default 1
        From 1 to n.
    metric : str or callable, default 'euclidean'
        As for `cdist`, but not 'seuclidean' or 'mahalanobis'.
    p, dtype, packed, box
        As for `cdist`.
    radius : float, optional
        Places with no point this near hold inf and -1, and `k` may exceed n.
    where : (..., n) array_like or Condition, optional
        A mask of the points that may be found. The result is that of searching those alone,
        with their original indices, and is padded as for `radius`.

    Returns
    -------
    Neighbors
        ``distances`` and int64 ``indices``, each (..., m, k): nearest first, then by
        index, with NaN last. A query of shape (d,) drops the axis of m.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.nearest([[0, 0]], [[6, 8], [0, 1], [3, 4]], k=2)
    Neighbors(distances=array([[1., 5.]]), indices=array([[1, 2]]))
    """


@operation(
    instead_on_cuda="compare cdist with the radius, and call nonzero",
    instead_with_dask="use count_within, or nearest with radius=",
)
def within(
    queries: ArrayInput | None,
    points: ArrayInput,
    radius: ArrayInput,
    metric: Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    packed: bool = False,
    box: ArrayInput | None = None,
    where: ArrayInput | None = None,
) -> Neighborhoods[Any]:
    """Find all the points whose distance from each query is at most `radius`.

    Parameters
    ----------
    queries : (m, d) or (d,) array_like, or None
    points : (n, d) array_like
    radius : float or (m,) array_like
        It is rounded to the dtype of the distances, and is inclusive.
    metric, p, dtype, packed, box, where
        As for `nearest`.

    Returns
    -------
    Neighborhoods
        ``distances``, ``indices`` and ``offsets``, so that
        ``scipy.sparse.csr_array(tuple(found), shape=(m, n))`` is the graph. Each
        query's points come nearest first, then by index.

    Examples
    --------
    >>> import gokern as gk
    >>> found = gk.within([[0], [9]], [[2], [8], [1]], 2)
    >>> found.indices, found.offsets
    (array([2, 0, 1]), array([0, 2, 3]))
    """


@operation(instead_on_cuda="compare cdist with the radius, and call count_nonzero")
def count_within(
    queries: ArrayInput | None,
    points: ArrayInput,
    radius: ArrayInput,
    metric: Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    packed: bool = False,
    box: ArrayInput | None = None,
    where: ArrayInput | None = None,
) -> Any:
    """Count the points that `within` would find for each query, without storing them.

    Returns
    -------
    (m,) int64 array

    Examples
    --------
    >>> import gokern as gk
    >>> gk.count_within([[0], [9]], [[2], [8], [1]], 2)
    array([2, 1])
    """
