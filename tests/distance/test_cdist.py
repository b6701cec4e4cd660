"""cdist against SciPy: metrics, options, batches, dtypes and errors."""

import itertools

import numpy as np
import pytest
from checks import assert_equal, assert_fresh, assert_same_bits, assert_within
from distances import ANGLES, BOOLEAN, ESTIMATED, METRICS, NORMS, bound, draw_sizes, scipy_cdist
from draws import FLOATS, INTEGERS, REALS
from layouts import assert_gaps_untouched

import gokern as gk

pytestmark = pytest.mark.kernels

WEIGHTED = [metric for metric in METRICS if metric not in (*ESTIMATED, "jensenshannon")]

ALIASES = {
    "chebyshev": "chebychev cheby cheb ch",
    "cityblock": "cblock cb c manhattan l1 CityBlock",
    "correlation": "co",
    "cosine": "cos",
    "euclidean": "euclid eu e l2",
    "hamming": "matching hamm ha h",
    "jaccard": "jacc ja j",
    "jensenshannon": "js",
    "mahalanobis": "mahal mah",
    "minkowski": "mi m pnorm",
    "seuclidean": "se s",
    "sqeuclidean": "sqe sqeuclid",
}


def result_dtype(a, b):
    return np.dtype("f4" if a in FLOATS[:3] and b in FLOATS[:3] else "f8")


def assert_matches_scipy(got, a, b, metric, **options):
    """Norms and angles get their promise plus SciPy's own rounding; the rest get ten times it."""
    want = scipy_cdist(a.astype(got.dtype), b.astype(got.dtype), metric, **options)
    tolerance = bound(got.dtype, metric) + a.shape[-1] * 2.0**-52
    if metric not in NORMS + ANGLES or options.get("p", 1) < 1:
        tolerance *= 10
    if metric == "jensenshannon":
        # The divergence cancels near 0, where SciPy may even take the root of a negative number.
        rounded_below_zero = np.isnan(want) & (got**2 <= tolerance)
        assert_within(got**2, np.where(rounded_below_zero, 0, want**2), tolerance)
    else:
        assert_within(got, want, tolerance * (1 if metric in ANGLES else abs(want)))


def rows_for(draw, metric, shape, dtype):
    """Values on which the metric is well conditioned, with zeros and ties among them."""
    if dtype.kind == "b" or metric == "dice":
        truth = draw.rng.random(shape) < draw.pick(0.05, 0.5, 0.9)
        return draw.nonzero_where(truth, dtype) if dtype.kind == "b" else truth.astype(dtype)
    x = draw.rng.standard_normal(shape) * 8
    if metric in (*BOOLEAN, "hamming"):
        x = np.round(x / 8)
    elif metric not in ESTIMATED:
        x *= draw.rng.random(shape) < 0.8
    if dtype.kind == "u" or metric in ("jensenshannon", "braycurtis"):
        x = abs(x)
    return x.astype(dtype)


def assert_random_case(draw, metric, sizes, batches=((), ()), dtypes=None, **options):
    m, n, d = sizes
    if dtypes is None:
        usual = ("?", "?", "f4", "f8") if metric in (*BOOLEAN, "hamming") else ("f4", "f8")
        dtypes = [np.dtype(draw.pick(*usual))] * 2
    if metric == "minkowski":
        options["p"] = draw.pick(0.5, 1, 1.5, 2, 3, 5.5, np.inf)
    a = rows_for(draw, metric, (*batches[0], m, d), dtypes[0])
    b = rows_for(draw, metric, (*batches[1], n, d), dtypes[1])
    arguments = (draw.view(a, "XA"), draw.view(b, "XB"), metric)
    given = {name: x if name == "p" else draw.view(x, name) for name, x in options.items()}
    draw.note(metric=metric, p=options.get("p"))
    a, b = (x.view("u1") != 0 if x.dtype.kind == "b" else x for x in (a, b))
    if draw.chance(0.7):
        dtype = draw.pick(None, None, None, "f4", "f8")
        draw.note(dtype=dtype)
        got = gk.cdist(*arguments, dtype=dtype, **given)
        assert_fresh(got)
        assert got.dtype == (dtype or result_dtype(*dtypes))
        assert_matches_scipy(got, a, b, metric, **options)
    else:
        out, memory = draw.out((*np.broadcast_shapes(*batches), m, n), draw.pick("f4", "f8"))
        assert gk.cdist(*arguments, out=out, **given) is out
        assert_matches_scipy(out, a, b, metric, **options)
        assert_gaps_untouched(out, memory)


