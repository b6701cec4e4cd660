"""The distances within one set of points."""

import math
from typing import Any

import torch
from torch.nn.functional import pad

from gokern._core import run
from gokern.torch._operators.distances import (
    distance_dtype,
    distance_rates,
    distances,
    distances_gradient,
)
from gokern.torch._operators.operator import Differentiable, Mapped, Needs, Rule
from gokern.torch._operators.route import LIBRARY, Tensor
from gokern.torch._operators.selection import SIZED, scatter, select

# The gradient takes the triangle of pairs in at most this many bands, of at least this many rows.
_BANDS, _BAND_ROWS = 8, 256


class Pairs(Differentiable):
    """The upper triangle of the distance matrix, row by row."""

    schema = "pairs(Tensor x, float p) -> Tensor"

    def kernel(self, x: Tensor, p: float) -> Tensor:
        return run("pdist", LIBRARY, x, p=p)

    def fake(self, x: Tensor, p: float) -> Tensor:
        return x.new_empty((*x.shape[:-2], _count(x.shape[-2])), dtype=distance_dtype(x, x))

    def decomposed(self, x: Tensor, p: float) -> Tensor:
        matrix = distances.decomposed(x, x, p)
        return select.decomposed(matrix, _upper(x, x), x.ndim - 2, _count(x.shape[-2]), 0)

    def vmap(self, info: Any, mapped: Mapped, x: Tensor, p: float) -> Any:
        return self(x.movedim(mapped[0], 0), p), 0

    def keep(self, needs: Needs, result: Tensor, x: Tensor, p: float) -> Any:
        return x, result, p

    def backward(self, needs: Needs, grad: Tensor, x: Tensor, result: Tensor, p: float) -> Any:
        return (pairs_gradient(grad, x, p, result),)

    def jvp(self, tangents: Any, x: Tensor, result: Tensor, p: float) -> Tensor:
        upper, axis = _upper(x, x), x.ndim - 2
        lengths = scatter(result, upper, axis, SIZED, 0)
        rates = distance_rates(x, x, tangents[0], tangents[0], lengths, p)
        return select(rates, upper, axis, result.shape[-1], 0)


def pairs_gradient(
    grad: Tensor,
    x: Tensor,
    p: float,
    result: Tensor,
    scatter: Rule = scatter,
    gradient: Rule = distances_gradient,
) -> Tensor:
    """Sum the gradient of `distances` over bands of rows, each against itself and all below it."""
    n = x.shape[-2]
    bands = [(0, n)]
    if isinstance(n, int):  # a loop would tie a compiled graph to one length
        step = max(_BAND_ROWS, -(-n // _BANDS))
        bands = [(start, min(start + step, n)) for start in range(0, n - 1, step)]
    total = torch.zeros_like(x, dtype=result.dtype, memory_format=torch.contiguous_format)
    # Below the diagonal the weights are 0, and this length keeps the slopes there finite.
    unused = math.inf if p > 1 and p != 2 else 0
    for start, stop in bands:
        rows, rest = x.narrow(-2, start, stop - start), x.narrow(-2, start, n - start)
        first, size = _count(n) - _count(n - start), _count(n - start) - _count(n - stop)
        upper = _upper(rows, rest)
        weights = scatter(grad.narrow(-1, first, size), upper, x.ndim - 2, SIZED, 0)
        lengths = scatter(result.narrow(-1, first, size), upper, x.ndim - 2, SIZED, unused)
        total = total + pad(gradient(rows, rest, weights, lengths, p), (0, 0, start, n - stop))
        total = total + pad(gradient(rest, rows, weights.mT, lengths.mT, p), (0, 0, start, 0))
    return total.to(x.dtype)


def _count(n: Any) -> Any:
    return n * (n - 1) // 2


def _upper(x: Tensor, y: Tensor) -> Tensor:
    """Whether each row of x has a smaller number than each row of y."""
    i, j = (torch.arange(points.shape[-2], device=points.device) for points in (x, y))
    return i[:, None] < j


pairs = Pairs()
