"""DBSCAN and LocalOutlierFactor against scikit-learn's."""

import pickle
import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_same, optional

import gokern as gk

ours = optional("gokern.sklearn")
cluster, neighbors = optional("sklearn.cluster"), optional("sklearn.neighbors")
sparse = optional("scipy.sparse")


@pytest.fixture(params=["whole", "in blocks", "by pieces"])
def every_way(request, monkeypatch):
    settings = {
        "in blocks": {"_PAIRS_PER_BLOCK": 1, "_CROWD": np.inf},
        "by pieces": {"_CROWD": 0, "_LINKS": 2, "_PAIRS_PER_SEARCH": 0.2},
    }
    for name, value in settings.get(request.param, {}).items():
        monkeypatch.setattr(f"gokern.sklearn._dbscan.{name}", value)


def check(points, weights=None, **options):
    got, want = (m.DBSCAN(**options).fit(points, sample_weight=weights) for m in (ours, cluster))
    assert_same(got.labels_, want.labels_)
    assert_same(got.core_sample_indices_, want.core_sample_indices_)
    assert type(got.components_) is type(want.components_)
    if not sparse.issparse(points):
        assert_same(got.components_, want.components_)
    return got.labels_


@pytest.fixture
def only_ours(monkeypatch):
    """Fails a fit of ours that is handed back."""
    fit = cluster.DBSCAN.fit

    def refuse(self, *args, **options):
        assert not isinstance(self, ours.DBSCAN)
        return fit(self, *args, **options)

    monkeypatch.setattr(cluster.DBSCAN, "fit", refuse)


@pytest.mark.usefixtures("every_way", "only_ours")
class TestLabels:
    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    @pytest.mark.parametrize(
        ("eps", "options"),
        [
            (0.12, {}),
            (0.17, {"metric": "manhattan"}),
            (0.1, {"metric": "minkowski", "p": 3, "min_samples": 3}),
            (0.002, {"metric": "cosine"}),
            (0.09, {"min_samples": 1}),
        ],
        ids=str,
    )
    def test_many_clusters_that_share_border_points(self, eps, options, dtype):
        points = np.random.default_rng(0).random((500, 3)).astype(dtype)
        assert check(points, eps=eps, **options).max() > 3

    @pytest.mark.parametrize("dtype", ["f4", "f8"])
    def test_places_metres_apart_across_the_date_line(self, dtype, rng):
        places = rng.uniform(-1e-4, 1e-4, (500, 2))
        places += np.where(places[:, 1:] < 0, [0.8, np.pi], [0.8, -np.pi])
        assert check(places.astype(dtype), eps=50 / 6_371_000, metric="haversine").max() > 3

    def test_all_noise_one_cluster_and_one_point(self, rng):
        points = rng.random((200, 2), np.float32)
        assert check(points, eps=1e-6).max() == -1
        assert not check(points, eps=5).any()
        check(points[:1], min_samples=1)

    def test_crowds_of_equal_points(self, rng):
        check(rng.permutation(rng.integers(0, 12, (60, 2)).repeat(30, 0)), eps=1, min_samples=50)

    @pytest.mark.parametrize(("metric", "eps"), [("l1", 0.1), ("l1", 0.2), ("chebyshev", 0.1)])
    def test_float32_at_the_radius(self, metric, eps, rng):
        points = (rng.integers(0, 25, (400, 2)) * 0.1).astype(np.float32)
        check(points, eps=eps, metric=metric, min_samples=3)

    def test_weights(self, rng):
        points = rng.random((400, 2))
        for weights in (rng.integers(1, 4, 400), rng.normal(1, 1, 400), np.full(400, 0.1), 2):
            check(points, weights, eps=0.05)
        assert check(points, np.full(400, 0.1), eps=0.08, min_samples=1).max() > 0


