"""PyTorch tensors as arguments of the top-level functions."""

import pickle
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import gokern as gk
from gokern import _core, _fallbacks

X = torch.tensor([[0.0, 2, 0], [4, 0, 6], [0, 0, 1], [3, 5, 7]])
ROWS = torch.tensor([True, False, True, True])

CALLS = {
    "count_nonzero": lambda x: gk.count_nonzero(x, axis=0),
    "nonzero": lambda x: gk.nonzero(x)[1],
    "argwhere": lambda x: gk.argwhere(x, size=9),
    "flatnonzero": gk.flatnonzero,
    "boolean_mask": lambda x: gk.boolean_mask(x, x, size=9, fill_value=1),
    "boolean_scatter": lambda x: gk.boolean_scatter(x[:2], [0, 1, 1], fill_value=1),
    "cdist": lambda x: gk.cdist(x, x),
    "nearest": lambda x: gk.nearest(x, x, 2).distances,
    "batched_matmul": lambda x: gk.batched_matmul(x, x.T),
}
every_function = pytest.mark.parametrize("name", CALLS)

LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[1:, ::2],
    "expanded": lambda x: x[1].expand(2, 3),
}
DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


def assert_same(got, want):
    assert type(got) is torch.Tensor
    assert_close(got, want, rtol=0, atol=0)


@every_function
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tensor_gives_the_ndarrays_result_as_a_tensor(name, layout, monkeypatch):
    monkeypatch.delattr(_fallbacks, "run")
    for dtype in DTYPES[: -2 if name in ("cdist", "nearest") else None]:
        x = LAYOUTS[layout](X.to(getattr(torch, dtype), copy=True))
        assert_same(CALLS[name](x), torch.tensor(CALLS[name](x.numpy())))


def test_scalar_and_empty_results_are_tensors():
    assert_same(gk.count_nonzero(X), torch.tensor(7))
    assert_same(gk.batched_matmul(X[1], X[1]), torch.tensor(52.0))
    assert_same(gk.argwhere(X[:0]), torch.empty(0, 2, dtype=torch.int64))
    assert_same(gk.argwhere(X[1, 0]), torch.empty(1, 0, dtype=torch.int64))
    assert_same(gk.nearest(X, X).indices, torch.arange(4)[:, None])


@every_function
def test_inputs_and_results_stay_resizable(name):
    x = X.clone()
    result = CALLS[name](x)
    assert x.resize_(1000).numel() == result.resize_(1000).numel() == 1000


def test_a_tensor_is_read_where_it_lies(monkeypatch):
    addresses = []

    def run(name, library, /, a):
        addresses.append(a.data_ptr())
        return real_run(name, library, a)

    real_run = _core.run
    monkeypatch.setattr(_core, "run", run)
    views = [X.T, X.bfloat16()[1:], (X * 1j).conj()]
    assert [int(gk.count_nonzero(view)) for view in views] == [7, 6, 7]
    assert addresses == [view.data_ptr() for view in views]


