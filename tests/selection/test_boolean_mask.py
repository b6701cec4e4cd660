"""boolean_mask and its inverse, boolean_scatter."""

import math

import numpy as np
import pytest
from checks import assert_equal, assert_fresh, assert_same_bits
from draws import NUMBERS, TIMES
from layouts import assert_gaps_untouched, bits, place

import gokern as gk

pytestmark = pytest.mark.kernels

ITEMS = [np.dtype(name) for name in ("u1", "i2", "f4", "f8", "c16", "S3", "U3", "V37")]
RECORD = np.dtype([("id", "u1"), ("position", ">f4", 3)])
ALL_ITEMS = [*NUMBERS, *TIMES, RECORD]


class Selection:
    """A random mask, and the axes before and after it in the full array."""

    def __init__(self, draw, dtype):
        before, masked, after = draw.pick(0, 0, 1, 2), draw.pick(1, 1, 2, 3), draw.pick(0, 0, 1, 2)
        short = (draw.integer(2, 9),) if after == 0 and draw.chance(0.3) else ()
        most = min(400_000, 2_000_000 // dtype.itemsize) // math.prod(short)
        self.shape = draw.shape(before + masked + after, most) + short
        self.before, self.after = self.shape[:before], self.shape[before + masked :]
        mask_dtype = np.dtype(bool) if draw.chance(0.7) else draw.pick(*NUMBERS)
        self.mask, truth = draw.condition(self.shape[before : before + masked], mask_dtype, "mask")
        self.count = int(truth.sum())
        self.index = (slice(None),) * before + (truth,)
        self.axis = before - len(self.shape) * draw.chance(0.3)
        draw.note(axis=self.axis, count=self.count)

    def selected_shape(self, count):
        return (*self.before, count, *self.after)


def random_array(draw, shape, dtype, name):
    return draw.view(draw.noise(draw.unbroadcast(shape), dtype), name, shape)


def selected(a, index):
    return bits(a)[index].view(a.dtype)


@pytest.mark.parametrize("dtype", ITEMS, ids=str)
def test_mask_matches_indexing(draw, dtype):
    for _ in draw.trials(70):
        case = Selection(draw, dtype)
        a = random_array(draw, case.shape, dtype, "a")
        got = gk.boolean_mask(a, case.mask, case.axis)
        assert_fresh(got)
        assert_same_bits(got, selected(a, case.index))


def test_mask_cuts_pads_and_fills_any_out(draw):
    for _ in draw.trials(300):
        dtype = draw.pick(*NUMBERS)
        case = Selection(draw, dtype)
        a = random_array(draw, case.shape, dtype, "a")
        size = draw.pick(None, case.count, case.count + 1, draw.integer(0, case.count * 3 // 2))
        options = draw.pick({}, {"fill_value": 1})
        draw.note(size=size, **options)
        length = case.count if size is None else size
        want = np.full(case.selected_shape(length), options.get("fill_value", 0), a.dtype)
        kept = (*case.index[:-1], slice(min(length, case.count)))
        bits(want)[kept] = bits(a)[case.index][kept]
        assert_same_bits(gk.boolean_mask(a, case.mask, case.axis, size=size, **options), want)
        out, memory = draw.out(want.shape, want.dtype)
        assert gk.boolean_mask(a, case.mask, case.axis, size=size, out=out, **options) is out
        assert_same_bits(out, want)
        assert_gaps_untouched(out, memory)


@pytest.mark.parametrize("dtype", ITEMS, ids=str)
def test_scatter_matches_assignment(draw, dtype):
    for _ in draw.trials(50):
        case = Selection(draw, dtype)
        values = random_array(draw, case.selected_shape(case.count), dtype, "values")
        fill_value = {"S": b"ab", "U": "ab", "V": np.void(bytes(range(37)))}.get(dtype.kind, 7)
        want = np.full(case.shape, fill_value, values.dtype)
        bits(want)[case.index] = bits(values)
        got = gk.boolean_scatter(values, case.mask, case.axis, fill_value=fill_value)
        assert_fresh(got)
        assert_same_bits(got, want)


def test_scatter_leaves_the_rest_of_out_alone(draw):
    for _ in draw.trials(250):
        dtype = draw.pick(*ITEMS, *ALL_ITEMS)
        case = Selection(draw, dtype)
        values = random_array(draw, case.selected_shape(case.count), dtype, "values")
        out, memory = draw.out(case.shape, values.dtype)
        want = bits(out).copy()
        want[case.index] = bits(values)
        assert gk.boolean_scatter(values, case.mask, case.axis, out=out) is out
        assert_same_bits(bits(out), want)
        assert_gaps_untouched(out, memory)


@pytest.mark.parametrize("dtype", ALL_ITEMS, ids=str)
def test_scatter_undoes_mask_and_fills_with_zeros(draw, dtype):
    a, mask = draw.noise((5, 300), dtype), draw.rng.random(300) < 0.5
    want = np.zeros_like(a)
    bits(want)[:, mask] = bits(a)[:, mask]
    assert_same_bits(gk.boolean_scatter(gk.boolean_mask(a, mask, 1), mask, 1), want)


@pytest.mark.parametrize("as_one_item", [False, True])
def test_megabyte_rows(draw, as_one_item):
    a, mask = draw.noise((5, 2**20 + 3), np.dtype("u1")), np.array([1, 0, 1, 1, 0], bool)
    if as_one_item:
        a = a.view(f"V{a.shape[1]}")[:, 0]
    assert_same_bits(gk.boolean_mask(a, mask), a[mask])
    out = np.zeros_like(a)
    for half in (mask, ~mask):
        gk.boolean_scatter(a[half], half, out=out)
    assert_same_bits(out, a)


def test_out_may_overlap_the_input(draw):
    for _ in draw.trials(60):
        rows, width = draw.shape(2, 300_000, empty=0)
        a = draw.noise((rows, width), draw.pick(*ITEMS[:5]))
        mask = draw.pattern((rows,))
        count = int(mask.sum())
        start, step = draw.pick(0, draw.integer(0, rows - count)), draw.pick(1, -1)
        draw.note(dtype=a.dtype, shape=a.shape, count=count, start=start, step=step)
        part = a[start : start + count][::step]
        want = a[mask]
        gk.boolean_mask(a, mask, out=part)
        assert_same_bits(part, want)
        want = a.copy()
        want[mask] = part
        gk.boolean_scatter(part, mask, out=a)
        assert_same_bits(a, want)


def test_out_may_be_the_mask(draw):
    mask = draw.rng.random(200_000) < 0.5
    a = draw.rng.random(mask.size) < 0.5
    want = a[mask]
    assert_equal(gk.boolean_mask(a, mask, out=mask[-want.size :]), want)
    values = a[: mask.sum()]
    want = mask.copy()
    want[mask] = values
    assert_equal(gk.boolean_scatter(values, mask, out=mask), want)


def test_an_all_false_mask_keeps_the_other_axes():
    assert gk.boolean_mask(np.ones((2, 2)), [False, False]).shape == (0, 2)


@pytest.mark.parametrize("keep", [False, True])
def test_a_scalar_mask_adds_an_axis(keep):
    a = np.arange(6).reshape(2, 3)
    assert_equal(gk.boolean_mask(a, np.array(keep), 1), a[:, np.array(keep)])


def test_an_integer_mask_is_not_a_list_of_indices():
    assert_equal(gk.boolean_mask([10, 20, 30], [2, 0, 1]), [10, 30])


@pytest.mark.parametrize(
    ("shape", "axis"), [((2,), 0), ((4,), 0), ((1,), 0), ((3,), 1), ((3, 1), 0), ((3, 4, 1), 0)]
)
def test_a_mask_of_the_wrong_shape_is_a_value_and_an_index_error(shape, axis):
    with pytest.raises(ValueError, match="mask") as caught:
        gk.boolean_mask(np.ones((3, 4)), np.ones(shape, bool), axis)
    assert isinstance(caught.value, IndexError)


@pytest.mark.parametrize("function", [gk.boolean_mask, gk.boolean_scatter])
@pytest.mark.parametrize("axis", [3, -3])
def test_an_axis_out_of_range_is_an_axis_error(function, axis):
    with pytest.raises(np.exceptions.AxisError):
        function(np.ones((3, 3)), np.ones(3, bool), axis)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_scatter_needs_one_value_for_each_true(count):
    out = np.zeros(3)
    with pytest.raises(ValueError, match="values"):
        gk.boolean_scatter(np.ones(count), [True, False, True], out=out)
    assert not out.any()


def test_a_negative_size_is_an_error():
    with pytest.raises(ValueError, match="size"):
        gk.boolean_mask(np.ones(3), np.ones(3, bool), size=-1)


@pytest.mark.parametrize("size", [3, 5, 6, 7, 10, 12, 14, 20, 24, 28, 40, 56])
def test_small_items_of_any_size(draw, size):
    for _ in draw.trials(8):
        mask = draw.pattern((draw.integer(1000, 30_000),))
        a, _ = place(draw.noise(mask.shape, np.dtype(f"V{size}")))
        kept, _ = place(a[mask])
        assert_same_bits(gk.boolean_mask(a, mask, out=place(np.zeros_like(kept))[0]), kept)
        want = np.zeros_like(a)
        want[mask] = kept
        assert_same_bits(gk.boolean_scatter(kept, mask, out=place(np.zeros_like(a))[0]), want)


@pytest.mark.parametrize("mask", [[True, False], [True, True], [False, True, True, False, True]])
@pytest.mark.parametrize(("width", "dtype"), [(8, "u1"), (3, "u1"), (16, "u2"), (5, "u8")])
def test_a_short_mask_between_many_reversed_rows(draw, mask, width, dtype):
    full = draw.noise((10_000, len(mask), width), np.dtype(dtype))[..., ::-1]
    assert_equal(gk.boolean_mask(full, mask, 1), full[:, mask])
    values, want = ~full[:, mask], full.copy()
    want[:, mask] = values
    assert_equal(gk.boolean_scatter(values, mask, 1, out=full), want)
