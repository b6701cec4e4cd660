"""The distances between all pairs of rows."""

# mypy: disable-error-code="empty-body"

from typing import Any, SupportsFloat

from gokern._operations.declaration import operation
from gokern._types import ArrayInput, Metric

_USE_CDIST = "use cdist(X, X), whose upper triangle it is"


@operation()
def cdist(
    XA: ArrayInput,
    XB: ArrayInput,
    metric: Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    out: ArrayInput | None = None,
    w: ArrayInput | None = None,
    V: ArrayInput | None = None,
    VI: ArrayInput | None = None,
    packed: bool = False,
    box: ArrayInput | None = None,
    **keywords: Any,
) -> Any:
    """Compute the distance from each row of `XA` to each row of `XB`.

    Parameters
    ----------
    XA : (..., m, d) array_like
    XB : (..., n, d) array_like
        The leading dimensions broadcast.
    metric : str or callable, default 'euclidean'
        Any metric of `scipy.spatial.distance.cdist`, or 'manhattan', 'l1' or 'l2'.
        'dot' or 'inner_product' is ``-x @ y``, so that the best match is the least.
        'haversine' is the angle between rows of a latitude and a longitude, in radians.
        A callable is run by SciPy.
    p : float, optional
        Minkowski's order. Alone, it chooses that metric: 0 counts the unequal
        coordinates, and inf is Chebyshev's distance.
    dtype : float32 or float64, optional
        The type of the arithmetic and the result. By default that of `out`, else
        float32 if both inputs are floats of at most 32 bits, else float64.
    out : (..., m, n) array, optional
    w : (d,) array_like, optional
        A weight for each coordinate.
    V : (d,) array_like, optional
        The variances, for 'seuclidean'. By default estimated from both inputs.
    VI : (d, d) array_like, optional
        The inverse covariance, for 'mahalanobis'. Likewise.
    packed : bool, default False
        The rows are uint8, as `numpy.packbits` makes them, and each bit is a coordinate.
        For 'hamming' and the boolean metrics, without weights.
    box : float or (d,) array_like, optional
        Makes space periodic, with these positive lengths; inf leaves an axis open. A pair's
        distance is that of its nearest images. For the Minkowski family, without weights.
    **keywords
        Passed on to a callable metric.

    Returns
    -------
    (..., m, n) array

    Notes
    -----
    For the norms with p >= 1, equal rows are exactly 0 apart, and any other distance
    has a relative error of at most 1e-5 in float32 and 1e-12 in float64, however far
    the points are from the origin, for d up to 4096.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.cdist([[0, 0], [3, 0]], [[3, 4]])
    array([[5.],
           [4.]])
    >>> gk.cdist([[0, 0], [3, 0]], [[3, 4]], p=1)
    array([[7.],
           [4.]])
    """


@operation(instead_on_cuda=_USE_CDIST, instead_with_dask=_USE_CDIST)
def pdist(
    X: ArrayInput,
    metric: Metric = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    out: ArrayInput | None = None,
    w: ArrayInput | None = None,
    V: ArrayInput | None = None,
    VI: ArrayInput | None = None,
    packed: bool = False,
    box: ArrayInput | None = None,
    **keywords: Any,
) -> Any:
    """Compute the distance between each pair of rows, as SciPy's condensed vector.

    Parameters
    ----------
    X : (..., n, d) array_like
    metric, p, dtype, out, w, V, VI, packed, box, **keywords
        As for `cdist`.

    Returns
    -------
    (..., n * (n - 1) // 2) array
        From the first row to each later one, then from the second, and so on.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.pdist([[0, 0], [3, 0], [3, 4]])
    array([3., 5., 4.])
    """


# The backward pass of gokern.torch.
@operation()
def cdist_gradient(
    XA: ArrayInput,
    XB: ArrayInput,
    weights: ArrayInput,
    distances: ArrayInput | None,
    p: SupportsFloat,
) -> Any:
    """The gradient by `XA` of ``(weights * cdist(XA, XB, p=p)).sum()``."""
