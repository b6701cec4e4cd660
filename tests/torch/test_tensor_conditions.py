"""Conditions on tensors, in gokern and in gokern.torch."""

import numpy as np
import pytest
import torch
from checks import assert_equal
from draws import INTEGERS
from expressions import Expressions
from torch.testing import assert_close

import gokern as gk
import gokern.torch as gt
from gokern._fallbacks.conditions import evaluate

DTYPES = [np.dtype(bool), *INTEGERS, np.dtype("f2"), np.dtype("f4"), np.dtype("f8")]


def test_cpu_tensors_are_fused(draw, monkeypatch):
    monkeypatch.delattr("gokern._libraries.torch.conditions.evaluate")
    for _ in draw.trials(60):
        shape = draw.shape(draw.integer(1, 3), 5000)
        condition, truth = Expressions(draw, shape, DTYPES, torch.from_numpy).condition()
        a, mask = torch.rand(shape), torch.from_numpy(truth)
        assert_equal(condition, truth)
        assert_close(gk.count_nonzero(condition, axis=0), mask.sum(0))
        assert_close(gk.argwhere(condition), mask.nonzero())
        assert_close(gk.boolean_mask(a, condition), a[mask])
        assert_close(gt.boolean_mask(a, condition), a[mask])
        assert_close(gk.boolean_scatter(2, condition, out=a.clone()), a.masked_fill(mask, 2))


def test_pytorch_evaluates_a_condition_with_numpys_truth(draw):
    """This is the way of CUDA tensors."""
    for _ in draw.trials(300):
        condition, truth = Expressions(draw, (40, 5), DTYPES, torch.from_numpy).condition()
        assert_equal(evaluate(condition), truth)


def test_bfloat16_and_negated_views():
    x = torch.tensor([0.1, 0.2, -1.0, float("nan")], dtype=torch.bfloat16)
    assert_close(gk.flatnonzero(gk.lazy(x) > 0.1), (x > 0.1).nonzero()[:, 0])
    negated = torch.tensor([1j, -2j]).conj().imag
    assert gk.flatnonzero(gk.lazy(negated) > 0).tolist() == [1]


@pytest.mark.parametrize("size", [None, 2, 9])
def test_a_mask_keeps_its_gradient_though_the_condition_changes(size):
    x, limits = torch.arange(6.0, requires_grad=True), torch.full((6,), 2.5)
    kept = gt.boolean_mask(x, gk.lazy(x) > limits, size=size)
    limits.zero_()
    (kept**2).sum().backward()
    assert x.grad.tolist() == [0, 0, 0, 6, 8, 0 if size == 2 else 10]


def test_a_scattered_scalar_has_a_gradient():
    value = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    rest = torch.rand(4, 3, dtype=torch.float64, requires_grad=True)
    where = gk.lazy(torch.arange(4)) != 1

    def assign(value, rest):
        return gt.boolean_scatter(value, where, out=rest.clone())

    assert_close(assign(value, rest), torch.where(torch.arange(4)[:, None] != 1, value, rest))
    assert torch.autograd.gradcheck(assign, (value, rest))
    assert gt.boolean_scatter(5, where, fill_value=1).tolist() == [5, 1, 5, 5]
    assert gt.boolean_scatter(5, where, out=torch.zeros(4)).tolist() == [5, 0, 5, 5]


def test_a_condition_under_a_transform():
    x = torch.tensor([1.0, -2.0, 3.0])
    gradient = torch.func.grad(lambda x: gt.boolean_mask(x, gk.lazy(x) > 0).square().sum())
    assert gradient(x).tolist() == [2, 0, 6]


def test_a_condition_in_a_compiled_function():
    def total(x):
        return gt.boolean_mask(x, gk.lazy(x) > 0, size=3).sum()

    assert torch.compile(total, backend="eager")(torch.tensor([1.0, -2.0, 3.0])) == 4


def test_subnormals_are_compared_in_flush_to_zero_mode():
    tiny = np.resize(np.array([1, 0, 2], np.uint32), 300).view(np.float32)
    x, flipped = gk.lazy(tiny), tiny[::-1]
    torch.set_flush_denormal(True)
    try:
        counts = [gk.count_nonzero(test) for test in (x > 0, x == 1e-45, x > flipped, x <= tiny[0])]
    finally:
        torch.set_flush_denormal(False)
    assert counts == [200, 100, 100, 200]


def test_the_route_of_cuda_tensors(monkeypatch):
    """CPU tensors stand in: PyTorch makes the bools, and a scalar is repeated for the kernel."""
    monkeypatch.setattr("gokern._libraries.torch.conditions._is_plain", lambda torch, tensor: False)
    monkeypatch.setattr("gokern._libraries.torch.tensors.is_on_gpu", torch.is_tensor)
    x = torch.arange(6.0).view(2, 3)
    where = gk.lazy(x[0]) != np.float64(1)
    assert gk.boolean_mask(x, where, 1).tolist() == [[0, 2], [3, 5]]
    assert gk.boolean_scatter(7, where).tolist() == [7, 0, 7]
    assert gk.boolean_scatter(7, where, -1, out=x).tolist() == [[7, 1, 7], [7, 4, 7]]
    with pytest.raises(gk.MaskError, match="out"):
        gk.boolean_scatter(7, where, out=x)
