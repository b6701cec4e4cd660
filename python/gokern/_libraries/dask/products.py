"""batched_matmul: a product for each pair of blocks, and a tree of sums along the inner axis."""

import functools
from typing import Any

import dask.array as da
import numpy as np

from gokern._libraries.dask import chunking, graph
from gokern._libraries.dask.graph import Call, Lazy, Operand
from gokern._libraries.dask.kernels import Kernels, can_compute
from gokern._operations import table
from gokern._types import Array


def batched_matmul(call: Call, a: Lazy, b: Lazy, dtype: Any, add: Lazy | None) -> Lazy:
    rows, columns = ["m"] * (a.ndim > 1), ["n"] * (b.ndim > 1)
    operands = {"a": chunking.stack(a, *rows, "k"), "b": chunking.stack(b, "k", *columns)}
    if add is not None:
        operands["add"] = chunking.stack(add, *rows, *columns)
    chunking.check(call, operands)
    samples = {key: graph.sample(array) for key, (array, _) in operands.items()}
    like = table.batched_matmul(dtype=dtype, **samples)

    # An axis along which add broadcasts is left out of the alignment, and put back in each task.
    restore: tuple[slice | None, ...] = ()
    if add is not None:
        restore = tuple(None if n == 1 else slice(None) for n in add.shape)
        operands["add"] = _squeezed(operands["add"])

    chunks = chunking.common(operands)
    result = chunking.batch_of(chunks) | {label: chunks[label] for label in rows + columns}
    if can_compute(*samples.values(), like):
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
        kernel = functools.partial(_product, kernels, dtype, restore)
        return graph.blockwise(call, "", kernel, aligned, result, like)

    term = functools.partial(_term, kernels, like.dtype, restore)
    if add is not None:  # the first term takes it
        places = da.arange(len(chunks["k"]), chunks=1)
        aligned = [*aligned, Operand(places, ["k"])]
    terms = graph.blockwise(call, "block", term, aligned, result | {"k": chunks["k"]}, like)
    return graph.reduce(call, terms, _sum, like, functools.partial(_round, like.dtype))


def _squeezed(operand: Operand) -> Operand:
    array, labels = operand
    kept = [label for label, n in zip(labels, array.shape, strict=True) if n != 1]
    return Operand(array[tuple(0 if n == 1 else slice(None) for n in array.shape)], kept)


# Tasks


def _product(
    kernels: Kernels, dtype: Any, restore: Any, a: Array, b: Array, add: Any = None
) -> Any:
    if add is None:
        return kernels.run("batched_matmul", a, b, dtype=dtype)
    if not hasattr(add, "__getitem__") or np.isscalar(add):  # what squeezing leaves of one element
        add = np.asarray(add)
    return kernels.run("batched_matmul", a, b, dtype=dtype, add=add[(*restore, ...)])


def _term(
    kernels: Kernels,
    dtype: np.dtype[Any],
    restore: Any,
    a: Array,
    b: Array,
    add: Any = None,
    place: Any = None,
) -> Any:
    """Multiply two blocks. A 16-bit float stays in float32, so that it is rounded only once."""
    blocks = [a, b] if add is None or place[0] > 0 else [a, b, add]
    if dtype.name not in ("float16", "bfloat16"):
        return _product(kernels, dtype, restore, *blocks)
    return _product(kernels, np.float32, restore, *(_round(dtype, block) for block in blocks))


def _sum(*terms: Any) -> Any:
    """Add as the kernels do: integers wrap, bools are ORed, and an overflow is no warning."""
    with np.errstate(all="ignore"):
        return functools.reduce(np.add, terms)


def _round(dtype: np.dtype[Any], array: Any) -> Any:
    with np.errstate(all="ignore"):
        return array.astype(dtype, copy=False)
