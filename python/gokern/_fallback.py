"""The way out: NumPy's or SciPy's own result, for what the kernels cannot take.

The extension has checked the scalar options, and `result_shape` checks the shapes, so the
errors are those of the kernels.
"""

import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gokern import _core
from gokern._parameters import bind, result_shape
from gokern._tables import is_number
from gokern._types import Arguments, Array, InputError, MaskError, Neighbors, Shape

Metric: TypeAlias = str | Callable[..., float]

# The distances that `nearest` holds at a time: 8 MB, which makes SciPy's call overhead vanish.
_DISTANCES_PER_BLOCK = 1 << 20


def run(name: str, arguments: Arguments) -> Any:
    """Run an operation on ndarrays of any class and dtype."""
    subject = "a callable metric, or an array of a class or dtype that has no kernel"
    way_round = "name a metric, and convert the arrays with np.asarray(array, np.float64)"
    return bind(name, arguments, _OPERATIONS, subject, way_round)()


def count_nonzero(a: Array, axis: int | Shape | list[int] | None, keepdims: bool) -> Any:
    result_shape("count_nonzero", a=a, axis=axis)
    axis = tuple(axis) if isinstance(axis, list) else axis
    if not isinstance(a, np.ma.MaskedArray):
        a = np.asarray(a) if isinstance(a, np.matrix) else a  # NumPy cannot count its axes
        return np.count_nonzero(a, axis, keepdims=bool(keepdims))
    # NumPy counts masked elements in a total, but not along an axis, and finds none of them.
    zero: Any = np.zeros((), a.dtype)
    counts = np.count_nonzero(a.filled(zero), axis, keepdims=bool(keepdims))
    return np.ma.asarray(counts) if np.ndim(counts) else counts


def nonzero(a: Array, size: int | None, fill_value: int) -> tuple[Array, ...]:
    result_shape("nonzero", a=a, fill_value=fill_value)
    return tuple(resize(indices, 0, size, fill_value) for indices in np.nonzero(a))


def argwhere(a: Array, size: int | None, fill_value: int) -> Array:
    result_shape("argwhere", a=a, fill_value=fill_value)
    return resize(np.argwhere(a), 0, size, fill_value)


def flatnonzero(a: Array, size: int | None, fill_value: int) -> Array:
    result_shape("flatnonzero", a=a, fill_value=fill_value)
    return resize(np.flatnonzero(a), 0, size, fill_value)


def boolean_mask(
    a: Array, mask: Array, axis: int, size: int | None, fill_value: Any, out: Array | None
) -> Array:
    ndim = len(result_shape("boolean_mask", a=a, mask=mask, axis=axis, size=size))
    axis = axis + a.ndim if axis < 0 else axis
    selection = a[_index(mask, axis)]
    axis += selection.ndim - ndim  # a matrix puts an axis before a 1-d selection
    selection = resize(selection, axis, size, fill_value)
    if not selection.flags.c_contiguous:
        selection = selection.copy(order="C")
    return _deliver("boolean_mask", selection, out)


def boolean_scatter(
    values: Array, mask: Array, axis: int, fill_value: Any, out: Array | None
) -> Array:
    shape = result_shape("boolean_scatter", values=values, mask=mask, axis=axis)
    axis = axis + len(shape) if axis < 0 else axis
    index = _index(mask, axis)
    if values.shape[axis] != (count := np.count_nonzero(index[-1])):
        raise MaskError(
            f"boolean_scatter: values has {values.shape[axis]} entries along axis {axis}, "
            f"but mask has {count} true elements"
        )
    if out is None:
        out = _full_like(values, shape, fill_value)
    else:
        _check_out("boolean_scatter", out, shape, values.dtype)
    out[index] = values.copy() if np.may_share_memory(values, out) else values
    return out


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
    if dtype is None and out is not None and out.dtype.type in (np.float32, np.float64):
        dtype = out.dtype
    result = _distances("cdist", XA, XB, shape[:-2], metric, options)
    return _deliver("cdist", result if dtype is None else result.astype(dtype, copy=False), out)


def nearest(
    queries: Array, points: Array, k: int, metric: Metric, p: float | None
) -> Neighbors[Array]:
    shape = result_shape("nearest", queries=queries, points=points, k=k, metric=metric, p=p)
    step = max(1, _DISTANCES_PER_BLOCK // max(1, int(np.prod(shape[:-2])) * points.shape[-2]))
    distances, indices = [], []
    for start in range(0, max(1, shape[-2]), step):
        rows = queries[..., start : start + step, :]
        block = _distances("nearest", rows, points, shape[:-2], metric, {"p": p})
        indices.append(np.argsort(block, axis=-1, kind="stable")[..., :k].copy())
        distances.append(np.take_along_axis(block, indices[-1], axis=-1))
    return Neighbors(np.concatenate(distances, axis=-2), np.concatenate(indices, axis=-2))


def batched_matmul(a: Array, b: Array, dtype: DTypeLike | None, out: Array | None) -> Any:
    shape = result_shape("batched_matmul", a=a, b=b)
    if isinstance(a, np.ma.MaskedArray) or isinstance(b, np.ma.MaskedArray):
        result = _masked_product(a, b, dtype)
    else:
        result = np.matmul(a, b, dtype=dtype)
    if out is not None and not shape:
        # The product of two object vectors is a bare object.
        product, result = result, np.empty((), np.result_type(a, b) if dtype is None else dtype)
        result[()] = product
    return _deliver("batched_matmul", result, out)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "count_nonzero": count_nonzero,
    "nonzero": nonzero,
    "argwhere": argwhere,
    "flatnonzero": flatnonzero,
    "boolean_mask": boolean_mask,
    "boolean_scatter": boolean_scatter,
    "cdist": cdist,
    "nearest": nearest,
    "batched_matmul": batched_matmul,
}


