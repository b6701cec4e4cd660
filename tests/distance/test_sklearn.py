"""gokern.sklearn against the estimators that it stands in for."""

import pickle
import re
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import optional

import gokern as gk

sklearn = optional("sklearn")
theirs = optional("sklearn.neighbors")
ours = optional("gokern.sklearn")
sparse = optional("scipy.sparse")
make_pipeline = optional("sklearn.pipeline").make_pipeline

RANDOM = np.random.default_rng(0)
X, Q = RANDOM.random((90, 6)), RANDOM.random((20, 6))
Y = RANDOM.integers(0, 4, 90)


def both(name, *data, **options):
    return [getattr(module, name)(**options).fit(*data) for module in (ours, theirs)]


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(got, tuple | list) or got.dtype == object:
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
        return
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if sparse.issparse(got):
        assert_array_equal(got.indptr, expected.indptr)
        got, expected = got.toarray(), expected.toarray()
    if got.dtype.kind == "f":
        assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
    else:
        assert_array_equal(got, expected)


@pytest.fixture
def searches():
    with mock.patch.object(gk.Index, "nearest", autospec=True, side_effect=gk.Index.nearest) as spy:
        yield spy


@pytest.mark.parametrize("name", ours.__all__)
def test_it_passes_the_estimator_checks(name):
    optional("sklearn.utils.estimator_checks").check_estimator(getattr(ours, name)(), on_skip=None)


@pytest.mark.parametrize("dtypes", ["dd", "ff", "fd", "df"])
@pytest.mark.parametrize(
    "options",
    [{"p": p} for p in (1, 2, 3, np.inf)]
    + [{"metric": m} for m in ("l1", "sqeuclidean", "cosine", "correlation", "canberra")]
    + [{"metric": "braycurtis"}],
    ids=str,
)
def test_the_searches_agree(options, dtypes):
    a, b = both("NearestNeighbors", X.astype(dtypes[0]), **options)
    assert a._index is not None and a._tree is None
    for queries in (Q.astype(dtypes[1]), None):
        assert_same(a.kneighbors(queries), b.kneighbors(queries))
        radius = b.kneighbors(queries)[0].mean()
        assert_same(*(e.radius_neighbors(queries, radius, sort_results=True) for e in (a, b)))
        for mode in ("distance", "connectivity"):
            assert_same(*(e.radius_neighbors_graph(queries, radius, mode) for e in (a, b)))


@pytest.mark.parametrize("dtypes", ["dd", "ff", "fd", "df"])
def test_places_on_the_globe_agree(dtypes):
    points, queries = ((x[:, :2] - 0.5) * [np.pi, 2 * np.pi] for x in (X, Q))
    a, b = both("NearestNeighbors", points.astype(dtypes[0]), metric="haversine", radius=0.5)
    assert a._index is not None
    for asked in (queries.astype(dtypes[1]), None):
        assert_same(a.kneighbors(asked), b.kneighbors(asked))
        assert_same(*(e.radius_neighbors(asked, sort_results=True) for e in (a, b)))
    assert a._tree is None


@pytest.mark.parametrize(
    "metric", ["hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath"]
)
def test_the_metrics_that_count_agree(metric):
    a, b = both("NearestNeighbors", X > 0.2, metric=metric)
    assert a._index is not None
    assert_same(a.kneighbors(Q > 0.2, 90)[0], b.kneighbors(Q > 0.2, 90)[0])


@pytest.mark.parametrize("weights", ["uniform", None, "distance", np.exp])
@pytest.mark.parametrize("y", [Y, np.array(list("abcd"))[Y], np.c_[Y, Y % 2]], ids=range(3))
def test_predictions_agree_and_come_from_the_index(weights, y, searches):
    a, b = both("KNeighborsClassifier", X, y, n_neighbors=4, weights=weights)
    searches.reset_mock()
    for queries in (Q, None):
        assert_same(a.predict(queries), b.predict(queries))
        assert_same(a.predict_proba(queries), b.predict_proba(queries))
    assert searches.call_count == 4
    assert_same(*(e.predict(Q) for e in both("KNeighborsRegressor", X, X[:, :2], weights=weights)))


@pytest.mark.parametrize(
    ("points", "queries", "options"),
    [
        (sparse.csr_array(X), Q, {}),
        (X, sparse.csr_array(Q), {"algorithm": "brute"}),
        (gk.cdist(X, X), gk.cdist(Q, X), {"metric": "precomputed"}),
        (X[:, :2] * 90, Q[:, :2], {"metric": "haversine"}),
        (X[:, :2], Q[:, :2] * 90, {"metric": "haversine"}),
        (X, Q, {"metric": lambda u, v: abs(u - v).sum()}),
        (X, Q, {"metric_params": {"w": np.arange(6.0)}}),
        (X, Q * 0, {"metric": "cosine"}),
        (np.r_[X[1:], X[:1] * 0], Q, {"metric": "cosine"}),
        (X - 0.5, Q, {"metric": "braycurtis"}),
        (theirs.KDTree(X), Q, {}),
    ],
)
def test_the_rest_is_left_to_scikit_learn(points, queries, options):
    a = ours.KNeighborsClassifier().fit(X, Y)  # whose index must not outlive the next fit
    a.set_params(**options).fit(points, Y)
    b = theirs.KNeighborsClassifier(**options).fit(points, Y)
    assert_same(a.kneighbors(queries, 90), b.kneighbors(queries, 90))
    assert_same(a.predict(queries), b.predict(queries))


