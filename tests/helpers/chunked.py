"""Dask arrays in awkward chunks, and a strict way to compute them."""

import numpy as np
from checks import assert_equal
from samples import optional

dask = optional("dask")
da = optional("dask.array")


def awkward(draw, array, *, unknown=0.15):
    """`array` in uneven and empty chunks, whose sizes are hidden along some axes."""
    chunks = []
    for n in array.shape:
        cuts = np.sort(draw.rng.integers(0, n + 1, draw.pick(0, 1, 2, 3)))
        chunks.append(tuple(np.diff([0, *cuts, n]).tolist()))
    # A batch axis broadcasts only if its length is known.
    axes = [axis for axis, n in enumerate(array.shape) if n != 1 or axis >= array.ndim - 2]
    hidden = [axis for axis in axes if draw.chance(unknown)]
    draw.note(dtype=array.dtype, chunks=chunks, hidden=hidden)
    return hide(da.from_array(array, tuple(chunks), name=False), *hidden)


def awkward_operands(draw, *arrays):
    """At least one is lazy. Only one has unknown chunks, since two need not line up."""
    first = draw.integer(0, len(arrays) - 1)
    return [
        awkward(draw, a) if i == first else awkward(draw, a, unknown=0) if draw.chance(0.7) else a
        for i, a in enumerate(arrays)
    ]


def hide(x, *axes):
    chunks = [(np.nan,) * len(c) if axis in axes else c for axis, c in enumerate(x.chunks)]
    return da.Array(x.dask, x.name, tuple(chunks), meta=x._meta)


def computed(x):
    """Compute an array, and hold each block to the dtype and the chunks that it declares."""
    assert type(x) is da.Array
    indices = list(np.ndindex(x.numblocks))
    keys = [(x.name, *index) for index in indices]
    blocks = dask.get(x.__dask_optimize__(x.dask, keys), keys)
    grid = np.empty(x.numblocks, object)
    for index, block in zip(indices, blocks, strict=True):
        declared = [chunks[i] for chunks, i in zip(x.chunks, index, strict=True)]
        assert block.dtype == x.dtype
        assert all(np.isnan(n) or n == m for n, m in zip(declared, block.shape, strict=True))
        grid[index] = block
    return np.block(grid.tolist()).astype(x.dtype)


def assert_computes_to(x, want):
    assert_equal(computed(x), want)


def small_shape(draw, ndim):
    return tuple(0 if draw.chance(0.04) else draw.integer(1, 6) for _ in range(ndim))


def small_numbers(draw, shape, dtype="f8"):
    return draw.rng.integers(0, 3, shape).astype(dtype)


def batch_shapes(draw):
    batch = small_shape(draw, draw.pick(0, 0, 1, 2))
    return [tuple(draw.pick(n, n, 1) for n in batch[draw.pick(0, 0, 1) :]) for _ in range(2)]
