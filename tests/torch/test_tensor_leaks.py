"""Calls on tensors leave nothing behind."""

from tests.host.test_leaks import output


def test_no_route_for_tensors_leaks():
    script = """
        import torch
        import gokern.torch as gt

        torch.set_num_threads(1)
        T, KEEP = torch.tensor(A), torch.tensor(ROWS)
        INTO, LEAF = torch.empty(4, 4), T.clone().requires_grad_()
        PICKS = torch.tensor([1, 0])
        gt.patch()
        WATCHED += [T, KEEP, PICKS, INTO, LEAF]
        WATCHED += [torch.Tensor, torch.float32, torch.float64, torch.int64]
        calls = [
            lambda: gk.nonzero(T),
            lambda: gk.boolean_mask(T, KEEP, size=5, fill_value=FILL),
            lambda: gk.cdist(T, A, dtype=torch.float32, out=INTO),
            lambda: gk.nearest(T, T, 2),
            lambda: gt.matmul(T, T.T),
            lambda: torch.autograd.grad(gt.cdist(LEAF, T).sum(), LEAF),
            failing(ValueError, lambda: gk.batched_matmul(T, T)),
            failing(RuntimeError, lambda: gt.matmul(T, T)),
            lambda: (T[KEEP], T[:, PICKS], T.count_nonzero(0), T.nonzero()),
            lambda: T @ T.T,
            lambda: torch.mm(T, T.T, out=INTO.to(T.dtype)),
            failing(IndexError, lambda: T[PICKS + 9]),
        ]
        print(leaks(calls, 1000))
    """
    assert output(script) == "{}"
