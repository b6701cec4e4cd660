"""What patch() reaches, what it hands back, and that it comes off."""

import itertools
import threading

import pytest
import torch
from calls import gradients, inputs
from spying import kernels_run
from torch.testing import assert_close

import gokern.torch as gt
from gokern.torch import _handback, _patch

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = inputs([(2, 128, 128)])[0]
MASK = X > 0

SPELLINGS = {
    "count_nonzero": [torch.count_nonzero, lambda x: x.count_nonzero(1)],
    "argwhere": [
        torch.nonzero,
        torch.argwhere,
        lambda x: x.nonzero(as_tuple=True),
        lambda x: x.nonzero_static(size=5),
    ],
    "boolean_mask": [
        lambda x: x.masked_select(MASK[0]),
        lambda x: x[MASK],
        lambda x: x[:, MASK[0, 0]],
        lambda x: x[..., MASK[0, 0]],
    ],
    "cdist": [lambda x, cdist=torch.cdist: cdist(x, x + 1)],
    "batched_matmul": [lambda x: x @ x, lambda x: x.bmm(x), lambda x: x[0].matmul(x[1])],
}
every_spelling = pytest.mark.parametrize(
    ("kernel", "call"), [(kernel, call) for kernel, calls in SPELLINGS.items() for call in calls]
)


def is_patched():
    with kernels_run() as names:
        X.nonzero()
    return bool(names)


@every_spelling
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_it_reaches_every_spelling_until_undone(kernel, call, mode):
    with mode(), kernels_run() as names:
        with gt.patch():
            got = call(X)
        assert_close(got, call(X))
    assert names == [kernel]


@pytest.mark.parametrize("kernel", ["boolean_mask", "cdist", "batched_matmul"])
def test_backward_passes_move_too(kernel):
    x = X.clone().requires_grad_()
    for call in SPELLINGS[kernel]:
        want = gradients([call(x)], x)
        with gt.patch():
            result = call(x)
            with kernels_run() as names:
                assert_close(gradients([result], x), want)
        assert names


def test_transforms_work_under_it():
    def loss(x):
        return (x @ x)[MASK[0]].sin().sum()

    def run():
        return torch.vmap(torch.func.grad(loss))(X), torch.func.jvp(loss, (X[0],), (X[1],))

    want = run()
    with gt.patch():
        assert_close(run(), want)


def test_other_indexing_is_pytorchs():
    calls = [
        lambda: X[torch.tensor([1, 0])],
        lambda: X[:, MASK[0, 0], MASK[0, 0]],
        lambda: X[torch.tensor(True)],
    ]
    want = [call() for call in calls]
    with gt.patch(), kernels_run() as names:
        assert_close([call() for call in calls], want)
        assert "boolean_mask" not in names
        with pytest.raises(IndexError, match="shape of the mask"):
            X[MASK[0]]


def test_patches_nest_and_undo_in_any_order():
    first = gt.patch()
    try:
        with gt.patch():
            assert is_patched()
        assert is_patched()
        second = gt.patch()
    finally:
        first.undo()
    with second:
        first.undo()
        assert is_patched()
    assert not is_patched()


def test_undoing_restores_the_dispatcher_even_after_an_exception():
    def state():
        tables = [torch._C._dispatch_dump(f"aten::{name}") for name, _, _ in _patch._OVERRIDES]
        return tables, torch._VF.cdist, torch.compiler.config.cache_key_tag

    before = state()
    with pytest.raises(KeyError), gt.patch():
        assert state() != before
        raise KeyError
    assert state() == before


def test_it_covers_other_threads():
    seen = []
    with gt.patch():
        thread = threading.Thread(target=lambda: seen.append(is_patched()))
        thread.start()
        thread.join()
    assert seen == [True]


def test_large_products_go_back_unless_pytorch_would_copy(monkeypatch):
    monkeypatch.setitem(_handback.LARGE_PRODUCT, X.dtype, 128**3)
    with gt.patch():
        for call, ours in [
            (lambda: X @ X, False),
            (lambda: X[:, 1:] @ X, True),
            (lambda: X[:, None] @ X, True),
        ]:
            with kernels_run() as names:
                call()
            assert bool(names) == ours


def test_small_recorded_calls_keep_pytorchs_own_nodes():
    small, large = X[0, :4, :4].clone().requires_grad_(), X.clone().requires_grad_()
    with gt.patch():
        for x in (small, large):
            for result in (x @ x, x[x > 0]):
                assert ("Gokern" in result.grad_fn.name()) == (x is large)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_indexing_gives_pytorchs_strides(order):
    x = torch.ones(4, 5, 6).permute(order)
    indices = [(*[slice(None)] * i, torch.arange(n) > 0) for i, n in enumerate(x.shape)]
    want = [x[index].stride() for index in indices]
    with gt.patch():
        assert [x[index].stride() for index in indices] == want


def test_functionalize_works_under_it():
    def loss(x):
        return torch.cdist(x, x + 1).sum()

    x = X[0, :5, :3]
    want = loss(x), torch.func.grad(loss)(x)
    with gt.patch():
        pure = torch.func.functionalize(loss)
        assert_close((pure(x), torch.func.grad(pure)(x)), want)
