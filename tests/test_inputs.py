"""The kinds of argument that the functions take, and the route that each kind follows."""

import array
import ctypes
import gc
import importlib
import inspect
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gokern as gk
from gokern import _core, _fallback

A = np.array([[0.0, 2.0, 0.0], [4.0, 0.0, 6.0], [0.0, 0.0, 1.0], [3.0, 5.0, 7.0]])
ROWS = np.array([True, False, True, True])


def optional(name):
    """Import a package that a developer may lack, but CI must have."""
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)


def distances(a, b):
    return np.sqrt(((a[..., :, None, :] - b[..., None, :, :]) ** 2).sum(-1))


# For each function: a call on a matrix like A, and what it gives for A.
CALLS = {
    "count_nonzero": (lambda x: gk.count_nonzero(x, axis=0), np.count_nonzero(A, axis=0)),
    "nonzero": (lambda x: gk.nonzero(x)[1], np.nonzero(A)[1]),
    "argwhere": (lambda x: gk.argwhere(x), np.argwhere(A)),
    "flatnonzero": (lambda x: gk.flatnonzero(x), np.flatnonzero(A)),
    "boolean_mask": (lambda x: gk.boolean_mask(x, x), A[A != 0]),
    "boolean_scatter": (
        lambda x: gk.boolean_scatter(x, SPREAD),
        np.insert(A, 1, 0, axis=0),
    ),
    "cdist": (lambda x: gk.cdist(x, x), distances(A, A)),
    "nearest": (lambda x: gk.nearest(x, x, 2).distances, np.sort(distances(A, A))[:, :2]),
    "batched_matmul": (lambda x: gk.batched_matmul(x, ONES), A.sum(1, keepdims=True)),
}
SPREAD = np.array([True, False, True, True, True])
ONES = np.ones((3, 1), bool)
SELECTIONS = list(CALLS)[:6]
every_function = pytest.mark.parametrize("name", CALLS)


def assert_same(got, want):
    assert (type(got), got.dtype, got.shape) == (type(want), want.dtype, want.shape)
    assert_array_equal(got, want)


@pytest.fixture
def no_way_out(monkeypatch):
    def refuse(name, arguments):
        raise AssertionError(f"{name} took the way out")

    monkeypatch.setattr(_fallback, "run", refuse)


# Array-likes


class ViaArray:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


class ViaInterface:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


class ViaDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Subclass(np.ndarray):
    pass


VIEWS = {
    "buffer": memoryview,
    "ctypes": np.ctypeslib.as_ctypes,
    "__array__": ViaArray,
    "__array_interface__": ViaInterface,
    "dlpack": ViaDLPack,
    "subclass": lambda a: a.view(Subclass),
}
COPIES = {"list": np.ndarray.tolist, "tuple of rows": tuple}


@every_function
@pytest.mark.parametrize("kind", VIEWS | COPIES)
def test_an_array_like_gives_an_ndarray(name, kind, no_way_out):
    call, want = CALLS[name]
    got = call((VIEWS | COPIES)[kind](A.copy()))
    assert type(got) is np.ndarray and got.flags.writeable and got.dtype == want.dtype
    assert_allclose(got, want, rtol=1e-12)


@pytest.mark.parametrize("kind", VIEWS)
def test_an_array_like_is_not_copied(kind):
    view = VIEWS[kind](np.ones(1 << 20))
    gk.count_nonzero([1])  # imports the adapters
    tracemalloc.start()
    try:
        count = gk.count_nonzero(view)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 1 << 20
    assert peak < 1 << 20


def test_one_dimensional_buffers_and_scalars(no_way_out):
    assert gk.flatnonzero(bytearray(b"\0a\0b")).tolist() == [1, 3]
    assert gk.flatnonzero(memoryview(b"\0a\0b")[::-1]).tolist() == [0, 2]
    assert gk.flatnonzero(array.array("h", [0, 0, -1])).tolist() == [2]
    assert gk.flatnonzero(range(3)).tolist() == [1, 2]
    assert [gk.count_nonzero(x) for x in (0, 2.5, True, np.float32(0), [])] == [0, 1, 1, 0, 0]
    assert gk.boolean_mask(7, True).tolist() == [7]


