"""The nonzero family and the masks.

The tested axes are first rechunked into runs of consecutive elements. A run's result is then a
block of the whole result, in NumPy's order, and nothing is sorted.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from gokern._inputs.arrays import as_ndarray
from gokern._libraries.dask import chunking, conditions, cutting, graph
from gokern._libraries.dask.cutting import is_known
from gokern._libraries.dask.graph import Call, Chunks, Layer, Lazy, Operand
from gokern._libraries.dask.kernels import Kernels
from gokern._operations import OPERATIONS, Role
from gokern._types import Array, MaskError

# The entries in a block of a result with `size=`, when nothing is known of the input's blocks.
_BLIND_LENGTH = 1 << 20


def flatnonzero(call: Call, a: Lazy, size: int | None, fill_value: int) -> Lazy:
    a = _in_runs(call, a, fill_value)
    layer, kernels = Layer(call), Kernels(a.npartitions)
    blocks = layer.blocks(_tested(a)).ravel()
    sizes: list[cutting.Length]
    if all(map(is_known, a.chunks)):
        sizes = list(map(math.prod, itertools.product(*a.chunks)))
    else:
        sizes = [layer.add("length", np.size, block) for block in blocks]
    for i, start in enumerate(cutting.bounds(layer, sizes)[:-1]):
        layer.put((i,), _flatnonzero, kernels, blocks[i], start)
    found = layer.array([(np.nan,) * len(blocks)], graph.plain_sample(a, np.int64))
    return _resize(call, found, 0, size, fill_value, a.chunks)


def argwhere(call: Call, a: Lazy, size: int | None, fill_value: int) -> Lazy:
    a = _in_runs(call, a, fill_value)
    layer, kernels = Layer(call), Kernels(a.npartitions)
    blocks = layer.blocks(_tested(a))
    starts = [cutting.bounds(layer, cutting.lengths(layer, a, axis)) for axis in range(a.ndim)]
    for i, index in enumerate(np.ndindex(blocks.shape)):
        layer.put((i, 0), _argwhere, kernels, blocks[index], *map(operator.getitem, starts, index))
    found = layer.array([(np.nan,) * blocks.size, (a.ndim,)], graph.plain_sample(a, np.int64))
    return _resize(call, found, 0, size, fill_value, a.chunks)


def nonzero(call: Call, a: Lazy, size: int | None, fill_value: int) -> tuple[Lazy, ...]:
    found = argwhere(call, a, size, fill_value)
    operands, chunks = [Operand(found, ["n", "axis"])], {"n": found.chunks[0]}
    columns = (operator.itemgetter((slice(None), axis)) for axis in range(a.ndim))
    return tuple(graph.blockwise(call, "axis", f, operands, chunks, found._meta) for f in columns)


def boolean_mask(
    call: Call, a: Lazy, mask: Lazy, axis: int, size: int | None, fill_value: Any
) -> Lazy:
    first = _from_start(axis, a.ndim)
    end = first + mask.ndim
    operands = {"a": chunking.numbered(a), "mask": chunking.numbered(mask, first)}
    masked = operands["mask"].labels
    chunking.check(call, operands, axis=axis)
    like = _sample(call, a, mask, fill_value, size=None if size is None else 1)

    chunks = chunking.common(operands)
    tested = [chunks[label] for label in masked]
    weight = chunking.largest(chunks[label] for label in chunks if label not in masked)
    runs = chunking.runs(tested, chunking.allowance(tested, weight))
    chunks.update(zip(masked, runs, strict=True))
    (a, _), (mask, _) = chunking.align(call, operands, chunks, MaskError)

    layer, kernel = Layer(call), Kernels(a.npartitions).bind("boolean_mask", axis=first)
    masks = layer.blocks(conditions.fused(mask)).ravel()
    blocks = layer.blocks(a).reshape(*a.numblocks[:first], len(masks), *a.numblocks[end:])
    for index, block in np.ndenumerate(blocks):
        layer.put(index, kernel, block, masks[index[first]])
    selection = layer.array([*a.chunks[:first], (np.nan,) * len(masks), *a.chunks[end:]], like)
    return _resize(call, selection, first, size, fill_value, runs)


def boolean_scatter(call: Call, values: Lazy, mask: Lazy, axis: int, fill_value: Any) -> Lazy:
    if values.ndim == 0:
        return _assign(call, values, mask, axis, fill_value)
    masked = [f"mask{i}" for i in range(mask.ndim)]
    operands = {"values": chunking.numbered(values), "mask": Operand(mask, masked)}
    chunking.check(call, operands, axis=axis)
    axis = _from_start(axis, values.ndim - 1 + mask.ndim)
    like = _sample(call, values, mask, fill_value)

    before, after = values.chunks[:axis], values.chunks[axis + 1 :]
    weight = chunking.largest(before + after)
    # However the mask is chunked, the result is in about as many parts as `values`, or more.
    share = math.ceil(chunking.extent(mask.chunks) / values.numblocks[axis])
    limit = min(chunking.allowance(mask.chunks, weight), chunking.allowance([(share,)], weight))
    runs = dict(zip(masked, chunking.runs(mask.chunks, limit), strict=True))
    ((mask, _),) = chunking.align(call, {"mask": operands["mask"]}, runs)
    values = _cut_by_mask(call, values, axis, mask)

    layer, kernels = Layer(call), Kernels(values.npartitions)
    masks = layer.blocks(conditions.fused(mask))
    blocks, fill = layer.blocks(values), layer.scalar(fill_value)
    blocks = blocks.reshape((*blocks.shape[:axis], *masks.shape, *blocks.shape[axis + 1 :]))
    for index, block in np.ndenumerate(blocks):
        layer.put(index, _scatter, kernels, block, masks[index[axis:][: mask.ndim]], axis, fill)
    return layer.array([*before, *mask.chunks, *after], like)


def _assign(call: Call, value: Lazy, mask: Lazy, axis: int, fill_value: Any) -> Lazy:
    """Scatter a scalar, which needs no rechunking."""
    operands = {"values": chunking.numbered(value), "mask": chunking.numbered(mask)}
    chunking.check(call, operands, axis=axis)
    like = _sample(call, value, mask, fill_value)
    layer, kernels = Layer(call), Kernels(mask.npartitions)
    element, fill = layer.scalar(value), layer.scalar(fill_value)
    for index, block in np.ndenumerate(layer.blocks(conditions.fused(mask))):
        layer.put(index, _scatter, kernels, element, block, 0, fill)
    return layer.array(mask.chunks, like)


def _tested(a: Lazy) -> Lazy:
    """Unknown lengths are measured on the blocks, which then have to be arrays."""
    return conditions.fused(a) if all(map(is_known, a.chunks)) else a


def _from_start(axis: int, ndim: int) -> int:
    axis = operator.index(axis)
    return axis + ndim if axis < 0 else axis


def _sample(call: Call, a: Lazy, mask: Lazy, fill_value: Any, **options: Any) -> Any:
    """Raise what there is against the dtypes, and return an array like the result's blocks."""
    fill_value = _stand_in(call, fill_value)
    no_rows = graph.sample(a, (0, 1))
    none_true = graph.plain_sample(a, mask.dtype, (0 if call.name == "boolean_mask" else 1,))
    return OPERATIONS[call.name].function(no_rows, none_true, fill_value=fill_value, **options)


