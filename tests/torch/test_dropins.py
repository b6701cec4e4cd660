"""gokern.torch on the inputs that trip PyTorch, on those that it leaves to PyTorch, and in
forked workers."""

import doctest
import math
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from calls import ROWS, Tagged, clusters, everything, gradients, inputs
from spying import allocated, kernels_run
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor

import gokern as gk
import gokern.torch as gt
from gokern.torch._installation import NATIVE_MODULE
from gokern.torch._patching.patch import OPERATORS

X = torch.tensor([[0.0, 2, 0], [4, 0, 6], [0, 0, 1], [3, 5, 7]])


# Without the native module, patch() reaches little. test_versions.py checks where that loads.
pytestmark = pytest.mark.filterwarnings("ignore:patch. leaves")


@pytest.fixture(params=["imported", "patched"] if NATIVE_MODULE else ["imported"])
def api(request):
    """Both ways in: the module's functions, and PyTorch's under patch()."""
    if request.param == "imported":
        yield gt
    else:
        with gt.patch(only=OPERATORS):
            yield torch


def test_importing_gokern_leaves_torch_alone():
    code = "import gokern, sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("rows", [25, 26])
@pytest.mark.parametrize("mode", ["use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"])
def test_cdist_and_its_gradient_hold_far_from_the_origin(api, rows, mode):
    x = torch.full((rows, 1), 70000.0, requires_grad=True)
    result = api.cdist(x, torch.tensor([[70003.0]]), compute_mode=mode)
    result.sum().backward()
    assert (result == 3).all() and (x.grad == -1).all()
    assert (torch.vmap(api.cdist)(x[None], x[None] + 3) == 3).all()


@pytest.mark.parametrize("offset", [0, 1000])
def test_cdist_of_points_with_themselves_is_accurate(api, offset):
    x = (inputs([(200, 64)])[0] + offset).float()
    want = (x.double()[:, None] - x.double()).norm(dim=-1)
    assert_close(api.cdist(x, x).double(), want, rtol=1e-5, atol=0)


@pytest.mark.parametrize(("dtype", "at"), [(torch.float16, 300), (torch.bfloat16, 200)])
def test_half_points_give_half_distances(api, dtype, at):
    x = torch.full((26, 1), at, dtype=dtype, requires_grad=True)
    result = api.cdist(x, torch.tensor([[at + 1]], dtype=dtype))
    result.sum().backward()
    assert_close(result, torch.ones_like(x))
    assert_close(x.grad, -torch.ones_like(x))


def test_chebyshev_keeps_nan(api):
    assert api.cdist(torch.tensor([[math.nan, 1]]), torch.zeros(1, 2), math.inf).isnan()


def test_any_true_byte_counts_once(api):
    flags = torch.tensor([2, 0, 255, 128, 1], dtype=torch.uint8).view(torch.bool)
    assert api.count_nonzero(flags) == 4
    assert api.nonzero(flags).flatten().tolist() == [0, 2, 3, 4]


def test_subnormals_count_under_flush_to_zero(api):
    x = torch.tensor([1, 2, 3], dtype=torch.int32).view(torch.float32)
    torch.set_flush_denormal(True)
    try:
        assert api.count_nonzero(x) == len(api.nonzero(x)) == len(api.argwhere(x)) == 3
    finally:
        torch.set_flush_denormal(False)


def test_a_broadcast_operand_is_not_copied():
    a, b = torch.ones(256, 32, 1, 64), torch.ones(32, 64, 64)
    assert allocated(lambda: gt.matmul(a, b)) == 256 * 32 * 64 * 4


def test_a_count_allocates_only_its_result(api):
    flags = torch.ones(20, 108, 192, dtype=torch.bfloat16).mT
    assert allocated(lambda: api.count_nonzero(flags, (1, 2))) == 20 * 8