def given_scales(draw, metric, d):
    if metric == "seuclidean":
        return {"V": draw.rng.uniform(0.1, 10, d)}
    if metric == "mahalanobis":
        # Not symmetric, but near enough to the identity to be well conditioned.
        return {"VI": np.eye(d) + draw.rng.standard_normal((d, d)) / (4 * d**0.5)}
    return {}


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_in_every_regime(draw, metric):
    for _ in draw.trials(20):
        cubic = metric == "mahalanobis"
        sizes = draw_sizes(draw, 200_000 if cubic else 600_000, most_columns=150 if cubic else 1100)
        assert_random_case(draw, metric, sizes, **given_scales(draw, metric, sizes[2]))


@pytest.mark.parametrize("metric", WEIGHTED)
def test_weights(draw, metric):
    for _ in draw.trials(12):
        # SciPy computes weighted angles in Python, pair by pair.
        m, n, d = draw_sizes(draw, 300_000, most_columns=600)
        if metric in ANGLES:
            m, n, d = min(m, 20), min(n, 40), d + 20
        w = draw.rng.uniform(0.1, 3, d) * (draw.rng.random(d) < 0.8)
        w = draw.pick(w, w.astype("f4"), np.ceil(w).astype("i4"))
        assert_random_case(draw, metric, (m, n, d), w=w)


