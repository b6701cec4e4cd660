"""What is no array, what is no mask, and masked arrays: the right result or a plain error."""

import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import CALLS, ROWS, A, every_function, optional

import gokern as gk
from gokern import _fallbacks

X = np.array([10, 20, 30, 40])

NOT_ARRAYS = {
    "generator": lambda: (n > 15 for n in X),
    "map": lambda: map(bool, X),
    "function": lambda: lambda n: n > 15,
    "dict": lambda: {"x": [1, 2]},
    "dict_values": lambda: {"x": 1}.values(),
    "set": lambda: {1, 2},
    "object": object,
    "csr_array": lambda: optional("scipy.sparse").csr_array(A),
    "dok_matrix": lambda: optional("scipy.sparse").dok_matrix(A),
    "LazyFrame": lambda: optional("polars").LazyFrame(A),
}


@every_function
@pytest.mark.parametrize("kind", NOT_ARRAYS)
def test_what_is_no_array_is_refused_by_its_type(name, kind):
    with pytest.raises(TypeError, match=rf"{name}: \w+: .*\b{kind} is not an array") as raised:
        CALLS[name][0](NOT_ARRAYS[kind]())
    assert ("toarray()" in str(raised.value)) == (kind in ("csr_array", "dok_matrix"))
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), ValueError)


@pytest.mark.parametrize(
    ("key", "call"),
    [
        ("mask", lambda x: gk.boolean_mask(X, x)),
        ("mask", lambda x: gk.boolean_scatter(X[:1], x)),
        ("XB", lambda x: gk.cdist(A, x)),
        ("w", lambda x: gk.cdist(A, A, w=x)),
        ("VI", lambda x: gk.cdist(A, A, "mahalanobis", VI=x)),
        ("points", lambda x: gk.nearest(A, x)),
        ("b", lambda x: gk.batched_matmul(A, x)),
    ],
)
@pytest.mark.parametrize("kind", ["generator", "function", "csr_array"])
def test_it_is_refused_as_any_argument(key, call, kind):
    with pytest.raises(TypeError, match=rf"{key}: .*\b{kind} is not an array"):
        call(NOT_ARRAYS[kind]())


def test_none_is_no_array():
    with pytest.raises(TypeError, match=r"mask: .*NoneType is not an array"):
        gk.boolean_mask(X, None)


def test_pythons_numbers_and_real_object_arrays_are_arrays():
    assert [gk.count_nonzero(x) for x in (2**100, Fraction(0), Decimal(3))] == [1, 0, 1]
    assert gk.boolean_mask(np.array({"x": 1}), True).tolist() == [{"x": 1}]
    assert gk.boolean_mask([{}, None], [True, False]).tolist() == [{}]


# Masks

NOT_MASKS = {
    "one string": "x > 15",
    "bytes": b"\0\0\1\1",
    "strings": ["False", "False", "True", "True"],
    "fixed strings": np.array(["False", "False", "True", "True"]),
    "byte strings": np.array([b"0", b"0", b"1", b"1"]),
    "StringDType": np.array(["False", "False", "True", "True"], np.dtypes.StringDType()),
    "string objects": np.array(["False", "False", "True", "True"], object),
    "records": np.zeros(4, "?,?"),
    "NaN among bools": [False, np.nan, True, True],
    "NaN among objects": np.array([False, np.nan, True, True], object),
    "None": [False, None, True, True],
    "masked strings": np.ma.array(["False", "False", "True", "True"]),
}


@pytest.mark.parametrize("kind", NOT_MASKS)
@pytest.mark.parametrize("x", [X, X.tolist(), X.astype(object)], ids=["array", "list", "objects"])
def test_a_mask_of_anything_but_bools_or_numbers_is_refused(kind, x):
    for function in (gk.boolean_mask, gk.boolean_scatter):
        with pytest.raises(TypeError, match="mask: a mask holds bools or numbers"):
            function(x, NOT_MASKS[kind])


def test_objects_that_are_bools_or_numbers_are_a_mask(no_way_out):
    mask = np.array([np.False_, 0.0, Fraction(1, 2), 2**100], object)
    assert gk.boolean_mask(X, mask).tolist() == [30, 40]
    assert gk.boolean_mask(X, [0.0, np.nan, 0.0, 1.0]).tolist() == [20, 40]


# Objects as coordinates


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "hamming"])
def test_objects_that_are_numbers_have_distances(metric):
    optional("scipy")
    assert_allclose(gk.cdist(A.astype(object), A, metric), gk.cdist(A, A, metric), atol=1e-12)


@pytest.mark.parametrize(
    "rows",
    [
        [["1", "2"]],
        [[None, 2]],
        np.array([["1", 2]], object),
        np.array([[1j, 2]], object),
        np.ma.array([[1j, 2]]),
        np.array([[1j, 2]], "G"),
        np.array([[1, 2]], "m8[s]"),
        np.zeros((1, 2), "f8,f8"),
    ],
    ids=repr,
)
def test_what_is_no_real_number_has_none(rows):
    optional("scipy")
    for call in (
        lambda: gk.cdist(rows, [[1, 2]], "cosine"),
        lambda: gk.nearest([[1, 2]], rows, metric="cosine"),
        lambda: gk.cdist([[1, 2]], [[1, 2]], w=rows[0]),
    ):
        with pytest.raises(TypeError, match="distances need real numbers"):
            call()


