import itertools

import numpy as np
import pytest
from checks import assert_equal
from draws import FLOATS, NUMBERS, TIMES

import gokern as gk

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("dtype", NUMBERS + TIMES, ids=str)
def test_counts_match_numpy_on_any_view_and_axes(draw, dtype):
    for _ in draw.trials(30):
        ndim = draw.pick(0, 1, 2, 2, 2, 3, 3, 3, 4, 6)
        a, truth = draw.condition(draw.shape(ndim, 600_000), dtype)
        for _ in range(3):
            axes = draw.rng.permutation(ndim)[: draw.integer(0, ndim)].tolist()
            axes = tuple(axis - ndim * draw.chance(0.3) for axis in axes)
            axis = draw.pick(None, axes, axes, axes[0] if axes else None)
            keepdims = draw.chance(0.3)
            draw.note(axis=axis, keepdims=keepdims)
            got = gk.count_nonzero(a, axis, keepdims=keepdims)
            want = np.count_nonzero(truth, axis, keepdims=keepdims)
            assert isinstance(got, np.ndarray) == isinstance(want, np.ndarray)
            assert_equal(got, want)


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(255, 70), (256, 70), (257, 3), (66_000, 2), (66_000, 65)])
def test_narrow_counters_do_not_overflow(dtype, shape):
    for a in (np.ones(shape, dtype), np.ones(shape, dtype, order="F")):
        assert gk.count_nonzero(a) == a.size
        for axis in (0, 1):
            assert_equal(gk.count_nonzero(a, axis), np.full(shape[1 - axis], shape[axis]))


def test_every_set_of_axes(draw):
    a, truth = draw.condition((3, 70, 1, 5, 33), np.dtype("f4"))
    for count in range(6):
        for axes in itertools.combinations(range(5), count):
            draw.note(axes=axes)
            assert_equal(gk.count_nonzero(a, axes), np.count_nonzero(truth, axes))


def test_no_axes_counts_each_element():
    assert_equal(gk.count_nonzero([4, 0, 4], axis=()), [1, 0, 1])


def test_any_bool_byte_but_zero_is_true():
    assert gk.count_nonzero(np.uint8([2, 0, 255, 128, 1]).view(bool)) == 4


@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", ">c8", ">c16"])
def test_negative_zero_is_zero_in_either_byte_order(dtype):
    assert gk.count_nonzero(np.full(1000, -0.0, dtype)) == 0


@pytest.mark.parametrize("dtype", [d for d in FLOATS if d.itemsize == 2], ids=str)
def test_only_two_half_precision_values_are_zero(dtype):
    assert gk.count_nonzero(np.arange(2**16, dtype="u2").view(dtype)) == 2**16 - 2


def test_64_dimensions():
    a = np.arange(24).reshape((2, 3) + (1,) * 61 + (4,)) % 3
    assert_equal(gk.count_nonzero(a, (0, 30, 63)), np.count_nonzero(a, (0, 30, 63)))


@pytest.mark.parametrize(
    ("axis", "error"),
    [
        (2, np.exceptions.AxisError),
        (-3, np.exceptions.AxisError),
        ((0, 5), np.exceptions.AxisError),
        ((0, 0), ValueError),
        ((1, -1), ValueError),
        (1.0, TypeError),
        ("0", TypeError),
        ((0, None), TypeError),
    ],
)
def test_a_bad_axis_raises_what_numpy_raises(axis, error):
    for library in (np, gk):
        with pytest.raises(error):
            library.count_nonzero(np.ones((2, 3)), axis)
