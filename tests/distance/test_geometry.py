"""Periodic boxes, the globe, and searches by radius that find much."""

import functools
import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
from checks import assert_equal, assert_within
from distances import bound, scipy_cdist
from samples import optional
from scipy.spatial import KDTree

import gokern as gk


def nearest_images(x, y, box, p):
    gaps = abs(x.astype("f8")[..., :, None, :] - y.astype("f8")[..., None, :, :]) % box
    return np.linalg.norm(np.minimum(gaps, box - gaps), p, axis=-1)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("p", [1, 2, 3, 0.5, np.inf])
def test_a_pair_is_as_far_as_its_nearest_images(draw, dtype, p):
    for m, n, d in [(1, 50, 1), (200, 900, 3), (9, 40, 140)]:
        box = draw.pick(np.float64(1.7), np.where(np.arange(d) == 1, np.inf, 1 + np.arange(d) % 3))
        x, y = (draw.rng.uniform(-5, 5, (2, rows, d)).astype(dtype) for rows in (m, n))
        want = nearest_images(x, y[0], box, p)
        allowed = bound(x.dtype, "minkowski") * want + 1e-13 * d
        assert_within(gk.cdist(draw.view(x, "XA"), y[0], p=p, box=box), want, allowed)
        pairs = gk.pdist(np.concatenate([x[0, :1], y[0]]), p=p, box=box)
        assert_within(pairs[:n], want[0, 0], allowed[0, 0])
        found = gk.nearest(x, y[0], 3, p=p, box=box)
        assert found.distances.dtype == dtype
        assert_within(found.distances, np.sort(want)[..., :3], allowed.max())
        np.testing.assert_equal(gk.Index(y[0], p=p, box=box).nearest(x, 3), found)


@pytest.mark.parametrize("radius", [0.06, 0.7, 5])
def test_a_periodic_search_finds_what_scipy_does_once(draw, radius):
    points, box = draw.rng.random((1200, 3)), [1, 1, 2]
    want = KDTree(points, boxsize=box).query_ball_point(points, radius)
    found = gk.within(None, points + draw.rng.integers(-3, 4, points.shape) * box, radius, box=box)
    for i, row in enumerate(np.split(found.indices, found.offsets[1:-1])):
        assert sorted([i, *row]) == sorted(want[i])
    assert_equal(gk.count_within(points, points, radius, box=box), [len(row) for row in want])


def test_a_small_cloud_keeps_its_digits_in_a_large_box():
    assert gk.cdist([[-1e-200]], [[2e-200]], box=1e9).item() == pytest.approx(3e-200, rel=1e-12)
    assert_equal(gk.nearest([0], [[3e-200], [-1e-200]], box=1e9).indices, [1])


def test_an_infinite_coordinate_has_no_image():
    got = gk.cdist([[np.inf, 0], [0, np.inf]], [[0, 0]], box=[1, np.inf])
    np.testing.assert_equal(got, [[np.nan], [np.inf]])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"box": 0}, "positive"),
        ({"box": [1, -1]}, "positive"),
        ({"box": np.nan}, "positive"),
        ({"box": [1, 1, 1]}, "one for each axis"),
        ({"box": 1, "metric": "cosine"}, "Minkowski family"),
        ({"metric": "haversine"}, "np.radians"),
    ],
    ids=str,
)
def test_a_bad_box_or_latitude_is_named(options, words):
    points, out = np.array([[48.9, 2.4], [0, 0]]), np.full((2, 2), 7.0)
    for call in (
        lambda: gk.cdist(points, points, out=out, **options),
        lambda: gk.pdist(points, **options),
        lambda: gk.nearest(points[1], points, **options),
        lambda: gk.count_within(None, points, 1, **options),
        lambda: gk.Index(points, **options),
    ):
        with pytest.raises(ValueError, match=words):
            call()
    assert (out == 7).all()


@pytest.mark.parametrize("shape", [(0, 2), (0, 3, 2)], ids=str)
@pytest.mark.parametrize("function", [gk.cdist, gk.nearest])
def test_a_box_is_checked_without_queries(function, shape):
    function(np.zeros(shape), np.eye(2), box=1)
    with pytest.raises(ValueError, match="positive"):
        function(np.zeros(shape), np.eye(2), box=-1)


@pytest.mark.parametrize("box", ["3", [1, None]], ids=str)
def test_a_box_that_is_no_number_is_named(box):
    points = np.eye(2)
    for call in (gk.pdist, gk.Index, functools.partial(gk.nearest, points)):
        with pytest.raises(TypeError, match=r": box (is <U1|holds None), but .* real numbers"):
            call(points, box=box)


@pytest.mark.parametrize(
    "convert", [np.longdouble, lambda x: x.astype(object), lambda x: x.view(np.matrix)]
)
def test_a_box_takes_points_that_have_no_kernel(convert):
    points, out = convert(np.array([[1.0], [9], [5]])), np.ma.zeros(3, "f4")
    assert gk.pdist(points, box=10, out=out) is out
    assert out.tolist() == [2, 4, 4]
    assert_equal(gk.cdist(points[:1], points, box=10), [[0.0, 2, 4]])
    assert_equal(gk.nearest([0], points, 2, box=10, where=[0, 1, 1]).indices, [1, 2])
    assert_equal(gk.within(None, points, 2, box=10).indices, [1, 0])
    assert_equal(gk.count_within(None, points, 2, box=10), [1, 1, 0])


