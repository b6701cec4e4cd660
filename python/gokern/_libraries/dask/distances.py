"""cdist: a block of distances for each pair of blocks of rows."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gokern import _core
from gokern._libraries.dask import chunking, covariance, graph
from gokern._libraries.dask.graph import Call, Chunks, Lazy, Operand
from gokern._libraries.dask.kernels import Kernels, can_compute
from gokern._operations import table
from gokern._types import Arguments, Array, Metric

# The parameter that a metric estimates from all the rows of both inputs, unless it is given.
_ESTIMATED = {"seuclidean": "V", "mahalanobis": "VI"}


def cdist(
    call: Call,
    XA: Lazy,
    XB: Lazy,
    metric: Metric,
    p: Any,
    dtype: Any,
    w: Lazy,
    V: Lazy,
    VI: Lazy,
    packed: bool,
) -> Lazy:
    extras = {key: x for key, x in {"w": w, "V": V, "VI": VI}.items() if x is not None}
    options = {"metric": metric, "p": p, "dtype": dtype, "packed": bool(packed)}
    rows = {"XA": chunking.stack(XA, "m", "d"), "XB": chunking.stack(XB, "n", "d")}
    parameters = {
        key: Operand(array, [f"{key}{axis}" for axis in range(array.ndim)])
        for key, array in extras.items()
    }
    _check(call, rows, extras, options)
    by_kernels = has_kernel(metric, XA, XB, *extras.values())
    like = sample(XA, XB, options, extras)

    chunks = chunks_of_rows(rows)
    chunks |= {label: chunking.whole(c) for label, c in chunking.common(parameters).items()}
    estimated = _estimated_by(metric)
    if estimated in extras:
        estimated = None
    if estimated and (not by_kernels or XA.size + XB.size <= chunking.SMALL):
        chunks |= {label: chunking.whole(chunks[label]) for label in "mn"}
    result = chunking.batch_of(chunks) | {label: chunks[label] for label in "mn"}
    operands = chunking.align(call, rows | parameters, chunks)
    kernels = Kernels(chunking.count(result.values()))
    if estimated and len(chunks["m"]) * len(chunks["n"]) > 1:
        operands.append(covariance.estimate(call, estimated, operands, chunks, like))
        task = functools.partial(_with_estimates, kernels, options, estimated, like.dtype)
    else:
        task = functools.partial(_with_parameters, kernels, options, tuple(parameters))
    return graph.blockwise(call, "", task, operands, result, like)


def _estimated_by(metric: Metric) -> str | None:
    if callable(metric):  # SciPy knows its own functions by their names
        return _ESTIMATED.get(getattr(metric, "__name__", ""))
    return _ESTIMATED.get(_core.describe_metric(metric)[0])


def _check(
    call: Call, rows: Mapping[str, Operand], extras: Mapping[str, Lazy], options: Arguments
) -> None:
    """Raise what the kernels have against the shapes, and against weights that are in memory."""
    parameters = {key: Operand(array, ["d"] * array.ndim) for key, array in extras.items()}
    widths = [n for array, _ in rows.values() for n in array.shape[-1:] if not math.isnan(n)]
    enough_rows = max(widths, default=0) + 1  # for a covariance
    chunking.check(call, parameters | dict(rows), enough_rows, **options)
    if (w := call.in_memory.get("w")) is not None and not callable(options["metric"]):
        no_rows = np.empty((0, w.size))
        _core.run("cdist", None, no_rows, no_rows, w=w, **options)


def has_kernel(metric: Metric, *arrays: Lazy) -> bool:
    """Whether the kernels measure these arrays, rather than SciPy."""
    return not callable(metric) and can_compute(*map(graph.sample, arrays))


def sample(xa: Lazy, xb: Lazy, options: Arguments, extras: Mapping[str, Lazy]) -> Any:
    """Return an array with the dtype and the class of the distances."""
    a, b = graph.sample(xa, (0, 1)), graph.sample(xb, (0, 1))
    metric, dtype = options["metric"], options.get("dtype")
    if options.get("packed"):
        return table.cdist(a, b, **options)
    if has_kernel(metric, xa, xb, *extras.values()):
        return table.cdist(a, b, dtype=dtype)
    if callable(metric) or _estimated_by(metric):
        return np.zeros(0, dtype)
    # SciPy keeps a long double, of the rows or of the weights, for some metrics only.
    weights: Arguments = {key: graph.sample(array, (1,)) + 1 for key, array in extras.items()}
    return table.cdist(a, b, **options, **weights)


def chunks_of_rows(operands: Mapping[str, Operand]) -> dict[str, Chunks]:
    """Choose chunks with whole rows, and with fewer of them where that makes the rows longer."""
    chunks = chunking.common(operands)
    chunks["d"] = chunking.whole(chunks["d"])
    for array, labels in operands.values():
        if array.ndim > 1 and array.numblocks[-1] > 1:
            rows, own = labels[-2], array.chunks[-2:]
            limit = chunking.allowance(own, chunking.largest(array.chunks[:-2]))
            chunks[rows] = chunking.thin(chunks[rows], chunking.extent(own[1:]), limit)
    return chunks


# Tasks


def _with_parameters(
    kernels: Kernels, options: Arguments, keys: tuple[str, ...], xa: Array, xb: Array, *given: Array
) -> Any:
    return kernels.run("cdist", xa, xb, **options, **dict(zip(keys, given, strict=True)))


def _with_estimates(
    kernels: Kernels,
    options: Arguments,
    key: str,
    dtype: np.dtype[Any],
    xa: Array,
    xb: Array,
    estimates: Array,
) -> Array:
    """Each pair of matrices has an estimate of its own, and a kernel takes one at a time."""
    batch = np.broadcast_shapes(xa.shape[:-2], xb.shape[:-2])
    xa, xb = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (xa, xb))
    result = np.empty_like(xa, dtype, "C", shape=(*batch, xa.shape[-2], xb.shape[-2]))
    for i in np.ndindex(batch):
        kernels.run("cdist", xa[i], xb[i], out=result[i], **options, **{key: estimates[i]})
    return result
