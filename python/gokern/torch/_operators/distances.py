"""Minkowski distances and their gradient."""

import math
from collections.abc import Iterator
from typing import Any

import torch

from gokern._core import run
from gokern.torch._operators.formulas import minkowski
from gokern.torch._operators.operator import (
    Differentiable,
    Mapped,
    Needs,
    batch_first,
    gradient_for,
)
from gokern.torch._operators.products import product
from gokern.torch._operators.route import LIBRARY, Tensor

# The orders whose gradient is a step function of the points.
_PIECEWISE_LINEAR = (0, 1, math.inf)

# The differences that a directional derivative holds at a time, unless one coordinate has more.
# They fit the second cache, and are enough to hide the cost of PyTorch's calls.
_DIFFERENCES = 1 << 17

# PyTorch takes direct differences, and no product, while neither side has more rows than this.
DIRECT_ROWS = 25

_HALVES = (torch.float16, torch.bfloat16)


def distance_dtype(x: Tensor, y: Tensor) -> Any:
    narrow = (*_HALVES, torch.float32)
    return torch.float32 if x.dtype in narrow and y.dtype in narrow else torch.float64


def batch_shape(x: Tensor, y: Tensor) -> Any:
    torch._check(x.shape[-1] == y.shape[-1], lambda: "the points differ in their coordinates")
    return torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])


class Distances(Differentiable):
    schema = "distances(Tensor x, Tensor y, float p) -> Tensor"

    def kernel(self, x: Tensor, y: Tensor, p: float) -> Tensor:
        return run("cdist", LIBRARY, x, y, p=p)

    def fake(self, x: Tensor, y: Tensor, p: float) -> Tensor:
        shape = (*batch_shape(x, y), x.shape[-2], y.shape[-2])
        return x.new_empty(shape, dtype=distance_dtype(x, y))

    def decomposed(self, x: Tensor, y: Tensor, p: float, by_product: bool = False) -> Tensor:
        dtype = distance_dtype(x, y)
        return minkowski(x.to(dtype), y.to(dtype), p, by_product)

    def vmap(self, info: Any, mapped: Mapped, x: Tensor, y: Tensor, p: float) -> Any:
        return self(*batch_first((x, y), mapped), p), 0

    def keep(self, needs: Needs, result: Tensor, x: Tensor, y: Tensor, p: float) -> Any:
        # What PyTorch's node saves, in its order and its dtypes: a checkpoint may be recomputed by
        # the one and differentiated by the other.
        return x, y, result.to(x.dtype) if x.dtype == y.dtype in _HALVES else result, p

    def _unrounded(self, x: Tensor, y: Tensor, result: Tensor, p: float) -> Tensor:
        return self(x, y, p) if result.dtype in _HALVES else result

    def backward(self, needs: Needs, grad: Tensor, x: Tensor, y: Tensor, *rest: Any) -> Any:
        result, p = self._unrounded(x, y, *rest), rest[1]
        grad_x = grad_y = None
        if needs[0]:
            grad_x = gradient_for(distances_gradient(x, y, grad, result, p), x.shape, x.dtype)
        if needs[1]:
            grad_y = gradient_for(distances_gradient(y, x, grad.mT, result.mT, p), y.shape, y.dtype)
        return grad_x, grad_y

    def jvp(self, tangents: Any, x: Tensor, y: Tensor, result: Tensor, p: float) -> Tensor:
        return distance_rates(x, y, tangents[0], tangents[1], self._unrounded(x, y, result, p), p)


