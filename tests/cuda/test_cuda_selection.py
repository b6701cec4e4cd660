"""Counting, finding and masking on a device, against NumPy."""

import math

import numpy as np
import pytest
from checks import assert_equal, assert_same_bits
from draws import NUMBERS

import gokern as gk

each_dtype = pytest.mark.parametrize("dtype", NUMBERS, ids=str)

# Around a word, a warp's words, a tile, and a part of a row of bytes.
EDGES = [0, 1, 31, 32, 33, 127, 128, 1023, 1024, 1025, 8191, 8192, 8193, 16385, 33000]


@each_dtype
def test_counts_along_any_axes(device, draw, dtype):
    for _ in draw.trials(25):
        shape = draw.shape(draw.integer(0, 4), 40_000)
        a, truth = draw.condition(shape, dtype)
        axis = draw.pick(None, tuple(i for i in range(len(shape)) if draw.chance(0.5)))
        keepdims = draw.chance(0.3)
        draw.note(axis=axis, keepdims=keepdims)
        want = truth.sum(axis, keepdims=keepdims)
        assert_equal(device.get(gk.count_nonzero(a, axis, keepdims=keepdims)), want)


@each_dtype
def test_lengths_at_every_edge_and_alignment(device, draw, dtype):
    for n in EDGES:
        truth = draw.rng.random(n + 3) < 0.6
        memory = device.upload(draw.nonzero_where(truth, dtype).view(np.uint8))
        for skip in (0, 3):
            a = device.view(memory, skip * dtype.itemsize, (n,), (dtype.itemsize,), dtype)
            assert_equal(device.get(gk.count_nonzero(a)), truth[skip : skip + n].sum())
            assert_equal(device.get(gk.flatnonzero(a)), np.flatnonzero(truth[skip : skip + n]))


@each_dtype
@pytest.mark.parametrize("shape", [(1, 16), (7, 48), (3, 130, 32), (300, 1040)])
def test_counts_of_aligned_columns(device, draw, dtype, shape):
    truth = draw.rng.random(shape) < 0.6
    a = device.put(draw.nonzero_where(truth, dtype))
    assert_equal(device.get(gk.count_nonzero(a, -2)), truth.sum(-2))


def test_more_tiles_than_one_round_of_the_prefix_sum(device, draw):
    truth = draw.rng.random(2049 * 8192 + 5, np.float32) < 0.001
    assert_equal(device.get(gk.flatnonzero(device.put(truth))), np.flatnonzero(truth))


def cut_or_pad(a, axis, size, fill):
    if size is None:
        return a
    padding = np.full((*a.shape[:axis], size, *a.shape[axis + 1 :]), fill, a.dtype)
    return np.concatenate([a, padding], axis).take(range(size), axis)


@each_dtype
def test_indices_in_every_form(device, draw, dtype):
    for _ in draw.trials(10):
        a, truth = draw.condition(draw.shape(draw.integer(0, 4), 30_000), dtype)
        size = draw.pick(None, draw.integer(0, 2 * truth.sum() + 2))
        options = {"size": size, "fill_value": -7}
        want = cut_or_pad(np.argwhere(truth), 0, size, -7)
        assert_equal(device.get(gk.argwhere(a, **options)), want)
        flat = cut_or_pad(np.flatnonzero(truth), 0, size, -7)
        assert_equal(device.get(gk.flatnonzero(a, **options)), flat)
        if truth.ndim:
            assert_equal(np.stack([device.get(i) for i in gk.nonzero(a, **options)], 1), want)


def draw_masking(draw):
    shape = draw.shape(draw.integer(1, 4), 30_000)
    axis = draw.integer(0, len(shape) - 1)
    mask_shape = shape[axis : draw.integer(axis + draw.chance(0.95), len(shape))]
    mask, truth = draw.condition(mask_shape, np.dtype(draw.pick("?", "?", "f4")), "mask")
    return shape, axis, mask, truth, (*[slice(None)] * axis, truth)


