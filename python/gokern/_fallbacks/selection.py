"""The fallback for counting, finding and masks: NumPy's own."""

from typing import Any

import numpy as np

from gokern._operations.checks import check_out, deliver, result_shape, spread_shape
from gokern._types import Array, MaskError, Shape


def count_nonzero(a: Array, axis: int | Shape | list[int] | None, keepdims: bool) -> Any:
    result_shape("count_nonzero", a=a, axis=axis)
    axis = tuple(axis) if isinstance(axis, list) else axis
    if not isinstance(a, np.ma.MaskedArray):
        a = np.asarray(a) if isinstance(a, np.matrix) else a  # NumPy cannot count its axes
        return np.count_nonzero(a, axis, keepdims=bool(keepdims))
    # NumPy counts masked elements in a total, but not along an axis, and finds none of them.
    zero: Any = np.zeros((), a.dtype)
    counts = np.count_nonzero(a.filled(zero), axis, keepdims=bool(keepdims))
    return np.ma.asarray(counts) if np.ndim(counts) else counts


def nonzero(a: Array, size: int | None, fill_value: int) -> tuple[Array, ...]:
    result_shape("nonzero", a=a, fill_value=fill_value)
    return tuple(_resize(indices, 0, size, fill_value) for indices in np.nonzero(a))


def argwhere(a: Array, size: int | None, fill_value: int) -> Array:
    result_shape("argwhere", a=a, fill_value=fill_value)
    return _resize(np.argwhere(a), 0, size, fill_value)


def flatnonzero(a: Array, size: int | None, fill_value: int) -> Array:
    result_shape("flatnonzero", a=a, fill_value=fill_value)
    return _resize(np.flatnonzero(a), 0, size, fill_value)


def boolean_mask(
    a: Array, mask: Array, axis: int, size: int | None, fill_value: Any, out: Array | None
) -> Array:
    ndim = len(result_shape("boolean_mask", a=a, mask=mask, axis=axis, size=size))
    axis = axis + a.ndim if axis < 0 else axis
    selection = a[_index(mask, axis)]
    axis += selection.ndim - ndim  # a matrix puts an axis before a 1-d selection
    selection = _resize(selection, axis, size, fill_value)
    if not selection.flags.c_contiguous:
        selection = selection.copy(order="C")
    return deliver("boolean_mask", selection, out)


def boolean_scatter(
    values: Array, mask: Array, axis: int, fill_value: Any, out: Array | None
) -> Array:
    if values.ndim == 0:
        spread = spread_shape(mask, axis, out, int(np.count_nonzero(mask)))
        values = np.broadcast_to(values, spread, subok=True)
    shape = result_shape("boolean_scatter", values=values, mask=mask, axis=axis)
    axis = axis + len(shape) if axis < 0 else axis
    index = _index(mask, axis)
    if values.shape[axis] != (count := np.count_nonzero(index[-1])):
        raise MaskError(
            f"boolean_scatter: values has {values.shape[axis]} entries along axis {axis}, "
            f"but mask has {count} true elements"
        )
    if out is None:
        out = _full_like(values, shape, fill_value)
    else:
        check_out("boolean_scatter", out, shape, values)
    out[index] = values.copy() if np.may_share_memory(values, out) else values
    return out


def _resize(array: Array, axis: int, size: int | None, fill_value: Any) -> Array:
    """Cut or pad `axis` to `size`, unless that is None."""
    if size is None:
        return array
    resized = _full_like(array, (*array.shape[:axis], size, *array.shape[axis + 1 :]), fill_value)
    kept = (slice(None),) * axis + (slice(min(size, array.shape[axis])),)
    resized[kept] = array[kept]
    return resized


def _full_like(array: Array, shape: Shape, fill_value: Any) -> Array:
    """Return an array of the class and dtype of `array`, filled as the kernels would fill it."""
    full: Array
    if isinstance(array, np.ma.MaskedArray):
        full = np.ma.zeros(shape, array.dtype)
    else:
        full = np.zeros_like(array, shape=shape, order="C")
    if fill_value is np.ma.masked:
        full[...] = fill_value
    elif type(fill_value) is not int or fill_value != 0:
        element = np.zeros(1, array.dtype)
        element[0] = fill_value  # a list is then one object, not a row to broadcast
        np.asarray(full)[...] = element
    return full


def _index(mask: Array, axis: int) -> tuple[Any, ...]:
    return (slice(None),) * axis + (np.array(mask, dtype=bool),)
