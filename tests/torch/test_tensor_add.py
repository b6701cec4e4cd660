"""`add` with tensors, at the top level and in gokern.torch."""

import itertools

import pytest
import torch

import gokern as gk
import gokern.torch as gt
from gokern.torch._operators.route import LIBRARY

SHAPES = [
    [(2, 3), (3, 4), (4,)],
    [(2, 2, 3), (3, 2), (2, 2, 1)],
    [(3,), (2, 3, 4), (2, 4)],
    [(2, 3), (3,), (2,)],
    [(3,), (3,), ()],
]


def affine(a, b, add):
    return gt.batched_matmul(a, b, add=add)


def tensors(shapes, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, dtype=dtype, generator=generator) for shape in shapes]


@pytest.mark.parametrize("function", [gk.batched_matmul, gt.batched_matmul])
def test_into_the_addend(function):
    a, b, c = tensors([(2, 3), (3, 4), (2, 4)])
    want = a @ b + c
    torch.testing.assert_close(function(a, b, add=c), want)
    assert function(a, b, add=c, out=c) is c
    torch.testing.assert_close(c, want)


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_derivatives_in_both_modes(shapes, dtype):
    inputs = [x.requires_grad_() for x in tensors(shapes, dtype)]
    assert torch.autograd.gradcheck(affine, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(affine, inputs, fast_mode=True)


def test_an_addend_alone_has_a_gradient_even_with_out():
    a, b, c = tensors(SHAPES[0])
    out = torch.empty(2, 4, dtype=torch.float64)
    gt.batched_matmul(a, b, add=c.requires_grad_(), out=out).sum().backward()
    assert c.grad.tolist() == [2] * 4


@pytest.mark.parametrize("shapes", SHAPES)
def test_vmap_over_any_of_the_three(shapes):
    for dims in itertools.product([0, None], repeat=3):
        if 0 in dims:
            inputs = tensors([(5,) * (d == 0) + s for s, d in zip(shapes, dims, strict=True)])
            want = torch.vmap(lambda a, b, add: a @ b + add, dims)(*inputs)
            torch.testing.assert_close(torch.vmap(affine, dims)(*inputs), want)


def test_promotion_and_numbers():
    a = torch.full((2, 2), 100, dtype=torch.int8)
    assert affine(a, a, torch.tensor(1, dtype=torch.int32)).tolist() == [[20001] * 2] * 2
    torch.testing.assert_close(affine(a.half(), a.half() / 100, 0.5), a.half() * 2 + 0.5)
    with torch.autocast("cpu", torch.bfloat16):
        assert affine(*tensors(SHAPES[0], torch.float32)).dtype == torch.bfloat16


def test_the_operator_compiles_and_exports():
    class Layer(torch.nn.Module):
        def forward(self, a, b, add):
            return affine(a, b, add) + affine(a, b, 0.5)

    a, b, c = inputs = tuple(x.requires_grad_() for x in tensors(SHAPES[0]))
    want = 2 * a @ b + c + 0.5
    compiled = torch.compile(Layer(), backend="aot_eager", fullgraph=True)(*inputs)
    torch.testing.assert_close(compiled, want)
    gradients = (torch.autograd.grad(result.sum(), inputs) for result in (compiled, want))
    torch.testing.assert_close(*gradients)
    program = torch.export.export(Layer(), inputs)
    assert not any("gokern" in str(node.target) for node in program.graph.nodes)
    torch.testing.assert_close(program.module()(*inputs), want)


def test_promotion_is_that_of_the_kernels():
    samples = [torch.empty(0, dtype=dtype) for dtype in LIBRARY.codes]
    for a, b in itertools.product(samples, repeat=2):
        assert gt.batched_matmul(a, b).dtype == gk.batched_matmul(a, b).dtype


def test_a_number_is_weak():
    got = gk.batched_matmul(torch.eye(2), torch.eye(2), add=0.1)
    assert got.dtype == torch.float32 and torch.equal(got, torch.eye(2) + 0.1)
