"""Which library an array belongs to. One that nobody has imported has none, so none is imported."""

import functools
import sys
from typing import Any, Literal, TypeAlias

# The libraries that have an adapter in gokern._libraries.
LibraryName: TypeAlias = Literal["cupy", "torch", "dask"]

_ARRAY_CLASSES: dict[LibraryName, tuple[str, str]] = {
    "cupy": ("cupy", "ndarray"),
    "torch": ("torch", "Tensor"),
    "dask": ("dask.array", "Array"),
}


def library_of(value: Any) -> LibraryName | None:
    """Return the library of an array that is not to be converted to an ndarray."""
    return _library_of_class(value.__class__)


@functools.lru_cache
def _library_of_class(kind: type) -> LibraryName | None:
    return next((name for name, x in _ARRAY_CLASSES.items() if _is_subclass(kind, *x)), None)


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """Like isinstance, for classes that are given by name."""
    return _is_subclass(value.__class__, module, *classes)


def _is_subclass(kind: type, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and any(issubclass(kind, getattr(library, c, ())) for c in classes)


def is_tensor(value: Any) -> bool:
    """For code that torch.compile traces, which would warn of the cache."""
    return is_instance(value, *_ARRAY_CLASSES["torch"])


def is_on_gpu(array: Any) -> bool:
    return library_of(array) == "cupy" or bool(getattr(array, "is_cuda", False))