@pytest.mark.parametrize("name", ["matmul", "bmm"])
def test_out_may_be_an_operand(api, name):
    a = torch.tensor([[[1.0, 2], [3, 4]]])
    version = a._version
    assert getattr(api, name)(a, a, out=a) is a
    assert a.tolist() == [[[7, 10], [15, 22]]] and a._version > version


@pytest.mark.parametrize(
    "shapes", [[(70, 70), (70, 70)], [(70, 70), (70,)], [(70, 70), (2, 70, 70)], [(2, 3, 9, 9)] * 2]
)
def test_so_it_may_for_any_ranks(api, shapes):
    a, b = inputs(shapes)
    want = a @ b
    assert_close(api.matmul(a, b, out=b), want)


def test_an_empty_out_is_resized(api):
    assert_close(api.matmul(X, X[0], out=torch.empty(0)), X @ X[0])
    assert_close(api.matmul(X, X.T, out=torch.empty(0)), X @ X.T)
    assert_close(api.nonzero(X, out=torch.empty(0, dtype=torch.int64)), X.nonzero())


def test_results_and_inputs_stay_resizable():
    x = X.clone()
    assert gt.nonzero(x).resize_(99).shape == x.resize_(99).shape


def test_lazy_signs_are_honoured(api):
    z = torch.tensor([[1j]]).conj()
    assert api.masked_select(z.imag, torch.tensor(True)).item() == -1
    assert api.matmul(z, torch.tensor([[1j]])).item() == 1
    assert api.cdist(z.imag, torch.ones(1, 1)).item() == 2
    assert api.count_nonzero(z) == 1


def test_a_lazy_sign_costs_a_count_no_copy():
    z = torch.ones(1000, dtype=torch.complex64).conj()
    assert allocated(lambda: gt.count_nonzero(z)) == 8


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_tensors_without_a_kernel_go_to_pytorch():
    meta = X.to("meta")
    with kernels_run() as names:
        assert_close(gt.matmul(X.to_sparse(), X.T), X @ X.T)
        nested = torch.nested.nested_tensor([X, X[1:]])
        assert gt.bmm(nested, nested.transpose(1, 2)).is_nested
        assert gt.cdist(meta, meta).shape == (4, 4)
        assert gt.boolean_mask(meta, ROWS.to("meta"), size=2).shape == (2, 3)
        assert gt.boolean_mask(X.to(torch.float8_e4m3fn), ROWS).float().equal(X[ROWS])
    assert names == []


def test_a_subclass_keeps_its_type_and_its_gradients():
    plain = inputs([(4, 3), (5, 3)], grad=True)
    results, want = everything(*(x.as_subclass(Tagged) for x in plain)), everything(*plain)
    assert all(type(result) is Tagged for result in results)
    assert_close(results, want)
    assert_close(gradients(results, plain), gradients(want, plain))


def test_a_subclass_reaches_the_kernels_where_pytorch_would_be_wrong(api):
    queries, points = clusters()
    tagged = queries.as_subclass(Tagged)
    with kernels_run() as names:
        found, lengths = gt.nearest(tagged, points), api.cdist(tagged, points)
    assert names == ["nearest", "cdist"] and type(lengths) is Tagged
    assert found.indices.flatten().tolist() == lengths.argmin(1).tolist() == list(range(400))
    with pytest.raises(gk.MaskError, match="3 true"):
        gt.boolean_scatter(torch.ones(2).as_subclass(Tagged), ROWS)


