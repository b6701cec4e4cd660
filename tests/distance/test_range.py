"""Distances that are normal numbers although their squares are not, and angles near 0."""

import numpy as np
import pytest
from checks import assert_equal, assert_within
from distances import bound, scipy_cdist

import gokern as gk

pytestmark = pytest.mark.kernels

# Powers of two, by which the true distances scale exactly.
at_the_ends = pytest.mark.parametrize(
    ("dtype", "exponent"),
    [("f4", e) for e in (-110, -70, -62, 63, 110)] + [("f8", e) for e in (-1000, -530, 511, 1000)],
)


def scaled(draw, dtype, exponent, *shapes):
    plain = [draw.rng.standard_normal(shape).astype(dtype).round(3) for shape in shapes]
    return plain, [np.ldexp(x, exponent) for x in plain]


@pytest.mark.parametrize("near", [1e-25, 1e20])
def test_the_nearer_of_two_points(near):
    points, origin = np.float32([[3 * near], [near]]), np.float32([[0]])
    for found in (gk.nearest(origin, points), gk.Index(points).nearest(origin)):
        assert (found.distances.item(), found.indices.item()) == (np.float32(near), 1)


@at_the_ends
@pytest.mark.parametrize(("m", "n", "d"), [(1, 1, 1), (2, 300, 3), (70, 90, 5), (1, 40, 300)])
def test_matrices_keep_the_bound(draw, dtype, exponent, m, n, d):
    plain, (x, y) = scaled(draw, dtype, exponent, (m, d), (n, d))
    want = np.ldexp(scipy_cdist(*plain, "euclidean"), exponent)
    allowed = 1.01 * bound(x.dtype, "euclidean") * want
    assert_within(gk.cdist(x, y), want, allowed)
    assert_within(gk.cdist(x, y, out=np.empty((n, m), dtype).T), want, allowed)
    assert_within(gk.cdist(np.stack([x, x]), y)[1], want, allowed)
    assert_within(gk.cdist(x, y, w=np.full(d, 0.25)), want / 2, allowed)
    assert_within(gk.cdist(x, y, "seuclidean", V=np.full(d, 4.0)), want / 2, allowed)
    assert_within(gk.pdist(np.concatenate([x[:1], y]))[:n], want[0], allowed[0])


@at_the_ends
def test_matrices_that_are_large_enough_to_expand_keep_the_bound(draw, dtype, exponent):
    plain, (x, y) = scaled(draw, dtype, exponent, (130, 270), (140, 270))
    want = np.ldexp(scipy_cdist(*plain, "euclidean"), exponent)
    assert_within(gk.cdist(x, y), want, 1.01 * bound(x.dtype, "euclidean") * want)


@pytest.mark.parametrize(("dtype", "large", "small"), [("f4", 1e30, 1e-30), ("f8", 1e300, 1e-300)])
def test_a_tiny_difference_beside_a_huge_coordinate(dtype, large, small):
    x = np.array([[large, small], [large, 0], [large, small], [0, 0], [np.inf, 0]], dtype)
    want = np.array([0, small, 0, large, np.inf], dtype)
    assert_equal(gk.cdist(x[:1], x)[0], want)
    assert_equal(gk.nearest(x[0], x, 5).indices, [0, 2, 1, 3, 4])
    assert_equal(gk.within(x[0], x, 0).indices, [0, 2])
    assert_equal(gk.within(x[0], x, 1).distances, want[[0, 2, 1]])


@at_the_ends
@pytest.mark.parametrize(("m", "n", "d"), [(5, 20, 2), (400, 3000, 3), (60, 900, 40)])
def test_searches_keep_the_bound(draw, dtype, exponent, m, n, d):
    plain, (x, y) = scaled(draw, dtype, exponent, (m, d), (n, d))
    true = np.ldexp(scipy_cdist(*plain, "euclidean"), exponent)
    want, error = np.sort(true)[:, :4], 1.01 * bound(x.dtype, "euclidean")
    found, index = gk.nearest(x, y, 4), gk.Index(y)
    assert_within(found.distances, want, error * want)
    assert_within(np.take_along_axis(true, found.indices, 1), want, 2 * error * want)
    np.testing.assert_equal(index.nearest(x, 4), found)

    radii = found.distances[:, 1]
    inside = found.distances <= radii[:, None]
    for near in (gk.within(x, y, radii), index.within(x, radii)):
        assert_equal(near.distances, found.distances[inside])
    assert_equal(gk.count_within(x, y, radii), inside.sum(1))
    inside = found.distances <= radii[0]
    assert_equal(gk.nearest(x, y, 4, radius=radii[0]).indices, np.where(inside, found.indices, -1))


@at_the_ends
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angles_do_not_depend_on_the_scale(draw, dtype, exponent, metric):
    plain, (x, y) = scaled(draw, dtype, exponent, (20, 50), (700, 50))
    want, error = scipy_cdist(*plain, metric), bound(x.dtype, metric)
    assert_within(gk.cdist(x, y, metric), want, error)
    assert_within(gk.Index(y, metric).nearest(x, 3).distances, np.sort(want)[:, :3], error)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("d", [3, 40, 700])
def test_equal_rows_are_no_angle_apart(draw, dtype, metric, d):
    x = draw.rng.standard_normal((400, d)).astype("f4").astype(dtype)
    assert not gk.cdist(x, x, metric).diagonal().any()
    assert not gk.cdist(x[:1], x.astype(">f8"), metric, dtype=dtype)[0, 0]
    assert not gk.pdist(np.tile(x[0], (30, 1)), metric).any()
    assert gk.count_within(x, x, 0, metric).min() >= 1
    assert not gk.Index(x, metric).nearest(x.copy()).distances.any()


def test_near_duplicates_are_in_order(draw):
    x, step = draw.rng.standard_normal((2, 64))
    points = np.float32(x + np.array([[4e-4], [1e-4], [2e-4], [3e-4]]) * step)
    assert_equal(gk.nearest(np.float32(x), points, 4, "cosine").indices, [1, 2, 3, 0])


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("n", [4, 20, 100])
def test_one_tiny_distance_in_a_batch_of_small_searches(draw, n, side):
    both = (1 + draw.rng.random((2, 300, n, 3))).astype("f4")
    both[:, -1, -1] = 0
    both[side, -1, -1, -1] = 2.0**-100
    found, all_pairs = gk.nearest(*both, 3), gk.cdist(*both)
    assert found.distances[-1, -1, 0] == 2.0**-100
    assert_within(found.distances, np.sort(all_pairs)[..., :3], 1e-6 * found.distances)
    assert_within(np.take_along_axis(all_pairs, found.indices, 2), found.distances, 1e-6)


@pytest.mark.parametrize("side", ["queries", "points"])
@pytest.mark.parametrize(("dtype", "tiny"), [("f4", 2.0**-100), ("f8", 2.0**-700)])
def test_one_tiny_distance_in_a_long_search_of_ordinary_rows(draw, dtype, tiny, side):
    """Such a search looks at the coordinates first, to see whether it can trust its sums."""
    queries, points = (1 + draw.rng.random((2, 2, 2000, 3))).astype(dtype)
    queries[-1, -1] = points[-1, -1] = 0
    (queries if side == "queries" else points)[-1, -1, -1] = tiny
    index = gk.Index(points[-1])
    assert gk.nearest(queries, points).distances[-1, -1, 0] == tiny
    for found in (
        gk.nearest(queries[-1], points[-1]),
        gk.within(queries[-1], points[-1], 0.1),
        index.nearest(queries[-1]),
        index.within(queries[-1], 0.1),
    ):
        assert found.distances.flat[-1] == tiny