def _masked_product(a: Array, b: Array, dtype: DTypeLike | None) -> Any:
    """np.ma.dot, with batches: a masked term is left out, and a sum of no terms is masked.

    np.matmul would multiply the hidden values, and combine the masks element by element.
    """
    product = np.matmul(np.ma.filled(a, 0), np.ma.filled(b, 0), dtype=dtype)
    has_terms = _core.batched_matmul(~np.ma.getmaskarray(a), ~np.ma.getmaskarray(b))
    return np.ma.array(product, mask=~has_terms)[()]


def resize(array: Array, axis: int, size: int | None, fill_value: Any) -> Array:
    """Cut or pad `axis` to `size`, unless that is None."""
    if size is None:
        return array
    resized = _full_like(array, (*array.shape[:axis], size, *array.shape[axis + 1 :]), fill_value)
    kept = (slice(None),) * axis + (slice(min(size, array.shape[axis])),)
    resized[kept] = array[kept]
    return resized


def _full_like(array: Array, shape: Shape, fill_value: Any) -> Array:
    """Return an array of the class and dtype of `array`, filled as the kernels would fill it."""
    full: Array
    if isinstance(array, np.ma.MaskedArray):
        full = np.ma.zeros(shape, array.dtype)
    else:
        full = np.zeros_like(array, shape=shape, order="C")
    if fill_value is np.ma.masked:
        full[...] = fill_value
    elif type(fill_value) is not int or fill_value != 0:
        element = np.zeros(1, array.dtype)
        element[0] = fill_value  # a list is then one object, not a row to broadcast
        np.asarray(full)[...] = element
    return full


def _index(mask: Array, axis: int) -> tuple[Any, ...]:
    return (slice(None),) * axis + (np.array(mask, dtype=bool),)


def _check_out(name: str, out: Array, shape: Shape, dtype: np.dtype[Any]) -> None:
    if not out.flags.writeable:
        raise ValueError(f"{name}: out is read-only")
    if out.dtype != dtype:
        raise InputError(f"{name}: out is {out.dtype}, but the result is {dtype}")
    if out.shape != shape:
        raise ValueError(f"{name}: out is {out.shape}, but the result is {shape}")


def _deliver(name: str, result: Array, out: Array | None) -> Array:
    if out is None:
        return result
    _check_out(name, out, result.shape, result.dtype)
    out[...] = result
    return out


def _distances(
    name: str, xa: Array, xb: Array, batch: Shape, metric: Metric, options: Arguments
) -> Array:
    """Call SciPy's cdist, which knows no batches, on each pair of matrices."""
    try:
        from scipy.spatial import distance
    except ImportError as error:
        raise ImportError(
            f"{name}: SciPy is needed for a callable metric, and for arrays that have no kernel"
        ) from error

    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(metric, str):
        xa, xb = _as_numbers(name, xa), _as_numbers(name, xb)
        options |= {key: _as_numbers(name, options[key]) for key in options.keys() - {"p"}}
        metric, order, *_ = _core.describe_metric(metric, options.pop("p", None))
        if metric == "minkowski":
            metric, options["p"] = _count_unequal if order == 0 else metric, order
    xa = np.broadcast_to(xa, batch + xa.shape[-2:])
    xb = np.broadcast_to(xb, batch + xb.shape[-2:])
    indices = itertools.product(*map(range, batch))  # np.ndindex leaks a reference in NumPy 2.0
    matrices = [distance.cdist(xa[i], xb[i], metric, **options) for i in indices]
    stack = matrices[0] if len(matrices) == 1 else np.array(matrices)
    return np.reshape(stack, (*batch, xa.shape[-2], xb.shape[-2]))


def _as_numbers(name: str, array: Array) -> Array:
    """For some metrics SciPy refuses objects, and for others it parses text and drops parts."""
    if array.dtype.kind in "SUTcmM" or issubclass(array.dtype.type, np.void):
        raise InputError(f"{name}: distances need real numbers, not {array.dtype}")
    if array.dtype != object:
        return array
    for element in array.flat:
        if not is_number(element) or isinstance(element, complex | np.complexfloating):
            raise InputError(f"{name}: distances need real numbers, not {element!r:.40}")
    return array.astype(np.float64)


def _count_unequal(u: Array, v: Array, p: float, w: Array | float = 1.0) -> float:
    """Minkowski's distance of order 0, which SciPy lacks."""
    return np.nan if np.isnan(u).any() or np.isnan(v).any() else float(np.sum((u != v) * w))