def test_a_subclass_may_give_pytorchs_functions_its_own_meaning():
    class Logarithms(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function is torch.matmul:
                return "its own"
            return super().__torch_function__(function, types, args, kwargs)

    assert gt.matmul(X.as_subclass(Logarithms), X.T) == "its own"


def test_a_wrapper_of_other_tensors_gets_accurate_decompositions():
    queries, points = (TwoTensor(x, x.clone()) for x in clusters())
    with kernels_run() as names:
        found, lengths = gt.nearest(queries, points), gt.cdist(queries, points)
    assert names == []
    assert found.indices.a.flatten().tolist() == lengths.a.argmin(1).tolist() == list(range(400))
    with pytest.raises(RuntimeError, match="an entry for each true element"):
        gt.boolean_scatter(TwoTensor(torch.ones(2), torch.ones(2)), ROWS)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: X.to("meta"),
        X.to_sparse,
        X.to_sparse_csr,
        X.to_mkldnn,
        lambda: X.to(torch.float8_e4m3fn),
        lambda: X.to(torch.complex32),
        lambda: torch.nested.nested_tensor([X, X[1:]]),
        lambda: torch._efficientzerotensor(3),
        lambda: torch._to_functional_tensor(X),
        lambda: (X * 1j).conj(),
        lambda: X.clone().requires_grad_(),
    ],
)
def test_nonzero_does_as_pytorch_on_unusual_tensors(make):
    def outcome(function):
        try:
            return function(make()).tolist()
        except RuntimeError as error:
            return type(error)

    assert outcome(gt.nonzero) == outcome(torch.nonzero)


def test_parameters_and_inference_tensors_reach_the_kernels():
    with kernels_run() as names:
        gt.matmul(torch.nn.Parameter(X), X.T)
        with torch.inference_mode():
            gt.nonzero(X + 1)
        with torch.device("meta"):
            assert gt.count_nonzero(X).item() == 7
    assert names == ["batched_matmul", "argwhere", "count_nonzero"]


def test_a_dispatch_mode_sees_the_calls():
    first, second = inputs([(4, 3), (5, 3)]), inputs([(4, 3), (5, 3)], seed=1)
    graph = make_fx(lambda x, y: (gt.cdist(x, y), gt.nonzero(x > 0)))(*first)
    assert_close(graph(*second), (gt.cdist(*second), gt.nonzero(second[0] > 0)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_autocast_chooses_the_dtypes(dtype):
    x = X.to(dtype, copy=True).requires_grad_()

    def run(module):
        with torch.autocast("cpu"):
            results = module.matmul(x, x.T), module.bmm(x[None], x.T[None]), module.cdist(x, x)
        return results, torch.autograd.grad(sum(result.sum() for result in results), x)

    want = run(torch)
    assert_close(run(gt), want)
    with gt.patch():
        assert_close(run(torch), want)
    with torch.autocast("cpu"):
        assert_close(gt.batched_matmul(x, x.T), x @ x.T)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("count_nonzero", (X, 2)),
        ("count_nonzero", (X, (0, -2))),
        ("count_nonzero", (X, 0.5)),
        ("nonzero", ([1, 0],)),
        ("masked_select", (X, X)),
        ("masked_select", (X, ROWS)),
        ("cdist", (X, X.T)),
        ("cdist", (X, X[0])),
        ("cdist", (X, X.double())),
        ("cdist", (X.int(), X.int())),
        ("cdist", (X, X, -1)),
        ("cdist", (X, X, 2, "fast")),
        ("matmul", (X, X)),
        ("matmul", (X, X[0, 0])),
        ("matmul", (X, X.T.double())),
        ("matmul", (X.bool(), X.T.bool())),
        ("bmm", (X, X.T)),
        ("bmm", (X[None], X.T.expand(2, 3, 4))),
    ],
)
def test_errors_are_pytorchs(name, args):
    with pytest.raises((RuntimeError, IndexError, TypeError, ValueError)) as want:
        getattr(torch, name)(*args)
    with pytest.raises(want.type):
        getattr(gt, name)(*args)
    with gt.patch(), pytest.raises(want.type):
        getattr(torch, name)(*args)


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: gt.boolean_mask(x, ROWS[:2]), gk.MaskError, "mask"),
        (lambda x: gt.boolean_mask(x, ROWS, 2), IndexError, "axis 2"),
        (lambda x: gt.boolean_mask(x, ROWS, size=-1), ValueError, "size"),
        (lambda x: gt.boolean_mask(x, ROWS, out=torch.empty(2, 3)), ValueError, "out"),
        (lambda x: gt.boolean_scatter(x, ROWS), gk.MaskError, "3 true"),
        (lambda x: gt.nearest(x, x, 5), ValueError, "k"),
        (lambda x: gt.nearest(x, x, metric=len), TypeError, "metric"),
        (lambda x: gt.nearest(x, x, compute_mode="fast"), ValueError, "compute_mode"),
        (lambda x: gt.batched_matmul(x, x), ValueError, "3 != 4"),
        (lambda x: gt.batched_matmul(x, x.T, out=torch.empty(4, 4).int()), TypeError, "out"),
        (lambda x: gt.differentiable_count(x, scale=0), ValueError, "scale"),
        (lambda x: gt.differentiable_count(x, 2), IndexError, "dim"),
        (lambda x: gt.differentiable_count(x * 1j), TypeError, "real"),
    ],
)
def test_the_other_functions_name_the_fault(call, error, words, grad):
    with pytest.raises(error, match=words):
        call(X.clone().requires_grad_(grad))


