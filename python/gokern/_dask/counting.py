"""count_nonzero: a count for each block, and a tree of sums."""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gokern._dask import chunking, cutting, graph
from gokern._dask.graph import Call, Lazy, Operand
from gokern._dask.kernels import Kernels
from gokern._types import Array, Shape


def count_nonzero(call: Call, a: Lazy, axis: int | Shape | None, keepdims: bool) -> Lazy:
    operand = Operand(a, chunking.numbered(range(a.ndim)))
    chunking.check(call, {"a": operand}, axis=axis)
    axes = tuple(range(a.ndim))
    if axis is not None and a.ndim > 0:
        axes = normalize_axis_tuple(axis, a.ndim)
    keepdims = bool(keepdims)
    like = graph.plain_sample(a, np.int64)
    kernels = Kernels(a.npartitions)
    chunks = {
        label: (1,) * a.numblocks[i] if i in axes else a.chunks[i]
        for i, label in enumerate(operand.labels)
    }
    if all(a.numblocks[i] == 1 for i in axes):
        kernel = kernels.bind("count_nonzero", axis=axes, keepdims=keepdims)
        kept = {label: chunks[label] for label in chunks if keepdims or int(label) not in axes}
        return graph.blockwise(call, "", kernel, [operand], kept, like)

    kernel = kernels.bind("count_nonzero", axis=axes, keepdims=True)
    counts = graph.blockwise(call, "block", kernel, [operand], chunks, like)
    finish = functools.partial(np.sum, axis=axes, keepdims=keepdims)
    return graph.reduce(
        call, counts, axes, functools.partial(_total, axes[0]), like, finish, keepdims
    )


def _total(axis: int, *counts: Array) -> Any:
    """A sum passes over the masked counts of masked arrays, where an addition would spread them."""
    return cutting.concatenate(axis, *counts).sum(axis, keepdims=True)