@each_dtype
def test_masking_copies_the_bits(device, draw, dtype):
    for _ in draw.trials(20):
        shape, axis, mask, truth, index = draw_masking(draw)
        values = draw.noise(shape, dtype)
        if dtype.kind == "b":
            values = values.view(np.uint8) > 127
        size = draw.pick(None, draw.integer(0, 2 * truth.sum() + 2))
        want = cut_or_pad(values[index], axis, size, 3)
        out, _, check_gaps = draw.out(want.shape, dtype) if draw.chance(0.4) else (None,) * 3
        got = gk.boolean_mask(draw.view(values, "a"), mask, axis, size=size, fill_value=3, out=out)
        assert_same_bits(device.get(got), want)
        if out is not None:
            assert got is out
            check_gaps()


@pytest.mark.parametrize("dtype", [np.dtype(d) for d in ("u1", "i2", "f4", "i8", "c16")], ids=str)
def test_scattering_fills_or_keeps_the_rest(device, draw, dtype):
    for _ in draw.trials(25):
        shape, axis, mask, _, index = draw_masking(draw)
        want = np.full(shape, 5, dtype)
        values = draw.noise(want[index].shape, dtype)
        out, want, check_gaps = draw.out(shape, dtype) if draw.chance(0.5) else (None, want, None)
        want[index] = values
        got = gk.boolean_scatter(draw.view(values, "values"), mask, axis, fill_value=5, out=out)
        assert_same_bits(device.get(got), want)
        if out is not None:
            check_gaps()


@pytest.mark.parametrize("shape", [(6, 40_000), (3, 5, 4099), (9000, 3), (300, 16)])
def test_wide_and_narrow_rows(device, draw, shape):
    a = np.arange(math.prod(shape), dtype=np.float32).reshape(shape)
    truth = np.arange(shape[0]) % 3 != 1
    assert_equal(device.get(gk.boolean_mask(device.put(a), device.put(truth))), a[truth])


def test_out_may_overlap_the_input(device):
    values = np.arange(20_000, dtype=np.int32)
    truth = values % 2 == 1
    mask = device.put(truth)

    a, memory = device.put_with_memory(values)
    front = device.view(memory, 0, (10_000,), (4,), values.dtype)
    assert_equal(device.get(gk.boolean_mask(a, mask, out=front)), values[truth])

    want = device.get(a).copy()
    want[truth] = values[truth]
    assert_equal(device.get(gk.boolean_scatter(front, mask, out=a)), want)


def test_lengths_are_checked_against_the_mask_before_any_write(device):
    mask = device.put(np.array([True, False, True]))
    out = device.put(np.zeros(3))
    with pytest.raises(gk.MaskError, match="mask has 2 true elements: 3 != 2"):
        gk.boolean_scatter(device.put(np.ones(3)), mask, out=out)
    with pytest.raises(ValueError, match=r"out is \(3,\) but the result is \(2,\)"):
        gk.boolean_mask(device.put(np.ones(3)), mask, out=out)
    assert not device.get(out).any()


def test_a_condition_on_the_device_is_a_mask(device, rng):
    x = rng.normal(size=(40, 7))
    on_device = device.put(x)
    condition = (gk.lazy(on_device) > -0.5) & ~(gk.lazy(on_device) > np.float32(1))
    truth = (x > -0.5) & (x <= 1)
    assert_equal(device.get(gk.count_nonzero(condition, 1)), truth.sum(1))
    assert_equal(device.get(gk.flatnonzero(condition)), np.flatnonzero(truth))
    assert_equal(device.get(gk.boolean_mask(on_device, condition)), x[truth])


def test_a_scalar_is_scattered(device, rng):
    x, mask = rng.normal(size=(40, 7)), rng.random(40) < 0.5
    out = device.put(x)
    gk.boolean_scatter(2.5, device.put(mask), out=out)
    assert_equal(device.get(out), np.where(mask[:, None], 2.5, x))