def _stand_in(call: Call, fill_value: Any) -> Any:
    """Return a fill value that can be checked now: for a lazy one, the zero of its dtype."""
    if not isinstance(fill_value, da.Array):
        return fill_value
    if fill_value.ndim:
        raise ValueError(f"{call.name}: fill_value is {fill_value.shape}, not one element")
    return np.zeros((), fill_value.dtype)[()]


def _in_runs(call: Call, a: Lazy, fill_value: Any) -> Lazy:
    """Check a call that finds indices, and rechunk its array."""
    operands = {"a": chunking.numbered(a)}
    chunking.check(call, operands, fill_value=_stand_in(call, fill_value))
    chunks = chunking.common(operands)
    runs = chunking.runs([*chunks.values()], chunking.allowance([*chunks.values()]))
    return chunking.align(call, operands, dict(zip(chunks, runs, strict=True)))[0].array


def _cut_by_mask(call: Call, values: Lazy, axis: int, mask: Lazy) -> Lazy:
    """Give each run of the mask a block with as many values as it has true elements."""
    layer, kernels = Layer(call, "cut"), Kernels(mask.npartitions)
    counts: list[cutting.Length]
    if (in_memory := call.in_memory.get("mask")) is None:
        counts = [
            layer.add("count", _count, kernels, run)
            for run in layer.blocks(conditions.fused(mask)).flat
        ]
    else:
        spans = (itertools.pairwise(cutting.bounds(layer, lengths)) for lengths in mask.chunks)
        slices = itertools.product(*(itertools.starmap(slice, span) for span in spans))
        counts = [_count(Kernels(1), in_memory[index]) for index in slices]
    shape = ", ".join("{0}" if i == axis else str(n) for i, n in enumerate(values.shape))
    shape += "," * (values.ndim == 1)
    message = f"values is ({shape}) and mask has {{1}} true elements: {{0}} != {{1}}"
    complaint = cutting.Complaint(MaskError, f"{call.name}: {message}")
    # Values of unknown size are most likely a selection by this same mask.
    in_step = not is_known(values.chunks[axis])
    return cutting.cut_into(layer, values, axis, counts, complaint, in_step)


