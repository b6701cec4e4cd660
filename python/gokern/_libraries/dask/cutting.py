"""Cutting an axis anew, at places that may not be known until the graph runs."""

import bisect
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from dask.array.dispatch import concatenate_lookup

from gokern._libraries.dask.graph import Call, Chunks, Layer, Lazy, Ref
from gokern._types import Array, Shape

Length: TypeAlias = Any  # an int, or a Ref to one

# Any old block may feed any new one, so each pair needs a task. Beyond this many on both sides,
# blocks go in groups: the scheduler takes seconds over the square of it.
_MAX_GROUPS = 100


class Complaint(NamedTuple):
    """The error for a wrong length. The message has places for that and the right one."""

    kind: type[Exception]
    message: str

    def unless_equal(self, found: int, wanted: int) -> None:
        if found != wanted:
            raise self.kind(self.message.format(found, wanted))


def is_known(chunks: Chunks) -> bool:
    return not math.isnan(sum(chunks))


def lengths(layer: Layer, array: Lazy, axis: int) -> list[Length]:
    """Return the lengths of the blocks along an axis."""
    if is_known(array.chunks[axis]):
        return list(array.chunks[axis])
    _, blocks = next(_lines(layer.blocks(array), axis))
    return [layer.add("length", _length, block, axis) for block in blocks]


def bounds(layer: Layer, lengths: Sequence[Length]) -> list[Length]:
    """Return 0 and the running totals. Each waits only for the lengths before it."""
    if _are_known(lengths):
        return [0, *itertools.accumulate(lengths)]
    return [0, *itertools.accumulate(lengths, lambda a, b: layer.add("offset", operator.add, a, b))]


def gather(call: Call, array: Lazy, axis: int) -> Lazy:
    """Join the blocks along an axis."""
    if array.numblocks[axis] == 1:
        return array
    layer = Layer(call, "gather")
    for index, blocks in _lines(layer.blocks(array), axis):
        layer.put(_insert(index, axis, 0), concatenate, axis, *blocks)
    return _with_chunks(layer, array, axis, (sum(array.chunks[axis]),))


def divide(call: Call, array: Lazy, axis: int, parts: int) -> Lazy:
    """Cut each block of unknown length into even parts."""
    if parts == 1:
        return array
    layer = Layer(call, "divide")
    for index, blocks in _lines(layer.blocks(array), axis):
        for i, (block, part) in enumerate(itertools.product(blocks, range(parts))):
            layer.put(_insert(index, axis, i), _part, block, axis, part, parts)
    return _with_chunks(layer, array, axis, (np.nan,) * (array.numblocks[axis] * parts))


def cut(call: Call, array: Lazy, axis: int, chunks: Chunks, complaint: Complaint | None) -> Lazy:
    """Cut an axis into known chunks."""
    return cut_into(Layer(call, "cut"), array, axis, chunks, complaint)


def cut_like(
    call: Call, array: Lazy, axis: int, leader: Lazy, leader_axis: int, complaint: Complaint
) -> Lazy:
    """Cut an axis as one of another array is cut, whose chunks are of unknown size."""
    layer = Layer(call, "cut")
    wanted = lengths(layer, leader, leader_axis)
    if is_known(array.chunks[axis]) or array.numblocks[axis] != len(wanted):
        return cut_into(layer, array, axis, wanted, complaint)
    # As everywhere in Dask, two such arrays are taken to come from one selection.
    advice = ", in one of its chunks of unknown size: call compute_chunk_sizes() first"
    complaint = complaint._replace(message=complaint.message + advice)
    for index, blocks in _lines(layer.blocks(array), axis):
        for i, block in enumerate(blocks):
            layer.put(_insert(index, axis, i), _verified, block, axis, wanted[i], complaint)
    return layer.array(array.chunks, array._meta)


def cut_into(
    layer: Layer,
    array: Lazy,
    axis: int,
    wanted: Sequence[Length],
    complaint: Complaint | None,
    in_step: bool = False,
) -> Lazy:
    """Finish `layer` as `array` with blocks of the wanted lengths along an axis.

    With no complaint the totals may differ: entries are then dropped, or the last blocks short.
    `in_step` says that old and new blocks probably advance together. Any that do not are right too.
    """
    old, new = bounds(layer, lengths(layer, array, axis)), bounds(layer, wanted)
    verdict = None
    if complaint and _are_known([old[-1], new[-1]]):
        complaint.unless_equal(old[-1], new[-1])
    elif complaint:
        verdict = layer.add("check", complaint.unless_equal, old[-1], new[-1])
    route = _route_in_step if in_step else _route_by_pairs
    if _are_known(old + new):
        route = _route_directly
    for index, blocks in _lines(layer.blocks(array), axis):
        for i, (origin, pieces) in enumerate(route(layer, blocks, axis, old, new)):
            place = _insert(index, axis, i)
            layer.put(place, _excerpt, axis, origin, new[i], new[i + 1], verdict, *pieces)
    chunks = tuple(wanted) if _are_known(wanted) else (np.nan,) * len(wanted)
    return _with_chunks(layer, array, axis, chunks)


