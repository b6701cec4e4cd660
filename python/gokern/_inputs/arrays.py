"""What counts as an array or a mask: buffers, DLPack, ``__array__``, tables, lists, scalars."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from gokern import _core
from gokern._inputs import tables
from gokern._operations import Role
from gokern._types import Array, InputError

# DLPack's device types for memory that the CPU reads: its own, and pinned for CUDA or ROCm.
_HOST_DEVICES = (1, 3, 11)


def as_ndarray(name: str, key: str, value: Any, role: Role | None) -> Array:
    """View the argument `key` of the operation `name`, with a copy only if it has no memory.

    Without a role, a table is converted as its library does it, whatever that loses.
    """
    try:
        if isinstance(value, np.ndarray):
            array = value if _changes_meaning(type(value)) else np.asarray(value)
        else:
            array = _convert(value, role)
        return as_mask(array) if role is Role.MASK else array
    except InputError as error:
        raise InputError(f"{name}: {key}: {error}") from None
    except (BufferError, TypeError, ValueError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{name}: {key}: {error}") from error


def as_mask(array: Array) -> Array:
    """Return a mask in a dtype that has a kernel, so that the array under it gets the kernels."""
    if hasattr(array, "filled"):  # what a masked array hides is false
        array = array.filled(np.zeros((), array.dtype))
    mask = np.asarray(array)
    if mask.dtype.kind in "bmM" or mask.dtype.name in _core.DTYPE_CODES:
        return mask
    if mask.dtype.kind in "SUT" or issubclass(mask.dtype.type, np.void):
        raise InputError(f"a mask holds bools or numbers, not {mask.dtype}: compare it first")
    if mask.dtype == object:
        _check_truths(mask)
    return mask.astype(bool)


def _check_truths(objects: Array) -> None:
    """Refuse elements that are true without saying so, as the text "False" and a gap are."""
    elements = objects.ravel().tolist()
    if set(map(type, elements)) <= {bool, int, np.bool_}:
        return
    for element in elements:
        if not tables.is_number(element) or element != element:
            raise InputError(
                f"a mask holds bools or numbers, not {element!r:.40}: "
                "fill any missing values, or compare it first"
            )


def _changes_meaning(kind: type[Array]) -> bool:
    """Whether NumPy's functions treat this subclass as more than its elements."""
    return (
        issubclass(kind, (np.ma.MaskedArray, np.matrix))
        or kind.__array_ufunc__ is not np.ndarray.__array_ufunc__
        or kind.__array_function__ is not np.ndarray.__array_function__
    )


def _convert(value: Any, role: Role | None) -> Array:
    if role is Role.OUT:
        return _view_in_place(value)
    if (table := tables.as_table(value)) is not None:
        return _convert_table(table, value, role)
    array = _view(value)
    if array.dtype == object and array.ndim == 0 and array[()] is value:
        _refuse_unless_number(value)
    if isinstance(value, list | tuple):
        if array.ndim > 1 and _has_masked_rows(value):
            return np.ma.stack(value)  # type: ignore[no-any-return, no-untyped-call, unused-ignore]
        if role is Role.MASK:
            _refuse_gaps_among_bools(value, array)
    return array


def _convert_table(table: tables.Table, value: Any, role: Role | None) -> Array:
    if role is Role.NUMBERS:
        return tables.as_numbers(table, value)
    array = np.asarray(value)
    if role is Role.COPIED:
        tables.check_exact(table, array)
    if role in (Role.MASK, Role.TESTED):
        tables.check_complete(table, array)
    return array


def _refuse_unless_number(value: Any) -> None:
    """NumPy wraps whatever it does not understand in a 0-d array, which is true."""
    if tables.is_number(value):
        return
    advice = ""
    if hasattr(value, "toarray"):
        advice = ": call its toarray() first"
    elif hasattr(value, "__next__"):
        advice = ": make a list of it first"
    raise InputError(f"a {type(value).__name__} is not an array{advice}")


def _has_masked_rows(rows: Sequence[Any]) -> bool:
    """np.asarray would drop their masks."""
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", None)  # it may be half imported
    return masked is not None and masked in map(type, rows)


def _refuse_gaps_among_bools(sequence: Any, array: Array) -> None:
    """NumPy makes floats of [False, nan, True], and hides that the NaN is a missing bool."""
    if array.dtype.kind == "f" and np.isnan(array).any():
        objects = np.array(sequence, object)
        if any(isinstance(element, bool | np.bool_) for element in objects.flat):
            _check_truths(objects)


def _view(value: Any) -> Array:
    view = _import_dlpack(value)
    return np.asarray(value) if view is None else view


def _view_in_place(value: Any) -> Array:
    """View `out`. Two views that lie apart show a producer that copies, though asked not to."""
    view, again = _view_without_copy(value), _view_without_copy(value)
    if view is None or again is None or (view.size and view.ctypes.data != again.ctypes.data):
        raise TypeError(f"a {type(value).__name__} cannot be written in place")
    return view


def _view_without_copy(value: Any) -> Array | None:
    view = _import_dlpack(value, copy=False)
    if view is not None and (view.flags.writeable or not hasattr(value, "__array__")):
        return view
    try:
        return np.asarray(value, copy=False)
    except ValueError:
        return None


def _import_dlpack(value: Any, **options: Any) -> Array | None:
    """Return None where ``__array__`` has to do it. That may copy, even from another device."""
    if not hasattr(value, "__dlpack__"):
        return None
    _check_device(value)
    try:
        return np.from_dlpack(value, **options)
    except (BufferError, RuntimeError, TypeError) as error:
        # DLPack has no strings, and NumPy's side of it no bfloat16.
        if hasattr(value, "__array__"):
            return None
        how = " without a copy" if options else ""
        raise TypeError(f"NumPy cannot import it through DLPack{how}: {error}") from error


def _check_device(value: Any) -> None:
    try:
        device, index = value.__dlpack_device__()
    except (AttributeError, BufferError, TypeError):
        return  # it cannot be exported, which from_dlpack will report
    if device not in _HOST_DEVICES:
        raise ValueError(
            f"it is on device {index} of DLPack type {int(device)}, and gokern computes on the CPU"
        )
