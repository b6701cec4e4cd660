"""count_nonzero: a count for each block, and a tree of sums."""

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gokern._libraries.dask import chunking, conditions, graph
from gokern._libraries.dask.graph import Call, Lazy
from gokern._libraries.dask.kernels import Kernels
from gokern._types import Shape


def count_nonzero(call: Call, a: Lazy, axis: int | Shape | None, keepdims: bool) -> Lazy:
    a = conditions.fused(a)
    operand = chunking.numbered(a)
    chunking.check(call, {"a": operand}, axis=axis)
    axes = tuple(range(a.ndim))
    if axis is not None and a.ndim > 0:
        axes = normalize_axis_tuple(axis, a.ndim)
    keepdims = bool(keepdims)
    count = Kernels(a.npartitions).bind("count_nonzero", axis=axes, keepdims=keepdims)
    kept = [i for i in range(a.ndim) if keepdims or i not in axes]
    like = graph.plain_sample(a, np.int64, (0,) * len(kept))
    if all(a.numblocks[i] == 1 for i in axes):
        chunks = {str(i): (1,) if i in axes else a.chunks[i] for i in kept}
        return graph.blockwise(call, "", count, [operand], chunks, like)
    tree = {"split_every": dict.fromkeys(axes, graph.FAN_IN), "name": call.name, "meta": like}
    return da.reduction(a, count, np.sum, axes, keepdims, np.int64, **tree)
