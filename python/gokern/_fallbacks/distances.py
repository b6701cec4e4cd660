"""The fallback for distances and searches: SciPy measures, and NumPy picks."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gokern import _core
from gokern._inputs.tables import is_number
from gokern._operations import OPERATIONS, table
from gokern._operations.checks import check_radius, deliver, result_shape
from gokern._operations.index import Parts
from gokern._types import Arguments, Array, InputError, Metric, Neighborhoods, Neighbors, Shape

# The distances that a search holds at a time: 8 MB, which makes SciPy's call overhead vanish.
_DISTANCES_PER_BLOCK = 1 << 20


def cdist(
    XA: Array,
    XB: Array,
    metric: Metric,
    p: float | None,
    dtype: DTypeLike | None,
    out: Array | None,
    w: Array | None,
    V: Array | None,
    VI: Array | None,
) -> Array:
    options = {"p": p, "w": w, "V": V, "VI": VI}
    shape = result_shape("cdist", XA=XA, XB=XB, metric=metric, dtype=dtype, **options)
    result = _measure("cdist", {"XA": XA, "XB": XB}, shape[:-2], metric, options)
    return deliver("cdist", _rounded(result, dtype, out), out)


def pdist(
    X: Array,
    metric: Metric,
    p: float | None,
    dtype: DTypeLike | None,
    out: Array | None,
    w: Array | None,
    V: Array | None,
    VI: Array | None,
) -> Array:
    options = {"p": p, "w": w, "V": V, "VI": VI}
    shape = result_shape("pdist", X=X, metric=metric, dtype=dtype, **options)
    result = _measure("pdist", {"X": X}, shape[:-1], metric, options)
    return deliver("pdist", _rounded(result, dtype, out), out)


def nearest(
    queries: Array | None,
    points: Array,
    k: int,
    metric: Metric,
    p: float | None,
    dtype: DTypeLike | None,
    radius: float | None,
    where: Array | None,
) -> Neighbors[Array]:
    search: Arguments = {"metric": metric, "p": p, "dtype": dtype}
    search |= {"queries": queries, "points": points, "where": where}
    shape = result_shape("nearest", k=k, radius=radius, **search)
    parts = []
    for _, distances, indices in _blocks("nearest", **search):
        order = np.lexsort((distances, indices < 0))[..., :k]
        best = Neighbors(*(np.take_along_axis(x, order, -1) for x in (distances, indices)))
        found = best.indices >= 0 if radius is None else _is_within(best.distances, float(radius))
        parts.append(_padded(best, found, shape[-1]))
    return Neighbors(*(np.concatenate(x, -2).reshape(shape) for x in zip(*parts, strict=True)))


def keep_within(found: Neighbors[Array], radius: float, k: int) -> Neighbors[Array]:
    """Return `k` places for each query, with inf and -1 in those that have no point so near."""
    return _padded(found, _is_within(found.distances, float(radius)), k)


def _padded(found: Neighbors[Array], inside: Array, k: int) -> Neighbors[Array]:
    fields = []
    for field, fill_value in zip(found, (np.inf, -1), strict=True):
        fields.append(np.full_like(field, fill_value, order="C", shape=(*field.shape[:-1], k)))
        np.copyto(fields[-1][..., : field.shape[-1]], field, where=inside)
    return Neighbors(*fields)


def within(
    queries: Array | None,
    points: Array,
    radius: Array,
    metric: Metric,
    p: float | None,
    dtype: DTypeLike | None,
    where: Array | None,
) -> Neighborhoods[Array]:
    search: Arguments = {"metric": metric, "p": p, "dtype": dtype}
    search |= {"queries": queries, "points": points, "where": where}
    radii = _radii("within", radius, search)
    parts = []
    for rows, distances, indices in _blocks("within", **search):
        inside = _is_within(distances, radii[rows])
        distances, indices = distances[inside], indices[inside]
        order = np.lexsort((distances, np.nonzero(inside)[0]))
        parts.append((distances[order], indices[order], inside.sum(-1)))
    distances, indices, counts = map(np.concatenate, zip(*parts, strict=True))
    return Neighborhoods(distances, indices, np.insert(counts.cumsum(), 0, 0))


def count_within(
    queries: Array | None,
    points: Array,
    radius: Array,
    metric: Metric,
    p: float | None,
    dtype: DTypeLike | None,
    where: Array | None,
) -> Any:
    search: Arguments = {"metric": metric, "p": p, "dtype": dtype}
    search |= {"queries": queries, "points": points, "where": where}
    radii = _radii("count_within", radius, search)
    blocks = _blocks("count_within", **search)
    counts = np.concatenate([_is_within(block, radii[rows]).sum(-1) for rows, block, _ in blocks])
    return counts[0] if queries is not None and queries.ndim == 1 else counts


def converted(name: str, out: Array | None = None, **arguments: Any) -> Any:
    """Run what only the kernels can do, with float64 in place of the arrays that they decline."""
    operation = OPERATIONS[name]
    for key in operation.arrays(arguments):
        array = arguments[key]
        has_kernel = type(array) is np.ndarray and array.dtype.name in _core.DTYPE_CODES
        if key != "where" and not has_kernel:
            arguments[key] = _as_float64(operation.shown, key, array)
    if out is None:
        return operation.function(**arguments)
    dtype = _result_dtype(arguments.get("dtype"), out)
    return deliver(name, operation.function(**arguments | {"dtype": dtype}), out)


def farthest_points(points: Array, k: int, start: int) -> Any:
    return converted("farthest_points", **locals())


def index(points: Array, metric: str, p: float | None, dtype: DTypeLike | None, box: Any) -> Any:
    return converted("index", **locals())


def index_add(parts: Parts, points: Array) -> Any:
    return converted("index_add", **locals())


def index_nearest(queries: Array, parts: Parts, k: int, radius: float | None, where: Any) -> Any:
    return converted("index_nearest", **locals())


def index_within(queries: Array | None, parts: Parts, radius: Array, where: Any) -> Any:
    return converted("index_within", **locals())


def index_count_within(queries: Array | None, parts: Parts, radius: Array, where: Any) -> Any:
    return converted("index_count_within", **locals())


def index_remove(parts: Parts, ids: Array) -> Any:
    for element in ids.flat:
        if not isinstance(element, int | np.integer) or isinstance(element, bool | np.timedelta64):
            raise InputError(f"Index.remove: ids must hold integers, not {element!r:.40}")
        if not 0 <= int(element) < 2**63:
            raise KeyError(f"Index.remove: no point has had the id {element}")
    return OPERATIONS["index_remove"].function(parts, np.asarray(ids, np.int64))


def hidden_as_nan(array: "np.ma.MaskedArray[Any, Any]") -> Array:
    """Return a masked array's elements in float64 or wider, with NaN for those that it hides."""
    if array.dtype.kind in "mM":
        return array.filled(array.dtype.type("NaT"))
    is_numeric = np.can_cast(array.dtype, np.clongdouble)
    plain = np.array(array, np.promote_types(array.dtype, np.float64) if is_numeric else object)
    plain[np.ma.getmaskarray(array).astype(bool)] = np.nan
    return plain


