"""Dask arrays: a lazy result, whose blocks the kernels compute.

Each operation has the kernels check its shapes and options, and then builds a graph. This
package imports Dask, so it is imported only once a Dask array has been seen.
"""

from typing import Any

import dask.array as da

from gokern._libraries.dask import counting, distances, neighbors, products, selection
from gokern._libraries.dask.conditions import as_bools
from gokern._libraries.dask.graph import Call
from gokern._operations.checks import bind
from gokern._types import Arguments

__all__ = ["as_bools", "run"]

_MODULES = (counting, distances, neighbors, products, selection)

_INDEX_EACH_CHUNK = "compute them first, or search each chunk with map_blocks"
_WAYS_ROUND = {
    "pdist": "compute them first, or use cdist(X, X), whose upper triangle it is",
    "within": "compute them first, or use count_within, or nearest with radius=",
    "index": "compute them first, or give them to nearest or count_within as they are",
    "index_nearest": _INDEX_EACH_CHUNK,
    "index_within": "compute them first, a chunk at a time if they are large",
    "index_count_within": _INDEX_EACH_CHUNK,
}


def run(name: str, arguments: Arguments, keys: list[str]) -> Any:
    """Build the graph of an operation."""
    if hasattr(da.Array, "expr"):
        raise NotImplementedError(
            f"{name}: Dask's array.query-planning is on, and gokern builds task graphs: "
            "turn it off before dask.array is imported"
        )
    if arguments.get("out") is not None:
        raise TypeError(f"{name}: out cannot be used with Dask arrays, whose result is lazy")
    way_round = _WAYS_ROUND.get(
        name, "compute them first, or call it on each chunk with map_blocks"
    )
    operation = bind(name, arguments, _MODULES, "Dask arrays", way_round)
    call = Call(name, operation.keywords)
    return operation(call, **call.arguments)
