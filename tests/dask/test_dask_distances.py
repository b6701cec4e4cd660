"""Distances and searches in Dask arrays, however they are chunked."""

import numpy as np
import pytest
from checks import assert_equal
from chunked import (
    assert_computes_to,
    awkward,
    awkward_operands,
    batch_shapes,
    computed,
    da,
    small_numbers,
    small_shape,
)
from numpy.testing import assert_allclose
from samples import A

import gokern as gk
from gokern._libraries.dask import graph

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("miniature_chunks")]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cosine"},
        {"p": 3, "dtype": np.float32},
        {"metric": "cityblock", "w": [1, 2, 3]},
        {"metric": "seuclidean", "V": [1, 2, 3]},
        {"metric": "mahalanobis", "VI": np.diag([1, 2, 3])},
    ],
    ids=str,
)
def test_distances(options, draw, no_way_out):
    for _ in draw.trials(12):
        xa, xb = (draw.rng.random(b + small_shape(draw, 1) + (3,)) for b in batch_shapes(draw))
        lazy = {
            key: awkward(draw, np.array(value))
            if key in ("w", "V", "VI") and draw.chance(0.5)
            else value
            for key, value in options.items()
        }
        got = computed(gk.cdist(*awkward_operands(draw, xa, xb), **lazy))
        want = gk.cdist(xa, xb, **options)
        assert_allclose(got, want, rtol=0, atol=20 * np.finfo(want.dtype).eps, strict=True)


@pytest.mark.parametrize("metric", ["seuclidean", "MAHAL"])
def test_parameters_are_estimated_from_all_rows(metric, draw, no_way_out):
    for _ in draw.trials(12):
        xa, xb = (
            1e6 + draw.rng.random((*batch, draw.integer(6, 12), 3)) * [1, 30, 900]
            for batch in batch_shapes(draw)
        )
        dtype = draw.pick("f4", "f8")
        got = computed(gk.cdist(*awkward_operands(draw, xa, xb), metric, dtype=dtype))
        want = gk.cdist(xa, xb, metric, dtype=dtype)
        assert_allclose(got, want, rtol=1e-5 if dtype == "f4" else 1e-11, strict=True)


def test_degenerate_rows_give_the_estimates_that_they_give_in_memory(draw):
    x = draw.rng.random((12, 3))
    for column, metric in [(0.1, "seuclidean"), (np.nan, "seuclidean"), (np.inf, "mahalanobis")]:
        x[:, 2] = column
        assert_computes_to(gk.cdist(da.from_array(x, 5), x, metric), gk.cdist(x, x, metric))
    for column in (0.1, x[:, 0] - x[:, 1]):
        x[:, 2] = column
        with pytest.raises(np.linalg.LinAlgError, match="singular, so mahalanobis needs VI"):
            computed(gk.cdist(da.from_array(x, 5), x, "mahalanobis"))


def test_neighbours_have_the_ties_and_nans_that_they_have_in_memory(draw, no_way_out):
    for _ in draw.trials(50):
        n, d, dtype = draw.integer(1, 30), draw.integer(1, 4), draw.pick("f4", "f8")
        first, second = batch_shapes(draw)
        queries = small_numbers(draw, (*first, *small_shape(draw, 1), d), dtype)
        points = small_numbers(draw, (*second, n, d), dtype)
        points[draw.rng.random(points.shape) < 0.1] = draw.pick(0, np.nan, np.inf)
        options = {"k": draw.integer(1, n)} | draw.pick({}, {"p": 1}, {"metric": "chebyshev"})
        draw.note(**options)
        got = gk.nearest(*awkward_operands(draw, queries, points), **options)
        want = gk.nearest(queries, points, **options)
        assert type(got) is gk.Neighbors
        assert_computes_to(got.indices, want.indices)
        assert_computes_to(got.distances, want.distances)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_equal_points_tie_across_chunks_of_other_shapes(metric, dtype, draw):
    chunks = (1, 3, 20, 3000, 2, 300)
    copies = np.cumsum(chunks) - 1
    points = draw.rng.random((sum(chunks), 96)).astype(dtype)
    points[copies] = points[0]
    queries = points[0] + draw.rng.random((203, 96)).astype(dtype) / 10
    lazy = da.from_array(queries, ((1, 2, 200), -1)), da.from_array(points, (chunks, -1))
    distances, indices = map(computed, gk.nearest(*lazy, len(copies), metric))
    assert (indices == copies).all() and (distances == distances[:, :1]).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_no_point_is_passed_over_for_a_later_copy_among_near_ties(metric, draw):
    # On this lattice many distances are equal but for their rounding.
    queries, distinct = (draw.rng.choice(np.float32([0.3, 0.4]), (n, 96)) for n in (300, 30))
    kinds = draw.rng.integers(0, len(distinct), 4000)
    points = da.from_array(distinct[kinds], ((20, 300, 3000, 5, 675), -1))
    for row in computed(gk.nearest(queries, points, 10, metric).indices):
        for kind in set(kinds[row]):
            copies = row[kinds[row] == kind]
            assert_equal(copies, np.flatnonzero(kinds == kind)[: len(copies)])


def assert_finds(got, want):
    assert_computes_to(got.indices, want.indices)
    assert_computes_to(got.distances, want.distances)


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([[4090, 1, 1], [4090, 1, 0]], {"metric": "l2"}),
        ([[4090, 1, 1], [4090, 1, 0]], {"metric": "minkowski", "p": 2}),
        ([[1, 1e-18, 0], [1, 0, 0]], {"p": 0.5}),
    ],
)
def test_scores_that_round_to_one_distance_still_rank(rows, options, k):
    points, origin = np.array(rows, "f4"), np.zeros((1, 3), "f4")
    want = gk.nearest(origin, points, k, **options)
    assert want.indices.tolist() == [[1, 0][:k]]
    assert_finds(gk.nearest(origin, da.from_array(points, 1), k, **options), want)


