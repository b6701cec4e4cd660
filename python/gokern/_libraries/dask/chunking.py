"""Choosing chunks, and bringing operands to them."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gokern._libraries.dask import cutting
from gokern._libraries.dask.cutting import is_known
from gokern._libraries.dask.graph import Call, Chunks, Lazy, Operand
from gokern._operations.checks import result_shape

# No block is cut to fewer elements than this, which take a kernel less time than a task takes
# the scheduler.
SMALL = 1 << 16

# A block that has to be reshaped may grow by this factor, so that two halves are not split
# only to be joined.
_GROWTH = 2


def numbered(array: Lazy, first: int = 0) -> Operand:
    """Label the axes with consecutive numbers."""
    return Operand(array, [str(first + axis) for axis in range(array.ndim)])


def stack(array: Lazy, *core: str) -> Operand:
    """Label the last axes, and the batch axes from the last, which is how they broadcast."""
    labels = [*map(str, range(len(core) - array.ndim, 0)), *core]
    return Operand(array, labels[len(labels) - array.ndim :])


def is_batch(label: str) -> bool:
    return label.startswith("-")


def batch_of(chunks: Mapping[str, Chunks]) -> dict[str, Chunks]:
    return {label: chunks[label] for label in sorted(filter(is_batch, chunks), key=int)}


def check(call: Call, operands: Mapping[str, Operand], guess: int = 1, **options: Any) -> None:
    """Have the kernels check the shapes and the options.

    An unknown length is taken to match what it lines up with, or else to be `guess`.
    """
    lengths = {
        label: n
        for array, labels in operands.values()
        for label, n in zip(labels, array.shape, strict=True)
        if not math.isnan(n)
    }
    arrays = {}
    for key, (array, labels) in operands.items():
        axes = zip(labels, array.shape, strict=True)
        shape = [lengths.get(label, guess) if math.isnan(n) else n for label, n in axes]
        arrays[key] = np.broadcast_to(np.uint8(0), shape)
    with contextlib.suppress(MemoryError):  # a lazy result may be more than can be addressed
        result_shape(call.name, **arrays, **options)


# Choosing


def common(operands: Mapping[str, Operand]) -> dict[str, Chunks]:
    """Return chunks for each label that suit all the operands. None is needlessly empty."""
    found: dict[str, list[Chunks]] = {}
    for array, labels in operands.values():
        for label, chunks in zip(labels, array.chunks, strict=True):
            found.setdefault(label, [])
            if not _broadcasts(label, chunks):
                found[label].append(chunks)
    return {label: _reconcile(choices or [(1,)]) for label, choices in found.items()}


def _broadcasts(label: str, chunks: Chunks) -> bool:
    return is_batch(label) and sum(chunks) == 1


def _reconcile(choices: Sequence[Chunks]) -> Chunks:
    ends = {end for chunks in filter(is_known, choices) for end in itertools.accumulate(chunks)}
    known = tuple(b - a for a, b in itertools.pairwise(sorted({0, *ends}))) or (0,)
    unknown = max((len(chunks) for chunks in choices if not is_known(chunks)), default=0)
    return known if ends and (len(known) > 1 or unknown <= 1) else (np.nan,) * unknown


def count(chunks: Iterable[Chunks]) -> int:
    """Return the number of blocks."""
    return math.prod(map(len, chunks))


def largest(chunks: Iterable[Chunks]) -> int:
    """Return the elements in the largest block. An unknown or zero length counts as 1."""
    return math.prod(max(*lengths, 1) if is_known(lengths) else 1 for lengths in chunks)


def whole(chunks: Chunks) -> Chunks:
    return (sum(chunks),)


def split(chunks: Chunks, limit: int) -> Chunks:
    """Cut each chunk that is longer than `limit` into even parts."""
    parts = ((n, max(math.ceil(n / limit), 1)) for n in chunks)
    return tuple((n + i) // pieces for n, pieces in parts for i in range(pieces))


def thin(chunks: Chunks, row: int, limit: int) -> Chunks:
    """Cut chunks until those whose entries have `row` elements each are within `limit`."""
    if is_known(chunks):
        return split(chunks, max(limit // row, 1))
    return chunks * math.ceil(row / limit)  # in shares, since the length counts as 1 in `limit`


def join(chunks: Chunks, limit: int) -> Chunks:
    """Join neighbouring chunks for as long as they stay within `limit`."""
    if not is_known(chunks):
        return chunks
    joined = [chunks[0]]
    for n in chunks[1:]:
        if joined[-1] + n <= limit:
            joined[-1] += n
        else:
            joined.append(n)
    return tuple(joined)


def allowance(chunks: Sequence[Chunks], weight: int = 1) -> int:
    """Return how many entries, of `weight` elements each, a reshaped block may have."""
    floor = SMALL // weight if all(map(is_known, chunks)) else 1
    return max(_GROWTH * largest(chunks), floor)


def extent(chunks: Iterable[Chunks]) -> int:
    """Return the elements in all the blocks. An unknown length counts as 1, as in `largest`."""
    return math.prod(max(sum(c), 1) if is_known(c) else len(c) for c in chunks)


def runs(chunks: Sequence[Chunks], limit: int) -> list[Chunks]:
    """Return chunks that make each block a run of at most `limit` consecutive elements.

    Blocks in C order then hold the elements in C order. They have one index of each axis before
    some pivot, and the whole of each axis after it. An axis of unknown length cannot be cut into
    single indices, so no later one is the pivot.
    """
    for pivot, lengths in enumerate(chunks):
        if (row := extent(chunks[pivot + 1 :])) <= limit or not is_known(lengths):
            thinned = thin(lengths, row, limit)
            return [
                *(split(before, 1) for before in chunks[:pivot]),
                join(thinned, limit // row) if pivot else thinned,
                *map(whole, chunks[pivot + 1 :]),
            ]
    return []


# Applying


def align(
    call: Call,
    operands: Mapping[str, Operand],
    chunks: Mapping[str, Chunks],
    mismatch: type[Exception] = ValueError,
) -> list[Operand]:
    """Bring the operands to `chunks`. Lengths that turn out to differ raise `mismatch` then."""
    aligned = []
    for key, (array, labels) in operands.items():
        targets = [
            (1,) if _broadcasts(label, own) else chunks[label]
            for label, own in zip(labels, array.chunks, strict=True)
        ]
        # Axes are cut before any is joined, so that no block is large in between.
        for axis, (label, target) in enumerate(zip(labels, targets, strict=True)):
            if len(target) == 1 or (is_known(array.chunks[axis]) and is_known(target)):
                continue
            message = f"{key} has {{}} entries along axis {axis}, where {{}} are needed"
            complaint = cutting.Complaint(mismatch, f"{call.name}: {message}")
            if is_known(target):
                array = cutting.cut(call, array, axis, target, complaint)
                continue
            if (leader := _leader(operands, label))[0] != key:
                array = cutting.cut_like(call, array, axis, *leader[1:], complaint)
            array = cutting.divide(call, array, axis, len(target) // array.numblocks[axis])
        array = _rechunk(array, targets)
        for axis, target in enumerate(targets):
            if len(target) == 1:
                array = cutting.gather(call, array, axis)  # the kernel will check the length
        aligned.append(Operand(array, labels))
    return aligned


def _leader(operands: Mapping[str, Operand], label: str) -> tuple[str, Lazy, int]:
    """Find the operand, and its axis, whose chunks of unknown size the others follow."""
    unknown = [
        (key, array, axis)
        for key, (array, labels) in operands.items()
        for axis, chunks in enumerate(array.chunks)
        if labels[axis] == label and not is_known(chunks)
    ]
    return max(unknown, key=lambda found: found[1].numblocks[found[2]])


def _rechunk(array: Lazy, targets: Sequence[Chunks]) -> Lazy:
    """Change the axes whose old and new chunks are known."""
    changes = {
        axis: target
        for axis, (own, target) in enumerate(zip(array.chunks, targets, strict=True))
        if is_known(own) and is_known(target) and own != target
    }
    for axis in changes:
        if 0 in (own := array.chunks[axis]):  # Dask does not rechunk an array that is all empty
            filled = [i for i, n in enumerate(own) if n] or [0]
            array = array.blocks[(slice(None),) * axis + (filled,)]
    return array.rechunk(changes) if changes else array
