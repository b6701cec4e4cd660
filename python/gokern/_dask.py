"""Dask arrays: a lazy result, whose blocks the public functions compute.

An axis that an operation consumes is gathered whole into each task. So no sum is split, and
the result does not depend on the chunks.
"""

import functools
import math
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from gokern import _core, _fallback
from gokern._fallback import Metric
from gokern._parameters import array_parameters, result_shape
from gokern._types import Arguments, Array, Neighbors, Shape

Lazy: TypeAlias = Any
Labels: TypeAlias = Sequence[int | str]

# These estimate V or VI from all the rows of both inputs, unless it is given.
_ESTIMATING_METRICS = frozenset({"seuclidean", "se", "s", "mahalanobis", "mahal", "mah"})


def run(name: str, arguments: Arguments) -> Any:
    """Build the graph of an operation. Every parameter must be given."""
    if arguments.pop("out", None) is not None:
        raise TypeError(f"{name}: out cannot be used with Dask arrays, whose result is lazy")
    da = sys.modules["dask.array"]
    for key in array_parameters(arguments):
        array = arguments[key]
        if not isinstance(array, da.Array):
            arguments[key] = da.from_array(array, chunks=-1, name=False)
        elif math.isnan(array.size) and name != "count_nonzero" and key != "values":
            raise ValueError(
                f"{name}: {key} has chunks of unknown size: call its compute_chunk_sizes() first"
            )
    return globals()[name](**arguments)


def count_nonzero(a: Lazy, axis: int | Shape | None, keepdims: bool) -> Lazy:
    result_shape("count_nonzero", a=a, axis=axis)
    if a.ndim == 0:
        axis = None
    axes = range(a.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, a.ndim)
    counts = _blockwise(
        functools.partial(_core.count_nonzero, axis=tuple(axes), keepdims=True),
        range(a.ndim),
        np.int64,
        {"a": (a, range(a.ndim))},
        adjust_chunks=dict.fromkeys(_words(axes), 1),
    )
    return counts.sum(axis=tuple(axes), keepdims=bool(keepdims))


def flatnonzero(a: Lazy, size: int | None, fill_value: int) -> Lazy:
    return _resize(_flat_indices(a), 0, size, fill_value)


def argwhere(a: Lazy, size: int | None, fill_value: int) -> Lazy:
    indices = _blockwise(
        functools.partial(_unravel, shape=a.shape),
        ["n", "axis"],
        np.int64,
        {"flat": (_flat_indices(a), ["n"])},
        new_axes={"axis": a.ndim},
    )
    return _resize(indices, 0, size, fill_value)


def nonzero(a: Lazy, size: int | None, fill_value: int) -> tuple[Lazy, ...]:
    result_shape("nonzero", a=a)
    indices = argwhere(a, size, fill_value)
    return tuple(indices[:, axis] for axis in range(a.ndim))


def boolean_mask(a: Lazy, mask: Lazy, axis: int, size: int | None, fill_value: Any) -> Lazy:
    result_shape("boolean_mask", a=a, mask=mask, axis=axis)
    axis = axis + a.ndim if axis < 0 else axis
    if mask.ndim == 0:
        a, mask = a[(slice(None),) * axis + (None,)], mask[None]
    end = axis + mask.ndim
    selection = _blockwise(
        functools.partial(_core.boolean_mask, axis=axis),
        [*range(axis + 1), *range(end, a.ndim)],
        a.dtype,
        {"a": (a, range(a.ndim)), "mask": (mask, range(axis, end))},
        adjust_chunks={str(axis): lambda _: math.nan},
    )
    return _resize(selection, axis, size, fill_value)


def boolean_scatter(values: Lazy, mask: Lazy, axis: int, fill_value: Any) -> Lazy:
    ndim = len(result_shape("boolean_scatter", values=values, mask=mask, axis=axis))
    axis = axis + ndim if axis < 0 else axis
    end = axis + mask.ndim
    return _blockwise(
        functools.partial(_core.boolean_scatter, axis=axis, fill_value=fill_value),
        range(ndim),
        values.dtype,
        {
            "values": (values, [*range(axis), "n", *range(end, ndim)]),
            "mask": (mask.rechunk(-1), range(axis, end)),
        },
    )


def cdist(XA: Lazy, XB: Lazy, metric: Metric, p: float | None, dtype: Any, **extras: Lazy) -> Lazy:
    shape = result_shape("cdist", XA=XA, XB=XB, metric=metric, p=p, dtype=dtype, **extras)
    metric_name = metric if isinstance(metric, str) else getattr(metric, "__name__", "")
    if metric_name.lower() in _ESTIMATING_METRICS and extras["V"] is extras["VI"] is None:
        XA, XB = XA.rechunk({-2: -1}), XB.rechunk({-2: -1})
    operands = {"XA": _stack(XA, "m", "d"), "XB": _stack(XB, "n", "d")}
    for key, array in extras.items():
        if array is not None:
            operands[key] = array, [f"{key}{axis}" for axis in range(array.ndim)]
    return _blockwise(
        functools.partial(_core.cdist, metric=metric, p=p, dtype=dtype),
        [*_batch(len(shape) - 2), "m", "n"],
        _distance_dtype(XA, XB, metric, dtype),
        operands,
    )