def _radii(name: str, radius: Array, search: Arguments) -> Array:
    """Check a search by radius, and return a column with the radius of each query."""
    result_shape(name, radius=radius, **search)
    radius = _as_float64(name, "radius", radius)
    check_radius(name, radius, search["metric"])
    queries = search["points"] if search["queries"] is None else search["queries"]
    return np.broadcast_to(radius, queries.shape[:-1]).reshape(-1, 1)


def _is_within(distances: Array, radius: Array | float) -> Array:
    with np.errstate(over="ignore"):
        return distances <= np.asarray(radius, distances.dtype)


def _blocks(
    name: str,
    queries: Array | None,
    points: Array,
    metric: Metric,
    p: float | None,
    dtype: DTypeLike | None,
    where: Array | None,
) -> Iterator[tuple[slice, Array, Array]]:
    """Yield some queries at a time, with the distances and the indices of their candidates.

    A point that `where` leaves out has NaN and -1.
    """
    asked = points if queries is None else np.atleast_2d(queries)
    batch, n = np.broadcast_shapes(asked.shape[:-2], points.shape[:-2]), points.shape[-2]
    step = max(1, _DISTANCES_PER_BLOCK // max(1, math.prod(batch) * n))
    if isinstance(metric, str):
        points = _as_numbers(name, "points", points)  # once for all the blocks
    for start in range(0, max(1, asked.shape[-2]), step):
        rows = slice(start, start + step)
        arrays = {"queries": asked[..., rows, :], "points": points}
        distances = _measure(name, arrays, batch, metric, {"p": p})
        indices = np.arange(n)
        if where is not None:
            allowed = where.astype(bool)[..., None, :]
            distances, indices = (
                np.where(allowed, distances, np.nan),
                np.where(allowed, indices, -1),
            )
        if queries is None:
            others = np.arange(n) != np.arange(n)[rows, None]
            shape = (*distances.shape[:-1], max(n - 1, 0))
            indices = np.broadcast_to(indices, distances.shape)[..., others].reshape(shape)
            distances = distances[..., others].reshape(shape)
        yield rows, _rounded(distances, dtype), np.broadcast_to(indices, distances.shape)


def _result_dtype(dtype: DTypeLike | None, out: Array | None) -> DTypeLike | None:
    if dtype is None and out is not None and out.dtype.type in (np.float32, np.float64):
        return out.dtype
    return dtype


def _rounded(distances: Array, dtype: DTypeLike | None, out: Array | None = None) -> Array:
    dtype = _result_dtype(dtype, out)
    return distances if dtype is None else distances.astype(dtype, copy=False)


def _measure(
    name: str, arrays: dict[str, Array], batch: Shape, metric: Metric, options: Arguments
) -> Array:
    """Call SciPy, which knows no batches: its pdist for one array, and its cdist for two."""
    try:
        from scipy.spatial import distance
    except ImportError as error:
        raise ImportError(
            f"{name}: SciPy is needed for a callable metric, and for arrays that have no kernel"
        ) from error

    rows = [array.shape[-2] for array in arrays.values()]
    condensed = len(arrays) == 1
    function = distance.pdist if condensed else distance.cdist
    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(metric, str):
        arrays = {key: _as_numbers(name, key, array) for key, array in arrays.items()}
        options |= {key: _as_numbers(name, key, options[key]) for key in options.keys() - {"p"}}
        metric, order, *_ = _core.describe_metric(metric, options.pop("p", None))
        if metric == "minkowski":
            metric, options["p"] = _count_unequal if order == 0 else metric, order
        elif metric in ("dot", "haversine") or (
            metric == "chebyshev" and all(x.itemsize <= 8 for x in arrays.values())
        ):
            # SciPy lacks the first two, and skips NaN under the third.
            function = table.pdist if condensed else table.cdist
            arrays = {key: _as_float64(name, key, array) for key, array in arrays.items()}
            options = {key: _as_float64(name, key, array) for key, array in options.items()}
    stacks = [np.broadcast_to(array, batch + array.shape[-2:]) for array in arrays.values()]
    indices = itertools.product(*map(range, batch))  # np.ndindex leaks a reference in NumPy 2.0
    results = [function(*(array[i] for array in stacks), metric, **options) for i in indices]
    stack = results[0] if len(results) == 1 else np.array(results)
    return np.reshape(stack, (*batch, math.comb(rows[0], 2)) if condensed else (*batch, *rows))


def _as_float64(name: str, key: str, array: Array) -> Array:
    return np.asarray(_as_numbers(name, key, array), np.float64)


def _as_numbers(name: str, key: str, array: Array) -> Array:
    """For some metrics SciPy refuses objects, and for others it parses text and drops parts."""
    if array.dtype.kind in "SUTcmM" or issubclass(array.dtype.type, np.void):
        raise InputError(f"{name}: {key} is {array.dtype}, but distances need real numbers")
    if array.dtype == np.float64:
        return array.view(np.float64)  # SciPy overruns a long double that has only 8 bytes
    if array.dtype != object:
        return array
    for element in array.flat:
        if not is_number(element) or isinstance(element, complex | np.complexfloating):
            raise InputError(
                f"{name}: {key} holds {element!r:.40}, but distances need real numbers"
            )
    return array.astype(np.float64)


def _count_unequal(u: Array, v: Array, p: float, w: Array | float = 1.0) -> float:
    """Minkowski's distance of order 0, which SciPy lacks."""
    return np.nan if np.isnan(u).any() or np.isnan(v).any() else float(np.sum((u != v) * w))
