import numpy as np
import pytest
from checks import assert_equal, assert_everywhere, assert_fresh, assert_within
from distances import (
    ANGLES,
    BOOLEAN,
    ESTIMATED,
    HARD_DATA,
    METRICS,
    NORMS,
    bound,
    draw_sizes,
    hard_rows,
    scipy_cdist,
)
from draws import REALS

import gokern as gk

pytestmark = pytest.mark.kernels


def draw_k(draw, n):
    return draw.pick(1, 1, draw.length(min(n, 40)), draw.length(n), n)


def assert_nearest(draw, queries, points, k, metric="euclidean", **options):
    """Check the distances, their order, and that nothing nearer was left out."""
    draw.note(k=k, metric=metric, **options)
    views = draw.view(queries, "queries"), draw.view(points, "points")
    distances, indices = gk.nearest(*views, k, metric, **options)
    matrix = scipy_cdist(queries, points, metric, **options)
    assert distances.shape == indices.shape == (*matrix.shape[:-1], k)
    assert distances.dtype == gk.cdist(*(x[..., :0, :] for x in views)).dtype
    assert indices.dtype == np.int64
    assert_fresh(distances)
    assert_fresh(indices)

    assert indices.min() >= 0 and indices.max() < points.shape[-2]
    assert np.diff(np.sort(indices)).all(), "an index is repeated"
    before, after = distances[..., :-1], distances[..., 1:]
    assert_everywhere((before <= after) | np.isnan(after), after, before, "are out of order")

    tolerance = bound(distances.dtype, metric) + points.shape[-1] * 2.0**-52
    if metric not in NORMS + ANGLES:
        tolerance *= 10
    chosen = np.take_along_axis(matrix, indices, -1)
    assert_within(distances, chosen, tolerance * (1 if metric in ANGLES else chosen))
    best = np.sort(matrix)[..., :k]
    assert_within(np.sort(chosen), best, tolerance * (1 if metric in ANGLES else best))
    return indices


def assert_equal_points_come_in_order(points, indices):
    """Whenever a point is returned, its previous copy, if any, must come before it."""
    latest, previous = {}, np.empty(len(points), int)
    for index, point in enumerate(points + 0.0):
        previous[index] = latest.get(point.tobytes(), -1)
        latest[point.tobytes()] = index
    # The spare last column, which -1 reaches, ranks before everything.
    ranks = np.full((len(indices), len(points) + 1), len(points))
    ranks[:, -1] = -1
    np.put_along_axis(ranks, indices, np.arange(indices.shape[1]), 1)
    wanted_first = previous[indices]
    in_order = np.take_along_axis(ranks, wanted_first, 1) < np.arange(indices.shape[1])
    assert_everywhere(in_order, indices, wanted_first, "come before an earlier, equal point")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", HARD_DATA)
