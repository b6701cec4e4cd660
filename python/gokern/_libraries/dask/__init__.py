"""Dask arrays: a lazy result, whose blocks the kernels compute.

Each operation has the kernels check its shapes and options, and then builds a graph. This
package imports Dask, so it is imported only once a Dask array has been seen.
"""

from typing import Any

import dask.array as da

from gokern._libraries.dask import counting, distances, labels, neighbors, products, selection
from gokern._libraries.dask.conditions import as_bools
from gokern._libraries.dask.graph import Call
from gokern._operations import OPERATIONS
from gokern._operations.checks import bind
from gokern._types import Arguments

__all__ = ["as_bools", "run"]

_MODULES = (counting, distances, labels, neighbors, products, selection)


def run(name: str, arguments: Arguments, keys: list[str]) -> Any:
    """Build the graph of an operation."""
    if hasattr(da.Array, "expr"):
        raise NotImplementedError(
            f"{name}: Dask's array.query-planning is on, and gokern builds task graphs: "
            "turn it off before dask.array is imported"
        )
    if arguments.get("out") is not None:
        raise TypeError(f"{name}: out cannot be used with Dask arrays, whose result is lazy")
    instead = OPERATIONS[name].instead_with_dask or "call it on each chunk with map_blocks"
    operation = bind(name, arguments, _MODULES, "Dask arrays", f"compute them first, or {instead}")
    call = Call(name, operation.keywords)
    return operation(call, **call.arguments)
