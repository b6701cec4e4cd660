"""gk.lazy and gk.Condition, against NumPy's bools for the same expression."""

import functools
import operator
import tracemalloc

import numpy as np
import pytest
from checks import assert_equal, assert_fresh, assert_same_bits
from draws import REALS, TIMES
from expressions import COMPARISONS, SCALARS, Expressions, edge_values, truth_of
from layouts import assert_gaps_untouched, bits

import gokern as gk

pytestmark = pytest.mark.kernels

X = np.array([1.0, 5.0, np.nan, 9.0])


def random_condition(draw, most=100_000):
    shape = draw.shape(draw.pick(0, 1, 1, 2, 2, 3, 3, 4), most)
    condition, truth = Expressions(draw, shape).condition()
    assert condition.shape == truth.shape
    return condition, truth


# Truth


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_python_scalars_are_weak(dtype, no_way_out):
    a = np.resize(edge_values(dtype), 200)
    for scalar in SCALARS:
        for compare in COMPARISONS:
            try:
                want = truth_of(compare, a, scalar)
            except (OverflowError, TypeError) as error:
                with pytest.raises((OverflowError, TypeError)) as caught:
                    compare(gk.lazy(a), scalar)
                assert caught.type is type(error)
            else:
                got = np.asarray(compare(gk.lazy(a), scalar))
                assert np.array_equal(got, want), f"{compare.__name__} {scalar!r}: {a[got != want]}"


@pytest.mark.parametrize("dtype", [*REALS, *TIMES], ids=str)
def test_every_pair_of_edge_values(dtype, no_way_out):
    column = edge_values(dtype)[:, None]
    for other in [dtype] if dtype in TIMES else REALS:
        row = edge_values(other)
        for compare in COMPARISONS:
            want = truth_of(compare, column, row)
            got = np.asarray(compare(gk.lazy(column), row))
            assert np.array_equal(got, want), f"{compare.__name__} {other}"
        for value, want in zip(row, truth_of(operator.lt, column, row).T, strict=True):
            assert np.array_equal(gk.lazy(column[:, 0]) < value, want), repr(value)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (np.array([1, 2j, 3]), 1),
        (np.arange(3), 1 + 0j),
        (np.arange(3, dtype=np.longdouble), 1),
        (np.array(["a", "b", "c"]), "b"),
        (np.array([0, 1, 2.5], object), 1),
        (np.array([0, 1, "NaT"], "M8[s]"), np.array([0, 1500, 1], "M8[ms]")),
        (np.array([0, 1, "NaT"], "M8[s]"), np.datetime64(1000, "ms")),
        (np.array([0, 86400, "NaT"], "M8[s]"), np.datetime64("1970-01-02")),
        (np.array([0, 1, "NaT"], "m8[s]"), 1),
        (np.arange(3), [0, 5, 1]),
    ],
    ids=repr,
)
def test_other_dtypes_and_units_follow_numpy(a, b):
    for compare in COMPARISONS:
        condition, want = compare(gk.lazy(a), b), truth_of(compare, a, b)
        assert_equal(condition, want)
        assert_equal(gk.count_nonzero(~condition), np.count_nonzero(~want))
        assert_equal(gk.boolean_mask(np.arange(3), condition), np.flatnonzero(want))


# Operations


def test_counts_along_any_axes(draw, no_way_out):
    for _ in draw.trials(150):
        condition, truth = random_condition(draw)
        axes = tuple(axis for axis in range(truth.ndim) if draw.chance(0.5))
        options = {"axis": draw.pick(None, axes, axes), "keepdims": draw.chance(0.2)}
        draw.note(**options)
        assert_equal(gk.count_nonzero(condition, **options), np.count_nonzero(truth, **options))


def test_finding(draw, no_way_out):
    for _ in draw.trials(80):
        condition, truth = random_condition(draw)
        flat, size = np.flatnonzero(truth), draw.length(truth.size + 5)
        assert_equal(condition, truth)
        assert_equal(gk.flatnonzero(condition), flat)
        assert_equal(gk.flatnonzero(condition, size=size), np.append(flat, [-1] * size)[:size])
        assert_equal(gk.argwhere(condition), np.argwhere(truth))
        if truth.ndim:
            assert_equal(gk.nonzero(condition), np.nonzero(truth))


def test_selecting_and_scattering(draw, no_way_out):
    for _ in draw.trials(80):
        condition, truth = random_condition(draw, 30_000)
        before, after = draw.pick((), (), (2,)), draw.pick((), (), (3,))
        axis, index = len(before), (*[slice(None)] * len(before), truth)
        values = draw.noise(before + truth.shape + after, np.dtype(draw.pick("u1", "u4", "u8")))
        a = draw.view(values, "a")
        kept = gk.boolean_mask(a, condition, axis)
        assert_fresh(kept)
        assert_same_bits(kept, a[index])

        size = draw.length(truth.size + 5)
        want = gk.boolean_mask(a, truth, axis, size=size, fill_value=7)
        out, memory = draw.out(want.shape, want.dtype)
        gk.boolean_mask(a, condition, axis, size=size, fill_value=7, out=out)
        assert_same_bits(out, want)
        assert_gaps_untouched(out, memory)

        want = np.zeros(a.shape, a.dtype)
        want[index] = kept
        assert_same_bits(gk.boolean_scatter(kept, condition, axis), want)


