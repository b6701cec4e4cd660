"""Random calls of bincount, and what NumPy makes of them."""

import math

import numpy as np
from draws import INTEGERS, REALS


def labels(draw, shape, classes):
    """At random, sorted, in runs, or mostly of one class; in a dtype that holds them."""
    count, order = math.prod(shape), draw.pick("random", "random", "sorted", "runs", "skewed")
    flat = draw.rng.integers(0, classes, count)
    if order == "sorted":
        flat.sort()
    elif order == "runs":
        flat = flat[np.cumsum(draw.rng.random(count) < 1 / draw.length(500)).clip(0, count - 1)]
    elif order == "skewed":
        flat[draw.rng.random(count) < 0.8] = classes // 2
    draw.note(classes=classes, order=order)
    dtypes = [dtype for dtype in INTEGERS if np.iinfo(dtype).max >= classes - 1]
    return flat.astype(draw.pick(*dtypes, *[bool] * 3 * (classes <= 2))).reshape(shape)


def call(draw, shape, cells):
    """The arguments for labels of that shape, with a result of about `cells` at most.

    The weights are whole numbers, whose sums are exact in any order.
    """
    axes = [axis for axis in range(len(shape)) if draw.chance(0.6)]
    axis = draw.pick(None, tuple(a - len(shape) * draw.chance(0.3) for a in axes[::-1]))
    if axis is not None:
        cells //= max(math.prod(n for a, n in enumerate(shape) if a not in axes), 1)
    weights = where = None
    if draw.chance(0.5):
        columns = draw.shape(draw.pick(0, 0, 1, 1, 2), max(2 * cells // (math.prod(shape) + 1), 2))
        weights = draw.rng.integers(0, 9, shape + columns).astype(draw.pick("f4", "f8", *REALS))
        cells //= max(math.prod(columns), 1)
    if draw.chance(0.4):
        where = draw.pattern(draw.unbroadcast(shape)[draw.pick(0, 0, 0, 1) :])
    arrays, minlength = [], []
    for _ in range(draw.pick(1, 1, 1, 2, 2, 3, 4)):
        classes = draw.length(max(draw.pick(min(cells, 45), cells), 1))
        arrays.append(labels(draw, shape, classes))
        minlength.append(draw.pick(0, 0, classes // 2, classes, classes + 1))
        cells //= classes + 1
    draw.note(shape=shape, axis=axis, minlength=minlength)
    options = {"weights": weights, "minlength": tuple(minlength), "axis": axis, "where": where}
    return tuple(arrays), options


def table(arrays, weights=None, minlength=None, axis=None, where=None):
    """bincount, by np.add.at."""
    shape = arrays[0].shape
    kept = np.broadcast_to(True if where is None else where, shape)
    counted = range(len(shape)) if axis is None else [a % len(shape) for a in axis]
    slices = [a for a in range(len(shape)) if a not in counted]
    found = [array[kept].astype(np.int64) for array in arrays]
    least = minlength or [0] * len(arrays)
    lengths = [max(n, x.max(initial=-1) + 1) for n, x in zip(least, found, strict=True)]
    columns = () if weights is None else weights.shape[len(shape) :]
    dtype = np.int64 if weights is None else np.float64
    result = np.zeros([*(shape[a] for a in slices), *lengths, *columns], dtype)
    index = (*(np.indices(shape)[a][kept] for a in slices), *found)
    np.add.at(result, index, 1 if weights is None else weights[kept].astype(dtype))
    return result
