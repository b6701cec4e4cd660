"""Seeded data, and the ways in which it can lie in memory."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

# Longer masks repeat, which makes them quick to build. This is more than a branch predictor
# can learn, and prime, so that rows still differ.
_MASK_PERIOD = 1_048_573

_BLOB_WIDTH = 48


def label(shape: Shape) -> str:
    return "x".join(map(str, shape))


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # Registers the name with NumPy.
    return np.dtype(name)


def values(rng: Generator, shape: Shape, dtype: str) -> Array:
    """Standard normal numbers; for other dtypes, 1 to 99 converted."""
    target = dtype_named(dtype)
    if target.kind == "c":
        return values(rng, (*shape, 2), f"float{target.itemsize * 4}").view(target)[..., 0]
    if dtype == "float64":
        return rng.standard_normal(shape)
    if "float" in dtype:
        return rng.standard_normal(shape, np.float32).astype(target, copy=False)
    return rng.integers(1, 100, shape, np.uint8).astype(target)


def _repeat(period: Callable[[int], Array], shape: Shape) -> Array:
    return np.resize(period(min(math.prod(shape), _MASK_PERIOD)), shape)


def payload(rng: Generator, shape: Shape, dtype: str) -> Array:
    """Like `values`, for operations to which it is no matter that they repeat."""
    return _repeat(lambda length: values(rng, (length,), dtype), shape)


def mask(rng: Generator, shape: Shape, percent: float, blobs: bool = False) -> Array:
    """Booleans that are true at random, or in patches across the last two axes."""
    if not blobs:
        return _repeat(lambda length: rng.random(length, np.float32) < percent / 100, shape)
    axes = range(len(shape))[-2:]
    coarse = [n // _BLOB_WIDTH + 2 if axis in axes else n for axis, n in enumerate(shape)]
    field: Array = rng.random(coarse, np.float32)
    for axis in axes:
        field = _stretch(field, axis, shape[axis])
    level = np.percentile(rng.choice(field.ravel(), 10_000), percent)
    return np.ascontiguousarray(field < level)


def _stretch(field: Array, axis: int, length: int) -> Array:
    """Interpolate linearly along an axis, to _BLOB_WIDTH times the resolution."""
    knot, offset = np.divmod(np.arange(length), _BLOB_WIDTH)
    weight = (offset / _BLOB_WIDTH).astype(np.float32).reshape(-1, *[1] * (field.ndim - axis - 1))
    stretched: Array = field.take(knot, axis) + np.diff(field, axis=axis).take(knot, axis) * weight
    return stretched


def sparse(rng: Generator, shape: Shape, dtype: str, percent: float, blobs: bool = False) -> Array:
    """Values where a mask is true, and zeros elsewhere."""
    keep = mask(rng, shape, percent, blobs)
    if dtype == "bool":
        return keep
    data = payload(rng, shape, dtype)
    items = data.view(f"u{min(data.itemsize, 8)}").reshape(*shape, -1)
    items *= keep[..., None]  # On the bits: far quicker than a masked store, and gives no -0.0.
    return data


def _filled(view: Array, a: Array) -> Array:
    view[...] = a
    return view


def _cropped(a: Array) -> Array:
    whole = np.zeros([n + 2 for n in a.shape[:-1]] + [a.shape[-1] + 5], a.dtype)
    return _filled(whole[tuple(slice(1, n + 1) for n in a.shape)], a)


def _unaligned(a: Array) -> Array:
    return _filled(np.empty(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape), a)


# Each takes a C-ordered array, and keeps its shape.
LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "C": lambda a: a,
    "fortran": np.asfortranarray,
    "transposed": lambda a: a.swapaxes(-1, -2).copy().swapaxes(-1, -2),
    "reversed": np.flip,
    "stepped": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "cropped": _cropped,
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
    "byteswapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": _unaligned,
}


def spread(length: int, count: int) -> Array:
    """Up to `count` indices, evenly spaced, and always the first and the last."""
    return np.linspace(0, length - 1, min(length, max(count, 2))).round().astype(np.intp)
