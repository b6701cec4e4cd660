"""Which library an object belongs to. None is imported here: until it is, it has no objects."""

import functools
import sys
from typing import Any, Literal, NamedTuple, TypeAlias

# The libraries that have an adapter in gokern._libraries.
LibraryName: TypeAlias = Literal["cupy", "torch", "dask"]

_ARRAY_CLASSES: dict[LibraryName, tuple[str, str]] = {
    "cupy": ("cupy", "ndarray"),
    "torch": ("torch", "Tensor"),
    "dask": ("dask.array", "Array"),
}


# Those whose objects become ndarrays, but have columns or labels to check.
_TABLE_PACKAGES = frozenset({"pandas", "polars", "pyarrow", "xarray"})


class _Origin(NamedTuple):
    library: LibraryName | None
    may_be_table: bool


@functools.lru_cache
def _origin(kind: type) -> _Origin:
    libraries = [
        name
        for name, (module, array) in _ARRAY_CLASSES.items()
        if issubclass(kind, getattr(sys.modules.get(module), array, ()))
    ]
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    return _Origin(libraries[0] if libraries else None, bool(packages & _TABLE_PACKAGES))


def library_of(value: Any) -> LibraryName | None:
    """Return the library of an array that is not to be converted to an ndarray."""
    return _origin(value.__class__).library


def may_be_table(value: Any) -> bool:
    return _origin(value.__class__).may_be_table


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """Like isinstance, for classes that are given by name."""
    library = sys.modules.get(module)
    return library is not None and any(isinstance(value, getattr(library, c, ())) for c in classes)


def is_tensor(value: Any) -> bool:
    """For code that torch.compile traces, which would warn of the cache."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_on_gpu(array: Any) -> bool:
    return library_of(array) == "cupy" or bool(getattr(array, "is_cuda", False))