def nearest(
    queries: Lazy, points: Lazy, k: int, metric: Metric, p: float | None
) -> Neighbors[Lazy]:
    shape = result_shape("nearest", queries=queries, points=points, k=k, metric=metric, p=p)
    distance_dtype = _distance_dtype(queries, points, metric, None)
    record = np.dtype([("distances", distance_dtype), ("indices", np.int64)])
    records = _blockwise(
        functools.partial(_nearest_records, record, k=k, metric=metric, p=p),
        [*_batch(len(shape) - 2), "m", "k"],
        record,
        {"queries": _stack(queries, "m", "d"), "points": _stack(points, "n", "d")},
        new_axes={"k": shape[-1]},
    )
    return Neighbors(records["distances"], records["indices"])


def batched_matmul(a: Lazy, b: Lazy, dtype: Any) -> Lazy:
    shape = result_shape("batched_matmul", a=a, b=b)
    rows, columns = ["m"] * (a.ndim > 1), ["n"] * (b.ndim > 1)
    return _blockwise(
        functools.partial(_core.batched_matmul, dtype=dtype),
        [*_batch(len(shape) - len(rows + columns)), *rows, *columns],
        _core.batched_matmul(_sample(a), _sample(b), dtype=dtype).dtype,
        {"a": _stack(a, *rows, "k"), "b": _stack(b, "k", *columns)},
    )


# Building graphs


def _blockwise(
    function: Any, labels: Labels, dtype: Any, operands: dict[str, tuple[Lazy, Labels]], **more: Any
) -> Lazy:
    """Apply `function` to blocks, passed by keyword. Axes with the same label line up, and an
    axis whose label the result lacks is gathered whole."""
    pairs = [item for array, axes in operands.values() for item in (array, _words(axes))]
    return sys.modules["dask.array"].blockwise(
        functools.partial(_apply, function, tuple(operands)),
        _words(labels),
        *pairs,
        token="gokern",
        concatenate=True,
        meta=np.empty((0,) * len(labels), dtype),
        **more,
    )


def _words(labels: Labels) -> tuple[str, ...]:
    return tuple(map(str, labels))  # Dask sorts labels, so they must have one type


def _batch(ndim: int) -> range:
    """Label batch axes from the last, which is how they broadcast."""
    return range(-ndim, 0)


def _stack(array: Lazy, *core: str) -> tuple[Lazy, Labels]:
    return array, [*_batch(array.ndim - len(core)), *core]


def _sample(array: Lazy) -> Array:
    """Return a 1x1 matrix like the blocks of `array`, to learn a result's dtype from."""
    sample: Array = np.zeros_like(array._meta, shape=(1, 1))
    return sample


def _distance_dtype(xa: Lazy, xb: Lazy, metric: Metric, dtype: Any) -> Any:
    probe: Metric = (lambda u, v: 0.0) if callable(metric) else "euclidean"
    return _core.cdist(_sample(xa), _sample(xb), probe, dtype=dtype).dtype


def _flat_indices(a: Lazy) -> Lazy:
    da = sys.modules["dask.array"]
    flat = a.reshape(-1) if a.size else da.zeros(0, dtype=bool)
    starts = da.from_array(np.cumsum((0, *flat.chunks[0][:-1])), chunks=1)
    return _blockwise(
        _find_from,
        ["n"],
        np.int64,
        {"block": (flat, ["n"]), "start": (starts, ["n"])},
        align_arrays=False,
        adjust_chunks={"n": lambda _: math.nan},
    )


def _resize(array: Lazy, axis: int, size: int | None, fill_value: Any) -> Lazy:
    if size is None:
        return array
    return _blockwise(
        functools.partial(_fallback.resize, axis=axis, size=size, fill_value=fill_value),
        [*range(axis), "size", *range(axis + 1, array.ndim)],
        array.dtype,
        {"array": (array, range(array.ndim))},
        align_arrays=False,
        new_axes={"size": int(size)},
    )


# Tasks


def _apply(function: Any, keys: tuple[str, ...], *blocks: Array) -> Any:
    return function(**dict(zip(keys, blocks, strict=True)))


def _find_from(block: Array, start: Array) -> Array:
    indices: Array = _core.flatnonzero(block) + start
    return indices


def _unravel(flat: Array, shape: Shape) -> Array:
    if not shape or not flat.size:
        return np.empty((flat.size, len(shape)), np.int64)
    return np.transpose(np.unravel_index(flat, shape))


def _nearest_records(record: np.dtype[Any], **arguments: Any) -> Array:
    """Return both results of `nearest` in one array, since a task has one result."""
    distances, indices = _core.nearest(**arguments)
    records = np.empty(indices.shape, record)
    records["distances"], records["indices"] = distances, indices
    return records