def test_bfloat16_needs_no_ml_dtypes():
    code = """if True:
        import sys
        sys.modules["ml_dtypes"] = None
        import torch, gokern as gk
        x = torch.tensor([[1.5, -0.0], [0, 2]], dtype=torch.bfloat16)
        print(gk.count_nonzero(x), gk.boolean_mask(x, x, size=3, fill_value=0.25), sep="\\n")
        print(gk.batched_matmul(x, x)[0], gk.cdist(x, x)[0], sep="\\n")
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() == [
        "tensor(2)",
        "tensor([1.5000, 2.0000, 0.2500], dtype=torch.bfloat16)",
        "tensor([2.2500, 0.0000], dtype=torch.bfloat16)",
        "tensor([0.0000, 2.5000])",
    ]


def test_lazy_signs_are_honoured():
    conjugate = torch.tensor([1j]).conj()
    assert conjugate.is_conj() and conjugate.imag.is_neg()
    assert gk.boolean_mask(conjugate, [True]).tolist() == [-1j]
    assert gk.boolean_mask(conjugate.imag, [True]).tolist() == [-1]
    assert gk.batched_matmul(conjugate, conjugate.conj()).item() == 1
    with pytest.raises(ValueError, match="out is a lazily conjugated"):
        gk.boolean_mask(conjugate, [True], out=torch.tensor([0j]).conj())


def test_float8_is_copied_as_it_is_and_computed_as_float32():
    x = X.to(torch.float8_e4m3fn)
    assert gk.count_nonzero(torch.tensor([-0.0, 1]).to(x.dtype)) == 1
    selected = gk.boolean_mask(x, x, size=8, fill_value=0.5)
    assert selected.dtype == x.dtype
    assert selected.float().tolist() == [2, 4, 6, 1, 3, 5, 7, 0.5]
    assert_same(gk.batched_matmul(x, x.T), X @ X.T)
    with pytest.raises(TypeError, match=r"out is torch\.float8_e5m2"):
        gk.boolean_mask(x, ROWS, out=torch.empty(3, 3, dtype=torch.float8_e5m2))


def test_dtype_may_be_pytorchs_or_numpys():
    for dtype in (torch.float64, np.float64, "f8"):
        assert gk.cdist(X, X, dtype=dtype).dtype == torch.float64
        assert_same(gk.batched_matmul(X, X.T, dtype=dtype), (X @ X.T).double())


def test_one_tensor_makes_the_result_a_tensor_if_it_can_be():
    a = np.array(X.tolist())[::-1]
    assert_same(gk.boolean_mask(a, ROWS), X.double().flip(0)[ROWS])
    assert_same(gk.batched_matmul(a, X.T), (X.flip(0) @ X.T).double())
    for dtype in (str, object):
        labels = gk.boolean_mask(np.array(list("abcd"), dtype), ROWS)
        assert type(labels) is np.ndarray and labels.tolist() == ["a", "c", "d"]


def test_a_callable_metric_gives_tensors():
    def gap(u, v):
        return abs(u[0] - v[0])

    x, want = X.clone(), (X[:, :1] - X[:, 0]).abs()
    assert_same(gk.cdist(x, x.bfloat16(), gap, dtype=torch.float32), want)
    assert_same(gk.nearest(x, x, 1, gap).indices, torch.tensor([[0], [1], [0], [3]]))
    out = torch.zeros(4, 4).T
    assert gk.cdist(x, x, gap, out=out) is out
    assert_same(out, want)
    assert x.resize_(1000).numel() == 1000


def test_autograd_notices_that_out_was_written():
    weights, out = torch.ones(4, 4, requires_grad=True), torch.zeros(4, 4)
    loss = (weights * out).sum()
    assert gk.batched_matmul(X.tolist(), X.T.tolist(), dtype="f4", out=out) is out
    assert_same(out, X @ X.T)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode_and_a_default_device_change_nothing():
    with torch.inference_mode():
        out = torch.zeros(3, 3)
        assert_same(gk.boolean_mask(X.clone(), ROWS, out=out), X[ROWS])
    with torch.device("meta"):
        selected = gk.boolean_mask(X, ROWS, size=3, fill_value=1.0)
    assert_same(selected, X[ROWS])


def test_a_frozen_parameter_is_an_ordinary_tensor():
    assert_same(gk.boolean_mask(torch.nn.Parameter(X, requires_grad=False), ROWS), X[ROWS])


@every_function
def test_a_tensor_that_requires_grad_points_to_gokern_torch(name):
    advice = "pass a.detach" if name == "flatnonzero" else r"use gokern\.torch"
    with pytest.raises(TypeError, match=rf"{name}: \w+ requires grad: {advice}"):
        CALLS[name](X.clone().requires_grad_())


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_tangent_is_not_dropped_in_silence():
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level(), pytest.raises(TypeError, match=r"tangent: use gokern\.torch"):
        gk.cdist(forward_ad.make_dual(X, X), X)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_trace_does_not_record_a_constant():
    with pytest.raises(TypeError, match=r"trace .* use gokern\.torch"):
        # Recent releases have dropped the public name, but not the tracer.
        torch.jit._trace.trace(lambda x: gk.cdist(x, x), X)


def test_other_devices_and_layouts_are_refused():
    elsewhere = X.to("meta")
    with pytest.raises(ValueError, match="a is on the device meta, and gokern computes on the CPU"):
        gk.nonzero(elsewhere)
    for here in (X, X.tolist()):
        with pytest.raises(ValueError, match="XB is on the device meta, but XA is on cpu"):
            gk.cdist(here, elsewhere)
    with pytest.raises(TypeError, match="a is a sparse"):
        gk.nonzero(X.to_sparse())
    with pytest.raises(TypeError, match="XA is a tensor, but XB is a Dask array"):
        gk.cdist(X, da.ones((4, 3)))


def test_errors_are_those_of_ndarrays():
    with pytest.raises(MemoryError):
        gk.flatnonzero(X, size=2**46)
    with pytest.raises(OverflowError, match="fill_value"):
        gk.boolean_mask(X.byte(), ROWS, size=4, fill_value=-1)
    with pytest.raises(ValueError, match="fill_value"):
        gk.boolean_mask(X, ROWS, size=4, fill_value=[1, 2])
    with pytest.raises(ValueError, match="65 dimensions"):
        gk.count_nonzero(torch.ones([1] * 65))
    with pytest.raises(ValueError, match="out"):
        gk.cdist(X, X, out=torch.zeros(4).expand(4, 4))


class Wrapper(torch.Tensor):
    """As a DTensor is: its elements are those of another tensor."""

    @staticmethod
    def __new__(cls, inner):
        wrapper = torch.Tensor._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), inner.storage_offset(), dtype=inner.dtype
        )
        wrapper.inner = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return cls(function(*(getattr(x, "inner", x) for x in args), **kwargs or {}))


def test_a_tensor_that_does_not_hold_its_elements_is_refused():
    zeros = torch.zeros(1 << 12)
    for call in (
        gk.count_nonzero,
        lambda t: gk.count_nonzero(gk.lazy(t) > 0),
        lambda t: gk.boolean_scatter(1, torch.ones(t.shape), out=t),
        lambda t: gk.Index(t[None]),
    ):
        for attempt in (
            lambda f: f(Wrapper(zeros[1024:])),
            lambda f: torch.func.functionalize(lambda t: f(t[1024:]))(zeros),
            lambda f: torch.vmap(f)(zeros.view(2, -1)),
        ):
            with pytest.raises(TypeError, match="does not hold its elements"):
                attempt(call)


def test_what_a_masked_array_hides_is_false_beside_a_tensor():
    hidden = np.ma.array([0, 0, 0], mask=[0, 1, 0])
    assert gk.flatnonzero(gk.lazy(torch.ones(3)) > hidden).tolist() == [0, 2]


def test_an_index_of_tensors_gives_tensors_after_a_pickle():
    index = pickle.loads(pickle.dumps(gk.Index(torch.eye(3))))
    assert torch.equal(index.nearest([0, 1, 0]).indices, torch.tensor([1]))
