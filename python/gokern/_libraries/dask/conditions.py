"""Conditions on Dask arrays.

A condition becomes two arrays. The blocks of one are the conditions on its arrays' blocks, and
those of the other are their bools. An operation plans with the bools, and if it has no need to
rechunk them, it gives the kernels the conditions instead.
"""

import functools
from typing import Any

import dask.array as da
import numpy as np

from gokern._fallbacks.conditions import evaluate
from gokern._inputs.conditions import Condition, arrays_in, make, with_arrays
from gokern._inputs.terms import Term
from gokern._libraries.dask import chunking, graph
from gokern._libraries.dask.graph import Call, Lazy
from gokern._operations import table

_BOOLS = "-bools"  # ends the name of the second array, which begins with that of the first


def as_bools(name: str, condition: Condition) -> Lazy:
    """Return the lazy bool array of a condition, for the operation `name`."""
    arrays = [a for a in arrays_in(condition) if isinstance(a, da.Array) or a.ndim]
    places = {id(array): slice(i) for i, array in enumerate(arrays)}
    template = with_arrays(condition, lambda array: places.get(id(array), array))
    named = {f"the condition's array {i}": _as_lazy(array) for i, array in enumerate(arrays)}
    call = Call(name, {"terms": template._terms, **named})

    operands = {key: chunking.stack(array) for key, array in named.items()}
    chunks = chunking.batch_of(chunking.common(operands))
    aligned = chunking.align(call, operands, chunks)
    like = graph.plain_sample(next(a for a in arrays if isinstance(a, da.Array)), bool)
    build = functools.partial(_on_blocks, template._terms)
    blocks = graph.blockwise(call, "condition", build, aligned, chunks, like)
    labels = tuple(chunks)
    return da.blockwise(
        _evaluate, labels, blocks, labels, name=blocks.name + _BOOLS, meta=blocks._meta
    )


def fused(array: Lazy) -> Lazy:
    """Return the conditions that `array` is the bools of, if it is, and otherwise `array`."""
    name = array.name.removesuffix(_BOOLS)
    if name == array.name or "-condition-" not in name:
        return array
    return da.Array(array.dask, name, array.chunks, meta=array._meta)


def _as_lazy(array: Any) -> Lazy:
    return Call("count_nonzero", {"a": array}).arguments["a"]


# Tasks


def _on_blocks(terms: tuple[Term, ...], *blocks: Any) -> Condition:
    """Put each block in the place of the slice that stops at its number."""
    arrays = [np.asarray(block) if isinstance(block, np.generic) else block for block in blocks]

    def resolved(operand: Any) -> Any:
        return arrays[operand.stop] if isinstance(operand, slice) else operand

    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    return make(tuple((op, resolved(a), resolved(b)) for op, a, b in terms), shape)


def _evaluate(condition: Condition) -> Any:
    if all(type(array) is np.ndarray for array in arrays_in(condition)):
        return table.boolean_scatter(True, condition)
    return evaluate(condition)
