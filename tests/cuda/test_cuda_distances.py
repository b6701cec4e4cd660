"""cdist and nearest on a device, against long-double distances."""

import numpy as np
import pytest
from checks import assert_equal, assert_within
from distances import HARD_DATA, bound, hard_rows, precise
from draws import REALS

import gokern as gk

METRICS = [("euclidean", None), ("sqeuclidean", None), ("cityblock", None), ("chebyshev", None)]
METRICS += [("cosine", None), *(("minkowski", p) for p in (0, 0.5, 3, 600))]
each_metric = pytest.mark.parametrize(("metric", "p"), METRICS)
each_float = pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")], ids=str)


def oracle(a, b, metric, p=None):
    u, v = a[..., :, None, :], b[..., None, :, :]
    return (u != v).sum(-1).astype(float) if p == 0 else precise(u, v, metric, p)


def allowed(want, dtype, metric):
    return bound(dtype, metric) * (1 if metric == "cosine" else abs(want))


def check(got, want, dtype, metric):
    assert got.dtype == dtype
    assert_within(got, want, allowed(want, dtype, metric))


@each_metric
@each_float
def test_batches_at_the_edges_of_a_tile(device, draw, metric, p, dtype):
    for _ in draw.trials(8):
        m, n = (draw.pick(0, 1, 5, 16, 17, 64, 65, 128, 130, 260) for _ in "mn")
        d = draw.pick(1, 3, 7, 8, 9, 16, 17, 33)
        a, b = (
            draw.rng.standard_normal((*batch, rows, d)).round(1).astype(dtype)
            for batch, rows in zip(draw.batches(draw.pick(1, 4)), (m, n), strict=True)
        )
        want = oracle(a, b, metric, p)
        out, _, check_gaps = draw.out(want.shape, dtype) if draw.chance(0.3) else (None,) * 3
        got = gk.cdist(draw.view(a, "XA"), draw.view(b, "XB"), metric, p=p, out=out)
        check(device.get(got), want, dtype, metric)
        if out is not None:
            check_gaps()


@pytest.mark.parametrize("kind", HARD_DATA)
@each_float
def test_the_accuracy_promise_on_hard_data(device, draw, kind, dtype):
    for metric, p in [*METRICS[:3], ("cosine", None), ("minkowski", 1.5)]:
        d = draw.pick(127, 129, 600) if p else draw.pick(129, 1000, 4096, 4096)
        a, b = hard_rows(draw, kind, draw.pick(5, 17), 19, d, dtype)
        got = gk.cdist(device.put(a), device.put(b), metric, p=p)
        check(device.get(got), oracle(a, b, metric, p), dtype, metric)


@pytest.mark.parametrize("copies", [1, 9])
def test_a_normal_sum_of_subnormal_squares(device, copies):
    a = np.sqrt(np.array([[2500.49], [3000.51]] * copies) * 2.0**-149).repeat(4096, 1).astype("f4")
    b = np.zeros((20, 4096), "f4")
    want = oracle(a, b, "sqeuclidean")
    got = gk.cdist(device.put(a), device.put(b), "sqeuclidean")
    check(device.get(got), want, np.float32, "sqeuclidean")
    found = gk.nearest(device.put(a), device.put(b), 2, "sqeuclidean")
    check(device.get(found.distances), want[:, :2], np.float32, "sqeuclidean")


@pytest.mark.parametrize("kind", HARD_DATA)
@each_float
def test_a_search_of_hard_data_keeps_the_promise(device, draw, kind, dtype):
    for d in (3, 130):
        a, b = hard_rows(draw, kind, 20, 300, d, dtype)
        matrix, k = oracle(a, b, "euclidean"), draw.pick(1, 5, 24)
        distances, indices = map(device.get, gk.nearest(device.put(a), device.put(b), k))
        check(distances, np.sort(matrix)[:, :k], dtype, "euclidean")
        check(distances, np.take_along_axis(matrix, indices, -1), dtype, "euclidean")