@pytest.mark.parametrize("metric", ESTIMATED)
def test_default_scales_come_from_each_pair_of_matrices(draw, metric):
    for _ in draw.trials(25):
        d = draw.length(40)
        m, n = draw.rng.permutation([draw.length(30), 3 * d + 5 + draw.length(2000 // d)])
        assert_random_case(draw, metric, (m, n, d), draw.batches(draw.length(4)))


@pytest.mark.parametrize("metric", ESTIMATED)
@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 1e7)])
def test_scaled_metrics_do_not_cancel_far_from_the_origin(draw, metric, dtype, offset):
    x = (draw.rng.standard_normal((150, 5)) + offset).astype(dtype)
    got = gk.cdist(x[:50], x, metric)
    assert_matches_scipy(got, x[:50], x, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_batches_broadcast(draw, metric):
    for _ in draw.trials(25 if metric == "euclidean" else 5):
        sizes = (draw.length(40), draw.length(40), draw.length(70))
        count = draw.length(min(400, 1_000_000 // np.prod(sizes)))
        scales = given_scales(draw, metric, sizes[2])
        assert_random_case(draw, metric, sizes, draw.batches(count), **scales)


@pytest.mark.parametrize("first", REALS, ids=str)
def test_any_two_real_dtypes(draw, first):
    for second in REALS:
        draw.notes = []
        metric = draw.pick("euclidean", draw.pick(*WEIGHTED))
        sizes = draw_sizes(draw, 100_000, most_columns=300)
        assert_random_case(draw, metric, sizes, dtypes=(first, second))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_never_wrap(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([[low], [high]], dtype)
    assert_equal(gk.cdist(x, x, "cityblock"), float(high - low) * (1 - np.eye(2)))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("metric", [m for m in METRICS if m != "mahalanobis"])
def test_zeros_nan_and_inf_follow_scipy(draw, metric, dtype):
    x = np.array(list(itertools.product([0, 1, -1, 2, np.inf, np.nan], repeat=2)), dtype)
    options = {"seuclidean": {"V": np.array([1.0, 4.0])}, "minkowski": {"p": 3}}.get(metric, {})
    if metric == "chebyshev":  # which keeps NaN, unlike SciPy's
        x = x[np.isfinite(x).all(1)]
    # SciPy's Jensen-Shannon distance between two rows that both hold NaN or inf is an accident.
    y = x[np.isfinite(x).all(1)] if metric == "jensenshannon" else x
    assert_matches_scipy(gk.cdist(x, y, metric, **options), x, y, metric, **options)
    for w in ([3.0, 1.0], [0.0, 1.0], [0.0, 0.0]) if metric in WEIGHTED else ():
        draw.note(w=w)
        got = gk.cdist(x, x, metric, w=w, **options)
        assert_matches_scipy(got, x, x, metric, w=np.array(w), **options)


@pytest.mark.parametrize("w", [None, np.array([1.0, 2, 3, 4])])
def test_dice_follows_scipy_on_numbers_other_than_0_and_1(draw, w):
    x = draw.rng.integers(-2, 4, (30, 4)) / 2
    options = {} if w is None else {"w": w}
    assert_matches_scipy(gk.cdist(x, x, "dice", **options), x, x, "dice", **options)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("sizes", [(0, 3, 2), (3, 0, 2), (2, 3, 0)], ids=str)
def test_empty_inputs(draw, metric, sizes):
    m, n, d = sizes
    a, b = np.ones((m, d)), np.ones((n, d))
    options = given_scales(draw, metric, d)
    assert_equal(gk.cdist(a, b, metric, **options), scipy_cdist(a, b, metric, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"V": [0.0, 1]},
        {"V": [-1.0, 1]},
        {"V": [np.inf, 1]},
        {"VI": [[1.0, 0], [0, -2]]},
        {"VI": [[1.0, 1], [1, 1]]},
        {"VI": [[1.0, 5], [0, 1]]},
        {"VI": [[0.0, 0], [0, 0]]},
    ],
    ids=str,
)
def test_given_scales_need_not_be_positive(options):
    a, b = np.array([[0.0, 0], [1, 7]]), np.array([[0.0, 2], [8, 3], [1, 7]])
    metric = "seuclidean" if "V" in options else "mahalanobis"
    assert_matches_scipy(gk.cdist(a, b, metric, **options), a, b, metric, **options)


@pytest.mark.parametrize("metric", ALIASES)
def test_aliases(draw, metric):
    x = rows_for(draw, metric, (30, 4), np.dtype("f8"))
    for alias in ALIASES[metric].split():
        assert_same_bits(gk.cdist(x, x, alias), gk.cdist(x, x, metric))


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
def test_p_alone_means_minkowski(draw, p):
    x = draw.rng.standard_normal((20, 5))
    assert_matches_scipy(gk.cdist(x, x, p=p), x, x, "minkowski", p=p)
    assert_matches_scipy(gk.cdist(x, x, "euclidean", p=p), x, x, "minkowski", p=p)


def test_p_of_zero_counts_unequal_coordinates(draw):
    x = draw.rng.integers(0, 3, (40, 70))
    assert_equal(gk.cdist(x, x, p=0), (x[:, None] != x).sum(-1, dtype="f8"))


def test_a_callable_goes_to_scipy():
    got = gk.cdist([[1.0, 2]], [[3.0, 4], [5, 6]], lambda u, v: u @ v)
    assert_equal(got, [[11.0, 17.0]])


@pytest.mark.parametrize("side", [3, 70, 300])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_out_may_overlap_an_input(draw, side, metric):
    for target in range(2):
        x = draw.rng.standard_normal((2, side, side))
        before = x.copy()
        assert_matches_scipy(gk.cdist(*x, metric, out=x[target].T), *before, metric)


X = np.random.default_rng(0).random((8, 3))


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ((4, 3), (5, 2), "3.*2"),
        ((3,), (5, 3), "XA"),
        ((4, 3), (), "XB"),
        ((2, 4, 3), (5, 4, 3), "2.*5"),
    ],
)
def test_shapes_that_do_not_fit_are_value_errors(a, b, message):
    with pytest.raises(ValueError, match=message):
        gk.cdist(np.ones(a), np.ones(b))


def test_an_unknown_metric_lists_the_known_ones():
    with pytest.raises(ValueError, match="euclidian") as caught:
        gk.cdist(X, X, "euclidian")
    assert [metric for metric in METRICS if metric not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("metric", "name", "value"),
    [
        ("euclidean", "p", -1),
        ("minkowski", "p", -np.inf),
        ("minkowski", "p", np.nan),
        ("euclidean", "w", [1, -1, 1]),
        ("cosine", "w", [1, 1]),
        ("jaccard", "w", [[1, 1, 1]]),
        ("seuclidean", "V", [1, 1]),
        ("seuclidean", "V", np.eye(3)),
        ("mahalanobis", "VI", np.eye(2)),
        ("mahalanobis", "VI", np.ones(3)),
    ],
)
def test_a_bad_option_is_named_before_out_is_written(metric, name, value):
    out = np.zeros((8, 8))
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        gk.cdist(X, X, metric, out=out, **{name: value})
    assert not out.any()


@pytest.mark.parametrize(
    ("metric", "name", "value"),
    [
        ("cosine", "p", 2),
        ("cityblock", "p", 1),
        ("euclidean", "V", np.ones(3)),
        ("seuclidean", "VI", np.eye(3)),
        *((metric, "w", np.ones(3)) for metric in METRICS if metric not in WEIGHTED),
    ],
)
def test_an_option_of_another_metric_is_an_error(metric, name, value):
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        gk.cdist(X, X, metric, **{name: value})


@pytest.mark.parametrize("dtype", ["f2", "i8", "c16"])
def test_only_float32_and_float64_can_be_asked_for(dtype):
    with pytest.raises((TypeError, ValueError), match="dtype"):
        gk.cdist(X, X, dtype=dtype)


def test_dtype_and_out_must_agree():
    with pytest.raises(ValueError, match="out"):
        gk.cdist(X, X, dtype="f4", out=np.zeros((8, 8)))


def test_complex_input_is_an_error():
    with pytest.raises((TypeError, ValueError), match="complex"):
        gk.cdist(X, X + 1j)


@pytest.mark.parametrize("column", [np.ones(8), X[:, 0]], ids=["constant", "repeated"])
def test_a_singular_covariance_is_a_linalg_error(column):
    x = np.column_stack([X, column])
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        gk.cdist(x, x, "mahalanobis")


def test_too_few_rows_for_a_covariance_is_a_value_error():
    with pytest.raises(ValueError, match="singular"):
        gk.cdist(X[:1], X[1:3], "mahalanobis")


@pytest.mark.parametrize("rows", [3, 60])
@pytest.mark.parametrize("far", [1e13, 1e20])
def test_mahalanobis_is_unharmed_by_far_rows(draw, rows, far):
    a, b = draw.rng.standard_normal((2, rows, 3))
    a[::2] += far
    b[0] += far
    want = scipy_cdist(a, b, "mahalanobis", VI=np.eye(3) + 0.3)
    assert_within(gk.cdist(a, b, "mahalanobis", VI=np.eye(3) + 0.3), want, 1e-11 * want)


def test_mahalanobis_takes_a_semidefinite_vi_of_mixed_scales(draw):
    a, b = draw.rng.standard_normal((2, 40, 6)) * 10.0 ** np.array([-6, 6, -3, 0, 3, 5])
    vi = np.linalg.inv(np.cov(np.vstack([a, b]).T))
    vi[3] = vi[:, 3] = 0
    want = scipy_cdist(a, b, "mahalanobis", VI=vi)
    assert_within(gk.cdist(a, b, "mahalanobis", VI=vi), want, 1e-11 * want)


@pytest.mark.parametrize("rows", [7, 30, 101])
def test_a_constant_column_is_singular_whatever_its_value(draw, rows):
    a = draw.rng.standard_normal((rows, 3))
    a[:, 1] = 0.1
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        gk.cdist(a, a, "mahalanobis")