@pytest.mark.parametrize("width", [2, 3, 4, 7])
def test_points_are_cropped_by_their_columns(draw, width, no_way_out):
    points = draw.rng.standard_normal((50_001, width), np.float32)
    sides = [test for x in map(gk.lazy, points.T) for test in (x > -1, x <= 1.5)]
    want = points[((points > -1) & (points <= 1.5)).all(axis=1)]
    assert_equal(gk.boolean_mask(points, functools.reduce(operator.and_, sides)), want)


def test_out_may_be_what_the_condition_reads(draw):
    a = draw.rng.standard_normal(300_000)
    want = np.where(a[::-1] < 0, 0, a)
    assert_equal(gk.boolean_scatter(0, gk.lazy(a[::-1]) < 0, out=a), want)
    want = a[a > 0.5]
    assert_equal(gk.boolean_mask(a, gk.lazy(a) > 0.5, out=a[-want.size :]), want)


def test_the_arrays_are_read_at_each_use():
    a = np.zeros(5)
    positive = gk.lazy(a) > 0
    a[3] = 1
    assert_equal(gk.flatnonzero(positive), [3])


def test_no_bools_are_stored_and_a_count_has_no_bitmap():
    a = np.broadcast_to(np.arange(4096, dtype=np.float32), (4096, 4096))
    condition = (gk.lazy(a) > a.T) & (gk.lazy(a) < 3)

    def peak(function):
        tracemalloc.start()
        try:
            function(condition)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(gk.count_nonzero) < a.size / 100
    assert peak(gk.flatnonzero) < a.size / 6


# Scattering a scalar


def test_a_scalar_goes_to_every_true_place(draw):
    for _ in draw.trials(100):
        condition, truth = random_condition(draw, 30_000)
        before, after = draw.pick((), (), (2,)), draw.pick((), (), (3,), (40,))
        dtype = np.dtype(draw.pick("?", "u1", ">i2", "f4", "f8", "c16", "S5"))
        out, memory = draw.out(before + truth.shape + after, dtype)
        want = bits(out).copy().view(dtype)
        want[(*[slice(None)] * len(before), truth)] = 7
        assert gk.boolean_scatter(7, draw.pick(condition, truth), len(before), out=out) is out
        assert_same_bits(out, want)
        assert_gaps_untouched(out, memory)


@pytest.mark.parametrize("value", [True, 3, 2.5, np.float32(2), np.array(4, "u1")], ids=repr)
def test_a_scalar_alone_gives_its_own_dtype(value):
    want = np.where(X > 2, value, 1).astype(np.asarray(value).dtype)
    assert_equal(gk.boolean_scatter(value, gk.lazy(X) > 2, fill_value=1), want)


def test_a_scalar_goes_into_objects():
    out = np.array([None] * 4)
    gk.boolean_scatter("big", gk.lazy(X) > 2, out=out)
    assert out.tolist() == [None, "big", None, "big"]


def test_a_scalar_or_a_mask_that_does_not_fit_out_is_refused():
    out = np.zeros(4, np.uint8)
    with pytest.raises(OverflowError, match="values"):
        gk.boolean_scatter(300, X > 2, out=out)
    with pytest.raises(gk.MaskError, match="mask"):
        gk.boolean_scatter(1, gk.lazy(X[:3]) > 2, out=out)
    assert not out.any()


# Errors


@pytest.mark.parametrize(
    ("build", "error", "words"),
    [
        (lambda x: x < np.ones(3), ValueError, "broadcast"),
        (lambda x: (x < 1) & np.ones(3, bool), ValueError, "broadcast"),
        (lambda x: x < "a", TypeError, "less"),
        (lambda x: x < None, TypeError, "NoneType"),
        (lambda x: x < np.datetime64("2020"), TypeError, "less"),
        (lambda x: gk.lazy(["a"]).isnan(), TypeError, "isnan"),
        (lambda x: (x < 1) & X, TypeError, "bools"),
        (lambda x: (x < 1) | x, TypeError, "compared"),
        (lambda x: 0 < x < 1, TypeError, "a < x < b"),
        (lambda x: (x < 1) and (x > 0), TypeError, "truth"),
        (lambda x: (x < 1) == (x > 0), TypeError, "do not compare"),
        (lambda x: gk.lazy(x < 1), TypeError, "Condition"),
        (lambda x: gk.lazy({}), TypeError, "dict"),
        (lambda x: gk.Condition(), TypeError, "lazy"),
        (lambda x: gk.count_nonzero(x < 1, axis=1), np.exceptions.AxisError, "axis"),
        (lambda x: gk.boolean_mask(X[:3], x < 1), gk.MaskError, "mask"),
    ],
)
def test_misuse_fails_at_once(build, error, words):
    with pytest.raises(error, match=words):
        build(gk.lazy(X))


def test_the_limit_on_terms(draw, no_way_out):
    arrays = draw.rng.integers(0, 100, (128, 5000))
    parity = gk.lazy(arrays[0]) < 50
    for a in arrays[1:]:
        parity = (gk.lazy(a) < 50) ^ parity  # the deepest stack that there can be
    assert_equal(~parity, (arrays < 50).sum(axis=0) % 2 == 0)
    with pytest.raises(ValueError, match="at most 256 terms"):
        parity & (gk.lazy(arrays[0]) > 0)