def test_the_type_of_a_box_does_not_widen_the_distances():
    points, box = np.float32([[0], [2]]), Fraction(5, 2)
    for got in (gk.pdist(points, box=box), gk.Index(points, box=box).nearest(None).distances[0]):
        np.testing.assert_array_equal(got, np.float32([0.5]), strict=True)


def test_what_haversine_and_a_box_refuse():
    index = gk.Index([[0, 0]], "haversine")
    for call in (index.add, index.nearest):
        with pytest.raises(ValueError, match="latitude 2"):
            call([[2, 0]])
    with pytest.raises(ValueError, match="not of length 3"):
        gk.pdist(np.eye(3), "haversine")
    with pytest.raises(ValueError, match="no weights"):
        gk.pdist(np.eye(3), box=2, w=np.ones(3))


def places(rng, n, dtype="f8"):
    return np.stack([np.arcsin(rng.uniform(-1, 1, n)), rng.uniform(-4, 4, n)], 1).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_haversine_is_scikit_learns(draw, dtype):
    x, y = places(draw.rng, 300, dtype), places(draw.rng, 2000, dtype)
    y[0] = np.pi / 2, 0
    want = optional("sklearn.metrics.pairwise").haversine_distances(x.astype("f8"), y.astype("f8"))
    allowed = max(bound(x.dtype, "euclidean"), 1e-11) * want  # its own error, near the antipodes
    assert_within(gk.cdist(x, y, "haversine"), want, allowed)
    found = gk.nearest(x, y, 4, "haversine")
    assert_equal(found.indices, np.argsort(want)[:, :4])
    assert_equal(gk.count_within(x, y, found.distances[:, 2], "haversine"), np.full(300, 3))


@pytest.mark.parametrize("angle", [1.5e-7, 1e-3, 3, np.pi - 0.04, np.pi - 1e-4, np.pi - 1e-9])
def test_haversine_keeps_its_bound_up_to_the_antipodes(angle):
    """Along the equator the angle is the difference, here across the date line."""
    start = 3.1415926
    ends = start + angle + np.array([2e-10, 0, 1e-10])
    points, want = np.stack([np.zeros(3), ends], 1), ends - start
    allowed = 1e-12 * want + 1e-15
    assert_within(gk.cdist([[0, start]], points, "haversine")[0], want, allowed)
    found = gk.nearest([0, start], points, 3, "haversine")
    assert_equal(found.indices, [1, 2, 0])
    assert_within(found.distances, want[[1, 2, 0]], allowed)
    for radius, count in [(found.distances[1], 2), (4, 3)]:
        near = gk.within([0, start], points, radius, "haversine")
        np.testing.assert_equal(near[:2], [field[:count] for field in found])


@pytest.mark.parametrize(
    "options", [{"metric": "haversine"}, {"box": [0.5, 3]}, {"metric": "cosine"}], ids=str
)
def test_an_index_of_embedded_points_changes_and_is_saved(draw, tmp_path, options):
    points, live = places(draw.rng, 3000, "f4"), draw.rng.random(3000) < 0.9
    index, wanted = gk.Index(points[:2700], **options), draw.rng.random(3000) < 0.3
    index.add(points[2700:2990])
    index.add(points[2990:])
    index.remove(np.flatnonzero(~live))
    index.save(tmp_path / "index")
    twins = [index, gk.Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(index))]
    for twin, queries in itertools.product(twins, [points[:50], places(draw.rng, 50)]):
        want = gk.nearest(queries, points, 3, where=live & wanted, **options)
        np.testing.assert_equal(twin.nearest(queries, 3, where=wanted), want)
    want = gk.within(None, points[live], 0.01, **options)
    np.testing.assert_equal(index.within(None, 0.01).distances, want.distances)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("d", [3, 6])
def test_angles_in_few_dimensions(draw, metric, d):
    x, y = draw.rng.standard_normal((2, 2, 1500, d), "f4")
    y[:, 0] = 0
    want = np.sort(scipy_cdist(x, y, metric))[..., :5]
    assert_within(gk.nearest(x, y, 5, metric).distances, want, 1e-7)


def test_equal_points_are_counted_whole():
    points = np.ones((200_000, 3))
    assert (gk.count_within(None, points, 0) == 199_999).all()
    assert (gk.count_within(None, points, 0, where=np.arange(200_000) > 0) >= 199_998).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_one_long_row_is_in_order(draw, dtype):
    points = draw.rng.integers(9000, size=(150_000, 1)).astype(dtype)
    found = gk.within(np.zeros(1, dtype), points, np.inf)
    assert_equal(found.indices, np.argsort(points[:, 0], kind="stable"))
    assert_equal(found.distances, np.sort(points[:, 0]))


def test_more_pairs_than_any_memory_holds_are_refused():
    with pytest.raises(MemoryError, match="smaller radius"):
        gk.within(None, np.zeros((3_000_000, 1), "f4"), 1)


@pytest.mark.parametrize("padding", [999, np.inf])
def test_a_place_that_is_filtered_out_may_be_off_the_globe(draw, padding):
    places = draw.rng.uniform(-1.5, 1.5, (2, 3000, 2))
    real = np.arange(3000) < [[2000], [2900]]
    places[~real] = padding
    found = gk.nearest(places[:, :1500], places, 3, "haversine", where=real)
    for i in range(2):
        want = gk.nearest(places[i, :1500], places[i, real[i]], 3, "haversine")
        np.testing.assert_array_equal(found.indices[i], want.indices)
    real[1, -1] = True
    with pytest.raises(ValueError, match=f"points has the latitude .?(?i:{padding})"):
        gk.nearest(places[:, :5], places, 3, "haversine", where=real)
