"""The table of operations: the signature and the docstring of each of the extension's functions.

`operation` hands a declaration to the extension and returns the built-in function, so a call runs
no Python. ext/functions.c says which field of gokern.h each parameter fills.

A result belongs to the library of the inputs (NumPy, PyTorch, CuPy or Dask): hence Any.
"""

# mypy: disable-error-code="empty-body"

from typing import Any, SupportsFloat, SupportsIndex

from gokern._operations.declaration import operation
from gokern._types import ArrayInput, Metric, Neighborhoods, Neighbors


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
    size : int, optional
        Fixes the number of indices: extra ones are cut, and a shortfall is padded.
    fill_value : int, default -1
        The padding.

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
    size : int, optional
        Fixes the number of indices: extra ones are cut, and a shortfall is padded.
    fill_value : int, default -1
        The padding.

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
    **keywords
        Passed on to a callable metric.
    packed : bool, default False
        The rows are uint8, as `numpy.packbits` makes them, and each bit is a coordinate.
        For 'hamming' and the boolean metrics, without weights.
    box : float or (d,) array_like, optional
        Makes space periodic, with these positive lengths; inf leaves an axis open. A pair's
        distance is that of its nearest images. For the Minkowski family, without weights.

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


@operation(
    instead_on_cuda="use cdist(X, X), whose upper triangle it is",
    instead_with_dask="use cdist(X, X), whose upper triangle it is",
)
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
    metric, p, dtype, out, w, V, VI, packed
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


@operation()
def batched_matmul(
    a: ArrayInput,
    b: ArrayInput,
    *,
    dtype: object = None,
    out: ArrayInput | None = None,
    add: ArrayInput | None = None,
) -> Any:
    """Multiply stacks of matrices, with the shapes and promotion of `numpy.matmul`.

    Integers wrap. Bool is the OR of ANDs. float16 and bfloat16 are summed in float32
    and rounded once.

    Parameters
    ----------
    a : (..., m, k) or (k,) array_like
    b : (..., k, n) or (k,) array_like
        The leading dimensions broadcast.
    dtype : dtype, optional
        What the operands are converted to first, and so the type of the result.
    out : array, optional
        Receives the result, whose shape and dtype it must have. It may overlap `a` or `b`.
    add : array_like, optional
        Added to the product in the same pass. It broadcasts to the result's shape, takes
        part in promotion, and may be `out` itself.

    Returns
    -------
    (..., m, n) array
        Without the axis that a vector lacks. Two vectors give a scalar.

    Examples
    --------
    >>> import gokern as gk
    >>> import numpy as np
    >>> gk.batched_matmul([[[1, 2]], [[3, 4]]], [10, 1])
    array([[12],
           [34]])
    >>> a = np.full((1, 3), 100, np.int8)
    >>> gk.batched_matmul(a, a.T, dtype=np.int32)
    array([[30000]], dtype=int32)
    """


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


# Two backward passes, for gokern.torch.


@operation()
def sized_scatter(
    values: ArrayInput,
    mask: ArrayInput,
    axis: SupportsIndex,
    size: SupportsIndex | None,
    fill_value: object,
) -> Any:
    """The transpose of `boolean_mask` with a size: values or true elements may be left over."""


@operation()
def cdist_gradient(
    XA: ArrayInput,
    XB: ArrayInput,
    weights: ArrayInput,
    distances: ArrayInput | None,
    p: SupportsFloat,
) -> Any:
    """The gradient by `XA` of ``(weights * cdist(XA, XB, p=p)).sum()``."""
