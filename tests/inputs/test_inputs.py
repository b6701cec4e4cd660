"""The kinds of argument that the functions take, and the route that each kind follows."""

import array
import ctypes
import gc
import inspect
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from processes import run_python
from samples import (
    CALLS,
    ONES,
    ROWS,
    SELECTIONS,
    A,
    assert_same,
    every_function,
    optional,
)

import gokern as gk
from gokern import _core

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


class Copying(ViaDLPack):
    """A producer that hands out copies, unless it obeys and is told not to."""

    obeys = True

    def __dlpack__(self, *, copy=None, **options):
        array = self.array if self.obeys and copy is False else self.array.copy()
        return array.__dlpack__(**options)


@pytest.mark.skipif(np.__version__.startswith("2.0"), reason="its DLPack views are read-only")
def test_an_out_by_dlpack_is_never_a_copy():
    out = Copying(np.zeros(2))
    gk.boolean_mask([1.0, 2.0], [1, 1], out=out)
    assert out.array.tolist() == [1, 2]
    out.obeys = False
    with pytest.raises(TypeError, match="out: a Copying cannot be written in place"):
        gk.boolean_mask([1.0, 2.0], [1, 1], out=out)


@pytest.mark.parametrize("option", [{"p": 1}, {"packed": True}], ids=str)
@pytest.mark.parametrize("kind", [TypeError, ValueError])
def test_an_option_that_the_metric_lacks_is_both_errors(option, kind):
    x = A.astype(np.uint8)
    for function, arguments in [(gk.pdist, [x]), (gk.nearest, [x, x, 1]), (gk.Index, [x])]:
        with pytest.raises(kind, match="cosine"):
            function(*arguments, "cosine", **option)


def test_a_first_call_looks_nothing_up():
    """Without a GIL, two threads would race to store it."""
    script = """
        import builtins, numpy as np, gokern as gk
        condition = gk.lazy(np.arange(3)) > 0
        builtins.__import__, original = None, builtins.__import__
        counts = gk.count_nonzero(condition), gk.count_nonzero([1])
        builtins.__import__ = original
        print(*counts)
    """
    assert run_python(script) == "2 1\n"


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
    for mask in (ROWS.astype(object), ROWS.astype("g"), np.ma.array(ROWS)):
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
    (lambda: gk.count_nonzero(A, [[0]]), TypeError, "axis must be an integer, not list"),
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
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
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
        lambda: gk.count_nonzero(A, [0, 1]),
        lambda: gk.cdist(A, A.T, max, fill=fill),
        lambda: gk.cdist(A, A, "l1", fill=fill),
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