# Options


@pytest.mark.parametrize("kind", ["kernels", "way out", "dask"])
def test_axes_may_be_a_list(kind):
    a = np.arange(24).reshape(2, 3, 4) % 3
    x = a.astype(object) if kind == "way out" else a
    x = optional("dask.array").from_array(a, 2) if kind == "dask" else x
    for axes in ([0, 1], [-1], [2, 0, 1], []):
        assert_array_equal(gk.count_nonzero(x, axes), np.count_nonzero(a, tuple(axes)))


def test_a_callable_metric_gets_the_other_keywords():
    optional("scipy")

    def gap(u, v, scale=1, mask=None):
        assert mask in (None, "all")
        return scale * np.hypot(*(u - v))

    assert gk.cdist([[0, 0]], [[3, 4]], gap, scale=2, mask="all").tolist() == [[10]]
    assert gk.cdist([[[0, 0]]], [[3, 4]], scale=3, metric=gap).tolist() == [[[15]]]
    lazy = optional("dask.array").zeros((1, 2))
    scaled = [gk.cdist(lazy, [[3, 4]], gap, scale=scale) for scale in (1, 2)]
    assert (scaled[0] + scaled[1]).compute().tolist() == [[15]]
    with pytest.raises(TypeError, match="unexpected keyword argument 'scale'"):
        gk.cdist(A, A, "euclidean", scale=2)


@pytest.mark.parametrize("shape", [(3,), (3, 3), (1 << 20,)])
def test_a_product_has_numpys_type_among_the_two_of_64_bits(shape):
    for first, second in ["qq", "ql", "lq", "ll", "qi", "Iq", "QB", "LQ", "LL", "Qb"]:
        a, b = np.ones(shape, first), np.ones(shape, second)
        assert gk.batched_matmul(a, b).dtype.type is np.matmul(a, b).dtype.type
    for dtype in "ql":
        a = np.ones(shape, "q")
        assert gk.batched_matmul(a, a, dtype=dtype).dtype.type is np.dtype(dtype).type


@pytest.mark.kernels
def test_jensen_shannon_of_the_smallest_number_is_about_zero():
    for a, b in [([0, 1], [5e-324, 1]), ([5e-324, 1], [0, 1]), ([5e-324, 1], [5e-324, 1])]:
        assert 0 <= gk.cdist([a], [b], "jensenshannon")[0, 0] < 1e-150


@pytest.mark.parametrize("function", [gk.cdist, gk.nearest])
def test_an_unknown_metric_is_answered_with_those_that_work(function, draw):
    rows = draw.rng.random((9, 2))
    with pytest.raises(ValueError, match="choose from") as raised:
        function(rows, rows, metric="nearness")
    choices = str(raised.value).partition("choose from ")[2].split(", ")
    assert "cosine" in choices and ("mahalanobis" in choices) == (function is gk.cdist)
    for metric in choices:
        function(rows, rows, metric=metric)


def test_p_chooses_minkowski_over_the_default_metric_only():
    assert_array_equal(gk.cdist(A, A, "euclidean", p=1), gk.cdist(A, A, "cityblock"))
    with pytest.raises(ValueError, match="p belongs to the minkowski metric"):
        gk.cdist(A, A, "cityblock", p=1)


@pytest.mark.parametrize("x", [A, A.astype("g")], ids=["kernels", "way out"])
def test_an_error_of_two_kinds_is_caught_as_either(x):
    optional("scipy")
    for kind in (TypeError, ValueError):
        with pytest.raises(kind, match=r"cdist: out .*int64"):
            gk.cdist(x, x, out=np.zeros((4, 4), np.int64))
    for kind in (OverflowError, ValueError):
        with pytest.raises(kind, match="nonzero: fill_value does not fit in int64"):
            gk.nonzero(x, size=9, fill_value=2**63)


def test_a_dtype_without_a_kernel_is_named():
    with pytest.raises(TypeError, match="dtype must be float32 or float64, not 'U3'"):
        gk.cdist(A, A, dtype="U3")


# What an adapter lacks


def test_an_operation_or_option_that_the_way_out_lacks_is_named(monkeypatch):
    objects = A.astype(object)
    monkeypatch.setattr(_fallbacks.selection, "boolean_mask", lambda a, mask: len(a))
    assert gk.boolean_mask(objects, ROWS, axis=0, size=None) == 4
    with pytest.raises(NotImplementedError, match=r"boolean_mask: size= cannot .*np\.asarray"):
        gk.boolean_mask(objects, ROWS, size=2)
    monkeypatch.delattr(_fallbacks.selection, "boolean_mask")
    with pytest.raises(NotImplementedError, match=r"boolean_mask does not take .*np\.asarray"):
        gk.boolean_mask(objects, ROWS)