@pytest.mark.parametrize(
    "call",
    [
        lambda e: e.kneighbors(Q, 0),
        lambda e: e.kneighbors(Q, 2.5),
        lambda e: e.kneighbors(Q, 91),
        lambda e: e.kneighbors(None, 90),
        lambda e: e.kneighbors(Q[:, :3]),
        lambda e: e.radius_neighbors(Q * np.nan),
        lambda e: e.radius_neighbors(Q, return_distance=False, sort_results=True),
        lambda e: e.radius_neighbors_graph(Q, mode="other"),
        lambda e: e.set_params(algorithm="kd_tree", metric="cosine").fit(X),
        lambda e: type(e)().kneighbors(Q),
    ],
)
def test_the_errors_are_scikit_learns(call):
    a, b = both("NearestNeighbors", X)
    with pytest.raises((TypeError, ValueError)) as expected:
        call(b)
    with pytest.raises(expected.type, match=re.escape(str(expected.value))):
        call(a)


def test_a_pickle_searches_with_an_index(searches):
    fitted = ours.KNeighborsTransformer().fit(X)
    loaded = pickle.loads(pickle.dumps(fitted))
    searches.reset_mock()
    assert_same(loaded.transform(Q), fitted.transform(Q))
    assert searches.call_count == 2


def test_a_grid_search_in_two_processes():
    search = optional("sklearn.model_selection").GridSearchCV
    scaler = optional("sklearn.preprocessing").StandardScaler()
    grid = {"kneighborsclassifier__n_neighbors": [1, 4], "kneighborsclassifier__p": [1, 2]}
    a, b = (
        search(make_pipeline(scaler, module.KNeighborsClassifier(n_jobs=2)), grid, n_jobs=jobs)
        for module, jobs in [(ours, 2), (theirs, 1)]
    )
    assert_same(*(s.fit(X, Y).cv_results_["mean_test_score"] for s in (a, b)))


@pytest.mark.filterwarnings("error")
def test_the_graphs_feed_dbscan_and_tsne():
    dbscan, manifold = optional("sklearn.cluster").DBSCAN, optional("sklearn.manifold")
    graph = ours.RadiusNeighborsTransformer(radius=0.5)
    labels = make_pipeline(graph, dbscan(0.5, metric="precomputed")).fit_predict(X)
    assert labels.max() > 0
    assert_array_equal(labels, dbscan(0.5).fit_predict(X))

    tsne = manifold.TSNE(perplexity=5, metric="precomputed", init="random", random_state=0)
    embedded = make_pipeline(ours.KNeighborsTransformer(n_neighbors=16), tsne).fit_transform(X)
    assert manifold.trustworthiness(X, embedded) > 0.8


@pytest.mark.parametrize(
    ("metric", "step", "radius"),
    [
        ("hamming", 1, 0.1),
        ("hamming", 1, 0.3),
        ("l2", 1, 5**0.5),
        ("l1", 0.1, 0.1),
        ("l1", 0.7, 0.7),
    ],
)
def test_float32_at_the_radius_is_decided_as_scikit_learn_does(metric, step, radius, rng):
    points = (rng.integers(0, 2, (500, 10)) * step).astype(np.float32)
    algorithm = "brute" if metric == "hamming" else "auto"  # a ball tree misses some at the radius
    a, b = both(
        "RadiusNeighborsTransformer", points, radius=radius, metric=metric, algorithm=algorithm
    )
    graph, want = a.transform(points), b.transform(points)
    assert graph.data.max() <= radius
    assert_same(graph, want)
    dbscan = optional("sklearn.cluster").DBSCAN(min(radius, 0.1), metric="precomputed")
    assert_array_equal(dbscan.fit_predict(graph), dbscan.fit_predict(want))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_no_distance_exceeds_the_radius_of_its_query(metric):
    fitted = ours.NearestNeighbors(metric=metric).fit(X.astype(np.float32))
    radii = fitted.kneighbors()[0][:, -1].astype(np.float64)
    assert [len(row) for row in fitted.radius_neighbors(None, radii)[0]] == [5] * len(X)
    less = np.nextafter(radii, 0)
    assert all(map(np.less_equal, map(max, fitted.radius_neighbors(None, less)[0]), less))


@pytest.mark.parametrize("algorithm", ["auto", "ball_tree"])
@pytest.mark.parametrize(
    ("metric", "points", "queries"),
    [("braycurtis", X - 0.2, Q), ("braycurtis", X, Q - 0.2), ("dice", X.round(1), Q.round(1))],
    ids=range(3),
)
def test_what_is_handed_back_gets_scikit_learns_tree(algorithm, metric, points, queries):
    a, b = both("NearestNeighbors", points, metric=metric, algorithm=algorithm)
    radii = np.linspace(0.1, 0.5, len(Q))
    assert_same(*(e.radius_neighbors(queries, radii) for e in (a, b)))
    assert_same(a.kneighbors(queries), b.kneighbors(queries))
    assert a._fit_method == b._fit_method == "ball_tree"


@pytest.mark.parametrize(
    "queries", [[[5e6 + 0.2]], np.float16([[1]]), np.array([[1]])], ids=range(3)
)
def test_wider_queries_are_neither_rounded_nor_given_a_new_index(queries, monkeypatch):
    points = np.float32([[5e6], [5e6 + 0.5], [0.1]])  # too far out for scikit-learn's brute force
    a, b = both("NearestNeighbors", points, n_neighbors=1, algorithm="kd_tree")
    monkeypatch.delattr("gokern.sklearn._search.Index")
    assert_allclose(a.kneighbors(queries)[0], b.kneighbors(queries)[0], rtol=1e-9)