@pytest.mark.parametrize("kind", ["normal", "duplicates", "clusters"])
@each_float
def test_every_method_of_searching_gives_the_same_bits(device, draw, kind, dtype):
    a, b = hard_rows(draw, kind, 20, 700, 140, dtype)
    points = device.put(b)
    want = [device.get(field) for field in gk.nearest(device.put(a), points, 40)]
    for m, k in (1, 3), (20, 1), (20, 24), (20, 32):
        for got, field in zip(gk.nearest(device.put(a[:m]), points, k), want, strict=True):
            assert_equal(device.get(got), field[:m, :k])


@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(1, 70_000, 1), (2, 20_000, 32), (17, 9000, 17), (1, 30_000, 33), (2, 13_000, 2100)],
)
@pytest.mark.parametrize("order", ["random", "falling"])
def test_many_points_are_ranked_in_parts_and_merged(device, draw, m, n, k, order):
    points = draw.rng.integers(0, n // 2, (n, 1)).astype("f4")
    if order == "falling":
        points = -np.sort(-points, 0)
    queries = np.arange(m, dtype="f4")[:, None]
    found = gk.nearest(device.put(queries), device.put(points), k)
    assert_equal(device.get(found.indices), abs(queries - points.T).argsort(kind="stable")[:, :k])


@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e19, 3e38])
def test_rows_beyond_the_range_of_squares_harm_no_others(device, draw, odd):
    a, b = (draw.rng.integers(0, 9, (rows, 6)).astype("f4") for rows in (20, 200))
    a[3], b[0], b[77] = odd, odd, -odd
    want = gk.cdist(a, b)
    got = gk.cdist(device.put(a), device.put(b))
    assert_within(device.get(got), want, 2 * allowed(want, np.float32, "euclidean"))
    found = gk.nearest(device.put(a), device.put(b), 3, "sqeuclidean")
    assert_equal(device.get(found.indices), gk.nearest(a, b, 3, "sqeuclidean").indices)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e-25), ("f4", 1e20), ("f8", 1e-200), ("f8", 1e200)]
)
def test_distances_whose_squares_are_beyond_the_range(device, draw, dtype, scale):
    a, b = ((draw.rng.random((2, rows, 5)) * scale).astype(dtype) for rows in (9, 70))
    b[0, 7] = a[0, 2]
    want = gk.cdist(a, b)
    got = gk.cdist(device.put(a), device.put(b))
    assert_within(device.get(got), want, 2 * allowed(want, want.dtype, "euclidean"))
    for k in (1, 40):
        found = gk.nearest(device.put(a), device.put(b), k)
        chosen = np.take_along_axis(device.get(got), device.get(found.indices), -1)
        np.testing.assert_allclose(device.get(found.distances), chosen, rtol=1e-6)
        np.testing.assert_allclose(chosen, np.sort(want)[..., :k], rtol=1e-6)


@each_float
@pytest.mark.parametrize(("m", "d"), [(3, 7), (70, 3), (70, 300)])
def test_equal_rows_are_exactly_no_angle_apart(device, draw, dtype, m, d):
    b = draw.rng.standard_normal((140, d)).astype(dtype)
    a = np.asfortranarray(b[:m])
    assert not device.get(gk.cdist(device.put(a), device.put(b), "cosine")).diagonal().any()
    for k in (1, 40):
        found = gk.nearest(device.put(a), device.put(b), k, "cosine")
        assert not device.get(found.distances)[:, 0].any()
        assert_equal(device.get(found.indices)[:, 0], np.arange(m))


def test_an_equal_row_beats_the_almost_equal_ones_before_it(device, draw):
    a = draw.rng.standard_normal((20, 9)).astype("f4")
    almost = (a * (1 + 3e-4 * draw.rng.standard_normal((40, *a.shape)))).astype("f4")
    b = np.concatenate([*almost, a])
    matrix = device.get(gk.cdist(device.put(a), device.put(b), "cosine"))
    found = gk.nearest(device.put(a), device.put(b), 1, "cosine")
    assert not device.get(found.distances).any()
    assert_equal(device.get(found.indices)[:, 0], matrix.argmin(1))


