"""Everything that NumPy can view: buffers, DLPack, ``__array__``, lists and scalars."""

from typing import Any

import numpy as np

from gokern import _core, _fallback
from gokern._parameters import with_defaults
from gokern._types import Arguments, Array

# DLPack's device types for memory that the CPU reads: its own, and pinned for CUDA or ROCm.
_HOST_DEVICES = (1, 3, 11)


def run(name: str, arguments: Arguments) -> Any:
    """Run an operation on ndarrays: on the kernels if they can, else with NumPy or SciPy."""
    result = _core.run(name, None, **arguments)
    if result is NotImplemented:
        return _fallback.run(name, with_defaults(name, arguments))
    return result


def as_ndarray(name: str, key: str, value: Any) -> Array:
    """View the argument `key` of the operation `name`, with a copy only if it has no memory."""
    if isinstance(value, np.ndarray):
        return value if _changes_meaning(type(value)) else np.asarray(value)
    try:
        return _view(value, writable=key == "out")
    except (BufferError, TypeError, ValueError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{name}: {key}: {error}") from error


def _changes_meaning(kind: type[Array]) -> bool:
    """Whether NumPy's functions treat this subclass as more than its elements."""
    return (
        issubclass(kind, (np.ma.MaskedArray, np.matrix))
        or kind.__array_ufunc__ is not np.ndarray.__array_ufunc__
        or kind.__array_function__ is not np.ndarray.__array_function__
    )


def _view(value: Any, writable: bool) -> Array:
    if hasattr(value, "__dlpack__"):
        # Before __array__, which may copy, even from another device.
        _check_device(value)
        try:
            view: Array = np.from_dlpack(value)
        except (BufferError, RuntimeError, TypeError) as error:
            # DLPack has no strings, and NumPy's side of it no bfloat16.
            if not hasattr(value, "__array__"):
                raise TypeError(f"NumPy cannot import it through DLPack: {error}") from error
        else:
            if view.flags.writeable or not writable or not hasattr(value, "__array__"):
                return view
    if not writable:
        return np.asarray(value)
    try:
        return np.asarray(value, copy=False)
    except ValueError:
        raise TypeError(f"a {type(value).__name__} cannot be written in place") from None


def _check_device(value: Any) -> None:
    try:
        device, index = value.__dlpack_device__()
    except (AttributeError, BufferError, TypeError):
        return  # it cannot be exported, which from_dlpack will report
    if device not in _HOST_DEVICES:
        raise ValueError(
            f"it is on device {index} of DLPack type {int(device)}, and gokern computes on the CPU"
        )