def test_the_hidden_elements_of_a_masked_array_are_never_used():
    hiding = np.ma.array([1, 1, 0, 1], mask=[0, 1, 0, 0])
    assert gt.boolean_mask(X, hiding).equal(X[[0, 3]])
    with pytest.raises(TypeError, match="masked array"):
        gt.nearest(X[:, :1], hiding[:, None])


class Distances(torch.utils.data.Dataset):
    """Each item is a result, and the threads that computing it started."""

    def __init__(self):
        self.points = inputs([(1500, 32)])[0]

    def __len__(self):
        return 4

    def __getitem__(self, i):
        gt.count_nonzero(X)  # a child's first call starts a runtime, with that runtime's threads
        before = len(os.listdir("/proc/self/task"))
        with gt.patch():
            result = gt.cdist(self.points, self.points)[torch.arange(1500) == i]
        return result, len(os.listdir("/proc/self/task")) - before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_give_the_same_results_on_one_thread_each(set_threads):
    set_threads(16)
    dataset = Distances()
    want = [dataset[i][0] for i in range(4)]
    loader = torch.utils.data.DataLoader(
        dataset, None, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    results, started = zip(*loader, strict=True)
    assert_close(list(results), want, rtol=0, atol=0)
    assert max(started) < 4  # Go may add one or two of its own; a pool would add 15


PUBLIC = {name: getattr(m, name) for m in (gt, gt.linalg) for name in m.__all__ if name != "linalg"}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstrings_examples_hold(name):
    (examples,) = (
        test
        for test in doctest.DocTestFinder().find(PUBLIC[name], extraglobs={"torch": torch})
        if test.examples
    )
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


def test_axis_is_an_alias_of_dim():
    x = torch.ones(2, 3).tril()
    assert torch.equal(gt.count_nonzero(x, axis=1), torch.count_nonzero(x, axis=1))
    with pytest.raises(TypeError, match="not both"):
        gt.count_nonzero(x, 0, axis=1)


def test_a_tensor_of_dims_is_a_type_error():
    with pytest.raises(TypeError):
        gt.count_nonzero(torch.ones(2, 3), torch.tensor([0, 1]))


def test_nonzero_static_fills_out():
    out = torch.zeros(2, 1, dtype=torch.int64)
    assert gt.nonzero_static(torch.tensor([0, 5]), size=2, out=out) is out
    assert out.tolist() == [[1], [-1]]


def test_fx_records_pytorchs_cdist():
    x = torch.eye(3)
    traced = torch.fx.symbolic_trace(lambda x: gt.cdist(x, x, 1))
    assert torch.equal(traced(x), torch.cdist(x, x, 1))
