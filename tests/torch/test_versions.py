"""What must hold on every release of PyTorch, and on the systems that lack the native module."""

import pytest
import torch
from calls import ROWS, clusters, everything, gradients, inputs
from processes import run_quietly
from spying import kernels_run
from torch.jit._trace import trace
from torch.testing import assert_close

import gokern.torch as gt

SHAPES = [(4, 3), (5, 3)]


class Model(torch.nn.Module):
    def forward(self, x, y):
        return everything(x, y)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("strict", [False, True, None], ids=["export", "strict", "trace"])
def test_every_function_exports(strict):
    if strict is None:
        run = trace(Model(), inputs(SHAPES))
    else:
        run = torch.export.export(Model(), inputs(SHAPES), strict=strict).module()
    args = inputs(SHAPES, seed=1)
    want = everything(*args)
    with kernels_run() as names:
        assert_close(run(*args), want)
    assert names == []


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_search_is_accurate_at_any_length(strict):
    class Search(torch.nn.Module):
        def forward(self, x, y):
            return gt.nearest(x, y).indices

    queries, points = clusters()
    lengths = {0: torch.export.Dim("m")}, {0: torch.export.Dim("n", max=1000)}
    example = queries[:7], points[:9]
    program = torch.export.export(Search(), example, dynamic_shapes=lengths, strict=strict)
    assert program.module()(queries, points).flatten().tolist() == list(range(400))


def test_compiled_functions_run_on_the_kernels():
    def model(x, y):
        return gt.cdist(x, y), gt.nearest(x, y).distances, gt.boolean_mask(x, ROWS, size=3)

    args = inputs(SHAPES, grad=True)
    with kernels_run() as names:
        got = torch.compile(model, fullgraph=True, backend="aot_eager")(*args)
    assert {"cdist", "nearest", "boolean_mask"} <= set(names)
    assert_close(gradients(got, args), gradients(model(*args), args))


def test_cdist_is_patched_in_eager_and_compiled_code():
    @gt.patch(only="cdist")
    def nearest(x, y):
        return torch.cdist(x, y).argmin(1)

    for run in nearest, torch.compile(nearest, fullgraph=True, backend="aot_eager"):
        assert run(*clusters()).tolist() == list(range(400))


def test_the_first_patch_is_silent_or_names_the_release_that_it_needs(tmp_path):
    script = """
        import sys, warnings, torch, gokern.torch as gt
        x, release = torch.eye(3), torch.__version__
        with warnings.catch_warnings(record=True) as caught, gt.patch(cuda=True) as patched:
            torch.cdist(x, x), torch.pdist(x), x.nonzero()
        taken = {name for name, calls in patched.report().items() if calls.taken}
        said = " ".join(str(warning.message) for warning in caught)
        is_linux = sys.platform == "linux"
        assert "cdist" in taken and "cdist" not in said
        assert ("pdist" in taken) == (release >= "2.9") != ("pdist" in said)
        assert ("CUDA tensors: it needs PyTorch 2.9" in said) == (release < "2.9")
        assert ("nonzero" in taken) == (is_linux and release >= "2.13") == (said == "")
        assert not said or ("PyTorch 2.13 or later" if is_linux else "Linux alone") in said
    """
    run_quietly(script, cwd=tmp_path)


def test_the_functions_work_without_the_native_module(tmp_path):
    script = """
        import sys, pytest, torch
        sys.modules["gokern.torch._native"] = None
        import gokern.torch as gt

        x = torch.tensor([[0.0], [3.0]], requires_grad=True)
        (gt.cdist(x, x) + gt.matmul(x, x.T)).sum().backward()
        assert x.grad.tolist() == [[4], [8]]
        assert gt.nonzero(x).tolist() == [[1, 0]] and gt.masked_select(x, x > 0).tolist() == [3]
        with pytest.warns(RuntimeWarning, match="leaves nonzero, bmm to PyTorch .* Linux alone"):
            patched = gt.patch(only=["nonzero", "cdist", "bmm"])
        assert torch.cdist(x, x).nonzero().tolist() == [[0, 1], [1, 0]]
        assert patched.report() == {"nonzero": (0, 0), "cdist": (1, 0), "bmm": (0, 0)}
    """
    run_quietly(script, cwd=tmp_path)


def test_an_older_release_is_refused_by_name(tmp_path):
    script = """
        import pytest, torch
        torch.__version__ = "2.6.0+cpu"
        with pytest.raises(ImportError, match="needs PyTorch 2.7 or later, and this is 2.6.0"):
            import gokern.torch
    """
    run_quietly(script, cwd=tmp_path)


def test_a_missing_private_name_costs_only_its_own_feature(tmp_path):
    script = """
        import pytest, torch
        del torch._C._len_torch_dispatch_stack
        del torch.autograd.forward_ad._set_fwd_grad_enabled
        del torch._VF
        with pytest.warns(RuntimeWarning, match="_len_torch_dispatch_stack, .* slower"):
            import gokern.torch as gt

        x = torch.tensor([[0.0], [3.0]], requires_grad=True)
        gt.cdist(x, x).sum().backward()
        assert x.grad.tolist() == [[-2], [2]]
        with pytest.warns(RuntimeWarning, match="leaves cdist to PyTorch .*torch._VF"):
            gt.patch(only="cdist").undo()
        with pytest.raises(RuntimeError, match="forward mode needs .*_set_fwd_grad_enabled"):
            gt._private.set_forward_mode(True)
    """
    run_quietly(script, cwd=tmp_path)
