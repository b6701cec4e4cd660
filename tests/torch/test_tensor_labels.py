"""gokern.torch.bincount against PyTorch's, and gokern.bincount of tensors."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import gokern as gk
import gokern.torch as gt

LABELS = torch.tensor([3, 0, 3, 1, 3])


def weights(*shape, dtype=torch.float64):
    return torch.randn(
        shape or LABELS.shape, dtype=dtype, generator=torch.Generator().manual_seed(0)
    )


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])
@pytest.mark.parametrize(
    "kind", [None, torch.bool, torch.int32, torch.half, torch.bfloat16, torch.float, torch.double]
)
def test_it_is_pytorchs(rng, dtype, kind):
    for count, minlength in [(0, 0), (0, 3), (1, 0), (9, 200), (50_000, 0)]:
        labels = torch.tensor(rng.integers(0, 100, 2 * count)).to(dtype)[::2]
        values = kind and torch.tensor(rng.integers(0, 9, count)).to(kind)
        want = torch.bincount(labels, values, minlength)
        assert_close(gt.bincount(labels, values, minlength), want, rtol=0, atol=0)


@pytest.mark.parametrize(
    "arguments",
    [
        (-LABELS,),
        (LABELS[None],),
        (LABELS.float(),),
        (LABELS.bool(),),
        (LABELS, LABELS[1:]),
        (LABELS, LABELS[:, None]),
        (LABELS, None, -1),
        (LABELS, None, 1.5),
        (LABELS.tolist(),),
    ],
)
def test_it_refuses_what_pytorch_does(arguments):
    with pytest.raises(Exception) as theirs:
        torch.bincount(*arguments)
    with pytest.raises(theirs.type):
        gt.bincount(*arguments)


def test_float32_sums_are_rounded_once():
    values = torch.cat([torch.tensor([2.0**24]), torch.ones(1000)])
    assert gt.bincount(torch.zeros(1001, dtype=torch.uint8), values).item() == 2**24 + 1000


@pytest.mark.parametrize("labels", [LABELS, LABELS.byte()])
def test_derivatives(labels):
    def squares(values):
        return gt.bincount(labels, values, 6) ** 2

    values = weights().requires_grad_()
    assert gradcheck(squares, values, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(squares, values, check_fwd_over_rev=True)
    assert_close(torch.func.jacfwd(squares)(values), torch.func.jacrev(squares)(values))


def test_no_elements_have_a_gradient_too():
    values = torch.zeros(0, requires_grad=True)
    gt.bincount(LABELS[:0], values, 2).sum().backward()
    assert values.grad.shape == (0,)


def test_vmap_maps_the_weights():
    values = weights(3, 5)
    want = torch.stack([torch.bincount(LABELS, row) for row in values])
    assert_close(torch.vmap(gt.bincount, (None, 0))(LABELS, values), want)
    with pytest.raises(RuntimeError, match="its shape would vary"):
        torch.vmap(gt.bincount)(LABELS[None])


class Means(torch.nn.Module):
    def forward(self, labels, values):
        return gt.bincount(labels, values, 2) / gt.bincount(labels, minlength=2).clamp(min=1)


def test_one_graph_serves_any_length():
    values = weights().requires_grad_()
    compiled = torch.compile(Means(), fullgraph=True, backend="aot_eager")
    exported = torch.export.export(Means(), (LABELS, values)).module()
    assert "gokern" not in str(exported.graph)
    for labels in (LABELS, 2 * LABELS):
        want = Means()(labels, values)
        for model in (compiled, exported):
            got = model(labels, values)
            assert_close(got, want)
            assert_close(
                *(torch.autograd.grad(x.sum(), values, retain_graph=True) for x in (got, want))
            )


def test_gokerns_own_takes_tensors(no_way_out):
    labels, ones = LABELS.repeat(4000), torch.ones(20_000, 2, dtype=torch.bfloat16)
    for _ in range(3):  # the memory of a result is used again, and must be cleared
        got = gk.bincount((labels, (labels > 0).numpy()), ones, where=gk.lazy(labels) != 1)
        assert got.dtype == torch.float64
        assert got[..., 1].tolist() == [[4000, 0], [0, 0], [0, 0], [0, 12_000]]
        got.fill_(7)
    with pytest.raises(TypeError, match=r"weights requires grad: use gokern\.torch"):
        gk.bincount(LABELS, weights().requires_grad_())
