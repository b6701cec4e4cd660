"""Working PyTorch code keeps working under patch(), whichever of its passes are patched."""

import contextlib
import itertools
import sys

import pytest
import torch
from calls import inputs
from processes import run_quietly
from spying import allocated
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import gokern.torch as gt
from gokern.torch._patching.patch import OPERATORS


@pytest.fixture(params=[None, list(OPERATORS)], ids=["default", "all"])
def patch(request):
    return lambda: gt.patch(only=request.param)


CHECKPOINTED = {
    "matmul": (torch.matmul, [(128, 128), (128, 128)]),
    "small stacks": (torch.matmul, [(3, 1, 4, 4), (2, 4, 4)]),
    "index": (lambda a, b: a[b > 0], [(200, 200), (200, 200)]),
    "masked_select": (lambda a, b: a.masked_select(b > 0), [(200, 200), (200,)]),
    "cdist": (torch.cdist, [(30, 30), (30, 30)]),
    "cdist, one stack": (torch.cdist, [(1, 30, 3), (40, 3)]),
    "cdist, broadcast": (torch.cdist, [(2, 1, 30, 3), (3, 40, 3)]),
    "cdist, few rows": (torch.cdist, [(2, 1, 5, 3), (3, 4, 3)]),
    "cdist, p = 1": (lambda a, b: torch.cdist(a, b, 1), [(2, 30, 3), (40, 3)]),
}


def checkpointed_gradients(function, args, forward, backward):
    with forward():
        result = checkpoint(lambda a, b: function(a, b).sin(), *args, use_reentrant=False)
    with backward():
        return torch.autograd.grad(result.sum(), args, materialize_grads=True)


@pytest.mark.parametrize(("function", "shapes"), CHECKPOINTED.values(), ids=CHECKPOINTED)
def test_a_checkpoint_may_be_recomputed_with_or_without_the_patch(patch, function, shapes):
    args = inputs(shapes, grad=True)
    ways = itertools.product([contextlib.nullcontext, patch], repeat=2)
    want, *others = (checkpointed_gradients(function, args, *way) for way in ways)
    assert_close(others, [want] * 3)


def test_so_may_one_in_half_precision(patch):
    args = [x.bfloat16().requires_grad_() for x in inputs([(30, 8), (40, 8)])]
    exact = [x.double() for x in args]
    want = torch.autograd.grad(torch.cdist(*exact).sin().sum(), exact)
    for way in itertools.permutations([contextlib.nullcontext, patch]):
        got = checkpointed_gradients(torch.cdist, args, *way)
        assert_close(got, want, check_dtype=False, rtol=0, atol=0.25)


def test_an_input_of_a_linear_layer_may_be_updated_in_place(patch):
    layer = torch.nn.Linear(256, 256, bias=False)

    def gradient():
        h = inputs([(4, 256, 64)])[0].float().transpose(1, 2)
        h += layer(h)
        return torch.autograd.grad(h.sum(), layer.weight)

    want = gradient()
    with patch():
        assert_close(gradient(), want)


def test_a_shared_matrix_gets_one_gradient_and_not_one_a_sample(patch):
    a, b = torch.ones(256, 4, 64), torch.ones(1, 64, 64, requires_grad=True)

    def step(module):
        return torch.autograd.grad(module.matmul(a, b).sum(), b)

    theirs = allocated(lambda: step(torch))
    assert allocated(lambda: step(gt)) < 256 * 64 * 64 * 4 / 4
    assert_close(step(gt), step(torch))
    with patch():
        assert allocated(lambda: step(torch)) <= theirs


def test_no_python_runs_inside_a_patched_operator(patch):
    """So it has no need of the GIL, which PyTorch has released."""
    x, picks, frames = torch.ones(64, 64), torch.tensor([3, 1]), []
    with patch():
        sys.setprofile(lambda frame, event, _: frames.append(frame) if event == "call" else None)
        try:
            x[picks], x[x > 0], x @ x, x[:2] @ x, x.nonzero(), x.count_nonzero()
        finally:
            sys.setprofile(None)
    assert frames == []


def test_the_profiler_sees_cdist(patch):
    x = torch.ones(30, 3)
    with patch(), torch.profiler.profile() as profile:
        torch.cdist(x, x)
    assert "gokern::distances" in {event.name for event in profile.events()}


def test_flops_are_counted_as_pytorch_counts_them(patch):
    x, y = inputs([(2, 30, 8), (40, 8)], grad=True)

    def flops(module):
        with FlopCounterMode(display=False) as counter:
            (module.matmul(x, y.T) + module.cdist(x, y) + module.cdist(x, y, 1)).sum().backward()
        return counter.get_total_flops()

    want = flops(torch)
    with patch():
        assert flops(torch) == flops(gt) == want > 0


def test_enabling_grad_inside_inference_mode_records_nothing(patch):
    layer, codes = torch.nn.Linear(256, 256, bias=False), torch.nn.Parameter(torch.ones(30, 256))
    with patch(), torch.inference_mode(), torch.enable_grad():
        h = layer(torch.ones(64, 256))
        results = torch.cdist(h, codes), gt.nearest(h, codes).distances, gt.matmul(h, codes.T)
    assert not any(result.requires_grad for result in results)


def test_fx_records_the_functions_that_pytorch_lacks():
    def model(x, y):
        distances, indices = gt.nearest(x, points=y, k=2)
        rows = gt.boolean_mask(x, x[:, 0] > 0)
        merged = gt.boolean_scatter(rows, x[:, 0] > 0)
        return distances, indices, gt.batched_matmul(merged, y.T), gt.differentiable_count(x)

    args = inputs([(4, 3), (5, 3)])
    assert_close(torch.fx.symbolic_trace(model)(*args), model(*args))


def test_a_forked_child_does_not_wait_for_its_parents_threads(tmp_path):
    script = """
        import os, signal, torch, gokern.torch as gt
        torch.set_num_threads(2)
        x = torch.ones(1 << 22).sin()
        with gt.patch():
            assert x.count_nonzero() == 1 << 22
            if (pid := os.fork()) == 0:
                signal.alarm(60)
                os._exit(int(x.count_nonzero().item() + gt.count_nonzero(x).item() != 1 << 23))
        assert os.waitpid(pid, 0)[1] == 0
    """
    run_quietly(script, cwd=tmp_path)