def _resize(
    call: Call, found: Lazy, axis: int, size: int | None, fill_value: Any, runs: Sequence[Chunks]
) -> Lazy:
    """Cut or pad the selected axis to `size`, in blocks as long as the runs that were searched."""
    if size is None:
        return found
    weight = chunking.largest(found.chunks)
    limit = chunking.allowance(runs, weight)
    if not all(map(is_known, runs)):
        limit = max(limit, _BLIND_LENGTH // weight)
    chunks = chunking.split((operator.index(size),), limit)
    unpadded = cutting.cut(call, found, axis, chunks, None)
    layer, kernels = Layer(call, "pad"), Kernels(unpadded.npartitions)
    fill = layer.scalar(fill_value)
    for index, block in np.ndenumerate(layer.blocks(unpadded)):
        layer.put(index, _resized, kernels, block, axis, chunks[index[axis]], fill)
    return layer.array(unpadded.chunks, found._meta)


# Tasks


def _flatnonzero(kernels: Kernels, block: Array, start: int) -> Array:
    found: Array = kernels.run("flatnonzero", block)
    found += start
    return found


def _argwhere(kernels: Kernels, block: Array, *corner: int) -> Array:
    found: Array = kernels.run("argwhere", block)
    for axis, start in enumerate(corner):
        if start:
            found[:, axis] += start
    return found


def _scatter(kernels: Kernels, values: Array, mask: Array, axis: int, fill_value: Any) -> Any:
    return kernels.run("boolean_scatter", values, mask, axis=axis, fill_value=fill_value)


def _count(kernels: Kernels, mask: Array) -> int:
    if isinstance(mask, np.ndarray):
        mask = as_ndarray("boolean_scatter", "mask", mask, Role.MASK)
    return int(kernels.run("count_nonzero", mask))


def _resized(kernels: Kernels, block: Array, axis: int, size: int | None, fill_value: Any) -> Array:
    """Select all of a block, which leaves the padding to the kernel."""
    everything = np.ones_like(block, bool, shape=(block.shape[axis],))
    resized: Array = kernels.run(
        "boolean_mask", block, everything, axis=axis, size=size, fill_value=fill_value
    )
    return resized