def test_a_buffer_can_be_out():
    out = (ctypes.c_double * 2)()
    assert gk.boolean_mask([1.0, 2.0, 3.0], [1, 0, 1], out=out) is out
    assert list(out) == [1, 3]


def test_an_out_that_is_not_memory_is_refused():
    with pytest.raises(TypeError, match="boolean_mask: out: a list cannot be written"):
        gk.boolean_mask([1.0], [True], out=[0.0])
    with pytest.raises(ValueError, match="out is read-only"):
        gk.boolean_mask(np.ones(1, np.uint8), [True], out=memoryview(b"\0"))


def test_an_array_on_another_device_is_not_fetched():
    class OnGPU(ViaArray):
        def __dlpack__(self, **options):
            raise AssertionError("exported")

        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(ValueError, match=r"cdist: XB: .*device 0 .*CPU"):
        gk.cdist(A, OnGPU(A))


def test_what_dlpack_cannot_carry_comes_through_array():
    class Both(ViaArray, ViaDLPack):
        pass

    words = np.array(["a", "b"])
    assert gk.boolean_mask(Both(words), [False, True]).tolist() == ["b"]
    with pytest.raises(TypeError, match=r"boolean_mask: a: .*DLPack"):
        gk.boolean_mask(ViaDLPack(words), [False, True])


def test_a_ragged_list_is_named():
    with pytest.raises(ValueError, match=r"batched_matmul: b: .*inhomogeneous"):
        gk.batched_matmul(A, [[1], [2, 3]])


