"""within, count_within, Index and nearest's options, against one sorted matrix of distances."""

import numpy as np
import pytest
from checks import assert_equal
from distances import ESTIMATED, METRICS, bound, scipy_cdist
from scipy import sparse

import gokern as gk

SEARCHED = [metric for metric in METRICS if metric not in ESTIMATED]


def cloud(rng, kind, n, d, dtype):
    points = rng.standard_normal((n, d))
    match kind:
        case "scan":
            points = points[np.lexsort(points.round(1).T)]
        case "grid":
            points = np.round(3 * points)
        case "clusters":
            points = 1e-3 * points + rng.integers(2, size=(n, d))
        case "duplicates":
            points = points[rng.integers(7, size=n)]
        case "equal":
            points = np.ones_like(points)
        case "offset":
            points += 1e4
        case "holes":
            points[rng.random(n) < 0.2, -1] = np.nan
    return points.astype(dtype)


KINDS = ["normal", "scan", "grid", "clusters", "duplicates", "equal", "offset", "holes"]


def ranked(queries, points, **options):
    """Every pair, nearest first. With k = n, nothing can be pruned or screened out."""
    count = len(points) - (queries is None)
    return gk.nearest(queries, points, count, **options)


def cut(everything, radius):
    order = np.lexsort(everything[::-1])  # within sorts the rounded distances
    distances, indices = (np.take_along_axis(field, order, 1) for field in everything)
    inside = distances <= np.reshape(radius, (-1, 1))
    return distances[inside], indices[inside], np.concatenate([[0], inside.sum(1).cumsum()])


def assert_fields(got, want):
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("d", "dtype"), [(1, "f8"), (3, "f4"), (3, "f8"), (9, "f4"), (70, "f4")])
def test_the_searches_agree_to_the_bit(draw, kind, d, dtype):
    options = draw.pick({}, {}, {"metric": "cityblock"}, {"p": np.inf}, {"p": 3}, {"metric": "dot"})
    both = cloud(draw.rng, kind, 1500, d, dtype)
    points, index = both[:1200], gk.Index(both[:1200], **options)
    for queries in (both[1200:], both[1200:1203] + 50, None):
        everything, k = ranked(queries, points, **options), draw.pick(1, 5, 40)
        best = [field[:, :k] for field in everything]
        assert_fields(gk.nearest(queries, points, k, **options), best)
        assert_fields(index.nearest(queries, k), best)

        each = np.nan_to_num(everything.distances[:, 8])
        for radius in (each, each[0]):
            want = cut(everything, radius)
            assert_fields(gk.within(queries, points, radius, **options), want)
            assert_fields(index.within(queries, radius), want)
            assert_equal(gk.count_within(queries, points, radius, **options), np.diff(want[2]))
            assert_equal(index.count_within(queries, radius), np.diff(want[2]))

        inside = best[0] <= each[0]
        padded = np.where(inside, best[0], np.inf), np.where(inside, best[1], -1)
        assert_fields(gk.nearest(queries, points, k, radius=each[0], **options), padded)
        assert_fields(index.nearest(queries, k, radius=each[0]), padded)


@pytest.mark.parametrize("metric", SEARCHED)
def test_within_is_the_graph_of_scipys_distances(draw, metric):
    queries, points = draw.rng.integers(0, 3, (2, 150, 40)) * draw.rng.integers(1, 4, 40)
    if metric not in ("hamming", "jensenshannon"):
        queries, points = queries > 0, points > 0
    want = scipy_cdist(queries, points, metric)
    values = np.unique(want.round(9))
    radius = values[len(values) // 3 : len(values) // 3 + 2].mean()
    graph = sparse.csr_array(tuple(gk.within(queries, points, radius, metric)), shape=want.shape)
    np.testing.assert_allclose(graph.toarray(), want * (want <= radius), atol=1e-11)
    assert graph.nnz == (want <= radius).sum()
    assert_equal(gk.Index(points, metric).count_within(queries, radius), (want <= radius).sum(1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [1, 5, 300])
def test_dot_is_the_negated_product(draw, dtype, d):
    x, y = draw.rng.standard_normal((2, 130, d)).astype(dtype)
    want = -(x.astype(np.longdouble) @ y.T)
    allowed = bound(dtype, "dot") * np.outer(*np.linalg.norm([x, y], axis=2))
    assert (abs(gk.cdist(x, y, "inner_product") - want) <= allowed).all()
    found = gk.nearest(x, y, 3, "dot")
    assert (abs(found.distances - np.sort(want)[:, :3]) <= allowed.max(1, keepdims=True)).all()


def test_points_leave_out_themselves_but_not_their_duplicates():
    points = [[0.0], [0.0], [5.0]]
    assert_fields(gk.nearest(None, points), ([[0.0], [0.0], [5.0]], [[1], [0], [0]]))
    assert_equal(gk.count_within(None, points, 0), [1, 1, 0])


def test_one_query_has_no_axis():
    points = np.float32([[0, 0], [3, 4]])
    found = gk.nearest([3, 0], points, 3, radius=3, dtype="f4")
    assert_fields(found, (np.float32([3, np.inf, np.inf]), [0, -1, -1]))
    assert np.ndim(gk.count_within([3, 0], points, 4)) == 0
    assert_equal(gk.within([3, 0], points, 4).indices, [0, 1])


@pytest.mark.parametrize("search", [gk.within, gk.count_within])
@pytest.mark.parametrize("radius", [-1, np.nan, [1, -1], [1, 2, 3]])
def test_a_bad_radius_is_named(search, radius):
    with pytest.raises(ValueError, match="radius"):
        search(np.eye(2), np.eye(2), radius)


def test_no_points_and_no_queries():
    nothing, some = np.empty((0, 2)), np.eye(2)
    assert_equal(gk.within(some, nothing, 1).offsets, [0, 0, 0])
    assert_equal(gk.within(nothing, some, 1).offsets, [0])
    assert_equal(gk.Index(nothing).nearest(some, radius=1).indices, [[-1], [-1]])
