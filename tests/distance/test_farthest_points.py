"""farthest_points against its definition, in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from layouts import place
from numpy.testing import assert_array_equal
from samples import assert_same, optional

import gokern as gk


def by_definition(cloud, k, start=0):
    """For coordinates whose squared distances are exact: small integers, or fractions."""
    with np.errstate(invalid="ignore"):
        least = np.where((cloud - cloud == 0).all(-1), np.inf, -1).astype(cloud.dtype)
        chosen = [start]
        while len(chosen) < k:
            scores = ((cloud - cloud[chosen[-1]]) ** 2).sum(-1)
            least = np.where(scores < least, scores, least)
            least[chosen[-1]] = -2
            chosen.append(least.argmax())
    return np.array(chosen[:k], np.int64)


def grid(rng, *shape, side=50):
    return rng.integers(0, side, shape).astype(np.float64)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "f8", "u1", "i8", "?", "g", object])
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (33, 2, 33), (1600, 3, 260), (200, 131, 40)])
def test_any_dtype(n, d, k, dtype, rng):
    points = grid(rng, n, d).astype(dtype)
    want = by_definition(points.astype(float), k, n // 2)
    assert_same(gk.farthest_points(points, k, start=n // 2), want)


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("shape", [(2, 3, 37, 5), (2, 1, 1600, 3)])
def test_batches_in_any_layout_beside_guard_pages(shape, side, rng):
    points, k = grid(rng, *shape), min(shape[-2], 260)
    want = np.array([[by_definition(cloud, k) for cloud in clouds] for clouds in points])
    for strides in (None, np.asfortranarray(points).strides, [-2 * s for s in points.strides]):
        view, _ = place(points, strides, side=side, misalign=1)
        assert_same(gk.farthest_points(view, k), want)
    assert_same(gk.farthest_points(np.broadcast_to(points[0], shape), k), want[[0, 0]])


@pytest.mark.parametrize("shape", [(60_000, 3), (3, 300_000, 3), (5000, 40), (50, 1600, 2)])
def test_large_clouds_on_any_number_of_threads(shape, rng, set_threads):
    points = grid(rng, *shape, side=200)
    set_threads(1)
    alone = gk.farthest_points(points, 300)
    last = points.reshape(-1, *shape[-2:])[-1]
    assert_array_equal(alone.reshape(-1, 300)[-1, :20], by_definition(last, 20))
    set_threads(3)
    assert_same(gk.farthest_points(points, 300), alone)


def test_duplicates_come_in_order_and_then_what_is_not_finite():
    points = [[np.nan], [2], [2], [np.inf], [7], [7], [-np.inf], [2]]
    assert gk.farthest_points(points, 8, start=2).tolist() == [2, 4, 1, 5, 7, 0, 3, 6]
    assert gk.farthest_points(points, 8, start=3).tolist() == [3, 1, 4, 2, 5, 7, 0, 6]
    hidden = np.ma.masked_equal([[0], [9], [1], [5]], 9)
    assert gk.farthest_points(hidden, 4).tolist() == [0, 3, 2, 1]


@pytest.mark.parametrize(
    ("dtype", "size"), [("f4", 1e-25), ("f4", 1e20), ("f8", 1e-200), ("f8", 1e200)]
)
@pytest.mark.parametrize("shape", [(2000, 3), (300, 20)])
def test_squares_that_would_be_out_of_range(shape, dtype, size, rng):
    points = rng.standard_normal(shape).astype(dtype)
    scaled = np.ldexp(points, int(np.log2(size)))
    assert_same(gk.farthest_points(scaled, 280), gk.farthest_points(points, 280))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("padding", [0, 1600])
def test_a_cloud_that_spans_the_whole_range(dtype, padding, rng):
    """Points on a line at every scale, beside a coordinate that no scaling may overflow."""
    info = np.finfo(dtype)
    exponents = np.linspace(info.minexp - info.nmant, info.maxexp - 7, 9).astype(int)
    line = np.concatenate([np.ldexp([-120.0, 1, 11, 37, 127], e) for e in exponents])
    line = rng.permutation(np.r_[line, 0]).astype(dtype)
    points = np.stack([line, np.full_like(line, info.max)], 1)
    start = int(abs(line).argmin())
    want = by_definition(np.array([[Fraction(float(x))] for x in line]), len(line), start)
    padded = np.r_[points, np.repeat(points[[start]], padding, 0)]
    got = gk.farthest_points(padded, len(padded), start=start)
    assert_array_equal(got, np.r_[want, len(line) : len(padded)])


@pytest.mark.parametrize("shape", [(3000, 3), (500, 4096)])
def test_each_sample_is_the_farthest_within_the_bound_of_euclidean(shape, rng):
    points = rng.normal(1000, 1, shape).astype(np.float32)
    chosen = gk.farthest_points(points, 300)
    least = np.minimum.accumulate(gk.cdist(points[chosen], points, dtype=np.float64))[:-1]
    assert np.all(least[np.arange(299), chosen[1:]] >= least.max(1) * (1 - 2e-5))


def test_empty_axes():
    assert gk.farthest_points(np.ones((0, 3)), 0).shape == (0,)
    assert gk.farthest_points(np.ones((2, 5, 3)), 0).shape == (2, 0)
    assert gk.farthest_points(np.ones((0, 5, 3)), 2).shape == (0, 2)
    assert gk.farthest_points(np.ones((4, 0)), 4, start=2).tolist() == [2, 0, 1, 3]


@pytest.mark.parametrize(
    ("points", "k", "start", "error", "message"),
    [
        (
            np.ones((4, 2)),
            5,
            0,
            ValueError,
            "k must be from 0 to the number of points, 4, but is 5",
        ),
        (np.ones((4, 2)), -1, 0, ValueError, "k must be"),
        (np.ones((4, 2)), 1.5, 0, TypeError, "k"),
        (np.ones((4, 2)), 2, 4, ValueError, "start must be .* 4 points, but is 4"),
        (np.ones((4, 2)), 2, -1, ValueError, "start must be"),
        (np.ones(4), 2, 0, ValueError, r"points is \(4,\), but needs at least 2"),
        (np.ones((4, 2), complex), 2, 0, TypeError, "complex"),
        (np.broadcast_to(1.0, (2**31, 1)), 2, 0, ValueError, "at most 1073741824 points"),
        (np.broadcast_to(1.0, (2**29, 2**29)), 2, 0, MemoryError, "too large"),
    ],
)
def test_errors(points, k, start, error, message):
    with pytest.raises(error, match=f"^farthest_points: .*{message}"):
        gk.farthest_points(points, k, start=start)


def test_dask_is_told_the_way_round(rng):
    points = grid(rng, 4, 20, 3)
    lazy = optional("dask.array").from_array(points, (2, -1, -1))
    with pytest.raises(NotImplementedError, match=r"farthest_points .* map_blocks"):
        gk.farthest_points(lazy, 5)
    options = {"drop_axis": 2, "chunks": (2, 5), "meta": np.empty((0, 0), np.int64)}
    chosen = lazy.map_blocks(gk.farthest_points, 5, **options)
    assert_same(chosen.compute(), gk.farthest_points(points, 5))
