"""Counting and selecting in Dask arrays, however they are chunked."""

import numpy as np
import pytest
from checks import assert_equal
from chunked import (
    assert_computes_to,
    awkward,
    awkward_operands,
    computed,
    da,
    hide,
    small_numbers,
    small_shape,
)
from draws import BFLOAT16, NUMBERS

import gokern as gk

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("miniature_chunks")]


def sizing(draw):
    return {"size": draw.integer(0, 30), "fill_value": 7} if draw.chance(0.4) else {}


def test_counts(draw, no_way_out):
    for _ in draw.trials(80):
        a = small_numbers(draw, small_shape(draw, draw.integer(0, 3)), draw.pick(*NUMBERS))
        axes = tuple(axis - draw.pick(0, a.ndim) for axis in range(a.ndim) if draw.chance(0.5))
        options = {"axis": draw.pick(None, axes, *axes), "keepdims": draw.chance(0.5)}
        draw.note(**options)
        got = gk.count_nonzero(awkward(draw, a), **options)
        assert_computes_to(got, gk.count_nonzero(a, **options))


@pytest.mark.parametrize("function", [gk.nonzero, gk.argwhere, gk.flatnonzero])
def test_indices_come_in_c_order(function, draw, no_way_out):
    for _ in draw.trials(40):
        a = small_numbers(draw, small_shape(draw, draw.integer(function is gk.nonzero, 3)))
        options = sizing(draw)
        got, want = function(awkward(draw, a), **options), function(a, **options)
        if function is not gk.nonzero:
            got, want = [got], [want]
        assert_equal([computed(x) for x in got], want)


def masked_case(draw):
    shape = small_shape(draw, draw.integer(1, 4))
    axis = draw.integer(0, len(shape) - 1)
    mask = small_numbers(draw, shape[axis : axis + draw.integer(0, 3)], draw.pick(bool, "f4"))
    a = draw.rng.integers(1, 100, shape).astype(draw.pick("u1", ">f4", "U2", "M8[s]", BFLOAT16))
    axis -= draw.pick(0, len(shape))
    draw.note(axis=axis)
    return a, mask, axis


def test_masks_select_in_c_order(draw, no_way_out):
    for _ in draw.trials(70):
        a, mask, axis = masked_case(draw)
        options = sizing(draw)
        got = gk.boolean_mask(*awkward_operands(draw, a, mask), axis, **options)
        assert_computes_to(got, gk.boolean_mask(a, mask, axis, **options))


def test_values_are_scattered_in_c_order(draw, no_way_out):
    for _ in draw.trials(70):
        a, mask, axis = masked_case(draw)
        values = gk.boolean_mask(a, mask, axis)
        got = gk.boolean_scatter(*awkward_operands(draw, values, mask), axis, fill_value=7)
        assert_computes_to(got, gk.boolean_scatter(values, mask, axis, fill_value=7))


def test_a_selection_feeds_every_function():
    a = np.arange(60.0).reshape(20, 3) % 7
    keep = a[:, 0] > 1
    x, want = gk.boolean_mask(da.from_array(a, (6, 2)), keep), a[keep]
    assert np.isnan(x.shape[0])
    assert_computes_to(gk.count_nonzero(x, 1), gk.count_nonzero(want, 1))
    assert_computes_to(gk.argwhere(x), gk.argwhere(want))
    assert_computes_to(gk.boolean_mask(x, x > 2), want[want > 2])
    assert_computes_to(gk.boolean_scatter(x, keep), a * keep[:, None])
    assert_computes_to(gk.cdist(x, x), gk.cdist(want, want))
    assert_computes_to(gk.nearest(x, x, 3).indices, gk.nearest(want, want, 3).indices)
    assert_computes_to(gk.batched_matmul(x.T, x), want.T @ want)


def test_values_of_unknown_size_reach_a_mask_that_they_do_not_line_up_with(draw):
    for _ in draw.trials(30):
        n = draw.integer(1, 40)
        mask = draw.rng.random(n) < np.linspace(*draw.pick((0, 1), (1, 0), (0.5, 0.5)), n)
        values = np.arange(1, mask.sum() + 1)
        lazy = hide(da.from_array(values, draw.integer(1, 4), name=False), 0)
        got = gk.boolean_scatter(lazy, da.from_array(mask, draw.integer(1, 8)))
        assert_computes_to(got, gk.boolean_scatter(values, mask))


def test_unknown_chunks_are_recut_to_line_up():
    a = np.arange(12)
    got = gk.boolean_mask(hide(da.from_array(a, 5), 0), hide(da.from_array(a % 3, 3), 0))
    assert_computes_to(got, a[a % 3 != 0])
