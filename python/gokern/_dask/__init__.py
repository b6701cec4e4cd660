"""Dask arrays: a lazy result, whose blocks the kernels compute.

Each operation has the kernels check its shapes and options, and then builds a graph. This
package imports Dask, so it is imported only once a Dask array has been seen.
"""

from collections.abc import Callable
from typing import Any

import dask.array as da

from gokern._dask import counting, distances, neighbors, products, selection
from gokern._dask.graph import Call
from gokern._parameters import bind
from gokern._types import Arguments

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "count_nonzero": counting.count_nonzero,
    "nonzero": selection.nonzero,
    "argwhere": selection.argwhere,
    "flatnonzero": selection.flatnonzero,
    "boolean_mask": selection.boolean_mask,
    "boolean_scatter": selection.boolean_scatter,
    "cdist": distances.cdist,
    "nearest": neighbors.nearest,
    "batched_matmul": products.batched_matmul,
}


def run(name: str, arguments: Arguments) -> Any:
    """Build the graph of an operation."""
    if hasattr(da.Array, "expr"):
        raise NotImplementedError(
            f"{name}: Dask's array.query-planning is on, and gokern builds task graphs: "
            "turn it off before dask.array is imported"
        )
    if arguments.get("out") is not None:
        raise TypeError(f"{name}: out cannot be used with Dask arrays, whose result is lazy")
    way_round = "compute them first, or call it on each chunk with map_blocks"
    operation = bind(name, arguments, _OPERATIONS, "Dask arrays", way_round)
    call = Call(name, operation.keywords)
    return operation(call, **call.arguments)
