"""bincount: a table for each block, and a tree of sums."""

import functools
import operator
from typing import Any

import numpy as np

from gokern._inputs import joint
from gokern._libraries.dask import chunking, conditions, graph
from gokern._libraries.dask.graph import Call, Lazy, Operand
from gokern._libraries.dask.kernels import Kernels
from gokern._types import Array, Shape


def joint_bincount(
    call: Call,
    labels: Lazy,
    labels1: Lazy | None,
    labels2: Lazy | None,
    labels3: Lazy | None,
    weights: Lazy | None,
    minlength: Any,
    axis: Any,
    where: Lazy | None,
) -> Lazy:
    arrays = joint.gathered(labels, labels1, labels2, labels3)
    operands = {
        key: chunking.numbered(array) for key, array in zip(joint.KEYS, arrays, strict=False)
    }
    axes = operands["labels"].labels
    if weights is not None:
        operands["weights"] = chunking.numbered(weights)
    columns = operands.get("weights", operands["labels"]).labels[labels.ndim :]
    if where is not None:  # an axis that broadcasts lines up with none
        own = enumerate(where.shape, labels.ndim - where.ndim)
        operands["where"] = Operand(where, [f"one{i}" if n == 1 else str(i) for i, n in own])
    chunking.check(call, operands, minlength=minlength, axis=axis)
    lengths = _lengths(minlength, len(arrays))
    samples = {key: graph.sample(array, (1,) * array.ndim) for key, (array, _) in operands.items()}
    like = Kernels(1).run("joint_bincount", **samples)

    chunks = chunking.common(operands)
    aligned = dict(zip(operands, chunking.align(call, operands, chunks), strict=True))
    if where is not None:
        aligned["where"] = Operand(
            conditions.fused(aligned["where"].array), aligned["where"].labels
        )
    counted = axes
    if axis is not None and labels.ndim > 0:
        counted = [
            axes[i] for i in sorted(np.lib.array_utils.normalize_axis_tuple(axis, len(axes)))
        ]

    # Each axis that is counted along comes last, with a table for each of its chunks.
    result = {label: chunks[label] for label in axes if label not in counted}
    result |= {f"table{i}": (length,) for i, length in enumerate(lengths)}
    result |= {label: chunks[label] for label in columns}
    parts = {label: (1,) * len(chunks[label]) for label in counted}
    kernels = Kernels(chunking.count(chunks.values()))
    count = functools.partial(
        _count, kernels, tuple(aligned), lengths, axis, len(result) - len(columns)
    )
    tables = graph.blockwise(call, "table", count, list(aligned.values()), result | parts, like)
    for _ in parts:
        tables = graph.reduce(call, tables, _add, like)
    return tables


def _lengths(minlength: Any, arrays: int) -> Shape:
    given = minlength if isinstance(minlength, tuple) else (minlength,) * arrays
    if not all(given):
        raise ValueError(
            "bincount: a lazy result needs its shape, so Dask arrays need a minlength "
            "above every label, such as int(labels.max()) + 1"
        )
    return tuple(map(operator.index, given))


# Tasks


def _count(
    kernels: Kernels, keys: tuple[str, ...], lengths: Shape, axis: Any, end: int, *blocks: Any
) -> Any:
    """Count one block. The axes of the labels' values end at axis `end` of its table."""
    arrays = dict(zip(keys, blocks, strict=True))
    table = kernels.run("joint_bincount", **arrays, minlength=lengths, axis=axis)
    for found, length in zip(table.shape[end - len(lengths) : end], lengths, strict=True):
        if found > length:
            raise ValueError(
                f"bincount: labels holds the label {found - 1}, but minlength is {length}, "
                "and fixes the shape of a lazy result"
            )
    return table


def _add(*tables: Array) -> Array:
    total: Array = functools.reduce(np.add, tables)
    return total