@pytest.mark.parametrize(("dtype", "power"), [("f4", 120), ("f8", 1000)])
def test_an_angle_does_not_depend_on_the_lengths(device, draw, dtype, power):
    a, b = (draw.rng.standard_normal((rows, 40)).astype(dtype) for rows in (9, 70))
    x, y = (np.ldexp(rows, draw.rng.integers(-power, power, (len(rows), 1))) for rows in (a, b))
    got = gk.cdist(device.put(x), device.put(y), "cosine")
    check(device.get(got), oracle(a, b, "cosine"), a.dtype, "cosine")


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_every_dtype_is_converted_as_on_the_cpu(device, draw, dtype):
    a, b = (
        draw.rng.integers(-128, 256, (rows, 5)).astype(dtype) for rows in (draw.pick(9, 70), 70)
    )
    for result in (None, np.float32, np.float64):
        got = device.get(gk.cdist(draw.view(a, "XA"), draw.view(b, "XB"), p=1, dtype=result))
        want = gk.cdist(a, b, p=1, dtype=result)
        check(got, want, want.dtype, "cityblock")


@each_metric
@pytest.mark.parametrize("d", [0, 3])
def test_nan_infinity_and_no_coordinates_as_on_the_cpu(device, metric, p, d):
    a = np.array([[np.nan, 1, 2], [1, np.inf, 2], [0, 0, 0], [1, 2, 3], [1e15, 0, -1]], "f4")[:, :d]
    want = gk.cdist(a, a[2:], metric, p=p)
    got = gk.cdist(device.put(a), device.put(a[2:]), metric, p=p)
    assert_within(device.get(got), want, 2 * allowed(want, np.float32, metric))


@each_metric
@each_float
def test_the_nearest_points_are_the_first_of_the_sorted_distances(device, draw, metric, p, dtype):
    for _ in draw.trials(4):
        m, n, d = draw.pick(1, 5, 64, 70), draw.pick(1, 63, 65, 257, 600), draw.pick(2, 3, 17)
        k = draw.pick(1, draw.length(min(n, 12)), draw.integer(1, n))
        a, b = (
            draw.rng.standard_normal((*batch, rows, d)).astype(dtype)
            for batch, rows in zip(draw.batches(draw.pick(1, 2)), (m, n), strict=True)
        )
        matrix = oracle(a, b, metric, p)
        found = gk.nearest(draw.view(a, "queries"), draw.view(b, "points"), k, metric, p=p)
        distances, indices = map(device.get, found)
        check(distances, np.sort(matrix)[..., :k], dtype, metric)
        check(distances, np.take_along_axis(matrix, indices, -1), dtype, metric)
        assert (np.diff(np.sort(indices)) > 0).all()


@pytest.mark.parametrize("k", [1, 7, 40, 1500])
@pytest.mark.parametrize("copies", [1, 6])
def test_ties_come_lowest_index_first_and_nan_last(device, draw, k, copies):
    points = draw.rng.integers(0, 4, (1500, 2)).astype("f4")
    points[::5] = np.nan
    points[3::50] = np.inf
    queries = np.array([[0, 0], [1, 2], [np.nan, 0]] * copies, "f4")
    matrix = oracle(queries, points, "cityblock").astype("f4")
    found = gk.nearest(device.put(queries), device.put(points), k, p=1)
    assert_equal(device.get(found.indices), np.argsort(matrix, kind="stable")[:, :k])
    assert_equal(device.get(found.distances), np.sort(matrix)[:, :k])


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, np.inf])
@each_float
def test_the_gradient_is_that_of_the_cpu(device, draw, p, dtype):
    for _ in draw.trials(4):
        m, n = draw.pick(1, 9, 130, 260), draw.pick(0, 1, 17, 33, 100)
        m, n = draw.pick((m, n), (draw.length(9), 600))
        d = draw.pick(1, 3, 5, 16, 17, 70)
        a, b = (
            (1000 + draw.rng.integers(0, 4, (*batch, rows, d))).astype(dtype)
            for batch, rows in zip(draw.batches(draw.pick(1, 4)), (m, n), strict=True)
        )
        distances = gk.cdist(a, b, p=p)
        weights = draw.rng.standard_normal(distances.shape).astype(dtype)
        arrays = {"XA": a, "XB": b, "weights": weights, "distances": distances}
        want = gk._core.run("cdist_gradient", None, **arrays, p=p)
        placed = {name: draw.view(array, name) for name, array in arrays.items()}
        got = gk._core.run("cdist_gradient", device.library(), **placed, p=p)
        assert_within(device.get(got), want, bound(dtype, "") * n * d ** (p < 1))
