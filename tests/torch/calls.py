"""One call of every differentiable kind, as a function of float64 tensors of the given shapes."""

import math

import pytest
import torch

import gokern.torch as gt

ROWS = torch.tensor([True, False, True, True])
GRID = torch.tensor([[1, 0, 1], [0, 0, 1], [1, 1, 0], [0, 1, 0]]) != 0


class Tagged(torch.Tensor):
    pass


def merge(left, right):
    return gt.boolean_scatter(right, ~ROWS, out=gt.boolean_scatter(left, ROWS))


def cdist(p, *shapes):
    return lambda x, y: gt.cdist(x, y, p), shapes or [(4, 3), (5, 3)]


def nearest(metric, p=None, shapes=((4, 3), (6, 3))):
    return lambda x, y: gt.nearest(x.abs(), y.abs(), 2, metric, p=p).distances, shapes


# These have second derivatives.
SMOOTH = {
    "mask-rows": (lambda a: gt.boolean_mask(a, ROWS), [(4, 3)]),
    "mask-inner": (lambda a: gt.boolean_mask(a, GRID, -3), [(2, 4, 3, 2)]),
    "mask-scalar": (lambda a: gt.boolean_mask(a, ROWS[0], 1), [(2, 3)]),
    "mask-cut": (lambda a: gt.boolean_mask(a, ROWS, size=2), [(4, 3)]),
    "mask-padded": (lambda a: gt.boolean_mask(a, GRID, size=8, fill_value=7), [(4, 3)]),
    "scatter": (lambda a: gt.boolean_scatter(a, GRID, 1, fill_value=7), [(2, 6, 2)]),
    "merge": (merge, [(3, 2), (1, 2)]),
    "masked_select": (lambda a: gt.masked_select(a, GRID), [(2, 1, 3)]),
    "bmm": (gt.bmm, [(2, 3, 4), (2, 4, 2)]),
    "matmul-broadcast": (gt.matmul, [(2, 1, 3, 2), (3, 2, 2)]),
    "matmul-shared-right": (gt.matmul, [(2, 3, 4), (4, 2)]),
    "matmul-shared-left": (gt.matmul, [(3, 4), (2, 4, 2)]),
    "matmul-row": (gt.matmul, [(4,), (2, 4, 3)]),
    "matmul-column": (gt.matmul, [(2, 3, 4), (4,)]),
    "matmul-square": (lambda a: gt.matmul(a, a), [(3, 3)]),
    "dot": (gt.batched_matmul, [(4,), (4,)]),
    "product-promoted": (lambda a: gt.batched_matmul(a, GRID), [(2, 4)]),
    "cdist-2": cdist(2),
    "cdist-broadcast": cdist(2, (2, 1, 3, 2), (2, 2, 2)),
    "cdist-1": cdist(1),
    "cdist-inf": cdist(math.inf),
    "nearest": nearest("euclidean"),
    "nearest-broadcast": nearest("sqeuclidean", shapes=[(2, 1, 2, 2), (2, 3, 2)]),
    "nearest-cosine": nearest("cosine"),
}
DIFFERENTIABLE = SMOOTH | {
    **{f"cdist-{p}": cdist(p) for p in (0, 0.5, 1.5, 3)},
    "nearest-3": nearest("minkowski", 3),
    **{
        f"nearest-{metric}": nearest(metric)
        for metric in ("l1", "Chebyshev", "correlation", "canberra", "braycurtis", "js")
    },
}


def each(calls):
    return pytest.mark.parametrize(("function", "shapes"), calls.values(), ids=calls)


def inputs(shapes, seed=0, grad=False):
    generator = torch.Generator().manual_seed(seed)
    return tuple(
        torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_(grad)
        for shape in shapes
    )


def clusters(n=400, d=16):
    """Queries, and in the same order their nearest points, which a matrix product cannot find."""
    points = inputs([(n, d)])[0] / 100 + torch.tensor([100.0, -100.0]).repeat(n // 2)[:, None]
    return (points + 1e-3).float(), points.float()


def everything(x, y):
    """Every function at once, on (4, 3) and (5, 3), with lengths that depend on the data."""
    positive = x[:, 0] > 0
    rows = gt.boolean_mask(x, positive)
    merged = gt.boolean_scatter(2 * rows, positive, fill_value=1)
    neighbors = gt.nearest(merged, y, 2)
    return (
        gt.count_nonzero(x > 0, 1),
        gt.nonzero(x > 0),
        gt.argwhere(y > 0),
        gt.nonzero_static(x > 0, size=7),
        gt.boolean_mask(x, positive, size=3, fill_value=5),
        gt.masked_select(y, y > 0),
        gt.cdist(merged, y),
        gt.cdist(x, y, 1),
        gt.cdist(x, y, 3),
        gt.pdist(y),
        gt.matmul(rows, y.T),
        gt.bmm(x[None], y.T[None]),
        gt.batched_matmul(x, y[0]),
        gt.batched_matmul(x, y.T, add=y[:, 0]),
        gt.differentiable_count(x.relu(), 0),
        neighbors.distances,
        neighbors.indices,
    )


def gradients(outputs, leaves):
    loss = sum(output.sin().sum() for output in outputs if output.is_floating_point())
    return torch.autograd.grad(loss, leaves)
