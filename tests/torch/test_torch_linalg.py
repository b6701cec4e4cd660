"""gokern.torch.linalg against torch.linalg, and tensors in gokern.linalg."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import gokern as gk
import gokern.torch as gt
from gokern.torch._operators import matrices


def symmetric(a):
    return a @ a.mT + torch.eye(a.shape[-1], dtype=a.dtype)


def free_of_signs(result):
    return result.eigenvalues, result.eigenvectors**2


# Each takes a module and (2, 3, 3) matrices.
CALLS = {
    "solve": lambda m, a: m.solve(a, a.mT[..., :2].sin()),
    "solve vectors": lambda m, a: m.solve(a, a[..., 0].cos()),
    "solve one vector": lambda m, a: m.solve(a, a[0, 0]),
    "solve shared": lambda m, a: m.solve(a[0], a.cos()),
    "solve right": lambda m, a: m.solve(a, a[0, :1].cos(), left=False),
    "inv": lambda m, a: m.inv(a),
    "det": lambda m, a: m.det(a),
    "slogdet": lambda m, a: m.slogdet(a).sign * m.slogdet(a).logabsdet,
    "cholesky": lambda m, a: m.cholesky(symmetric(a)),
    "cholesky upper": lambda m, a: m.cholesky(symmetric(a), upper=True),
    "eigh": lambda m, a: free_of_signs(m.eigh(symmetric(a))),
    "eigh upper": lambda m, a: free_of_signs(m.eigh(symmetric(a), "U")),
    "eigvalsh": lambda m, a: m.eigvalsh(symmetric(a)),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def draw(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(1))


def total(result):
    return sum(x.sin().sum() for x in (result if isinstance(result, tuple) else [result]))


def with_gradient(function, a):
    a = a.clone().requires_grad_()
    result = function(a)
    return result, torch.autograd.grad(total(result), a)


@pytest.fixture
def kernels(monkeypatch):
    """The names of those that have run."""
    names, run = [], matrices.run
    monkeypatch.setattr(matrices, "run", lambda name, *args: names.append(name) or run(name, *args))
    return names


@every_call
def test_values_and_gradients_are_pytorchs(call, kernels):
    a = draw(2, 3, 3)
    assert_close(call(gt.linalg, a.float()), call(torch.linalg, a.float()), rtol=1e-3, atol=1e-4)
    assert kernels
    assert_close(*(with_gradient(lambda a, m=m: call(m, a), a) for m in (gt.linalg, torch.linalg)))


@every_call
def test_first_and_second_derivatives(call):
    a = draw(2, 3, 3).requires_grad_()
    options = {"check_batched_grad": True, "fast_mode": True}
    assert gradcheck(lambda a: call(gt.linalg, a), a, check_forward_ad=True, **options)
    assert gradgradcheck(lambda a: call(gt.linalg, a), a, check_fwd_over_rev=True, **options)


@every_call
def test_vmap_and_its_gradients(call, kernels):
    def transformed(module):
        mapped = torch.vmap(lambda a: call(module, a), 2)
        gradients = torch.vmap(torch.func.grad(lambda a: total(call(module, a))), 2)
        return mapped(draw(2, 3, 5, 3)), gradients(draw(2, 3, 5, 3))

    got = transformed(gt.linalg)
    assert 0 < len(kernels) < 10
    want = [with_gradient(lambda a: call(torch.linalg, a), a) for a in draw(2, 3, 5, 3).unbind(2)]
    assert_close(got[1], torch.stack([gradient for _, (gradient,) in want]))
    assert_close(total(got[0]), sum(total(result) for result, _ in want).detach())


@pytest.mark.parametrize(("backend", "dynamic"), [("inductor", False), ("aot_eager", True)])
def test_all_compile_into_one_graph(backend, dynamic, kernels):
    def model(a, module=gt.linalg):
        return sum(total(call(module, a)) for call in CALLS.values())

    torch.compiler.reset()
    compiled, a = (
        torch.compile(model, backend=backend, dynamic=dynamic, fullgraph=True),
        draw(2, 3, 3),
    )
    assert_close(with_gradient(compiled, a), with_gradient(lambda a: model(a, torch.linalg), a))
    assert {"solve", "inv", "det", "slogdet", "cholesky", "eigh"} <= set(kernels)


def test_an_exported_model_runs_without_gokern():
    class Model(torch.nn.Module):
        def forward(self, a):
            return [call(gt.linalg, a) for call in CALLS.values()]

    program = torch.export.export(Model(), (draw(2, 3, 3),))
    assert "gokern" not in program.graph_module.code
    assert_close(program.module()(draw(2, 3, 3)), Model()(draw(2, 3, 3)))


def test_gradients_where_the_formulas_would_divide_by_zero():
    a = torch.tensor([[[1.0, 2], [2, 4]], [[0, 0], [0, 0]], [[1, 2], [3, 4]]], requires_grad=True)
    (cofactors,) = torch.autograd.grad(gt.linalg.det(a).sum(), a)
    assert_close(cofactors, a.detach().flip(-2, -1) * torch.tensor([[1, -1], [-1, 1]]))
    (inverses,) = torch.autograd.grad(gt.linalg.slogdet(a).logabsdet.sum(), a)
    assert inverses.isfinite().all((-2, -1)).tolist() == [False, False, True]
    unit = torch.eye(3, requires_grad=True)
    assert_close(torch.autograd.grad(gt.linalg.eigvalsh(unit).sum(), unit)[0], torch.eye(3))


def test_a_failure_is_pytorchs_error_and_names_the_matrix():
    a = torch.stack([torch.eye(2), torch.ones(2, 2)])
    for function in (gt.linalg.inv, gt.linalg.cholesky, lambda a: gt.linalg.solve(a, a)):
        with pytest.raises(torch.linalg.LinAlgError, match=r"a\[1\]"):
            function(a.requires_grad_())


def test_other_calls_are_pytorchs_own(kernels):
    for a in (draw(40, 40), draw(3, 3, dtype=torch.complex64), draw(2, 0, 0)):
        assert_close(gt.linalg.inv(a), torch.linalg.inv(a), rtol=0, atol=0)
    out = torch.empty(0, dtype=torch.float64)
    assert gt.linalg.det(draw(3, 3), out=out) is out
    for a, b in [(draw(2, 3), draw(2)), (draw(3, 3), draw(2, 1)), (draw(3, 3), draw(3).float())]:
        with pytest.raises(RuntimeError):
            gt.linalg.solve(a, b)
    assert not kernels


@pytest.mark.parametrize("a", [draw(2, 3, 3), draw(40, 40), draw(3, 3, dtype=torch.cdouble).conj()])
def test_the_numpy_interface_takes_tensors(a):
    assert_close(gk.linalg.solve(a, a.mT), torch.linalg.solve(a, a.mT))
    assert_close(tuple(gk.linalg.slogdet(a)), tuple(torch.linalg.slogdet(a)))
    assert_close(gk.linalg.det(a), torch.linalg.det(a))
    with pytest.raises(TypeError, match="a requires grad"):
        gk.linalg.inv(a.clone().requires_grad_())


@pytest.mark.parametrize("n", [2, 40])
def test_a_tensor_of_half_precision_is_named(n):
    with pytest.raises(TypeError, match=r"^inv: a is bfloat16: convert it to float32"):
        gk.linalg.inv(torch.eye(n, dtype=torch.bfloat16))