def test_euclidean_neighbours_of_hard_data(draw, dtype, kind):
    for _ in draw.trials(10):
        m, n, d = draw_sizes(draw, 6_000_000)
        queries, points = hard_rows(draw, kind, m, n, d, dtype)
        assert_nearest(draw, queries, points, draw_k(draw, n), draw.pick(*NORMS[:2]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", HARD_DATA)
def test_many_long_rows_of_hard_data(draw, dtype, kind):
    """These are the sizes at which a product nominates the neighbours, at any scale."""
    for _ in draw.trials(3):
        m, n, d = draw.integer(128, 150), draw.integer(500, 700), draw.integer(64, 200)
        scale = 10.0 ** draw.pick(0, 0, -9, 5)
        queries, points = (x * scale for x in hard_rows(draw, kind, m, n, d, dtype))
        assert_nearest(draw, queries, points, draw.pick(1, 3))


@pytest.mark.parametrize("k", [1, 28])
def test_more_copies_of_a_long_query_than_there_are_nominees(draw, k):
    queries, points = (draw.rng.standard_normal((rows, 4096), "f4") for rows in (128, 300))
    points[-70:] = queries[0]
    assert_equal(gk.nearest(queries, points, k).indices[0], 230 + np.arange(k))


def test_a_neighbour_whose_coordinates_all_round_against_it_is_found(draw):
    """In 16 bits its product with the query falls by 7e-4, below those of twenty others."""
    d, length = 1024, 32700
    query = np.r_[np.ones(d - 1), 0] * length / np.sqrt(d - 1)
    rivals = np.r_[700 + np.tri(20, d), np.full((1, d), 700.49)]
    rivals[0, :470] = 701  # next best, and far enough ahead to seem certain
    rivals[:, -1] = np.sqrt(length**2 - (rivals[:, :-1] ** 2).sum(1))
    points = np.r_[draw.rng.normal(0, 1000, (600, d)), rivals]
    queries = np.r_[draw.rng.normal(0, 1000, (127, d)), [query]]
    sample = points[:: len(points) // 16][:16]
    sample[1::2] = -sample[::2]  # which puts the centre at the origin
    assert assert_nearest(draw, queries, points, 1)[-1, 0] == len(points) - 1


@pytest.mark.parametrize("metric", [metric for metric in METRICS if metric not in ESTIMATED])
def test_every_metric_in_batches(draw, metric):
    for _ in draw.trials(8):
        m, n, d = draw_sizes(draw, 300_000, most_columns=300)
        d += 2  # With fewer columns, every correlation is a tie.
        batches = draw.batches(draw.length(max(1, min(100, 300_000 // (m * n * d)))))
        queries, points = (
            draw.rng.random((*batch, rows, d)) for batch, rows in zip(batches, (m, n), strict=True)
        )
        if metric in (*BOOLEAN, "hamming"):
            queries, points = queries < 0.4, points < 0.4
        elif metric != "jensenshannon" and draw.chance(0.5):
            queries, points = queries.astype("f4"), points.astype("f4")
        options = {"p": draw.pick(1, 1.5, 3, np.inf)} if metric == "minkowski" else {}
        if metric == "jensenshannon":  # Keep the two sets apart: the divergence cancels near 0.
            queries[..., 0] += d
            points[..., 1] += d
        assert_nearest(draw, queries, points, draw_k(draw, n), metric, **options)


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_every_real_dtype(draw, dtype):
    x = draw.rng.integers(0, 2 if dtype.kind == "b" else 100, (340, 9)).astype(dtype)
    assert_nearest(draw, x[:40], x[40:], 5)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_equal_points_come_lowest_index_first(draw, metric):
    for _ in draw.trials(25):
        m, n, d = draw_sizes(draw, 3_000_000, most_columns=500)
        n = min(n, 30_000)
        queries, points = hard_rows(draw, "duplicates", m, n, d, draw.pick("f4", "f8"))
        indices = assert_nearest(draw, queries, points, draw_k(draw, n), metric)
        assert_equal_points_come_in_order(points, indices)


@pytest.mark.parametrize("k", [1, 7, 3000])
@pytest.mark.parametrize("order", ["approaching", "receding", "equal"])
def test_one_query_against_points_in_the_worst_order(order, k):
    n = 300_000
    x = {"approaching": np.arange(n, 0, -1), "receding": np.arange(n), "equal": np.ones(n)}[order]
    points = np.column_stack([x, np.zeros((n, 2))]).astype("f4")
    found = gk.nearest(np.zeros((1, 3), "f4"), points, k)
    assert_equal(found.indices[0], np.argsort(x, kind="stable")[:k])
    assert_within(found.distances[0], np.sort(x)[:k], 1e-5 * np.sort(x)[:k])


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_nan_ranks_after_infinity_and_all_else(draw, metric):
    for _ in draw.trials(25):
        m, n, d = draw_sizes(draw, 2_000_000, most_columns=300)
        queries, points = hard_rows(draw, "offset", m, n, d, draw.pick("f4", "f8"))
        for value in (np.nan, np.inf):
            points[draw.rng.random(n) < draw.pick(0, 0.01, 0.5, 0.99), draw.integer(0, d - 1)] = (
                value
            )
            queries[draw.rng.random(m) < 0.05, draw.integer(0, d - 1)] = value
        points[0, 0] = np.nan
        assert_nearest(draw, queries, points, draw_k(draw, n), metric)


def test_the_default_is_one_euclidean_neighbour_in_a_named_tuple():
    found = gk.nearest([[0, 0]], [[6, 0], [3, 4]])
    assert found._fields == ("distances", "indices")
    assert_equal(found.distances, [[5.0]])
    assert_equal(found.indices, [[1]])
    assert_equal(gk.nearest([[0, 0]], [[6, 0], [3, 4]], p=1).indices, [[0]])


def test_no_queries_or_no_columns():
    assert gk.nearest(np.ones((0, 3)), np.ones((4, 3)), 2).indices.shape == (0, 2)
    found = gk.nearest(np.ones((1, 0)), np.ones((4, 0)), 2)
    assert_equal(found.distances, [[0.0, 0.0]])
    assert_equal(found.indices, [[0, 1]])


@pytest.mark.parametrize(("n", "k"), [(4, 0), (4, -1), (4, 5), (0, 1)])
def test_k_outside_1_to_n_is_a_value_error(n, k):
    with pytest.raises(ValueError, match=r"\bk\b"):
        gk.nearest(np.ones((2, 3)), np.ones((n, 3)), k)


def test_a_fractional_k_is_a_type_error():
    with pytest.raises(TypeError):
        gk.nearest(np.ones((2, 3)), np.ones((4, 3)), 1.5)


@pytest.mark.parametrize("metric", [*ESTIMATED, "nonsense"])
def test_a_metric_that_is_unknown_or_needs_more_arguments_is_a_value_error(metric):
    with pytest.raises(ValueError, match=metric):
        gk.nearest(np.eye(3), np.eye(3), 1, metric)


def test_unequal_columns_are_a_value_error():
    with pytest.raises(ValueError, match=r"queries.*points"):
        gk.nearest(np.ones((2, 3)), np.ones((4, 2)))


@pytest.mark.parametrize("k", [1, 3, 40])
@pytest.mark.parametrize("queries", [2, 70])
@pytest.mark.parametrize("spoiled", [np.nan, np.inf, 0])
def test_sorted_points_with_ties_are_ranked_like_a_stable_sort(draw, k, queries, spoiled):
    points = np.repeat(np.arange(15_000, dtype="f4"), 2)[:, None]
    points[draw.rng.random(len(points)) < 0.3] = spoiled
    x = draw.rng.integers(0, 15_000, (queries, 1)).astype("f4")
    x[0] = spoiled
    with np.errstate(invalid="ignore"):
        want = np.argsort(abs(x - points.T), kind="stable")[:, :k]
    assert_equal(gk.nearest(x, points, k, "cityblock").indices, want)