# For each new block, a route gives consecutive pieces that cover it, and where they start.
_Route: TypeAlias = Iterator[tuple[Length, Sequence[Ref]]]


def _route_directly(
    layer: Layer, blocks: list[Ref], axis: int, old: list[int], new: list[int]
) -> _Route:
    for start, stop in itertools.pairwise(new):
        first = min(bisect.bisect_right(old, start), len(blocks)) - 1
        yield old[first], blocks[first : max(bisect.bisect_left(old, stop), first + 1)]


def _route_in_step(
    layer: Layer, blocks: list[Ref], axis: int, old: list[Length], new: list[Length]
) -> _Route:
    """Pair the blocks in order. What a pair does not use is carried to its neighbours.

    That takes a few tasks a pair. The carries are empty where the blocks line up.
    """
    pairs = min(len(old), len(new)) - 1
    sources, targets = _ranges(len(old) - 1, pairs), _ranges(len(new) - 1, pairs)
    from_later: list[list[Ref]] = [[]]
    for (i, j), (first, _) in zip(sources[:0:-1], targets[:0:-1], strict=True):
        pieces = blocks[i:j] + from_later[-1]
        carry = layer.add("carry", _excerpt, axis, old[i], old[i], new[first], None, *pieces)
        from_later.append([carry])
    from_earlier: list[Ref] = []
    for (i, j), (first, end) in zip(sources, targets, strict=True):
        origin = layer.add("offset", min, old[i], new[first])
        pieces = from_earlier + blocks[i:j]
        yield from itertools.repeat((origin, pieces + from_later.pop()), end - first)
        if j < len(blocks):
            carry = layer.add("carry", _excerpt, axis, origin, new[end], old[j], None, *pieces)
            from_earlier = [carry]


def _route_by_pairs(
    layer: Layer, blocks: list[Ref], axis: int, old: list[Length], new: list[Length]
) -> _Route:
    sources = _groups(len(old) - 1, len(new) - 1)
    for first, end in _groups(len(new) - 1, len(old) - 1):
        pieces = [
            layer.add("piece", _excerpt, axis, old[i], new[first], new[end], None, *blocks[i:j])
            for i, j in sources
        ]
        yield from itertools.repeat((new[first], pieces), end - first)


def _groups(count: int, others: int) -> list[tuple[int, int]]:
    """Divide `count` blocks into ranges, each of which will meet `others`."""
    return _ranges(count, min(count, max(_MAX_GROUPS, _MAX_GROUPS**2 // others)))


def _ranges(count: int, parts: int) -> list[tuple[int, int]]:
    return list(itertools.pairwise(count * i // parts for i in range(parts + 1)))


def _are_known(lengths: Sequence[Length]) -> bool:
    return all(isinstance(n, int | np.integer) for n in lengths)


def _lines(grid: Array, axis: int) -> Iterator[tuple[Shape, list[Ref]]]:
    """Yield each line of blocks along an axis, after its index on the other axes."""
    grid = np.moveaxis(grid, axis, -1)
    return ((index, list(grid[index])) for index in np.ndindex(grid.shape[:-1]))


def _insert(index: Shape, axis: int, i: int) -> Shape:
    return (*index[:axis], i, *index[axis:])


def _with_chunks(layer: Layer, array: Lazy, axis: int, chunks: Chunks) -> Lazy:
    return layer.array([*array.chunks[:axis], chunks, *array.chunks[axis + 1 :]], array._meta)


# Tasks


def _length(block: Array, axis: int) -> int:
    return int(block.shape[axis])


def _verified(block: Array, axis: int, length: int, complaint: Complaint) -> Array:
    complaint.unless_equal(block.shape[axis], length)
    return block


def _part(block: Array, axis: int, part: int, parts: int) -> Array:
    n = block.shape[axis]
    return _excerpt(axis, 0, n * part // parts, n * (part + 1) // parts, None, block)


def _excerpt(axis: int, origin: int, start: int, stop: int, verdict: None, *blocks: Array) -> Array:
    """Copy what falls in [start, stop) of consecutive blocks, the first of which is at `origin`.

    `verdict` makes the task wait for the check of the totals.
    """
    parts = []
    for block in blocks:
        span = slice(max(start - origin, 0), max(stop - origin, 0))
        parts.append(block[(slice(None),) * axis + (span,)])
        origin += block.shape[axis]
    return concatenate(axis, *parts)


def concatenate(axis: int, *blocks: Array) -> Array:
    joined: Array = concatenate_lookup.dispatch(type(blocks[0]))(blocks, axis=axis)
    return joined.astype(blocks[0].dtype, copy=False)  # NumPy has made the byte order native