METRICS = [
    *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "dice", "dot"),
    *("euclidean", "hamming", "jaccard", "jensenshannon", "rogerstanimoto", "russellrao"),
    *("sokalsneath", "sqeuclidean", "yule"),
]


@pytest.mark.parametrize(
    "options", [*({"metric": m} for m in METRICS), {"p": 3}, {"p": 0.5}], ids=str
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_near_ties_fall_as_they_do_in_memory(options, dtype, draw, monkeypatch):
    monkeypatch.setattr(graph, "FAN_IN", 3)
    queries, points = (draw.rng.choice([0, 0.3, 0.4], (n, 12)) for n in (41, 900))
    lazy = da.from_array(queries, ((1, 40), -1)), da.from_array(points, ((1, 20, 800, 79), -1))
    want = gk.nearest(queries, points, 9, dtype=dtype, **options)
    assert_finds(gk.nearest(*lazy, 9, dtype=dtype, **options), want)


def draw_search(draw, n, first=(), second=()):
    """Queries (some, one or None), points and options."""
    d, dtype = draw.integer(1, 4), draw.pick("f4", "f8")
    points = small_numbers(draw, (*second, n, d), dtype)
    points[draw.rng.random(points.shape) < 0.1] = draw.pick(0, np.nan, np.inf)
    shape = draw.pick(None, (d,), (*first, *small_shape(draw, 1), d))
    options = {"metric": draw.pick("l2", "l1", "dot"), "dtype": draw.pick(None, "f4", "f8")}
    draw.note(queries=shape, **options)
    return shape and small_numbers(draw, shape, dtype), points, options


def lazily(draw, *arrays):
    lazy = iter(awkward_operands(draw, *(a for a in arrays if a is not None)))
    return [None if a is None else next(lazy) for a in arrays]


def test_the_options_of_nearest(draw, no_way_out):
    for _ in draw.trials(80):
        radius = draw.pick(None, 0, 2, np.inf)
        n = draw.integer(2 if radius is None else 0, 12)
        queries, points, options = draw_search(draw, n, *batch_shapes(draw))
        k = draw.integer(1, n - 1 if radius is None else n + 2)
        draw.note(k=k, radius=radius)
        got = gk.nearest(*lazily(draw, queries, points), k, radius=radius, **options)
        assert_finds(got, gk.nearest(queries, points, k, radius=radius, **options))


def test_count_within(draw, no_way_out):
    for _ in draw.trials(80):
        queries, points, options = draw_search(draw, draw.integer(0, 12))
        each = (points if queries is None else queries).shape[:-1]
        radius = np.asarray(draw.rng.integers(0, 9, draw.pick((), each)) / 2)
        got = gk.count_within(*lazily(draw, queries, points, radius), **options)
        assert_computes_to(got, np.asarray(gk.count_within(queries, points, radius, **options)))


def test_a_callable_searches_the_points_themselves():
    def metric(u, v):
        return abs(u - v).sum()

    x = da.from_array(A, ((1, 0, 3), 2))
    assert_finds(gk.nearest(None, x, 5, metric, radius=9), gk.nearest(None, A, 5, "l1", radius=9))
    assert_computes_to(gk.count_within(None, x, 9, metric), gk.count_within(None, A, 9, "l1"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (gk.pdist, "pdist .* cdist"),
        (lambda x: gk.within(A, x, 1), "within .* count_within"),
        (gk.Index, "Index .* nearest"),
        (lambda x: gk.Index(A).nearest(x), r"Index\.nearest .* map_blocks"),
        (lambda x: gk.Index(A).within(x, 1), r"Index\.within .* compute"),
        (lambda x: gk.Index(A).count_within(x, 1), r"Index\.count_within .* map_blocks"),
    ],
)
def test_what_is_not_lazy_names_the_way_round(call, message):
    with pytest.raises(NotImplementedError, match=message):
        call(da.from_array(A, 2))


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e-25), ("f4", 1e20), ("f8", 1e-200), ("f8", 1e200)]
)
def test_neighbours_whose_squares_are_out_of_range(draw, dtype, scale):
    points = (draw.rng.standard_normal((40, 3)) * scale).astype(dtype)
    found = gk.nearest(points[:9], da.from_array(points, chunks=(7, 3)), 4)
    for got, want in zip(da.compute(*found), gk.nearest(points[:9], points, 4), strict=True):
        assert_equal(got, want)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angles_that_round_to_one_float32_keep_their_order(draw, metric):
    points = draw.rng.integers(-6, 7, (300, 3)).astype(np.float32)
    found = gk.nearest(points[:50], da.from_array(points, chunks=(11, 3)), 30, metric)
    want = gk.nearest(points[:50], points, 30, metric)
    assert_equal(found.indices.compute(), want.indices)


def test_searches_on_the_globe(draw):
    places = draw.rng.uniform(-1.5, 1.5, (60, 2))
    lazy = da.from_array(places, chunks=(13, 2))
    want = gk.nearest(None, places, 3, "haversine")
    for got, wanted in zip(da.compute(*gk.nearest(None, lazy, 3, "haversine")), want, strict=True):
        assert_equal(got, wanted)
    counts = gk.count_within(lazy, places, 0.5, "haversine")
    assert_equal(counts.compute(), gk.count_within(places, places, 0.5, "haversine"))