def test_no_optional_package_is_imported():
    code = (
        "import sys, gokern as gk; gk.cdist([[1]], [[2]]); gk.nonzero(['a']);"
        "print(*{'torch', 'dask', 'scipy', 'ml_dtypes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


# Plain ndarrays


def python_calls_within(call, x):
    """The Python functions that run beneath `call`."""
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        call(x)
    finally:
        sys.setprofile(None)
    return names[1:]


KERNEL_DTYPES = [*"?bBhHiIlLqQefdFD", "bfloat16", ">i2", ">f8", ">c8"]


@every_function
@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
def test_a_dtype_with_a_kernel_runs_no_python(name, dtype):
    x = A.astype(optional("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype)
    if x.dtype.kind == "c" and name in ("cdist", "nearest"):
        with pytest.raises(TypeError, match=f"{name}: .*complex"):
            CALLS[name][0](x)
    else:
        assert python_calls_within(CALLS[name][0], x) == []


@pytest.mark.parametrize("name", SELECTIONS)
@pytest.mark.parametrize("dtype", ["M8[s]", "m8[ns]", ">M8[D]"])
def test_times_are_selected_by_the_kernels(name, dtype):
    call, want = CALLS[name]
    x = A.astype(np.int64).astype(dtype)
    assert python_calls_within(call, x) == []
    assert_same(call(x), want.astype(np.int64).astype(dtype) if "boolean" in name else want)


@every_function
def test_a_memmap_runs_no_python_but_a_list_does(name, tmp_path):
    np.save(tmp_path / "a.npy", A)
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    call, want = CALLS[name]
    assert python_calls_within(call, mapped) == []
    assert type(call(mapped)) is np.ndarray
    assert_allclose(call(mapped), want, rtol=1e-12)
    assert "dispatch" in python_calls_within(call, A.tolist())


@pytest.mark.parametrize("dtype", ["S3", "U2", "U40", "g", "G", "V5", "u1,>f8", "(2,)i2,S1"])
def test_any_dtype_without_pointers_is_copied_by_the_kernels(dtype, no_way_out):
    a = np.zeros(4, dtype)
    a.view(np.uint8)[:] = np.arange(a.nbytes) % 4 == 0
    a.view(np.uint8)[:: a.itemsize] = [65, 66, 67, 68]
    selected = gk.boolean_mask(a, ROWS, size=4)
    assert selected.dtype is a.dtype
    zero = bytes(a.itemsize)
    assert selected.tobytes() == a[:1].tobytes() + a[2:].tobytes() + zero
    restored = gk.boolean_scatter(selected[:3], ROWS)
    assert restored.tobytes() == a[:1].tobytes() + zero + a[2:].tobytes()


def test_a_mask_without_a_kernel_leaves_the_array_on_the_kernels(no_way_out):
    for mask in (ROWS.astype(object), ROWS.astype("g"), np.where(ROWS, "x", ""), np.ma.array(ROWS)):
        assert_same(gk.boolean_mask(A, mask), A[ROWS])


def test_results_take_the_form_of_numpys():
    for options in ({}, {"axis": 0}, {"axis": (0,)}, {"keepdims": True}):
        for x in (A[0], np.ones(100_000)):
            assert type(gk.count_nonzero(x, **options)) is type(np.count_nonzero(x, **options))
    assert type(gk.batched_matmul(A[0], A[1])) is np.float64
    out = np.zeros(())
    assert gk.batched_matmul(A[1], A[1], out=out) is out and out == 52
    assert gk.argwhere(A).strides == np.argwhere(A).strides
    rows, columns = gk.nonzero(A)
    assert rows.base is columns.base and rows.flags.c_contiguous
    assert gk.nonzero(A[0])[0].flags.owndata
    assert type(gk.nearest(A, A)) is gk.Neighbors


@pytest.mark.parametrize("lookalike", ["i8", "m8[s]", "M8[ms]", "S8", "V8", "O"])
@pytest.mark.parametrize("dtype", ["M8[s]", "U2"])
def test_an_out_must_have_the_very_dtype(dtype, lookalike):
    a, out = np.ones(2, dtype=np.int64).astype(dtype), np.zeros(2, lookalike)
    before = out.tobytes()
    for function in (gk.boolean_mask, gk.boolean_scatter):
        with pytest.raises(TypeError, match=r"out is .* but the result is"):
            function(a, [True, True], out=out)
    assert out.tobytes() == before


def test_a_product_of_integers_does_not_go_into_times():
    with pytest.raises(TypeError, match="batched_matmul: out is timedelta64"):
        gk.batched_matmul([[1]], [[1]], out=np.zeros((1, 1), "m8[s]"))


@pytest.mark.parametrize("as_kind", [np.asarray, np.ma.array], ids=["kernels", "way out"])
@pytest.mark.parametrize(
    ("dtype", "fill_value"),
    [(">i4", 7), ("f2", np.inf), ("U3", "n/a"), ("M8[D]", "NaT"), ("i1,f4", (1, 2.5)), ("D", 1j)],
)
def test_fill_value_becomes_one_element(as_kind, dtype, fill_value):
    a, want = as_kind(np.zeros(1, dtype)), np.array([fill_value], dtype).tobytes()
    padded = gk.boolean_mask(a, [False], size=1, fill_value=fill_value)
    assert np.asarray(padded).tobytes() == want
    filled = gk.boolean_scatter(a[:0], [False], fill_value=fill_value)
    assert np.asarray(filled).tobytes() == want


# The way out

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
    assert gk.count_nonzero(x) == np.count_nonzero(x)
    if kind != "matrix":  # NumPy cannot count a matrix along an axis
        assert_same(gk.count_nonzero(x, 1), np.count_nonzero(x, 1))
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
    monkeypatch.setattr(_fallback, "_DISTANCES_PER_BLOCK", 12)
    assert gk.nearest(A, A, 2, gap).indices.tolist() == [[0, 2], [1, 3], [0, 2], [3, 1]]


# Dask


@pytest.fixture
def lazy():
    """Makes a Dask array in small, uneven chunks."""
    da = optional("dask.array")
    return lambda a: da.from_array(np.asarray(a), chunks=(3, 2, 2, 2)[: np.ndim(a)])


def assert_computes_to(got, want):
    assert got.dtype == want.dtype
    assert all(np.isnan(n) or n == m for n, m in zip(got.shape, want.shape, strict=True))
    computed = got.compute(scheduler="sync")
    assert (computed.dtype, computed.shape) == (want.dtype, want.shape)
    assert_allclose(computed, want, rtol=1e-12)


@every_function
def test_dask_input_is_not_computed_until_asked(name, lazy, no_way_out):
    reads = []
    x = lazy(A).map_blocks(lambda block: reads.append(block.size) or block, meta=A[:0, :0])
    call, want = CALLS[name]
    got = call(x)
    assert type(got) is type(x) and not any(reads)
    assert_computes_to(got, want)
    assert any(reads)


CUBE = np.random.default_rng(0).integers(0, 3, (4, 5, 3)).astype(float)
DASK_CASES = [
    (gk.count_nonzero, [CUBE], {}),
    (gk.count_nonzero, [CUBE], {"axis": (0, -1), "keepdims": True}),
    (gk.count_nonzero, [CUBE], {"axis": ()}),
    (gk.flatnonzero, [CUBE], {"size": 70, "fill_value": 5}),
    (gk.flatnonzero, [CUBE[:0]], {}),
    (gk.argwhere, [CUBE], {"size": 7}),
    (gk.argwhere, [np.array(1)], {}),
    (gk.boolean_mask, [CUBE, CUBE[0]], {"axis": -2}),
    (gk.boolean_mask, [CUBE, CUBE[0, :, 0]], {"axis": 1, "size": 6, "fill_value": 8}),
    (gk.boolean_mask, [CUBE, np.array(True)], {"axis": 1}),
    (gk.boolean_scatter, [CUBE, np.arange(6).reshape(2, 3)], {"axis": -3, "fill_value": 8}),
    (gk.cdist, [CUBE, CUBE[:1, :4]], {"p": 1, "w": [1, 2, 3], "dtype": np.float32}),
    (gk.cdist, [CUBE, CUBE[0]], {"metric": "seuclidean"}),
    (gk.cdist, [CUBE[0], CUBE[1]], {"metric": "mahalanobis", "VI": np.eye(3)}),
    (gk.batched_matmul, [CUBE[:, None], CUBE.transpose(0, 2, 1)], {"dtype": np.complex128}),
    (gk.batched_matmul, [CUBE[0, :, 0], CUBE], {}),
    (gk.batched_matmul, [CUBE[0, 0], CUBE[1, 0]], {}),
]


@pytest.mark.parametrize(("function", "arrays", "options"), DASK_CASES)
def test_dask_gives_what_numpy_input_gives(function, arrays, options, lazy):
    want = np.asarray(function(*arrays, **options))
    assert_computes_to(function(*map(lazy, arrays), **options), want)
    assert_computes_to(function(*arrays[:-1], lazy(arrays[-1]), **options), want)


def test_dask_neighbours_are_numbered_across_chunks(lazy):
    points = np.arange(21.0).reshape(7, 3)
    got = gk.nearest(lazy(CUBE * 9.1), lazy(points), 3)
    assert_computes_to(got.indices, gk.nearest(CUBE * 9.1, points, 3).indices)


def test_a_lazy_selection_can_be_counted_and_put_back(lazy):
    selection = gk.boolean_mask(lazy(A), ROWS)
    assert_computes_to(gk.count_nonzero(selection, 0), np.count_nonzero(A[ROWS], 0))
    assert_computes_to(gk.boolean_scatter(selection, ROWS), A * ROWS[:, None])
    with pytest.raises(ValueError, match=r"cdist: XA .*compute_chunk_sizes"):
        gk.cdist(selection, A)


def test_dask_errors_come_before_the_computation(lazy):
    with pytest.raises(gk.MaskError):
        gk.boolean_mask(lazy(A), ROWS[:3])
    with pytest.raises(ValueError, match="batched_matmul"):
        gk.batched_matmul(lazy(A), A)
    with pytest.raises(TypeError, match="out cannot be used with Dask"):
        gk.cdist(lazy(A), A, out=np.zeros((4, 4)))


# Arguments

BAD_CALLS = [
    (lambda: gk.nonzero(), TypeError, "missing required argument 'a'"),
    (lambda: gk.nonzero(A, 3), TypeError, r"at most 1 positional argument \(2 given"),
    (lambda: gk.nonzero(A, a=A), TypeError, "multiple values for argument 'a'"),
    (lambda: gk.cdist(A, A, q=1), TypeError, "unexpected keyword argument 'q'"),
    (lambda: gk.nonzero(A, size=-1), ValueError, "nonzero: size is -1"),
    (lambda: gk.argwhere(A, size=2.0), TypeError, "argwhere: size must be an integer, not float"),
    (lambda: gk.flatnonzero(A, size=2**63), ValueError, "size does not fit in int64"),
    (lambda: gk.flatnonzero(A, size=2**62), MemoryError, "too large"),
    (lambda: gk.nonzero(A, fill_value=0.5), TypeError, "fill_value must be an integer"),
    (lambda: gk.count_nonzero(A, [0]), TypeError, "axis must be an integer, not list"),
    (lambda: gk.count_nonzero(A, True), TypeError, "axis must be an integer, not bool"),
    (lambda: gk.count_nonzero(A, (0,) * 65), ValueError, "axis has 65 entries"),
    (lambda: gk.count_nonzero(A, 2), np.exceptions.AxisError, "count_nonzero: axis 2"),
    (lambda: gk.count_nonzero(A, keepdims=A), ValueError, "count_nonzero: keepdims: "),
    (lambda: gk.boolean_mask(A, ROWS, None), TypeError, "axis must be an integer, not NoneType"),
    (lambda: gk.boolean_mask(A, ROWS[1:]), gk.MaskError, "boolean_mask: .*mask"),
    (lambda: gk.boolean_mask(A, ROWS, fill_value="x"), ValueError, "boolean_mask: fill_value: "),
    (lambda: gk.boolean_mask(A, ROWS, fill_value=[1, 2]), ValueError, "fill_value: .*sequence"),
    (lambda: gk.boolean_scatter(np.uint8([1]), [1], fill_value=-1), OverflowError, "fill_value"),
    (lambda: gk.cdist(A, A, 2), TypeError, "metric must be a name or a function, not int"),
    (lambda: gk.cdist(A, A, "l1\0"), ValueError, "null character"),
    (lambda: gk.cdist(A, A, p="2"), TypeError, "cdist: p: "),
    (lambda: gk.cdist(A, A, dtype="nonsense"), TypeError, "cdist: dtype: .*nonsense"),
    (lambda: gk.nearest(A, A, 1.0), TypeError, "nearest: k must be an integer"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS)
def test_a_bad_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@every_function
def test_the_signature_is_true(name):
    function = getattr(gk, name)
    arrays = {"mask": ROWS | True, "b": ONES}
    # Built anew, the keywords are not the interned strings that the extension tries first.
    options, required = {}, []
    for key, parameter in inspect.signature(function).parameters.items():
        if parameter.default is parameter.empty:
            required.append(arrays.get(key, A))
        value = required[-1] if parameter.default is parameter.empty else parameter.default
        options["".join(list(key))] = value
    assert_array_equal(function(**options), function(*required))


def test_no_call_leaks_or_steals_a_reference():
    words, out, objects = np.array(["a", "b", "c", "d"]), np.zeros((4, 4)), A.astype(object)
    big, fill = np.ones(1 << 16, bool), "".join(["n", "o"])
    calls = [
        *(lambda call=call, x=x: call(x) for call, _ in CALLS.values() for x in (A, ViaArray(A))),
        *(call for call, _, _ in BAD_CALLS),
        lambda: gk.count_nonzero(A),
        lambda: gk.count_nonzero(big),
        lambda: gk.nonzero(big, size=1),
        lambda: gk.boolean_mask(words, objects[:, 0], size=4, fill_value=fill),
        lambda: gk.boolean_mask(words, ROWS, out=out),
        lambda: gk.boolean_mask(objects, ROWS),
        lambda: gk.cdist(A, A, out=out, dtype=out.dtype),
        lambda: _core.plan("nearest", None, A, A),
    ]
    watched = [A, ROWS, words, words.dtype, out, objects, big, fill, gk.Neighbors, NotImplemented]
    watched += [A.dtype, np.dtype(np.int64)]

    def references_after(rounds):
        for call in calls * rounds:
            try:
                call()
            except (TypeError, ValueError, OverflowError, MemoryError):
                continue
        gc.collect()
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return [sys.getrefcount(x) for x in watched], sys.getallocatedblocks()

    counts, blocks = references_after(300)  # fills the caches
    later_counts, later_blocks = references_after(300)
    assert_allclose(later_counts, counts, atol=10)
    assert later_blocks - blocks < 150
