"""Searches by 8-bit rows give the results of all pairs, on data that is built to defeat them."""

import numpy as np
import pytest

import gokern as gk

pytestmark = pytest.mark.kernels

METRICS = ["cosine", "dot", "euclidean", "correlation"]


def embeddings(rng, kind, n, d):
    x = rng.standard_normal((n, d))
    if kind == "shared direction":
        x = x / np.arange(1, d + 1) ** 0.5 + 3 * np.cos(np.arange(d))
    elif kind == "near duplicates":
        x = x[np.arange(n) % 3] + 1e-4 * x
    elif kind == "late duplicates":
        x[n // 2 :] = x[0] + 1e-5 * x[n // 2 :]
    elif kind == "one large coordinate":
        x[:, 0] *= 1e4
    elif kind == "halfway":  # every code is as wrong as it can be, and in the queries' direction
        x = np.sign(x) * (rng.integers(0, 3, (n, d)) + 0.499)
        x[:, 0] = 127 * np.sign(x[:, 0])
    elif kind == "lengths":
        x *= 10.0 ** rng.integers(-25, 18, (n, 1))
    elif kind == "holes":
        x[rng.integers(0, n, 40), rng.integers(0, d, 40)] = [np.nan, np.inf, -np.inf, 3e38] * 10
        x[rng.integers(0, n, 10)] = 0
    return x


def all_pairs(queries, points, k, metric):
    """Search so few points at a time that nothing is screened, and merge."""
    starts = range(0, len(points), 500)
    metric = "sqeuclidean" if metric == "euclidean" else metric
    parts = [gk.nearest(queries, points[i : i + 500], 500, metric) for i in starts]
    distances = np.hstack([part.distances for part in parts])
    return np.sort(distances, axis=1)[:, :k]


KINDS = ["normal", "shared direction", "near duplicates", "late duplicates"]
KINDS += ["one large coordinate", "halfway", "lengths", "holes"]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_an_index_and_nearest_agree_with_all_pairs(rng, kind, metric):
    d, k = rng.choice([33, 70, 130]), rng.choice([1, 10, 30])
    rows = embeddings(rng, kind, 4040, d).astype(rng.choice([np.float32, np.float32, np.float64]))
    points = rows[40:]
    index = gk.Index(points, metric)
    for queries in (rows[:1], rows[:5], rows[:40]):
        want = all_pairs(queries, points, k, metric)
        found, plain = index.nearest(queries, k), gk.nearest(queries, points, k, metric)
        want = np.sqrt(want) if metric == "euclidean" else want
        np.testing.assert_array_equal(found.distances, want)
        np.testing.assert_array_equal(plain.distances, want)
        np.testing.assert_array_equal(found.indices, plain.indices)
        known = np.isfinite(want[:, -1])
        counts = index.count_within(queries[known], want[known, -1])
        everything = gk.nearest(queries[known], points, len(points), metric).distances
        np.testing.assert_array_equal(counts, (everything <= want[known, -1:]).sum(axis=1))


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.uint8])
@pytest.mark.parametrize("metric", METRICS)
def test_narrow_points_are_searched_and_kept_as_they_are(rng, dtype, metric):
    points = np.abs(30 * rng.standard_normal((3000, 256))).clip(0, 127).astype(dtype)
    index = gk.Index(points, metric)
    assert index.nbytes < {1: 1.05, 2: 1.55}[points.itemsize] * points.nbytes
    wide = points.astype(np.float32 if dtype == np.float16 else np.float64)
    for rows in (slice(1), slice(50)):
        want = gk.nearest(wide[rows], wide, 5, metric)
        for found in (index.nearest(points[rows], 5), gk.nearest(points[rows], points, 5, metric)):
            np.testing.assert_array_equal(found.distances, want.distances, strict=True)
            np.testing.assert_array_equal(found.indices, want.indices)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("d", "order"), [(64, "C"), (99, "C"), (64, "F")])
def test_int8_points_are_their_own_codes(rng, d, order, metric):
    points = np.asarray(rng.integers(-128, 128, (3000, d), np.int8), order=order)
    points[:3] = [[-128], [127], [0]]
    queries = np.concatenate([points[:5], 60 * rng.standard_normal((45, d))])
    index = gk.Index(points, metric)
    for m in (1, 5, 50):
        want = gk.nearest(queries[:m], points.astype(np.float64), 5, metric)
        for found in (index.nearest(queries[:m], 5), gk.nearest(queries[:m], points, 5, metric)):
            np.testing.assert_array_equal(found.distances, want.distances, strict=True)
            np.testing.assert_array_equal(found.indices, want.indices)


def test_an_index_adds_about_a_quarter(rng):
    points = rng.standard_normal((5000, 384), np.float32)
    assert gk.Index(points, "cosine").nbytes < 1.27 * points.nbytes


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_the_longest_rows_fall_back_twice(rng, metric):
    """That takes the most scratch memory."""
    points = embeddings(rng, "late duplicates", 1700, 4096)
    queries = points[-2:] if gk.info()["isa"] == "portable" else points[-130:]
    found = gk.Index(points, metric).nearest(queries)
    np.testing.assert_array_equal(found.indices, gk.nearest(queries, points, 1, metric).indices)
    assert found.distances.max() < 1e-12


@pytest.mark.parametrize("metric", ["dot", "cosine", "euclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_points_in_fortran_order_give_the_same_bits(draw, metric, dtype):
    points = draw.rng.standard_normal((2, 9001, 77)).astype(dtype)
    points[0, 5000] = np.nan
    columns = np.ascontiguousarray(points.swapaxes(1, 2)).swapaxes(1, 2)
    for m, share in ((1, 1), (3, 0.9), (2, 0.02)):
        queries, where = points[1, :m] + 1, draw.rng.random(9001) < share
        np.testing.assert_equal(
            gk.nearest(queries, columns, 7, metric, where=where),
            gk.nearest(queries, points, 7, metric, where=where),
        )
