"""Dtypes and subclasses that have no kernel get NumPy's or SciPy's own result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import ONES, ROWS, A, assert_same, optional

import gokern as gk
from gokern import _fallbacks

WITHOUT_KERNELS = {
    "object": lambda a: a.astype(object),
    "long double": lambda a: a.astype(np.longdouble),
    "bytes": lambda a: np.where(a, a.astype("S3"), b""),
    "StringDType": lambda a: np.where(a, a.astype("U3"), "").astype(np.dtypes.StringDType()),
    "record": lambda a: a.astype([("x", object)]),
    "float8": lambda a: a.astype(optional("ml_dtypes").float8_e4m3fn),
    "masked": lambda a: np.ma.array(a, mask=a == 4),
    "matrix": lambda a: a.view(np.matrix),
}
without_kernels = pytest.mark.parametrize("kind", WITHOUT_KERNELS)


@without_kernels
def test_the_rest_is_searched_by_numpy(kind):
    x = WITHOUT_KERNELS[kind](A)
    assert gk.count_nonzero(x) == len(np.flatnonzero(x))
    # NumPy cannot count a matrix along an axis.
    assert_same(gk.count_nonzero(x, 1), np.count_nonzero(A if kind == "matrix" else x, 1))
    assert_same(gk.argwhere(x), np.argwhere(x))
    assert_same(gk.flatnonzero(x), np.flatnonzero(x))
    assert_array_equal(gk.nonzero(x), np.nonzero(x))
    assert_same(gk.argwhere(x, size=2), np.argwhere(x)[:2])
    assert gk.flatnonzero(x, size=9, fill_value=99).tolist()[6:] == [
        *np.flatnonzero(x)[6:],
        *[99] * (9 - len(np.flatnonzero(x))),
    ]
    assert [indices[-1] for indices in gk.nonzero(x, size=9)] == [-1, -1]


@without_kernels
def test_the_rest_is_masked_by_numpy(kind):
    x, columns = WITHOUT_KERNELS[kind](A), np.array([1, 0, 2])
    selected = gk.boolean_mask(x, columns, axis=-1)
    assert_same(selected, x[:, columns != 0])
    assert selected.flags.c_contiguous
    assert_same(gk.boolean_mask(x, A), x[A != 0])
    assert_same(gk.boolean_mask(x, A, size=2), x[A != 0][..., :2])

    want = x.copy()
    want[:, 1] = np.zeros((), x.dtype)[()]
    assert_same(gk.boolean_scatter(selected, columns, axis=-1), want)
    assert_same(gk.boolean_mask(x, columns, 1, size=3), want[:, [0, 2, 1]])

    out = x[::-1].copy()
    assert gk.boolean_scatter(x[:3], ROWS, out=out) is out
    assert_same(out, x[[0, 2, 1, 2]])
    assert gk.boolean_mask(x, ROWS | True, out=out) is out
    assert_same(out, x)


def test_a_masked_array_keeps_its_mask():
    x = np.ma.array([1, 2, 3], mask=[False, True, False])
    assert gk.boolean_mask(x, [0, 1, 1], size=3).tolist() == [None, 3, 0]
    assert gk.boolean_scatter(x, [1, 0, 1, 1], fill_value=9).tolist() == [1, 9, None, 3]
    assert gk.boolean_scatter(x[:1], [0, 1], fill_value=np.ma.masked).tolist() == [None, 1]


def test_a_subclass_with_its_own_rules_is_left_to_them():
    class Secretive(np.ndarray):
        def __array_function__(self, function, types, args, kwargs):
            return f"{function.__name__} refused"

    assert gk.count_nonzero(A.view(Secretive)) == "count_nonzero refused"


def test_the_way_out_makes_the_kernels_checks():
    x = A.astype(object)
    with pytest.raises(gk.MaskError, match=r"boolean_mask: .*mask"):
        gk.boolean_mask(x, [True, False])
    with pytest.raises(gk.MaskError, match=r"boolean_scatter: values has 1 .* 3 true"):
        gk.boolean_scatter(x[:1], ROWS)
    with pytest.raises(np.exceptions.AxisError):
        gk.boolean_mask(x, ROWS, axis=2)
    with pytest.raises(ValueError, match="size"):
        gk.nonzero(x, size=-1)
    with pytest.raises(ValueError, match=r"out is \(4, 3\), but the result is \(3, 3\)"):
        gk.boolean_mask(x, ROWS, out=x.copy())
    with pytest.raises(TypeError, match="out is float64, but the result is object"):
        gk.batched_matmul(x, x.T, out=np.zeros((4, 4)))
    with pytest.raises(ValueError, match="read-only"):
        gk.boolean_scatter(x[:3], ROWS, out=np.broadcast_to(x, x.shape))
    with pytest.raises(ValueError, match=r"\bk\b"):
        gk.nearest(A.astype("g"), A, k=5)


@pytest.mark.parametrize("kind", ["object", "long double", "float8", "matrix"])
def test_the_rest_is_multiplied_by_numpy(kind):
    x = WITHOUT_KERNELS[kind](A)
    want = np.matmul(x, x.T)
    assert_same(gk.batched_matmul(x, x.T), want)
    out = np.zeros_like(want)
    assert gk.batched_matmul(x, x.T, out=out) is out
    assert_same(out, want)


def test_a_product_in_a_dtype_without_a_kernel():
    assert gk.batched_matmul([2**62], [4], dtype=object) == 2**64
    assert gk.batched_matmul([2**62], [4], dtype=object, out=np.zeros((), object))[()] == 2**64
    with pytest.raises(TypeError, match=r"(?i)timedelta64"):
        gk.batched_matmul(A.astype("m8[s]"), ONES)


@pytest.mark.parametrize(
    "options", [{}, {"metric": "l1"}, {"p": 3}, {"p": 0}, {"p": np.inf}, {"metric": "cosine"}]
)
def test_long_double_is_measured_by_scipy_as_the_kernels_would(options):
    optional("scipy")
    batch = np.stack([A, A[::-1] + 1])
    got = gk.cdist(batch.astype("g"), A, **options)
    assert_allclose(got.astype(float), gk.cdist(batch, A, **options), atol=1e-12)
    got, want = gk.nearest(batch.astype("g"), A, 3, **options), gk.nearest(batch, A, 3, **options)
    assert_allclose(got.distances.astype(float), want.distances, atol=1e-12)


def test_a_callable_metric_is_run_by_scipy(monkeypatch):
    optional("scipy")

    def gap(u, v, p=1):
        return p * abs(u[0] - v[0])

    want = abs(A[:, :1] - A[:, 0])
    assert_same(gk.cdist(A, A, gap, p=-2), -2 * want)
    out = np.zeros((4, 4), np.float32)
    assert gk.cdist(A, A, gap, out=out) is out
    assert_array_equal(out, want)
    monkeypatch.setattr(_fallbacks.distances, "_DISTANCES_PER_BLOCK", 12)
    assert gk.nearest(A, A, 2, gap).indices.tolist() == [[0, 2], [1, 3], [0, 2], [3, 1]]


def cityblock(u, v):
    return abs(u - v).sum()


# An array's conversion, the metric that it gets, and the kernels' name for that.
SEARCHED = {
    "callable": (np.asarray, cityblock, "l1"),
    "object": (lambda a: a.astype(object), "l1", "l1"),
    "matrix": (lambda a: a.view(np.matrix) if a.ndim == 2 else np.ma.array(a), "l1", "l1"),
    "dot": (lambda a: a.astype(object), "inner_product", "dot"),
}


@pytest.mark.parametrize("kind", SEARCHED)
@pytest.mark.parametrize("shape", [None, (2,), (5, 2), (0, 2)], ids=str)
@pytest.mark.parametrize("n", [0, 1, 9])
@pytest.mark.parametrize("dtype", [None, "f4"])
def test_the_way_out_searches_as_the_kernels_do(kind, shape, n, dtype, draw, monkeypatch):
    optional("scipy")
    monkeypatch.setattr(_fallbacks.distances, "_DISTANCES_PER_BLOCK", 20)
    convert, metric, name = SEARCHED[kind]
    points = draw.rng.integers(-2, 3, (n, 2)).astype(float)
    points[4:5] = np.nan
    queries = shape and draw.rng.integers(-2, 3, shape).astype(float)
    radii = draw.rng.integers(0, 4, (shape or points.shape)[:-1])

    def check(function, points, *args, **options):
        got = function(queries, convert(points), *args, metric, dtype=dtype, **options)
        want = function(queries, points, *args, name, dtype=dtype, **options)
        assert type(got) is type(want)
        for pair in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
            assert_same(*pair)

    for radius in (2, np.inf, radii):
        check(gk.within, points, radius)
        check(gk.count_within, points, radius)
    check(gk.nearest, points, n + 2, radius=2)
    if n > 1:
        check(gk.nearest, np.stack([points, points[::-1]]), n - 1)


@pytest.mark.parametrize("kind", SEARCHED)
def test_the_way_out_condenses_as_the_kernels_do(kind):
    optional("scipy")
    convert, metric, name = SEARCHED[kind]
    assert_same(gk.cdist(convert(A), A, metric), gk.cdist(A, A, name))
    for x in (A, A[:1], A[:0], np.stack([A, -A[::-1]])):
        want = gk.pdist(x, name, dtype="f4")
        assert_same(gk.pdist(convert(x), metric, out=np.empty_like(want)), want)


@pytest.mark.parametrize("radius", [-1, [1, 1, np.nan, 1], [1, 2], 1j])
def test_the_way_out_refuses_the_radii_that_the_kernels_do(radius):
    with pytest.raises((TypeError, ValueError)) as by_kernels:
        gk.within(A, A, radius)
    with pytest.raises(by_kernels.type, match=r"^within: "):
        gk.within(A, A, radius, cityblock)


def test_an_index_converts_what_has_no_kernel():
    objects = A.astype(object)
    index = gk.Index(objects)
    assert_same(index.nearest(objects, 2).distances, gk.nearest(A, A, 2).distances)
    assert_same(index.within(objects, 6).indices, gk.within(A, A, 6).indices)
    assert_same(index.count_within(None, objects[:, 2]), gk.count_within(None, A, A[:, 2]))
    with pytest.raises(TypeError, match=r"Index\.nearest: queries .* distances need real numbers"):
        index.nearest(A.astype(str))
