"""`where=` gives what a search of the points that pass does, with their original indices."""

import numpy as np
import pytest
from checks import assert_equal
from distances import ESTIMATED, METRICS
from samples import optional

import gokern as gk


def among(queries, points, mask, k, **options):
    """`nearest` by the way round."""
    ids, most = np.flatnonzero(mask), min(k, np.count_nonzero(mask))
    found = gk.nearest(queries, points, k, radius=0, **options)
    distances, indices = np.full_like(found.distances, np.inf), np.full_like(found.indices, -1)
    if most:
        found = gk.nearest(queries, points[ids], most, **options)
        distances[..., :most], indices[..., :most] = found.distances, ids[found.indices]
    return distances, indices


def assert_fields(got, want):
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.kernels
@pytest.mark.parametrize("metric", [name for name in METRICS if name not in ESTIMATED])
def test_every_metric(draw, metric):
    for _ in draw.trials(4):
        m, n, d = draw.pick((1, 4000, 48), (70, 900, 33), (300, 2500, 3), (3, 40, 2))
        both = draw.rng.standard_normal((m + n, d)).clip(0) * 9
        queries, points = np.split(both.astype(draw.pick("f4", "f8", "i1", "?")), [m])
        points, k = draw.view(points, "points"), draw.pick(1, 7, 45)
        share = draw.pick(0, 0.002, 0.1, 0.5, 0.97, 1)
        mask = draw.pick(draw.rng.random(n) < share, np.arange(n) >= n * (1 - share))
        draw.note(m=m, n=n, d=d, k=k, share=share, dtype=points.dtype)
        index, want = gk.Index(points, metric), among(queries, points, mask, k, metric=metric)
        assert_fields(gk.nearest(queries, points, k, metric, where=mask), want)
        assert_fields(index.nearest(queries, k, where=mask), want)

        radius = np.nan_to_num(want[0][:, -1], posinf=1).clip(
            None if metric == "dot" else 0, np.inf
        )
        distances, indices, offsets = gk.within(queries, points[mask], radius, metric)
        want = distances, np.flatnonzero(mask)[indices], offsets
        assert_fields(gk.within(queries, points, radius, metric, where=mask), want)
        assert_fields(index.within(queries, radius, where=mask), want)
        assert_equal(index.count_within(queries, radius, where=mask), np.diff(offsets))


@pytest.mark.parametrize("n", [20, 300, 3000])
def test_padded_clouds(draw, n):
    clouds, queries = draw.rng.random((2, 5, n, 3), "f4")
    real = np.arange(n) < np.array([[n], [0], [2], [n // 2], [n - 1]])
    clouds[~real] = 0.5
    found = gk.nearest(queries, clouds, 3, where=real)
    for i, mask in enumerate(real):
        assert_fields([field[i] for field in found], among(queries[i], clouds[i], mask, 3))


def test_a_filter_for_each_query(draw):
    points, masks = draw.rng.random((500, 40)), draw.rng.random((6, 500)) < 0.3
    index = gk.Index(points[:450])
    index.add(points[450:])
    for found in (
        gk.nearest(points[:6, None], points, 2, where=masks),
        index.nearest(points[:6, None], 2, where=masks),
    ):
        for i, mask in enumerate(masks):
            assert_fields([field[i, 0] for field in found], among(points[i], points, mask, 2))
    assert gk.nearest(points[0], points, 2, where=masks).indices.shape == (6, 2)


@pytest.mark.parametrize("share", [0.01, 0.9])
@pytest.mark.parametrize("d", [2, 40])
def test_every_point_still_asks(draw, share, d):
    points, mask = draw.rng.random((1500, d)), draw.rng.random(1500) < share
    indices = among(points, points, mask, 4)[1]
    want = np.where(mask[:, None], indices[:, 1:], indices[:, :3])
    assert_equal(gk.nearest(None, points, 3, where=mask).indices, want)
    assert_equal(gk.Index(points).nearest(None, 3, where=mask).indices, want)
    assert_equal(gk.count_within(None, points, np.inf, where=mask), mask.sum() - mask)


def test_nan_comes_before_the_empty_places():
    found = gk.nearest([0], [[np.nan], [1], [np.nan], [2]], 4, where=[0, 0, 1, 1])
    assert_fields(found, ([2, np.nan, np.inf, np.inf], [3, 2, -1, -1]))


POINTS, YEARS = np.arange(5.0)[:, None], np.array([1990, 2020, 1999, 2024, 2021])


@pytest.mark.parametrize(
    "where",
    [
        gk.lazy(YEARS) > 2000,
        (YEARS > 2000).tolist(),
        np.maximum(YEARS - 2000, 0).astype(np.longdouble),
        np.ma.array(np.ones(5, bool), mask=YEARS < 2000),
        np.repeat(YEARS > 2000, 2)[::2],
    ],
    ids=["condition", "list", "numbers", "masked", "strided"],
)
@pytest.mark.parametrize(
    "metric", ["cityblock", lambda u, v: abs(u - v).sum()], ids=["", "function"]
)
def test_what_a_filter_may_be(where, metric):
    assert_equal(gk.nearest([0], POINTS, 4, metric, where=where).indices, [1, 3, 4, -1])
    assert_equal(gk.within([0], POINTS, 3, metric, where=where).indices, [1, 3])
    assert_equal(gk.count_within(None, POINTS, 1, metric, where=where), [1, 0, 2, 1, 1])
    assert_equal(gk.Index(POINTS).nearest(np.longdouble([0]), where=where).indices, [1])


def test_packed_bits(draw):
    codes, mask = draw.rng.integers(256, size=(3000, 16), dtype="u1"), draw.rng.random(3000) < 0.1
    options = {"metric": "hamming", "packed": True}
    want = among(codes[:20], codes, mask, 5, **options)
    assert_fields(gk.Index(codes, **options).nearest(codes[:20], 5, where=mask), want)


@pytest.mark.parametrize("where", [True, [True] * 4, np.ones((2, 6)), np.ones((2, 5))], ids=str)
def test_a_filter_that_does_not_fit(where):
    with pytest.raises(gk.MaskError, match="where is"):
        gk.nearest(np.zeros((3, 1, 1)), POINTS, where=where)


def test_a_search_by_radius_takes_one_filter():
    with pytest.raises(ValueError, match=r"where is \(2, 5\).*no batch"):
        gk.within([0], POINTS, 1, where=np.ones((2, 5)))


def test_a_filter_whose_rows_are_in_another_order():
    table = optional("pandas").DataFrame({"x": [0.0, 1.0, 2.0]})
    keep = (table.x > 0)[::-1]
    with pytest.raises(gk.MaskError, match="another order"):
        gk.nearest([0], table, where=keep)
    with pytest.raises(gk.MaskError, match="another order"):
        gk.Index(table).nearest([0], where=keep)