def test_the_rest_is_left_to_scikit_learn(rng):
    points = rng.random((100, 2))
    check(gk.cdist(points, points), eps=0.1, metric="precomputed")
    check(sparse.csr_array(points), rng.random(100) + 1, eps=0.1)
    check(points, eps=0.1, metric=lambda u, v: abs(u - v).sum())
    check(points, eps=0.1, metric="minkowski", p=2, metric_params={"w": np.array([1.0, 2])})
    check(np.r_[points, [[0, 0]]], eps=0.001, metric="cosine")


@pytest.mark.parametrize(
    ("options", "points", "weights"),
    [
        ({"eps": 0}, np.eye(3), None),
        ({"metric": "cosine", "algorithm": "kd_tree"}, np.eye(3), None),
        ({}, np.eye(3) * np.nan, None),
        ({}, np.eye(3), [1, 2]),
        ({}, np.ones((0, 3)), None),
    ],
)
def test_the_errors_are_scikit_learns(options, points, weights):
    with pytest.raises(ValueError) as expected:
        cluster.DBSCAN(**options).fit(points, sample_weight=weights)
    words = str(expected.value).splitlines()[0]
    with pytest.raises(expected.type, match=re.escape(words)):
        ours.DBSCAN(**options).fit(points, sample_weight=weights)


@pytest.mark.parametrize("signed", [False, True])
def test_memory_is_for_the_points_and_not_the_pairs(signed, rng, monkeypatch):
    """Two million pairs would take 32 MB. With signed weights, every one of them is listed."""
    monkeypatch.setattr("gokern.sklearn._dbscan._PAIRS_PER_BLOCK", 1 << 14)
    points = rng.random((2000, 2)) + np.arange(2000)[:, None] % 2 * 9
    weights = np.r_[-1, np.ones(1999)] if signed else None
    tracemalloc.start()
    try:
        labels = ours.DBSCAN(2).fit_predict(points, sample_weight=weights)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(labels, np.arange(2000) % 2)
    assert peak < 4 << 20


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"metric": "l1", "contamination": 0.1}], ids=str)
def test_local_outlier_factors(options, dtype):
    points, queries = np.random.default_rng(0).standard_normal((2, 300, 4)).astype(dtype)
    got, want = (m.LocalOutlierFactor(**options) for m in (ours, neighbors))
    assert_same(got.fit_predict(points), want.fit_predict(points))
    assert got._index is not None and got._tree is None
    assert got.negative_outlier_factor_.dtype == want.negative_outlier_factor_.dtype
    assert_allclose(got.negative_outlier_factor_, want.negative_outlier_factor_, rtol=1e-5)
    got, want = (
        pickle.loads(pickle.dumps(e.set_params(novelty=True).fit(points))) for e in (got, want)
    )
    assert_allclose(got.score_samples(queries), want.score_samples(queries), rtol=1e-5)
    assert_same(got.predict(queries), want.predict(queries))


def test_novelty_detection_passes_the_estimator_checks():
    check_estimator = optional("sklearn.utils.estimator_checks").check_estimator
    check_estimator(ours.LocalOutlierFactor(novelty=True), on_skip=None)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_floats_in_the_other_byte_order_are_measured_in_float64(dtype):
    """As those of a FITS file are. The two points are a little more than `eps` apart."""
    X = np.array([[1, 0], [0.1, 0.1]], np.dtype(dtype).newbyteorder())
    eps = np.hypot(*(X[0].astype("f8") - X[1])) * (1 - 1e-12)
    assert ours.DBSCAN(eps, min_samples=2).fit_predict(X).tolist() == [-1, -1]
    factors = ours.LocalOutlierFactor(1, metric="cosine").fit(X).negative_outlier_factor_
    assert factors.dtype == np.float64


@pytest.mark.filterwarnings("error")
def test_an_eps_beyond_float32_joins_all_directions():
    labels = ours.DBSCAN(1e300, min_samples=2, metric="cosine").fit_predict(np.float32([[1], [-1]]))
    assert labels.tolist() == [0, 0]
