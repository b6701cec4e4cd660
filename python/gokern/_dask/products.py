"""batched_matmul: a product for each pair of blocks, and a tree of sums along the inner axis."""

import functools
from typing import Any

import numpy as np

from gokern import _core
from gokern._dask import chunking, graph
from gokern._dask.graph import Call, Lazy
from gokern._dask.kernels import Kernels, can_compute
from gokern._types import Array


def batched_matmul(call: Call, a: Lazy, b: Lazy, dtype: Any) -> Lazy:
    rows, columns = ["m"] * (a.ndim > 1), ["n"] * (b.ndim > 1)
    operands = {"a": chunking.stack(a, *rows, "k"), "b": chunking.stack(b, "k", *columns)}
    chunking.check(call, operands)
    samples = graph.sample(a), graph.sample(b)
    like = _core.batched_matmul(*samples, dtype=dtype)

    chunks = chunking.common(operands)
    result = chunking.batch_of(chunks) | {label: chunks[label] for label in rows + columns}
    if can_compute(*samples, like):
        # A small problem keeps its sums whole, and so rounds as it does in memory.
        weight = max(
            chunking.largest(chunks[label] for label in labels if label != "k")
            for _, labels in operands.values()
        )
        chunks["k"] = chunking.join(chunks["k"], chunking.SMALL // weight)
    else:
        chunks["k"] = chunking.whole(chunks["k"])  # how NumPy would accumulate is its own affair
    aligned = chunking.align(call, operands, chunks)
    kernels = Kernels(chunking.count(chunks.values()))
    if len(chunks["k"]) == 1:
        kernel = kernels.bind("batched_matmul", dtype=dtype)
        return graph.blockwise(call, "", kernel, aligned, result, like)

    term = functools.partial(_term, kernels, like.dtype)
    terms = graph.blockwise(call, "block", term, aligned, result | {"k": chunks["k"]}, like)
    return graph.reduce(call, terms, _sum, like, functools.partial(_round, like.dtype))


# Tasks


def _term(kernels: Kernels, dtype: np.dtype[Any], a: Array, b: Array) -> Any:
    """Multiply two blocks. A 16-bit float stays in float32, so that it is rounded only once."""
    if dtype.name not in ("float16", "bfloat16"):
        return kernels.run("batched_matmul", a, b, dtype=dtype)
    return kernels.run("batched_matmul", _round(dtype, a), _round(dtype, b), dtype=np.float32)


def _sum(*terms: Any) -> Any:
    """Add as the kernels do: integers wrap, bools are ORed, and an overflow is no warning."""
    with np.errstate(all="ignore"):
        return functools.reduce(np.add, terms)


def _round(dtype: np.dtype[Any], array: Any) -> Any:
    with np.errstate(all="ignore"):
        return array.astype(dtype, copy=False)
