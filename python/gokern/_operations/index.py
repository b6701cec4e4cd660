"""The operations that `gokern.Index` is made of. gokern.h says how its parts fit together."""

# mypy: disable-error-code="empty-body"

from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

from gokern._operations.declaration import operation
from gokern._types import Array, ArrayInput, Neighborhoods, Neighbors

Parts: TypeAlias = tuple[Array, ...]


@operation(
    shown="Index",
    instead_on_cuda="give the points themselves to nearest",
    instead_with_dask="give them to nearest or count_within as they are",
)
def index(
    points: ArrayInput,
    metric: str = "euclidean",
    *,
    p: SupportsFloat | None = None,
    dtype: object = None,
    packed: bool = False,
    box: ArrayInput | None = None,
) -> Any:
    """Return the first part of an index."""


@operation()
def index_points(parts: Parts) -> Any:
    """Return the live points."""


@operation(
    shown="Index.nearest",
    instead_on_cuda="give the points themselves to nearest",
    instead_with_dask="search each chunk with map_blocks",
)
def index_nearest(
    queries: ArrayInput | None,
    parts: Parts,
    k: SupportsIndex = 1,
    *,
    radius: SupportsFloat | None = None,
    where: ArrayInput | None = None,
) -> Neighbors[Any]:
    """`nearest` in an index."""


@operation(
    shown="Index.within",
    instead_on_cuda="compare cdist with the radius, and call nonzero",
    instead_with_dask="compute a chunk at a time if they are large",
)
def index_within(
    queries: ArrayInput | None, parts: Parts, radius: ArrayInput, *, where: ArrayInput | None = None
) -> Neighborhoods[Any]:
    """`within` in an index."""


@operation(
    shown="Index.count_within",
    instead_on_cuda="compare cdist with the radius, and call count_nonzero",
    instead_with_dask="search each chunk with map_blocks",
)
def index_count_within(
    queries: ArrayInput | None, parts: Parts, radius: ArrayInput, *, where: ArrayInput | None = None
) -> Any:
    """`count_within` in an index."""


@operation()
def index_ids(parts: Parts) -> Array:
    """Return the ids of the live points."""


@operation()
def index_info(last: Array) -> tuple[Array, Array]:
    """Return the numbers and the summary of the index that has this last part."""


@operation(
    shown="Index.add",
    instead_on_cuda="move them to the CPU",
    instead_with_dask="add a computed chunk at a time",
)
def index_add(parts: Parts, points: ArrayInput) -> Any:
    """Return the part that adds points."""


@operation(
    shown="Index.remove",
    instead_on_cuda="move them to the CPU",
    instead_with_dask="remove a computed chunk at a time",
)
def index_remove(parts: Parts, ids: ArrayInput) -> Any:
    """Return the part that removes points."""


@operation(shown="Index.save")
def index_save(parts: Parts, notes: Array, bare: bool) -> Array:
    """Return the bytes of a file."""


@operation(shown="Index.load")
def index_load(file: Array) -> tuple[Array, Array]:
    """Return the part that makes an index of a file, and the file's notes."""