class DistancesGradient(Differentiable):
    """The gradient by x of ``(weights * lengths).sum()``, where lengths are x's distances to y.

    Its own derivatives treat `lengths` as one more variable, and autograd adds the rest.
    """

    schema = (
        "distances_gradient(Tensor x, Tensor y, Tensor weights, Tensor lengths, float p) -> Tensor"
    )

    def kernel(self, x: Tensor, y: Tensor, weights: Tensor, lengths: Tensor, p: float) -> Tensor:
        return run("cdist_gradient", LIBRARY, x, y, weights, lengths, p)

    def fake(self, x: Tensor, y: Tensor, weights: Tensor, lengths: Tensor, p: float) -> Tensor:
        return x.new_empty((*batch_shape(x, y), *x.shape[-2:]), dtype=distance_dtype(x, y))

    def decomposed(
        self, x: Tensor, y: Tensor, weights: Tensor, lengths: Tensor, p: float
    ) -> Tensor:
        slopes = (_slopes(u, v, lengths, p) for u, v in _pieces(lengths, x, y))
        return torch.cat([(weights.unsqueeze(-1) * slope).sum(-2) for slope in slopes], -1)

    def vmap(self, info: Any, mapped: Mapped, *args: Any) -> Any:
        tensors = batch_first(args[:4], mapped)
        return self(*[t.expand(info.batch_size, *t.shape[1:]) for t in tensors], args[4]), 0

    def flops(self, result: Tensor, *args: Any) -> int:
        x, y, _, _, p = args
        by_product = p == 2 and max(x.shape[-2], y.shape[-2]) > DIRECT_ROWS
        return int(2 * result.numel() * y.shape[-2]) if by_product else 0

    def keep(self, needs: Needs, result: Tensor, *args: Any) -> Any:
        return args

    def backward(self, needs: Needs, grad: Tensor, *args: Any) -> Any:
        x, y, weights, lengths, p = args
        rates = distance_rates(x, y, grad, None, lengths, p)
        if p in _PIECEWISE_LINEAR:
            return None, None, rates
        factors = _gap_factors(weights, lengths, p)
        grad_x = gradient_for(grad * factors.sum(-1, keepdim=True), x.shape, x.dtype)
        grad_y = gradient_for(-product(factors.mT, grad, None, grad.dtype), y.shape, y.dtype)
        return grad_x, grad_y, rates, -factors * rates

    def jvp(self, tangents: Any, *args: Any) -> Tensor:
        x, y, weights, lengths, p = args
        dx, dy, dweights, dlengths, _ = tangents
        if dweights is None:
            dweights = torch.zeros_like(weights)
        if p in _PIECEWISE_LINEAR:
            return self(x, y, dweights, lengths, p)
        factors = _gap_factors(weights, lengths, p)
        if dlengths is not None:
            dweights = dweights - factors * dlengths
        tangent = self(x, y, dweights, lengths, p)
        if dx is not None:
            tangent = tangent + dx * factors.sum(-1, keepdim=True)
        return tangent if dy is None else tangent - product(factors, dy, None, factors.dtype)


def _gap_factors(weights: Tensor, lengths: Tensor, p: float) -> Tensor:
    """What multiplies each difference of points in the Euclidean gradient."""
    if p != 2:
        raise NotImplementedError(f"cdist: there is no second derivative for p = {p}")
    return _ratio(weights, lengths)


def _ratio(above: Tensor, below: Tensor) -> Tensor:
    """Divide, with 0 for the result and for its derivatives wherever `below` is 0."""
    zero = below == 0
    return (above / below.masked_fill(zero, 1)).masked_fill(zero, 0)


def _pieces(lengths: Tensor, *points: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Split sets of points into groups of coordinates, in the dtype of their distances."""
    step = max(1, _DIFFERENCES // max(1, lengths.numel()))
    return zip(*(x.to(lengths.dtype).split(step, -1) for x in points), strict=True)


def _slopes(x: Tensor, y: Tensor, lengths: Tensor, p: float) -> Tensor:
    """The derivative of each distance by some coordinates of x, given those of x and y."""
    gaps = x.unsqueeze(-2) - y.unsqueeze(-3)
    lengths = lengths.unsqueeze(-1)
    if p == 0:
        return torch.zeros_like(gaps)
    if p == 1:
        return gaps.sign()
    if p == math.inf:
        return gaps.sign() * (gaps.abs() == lengths)
    shares = _ratio(gaps, lengths)
    return shares if p == 2 else shares.sign() * shares.abs().masked_fill(shares == 0, 1) ** (p - 1)


def distance_rates(
    x: Tensor, y: Tensor, dx: Tensor, dy: Tensor, lengths: Tensor, p: float
) -> Tensor:
    """How fast the distances change as the points move by dx and dy, of which one may be None.

    Products of matrices would be faster for p = 2, but cancel far from the origin.
    """
    dx = torch.zeros_like(x) if dx is None else dx
    dy = torch.zeros_like(y) if dy is None else dy
    rates = torch.zeros_like(lengths)
    for u, v, du, dv in _pieces(lengths, x, y, dx, dy):
        rates = rates + (_slopes(u, v, lengths, p) * (du.unsqueeze(-2) - dv.unsqueeze(-3))).sum(-1)
    return rates


distances, distances_gradient = Distances(), DistancesGradient()
