"""Minkowski distances and their gradient, as primitives."""

import math
from collections.abc import Iterator
from typing import Any

import torch

from gokern._core import run
from gokern.torch._primitive import Differentiable, Mapped, Needs, batch_first, gradient_for
from gokern.torch._products import product
from gokern.torch._route import LIBRARY, Tensor, is_at_most

# The orders whose gradient is a step function of the points.
_PIECEWISE_LINEAR = (0, 1, math.inf)

# The differences that a directional derivative holds at a time, unless one coordinate has more.
# They fit the second cache, and are enough to hide the cost of PyTorch's calls.
_DIFFERENCES = 1 << 17

# PyTorch takes direct differences, and no product, while neither side has more rows than this.
DIRECT_ROWS = 25

# An export does so too in up to this many dimensions, where they take little more memory.
_DIRECT_DIMENSIONS = 8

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

    def standard(self, x: Tensor, y: Tensor, p: float, direct: bool = False) -> Tensor:
        dtype = distance_dtype(x, y)
        x, y = x.to(dtype), y.to(dtype)
        tiny = torch.finfo(dtype).tiny  # as a floor, it keeps the slope of a root finite
        if p == 2:
            return _root(_squares(x, y) if direct or _is_small(x, y) else _squares_by_product(x, y))
        gaps = (x.unsqueeze(-2) - y.unsqueeze(-3)).abs()
        if p == 0:
            return gaps.sign().sum(-1)
        if p == 1:
            return gaps.sum(-1)
        largest = gaps.amax(-1)
        if p == math.inf:
            return largest
        # In units of the largest gap, no power overflows.
        unit = largest.detach()
        shares = (gaps / unit.clamp(min=tiny).unsqueeze(-1)).clamp(min=tiny)
        return unit * shares.pow(p).masked_fill(gaps == 0, 0).sum(-1).clamp(min=1).pow(1 / p)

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
            grad_x = gradient_for(pull(x, y, grad, result, p), x.shape, x.dtype)
        if needs[1]:
            grad_y = gradient_for(pull(y, x, grad.mT, result.mT, p), y.shape, y.dtype)
        return grad_x, grad_y

    def jvp(self, tangents: Any, x: Tensor, y: Tensor, result: Tensor, p: float) -> Tensor:
        return distance_rates(x, y, tangents[0], tangents[1], self._unrounded(x, y, result, p), p)


def _is_small(x: Tensor, y: Tensor) -> bool:
    """Whether all the differences take little memory, or PyTorch would take them itself."""
    m, n, d = x.shape[-2], y.shape[-2], x.shape[-1]
    if is_at_most(d, _DIRECT_DIMENSIONS) or is_at_most(m, 1) or is_at_most(n, 1):
        return True
    return is_at_most(m, DIRECT_ROWS) and is_at_most(n, DIRECT_ROWS)


def _squares(x: Tensor, y: Tensor) -> Tensor:
    gaps = x.unsqueeze(-2) - y.unsqueeze(-3)
    return (gaps * gaps).sum(-1)


def _squares_by_product(x: Tensor, y: Tensor) -> Tensor:
    centre = _nearest_to_origin(y.detach())
    x, y = x - centre, y - centre
    norms = (x * x).sum(-1, keepdim=True) + (y * y).sum(-1).unsqueeze(-2)
    return norms - 2 * torch.matmul(x, y.transpose(-1, -2))


def _nearest_to_origin(points: Tensor) -> Tensor:
    """The point of their bounding box that is nearest to the origin.

    As a centre it removes the cancellation that an offset causes. Unlike the mean, which padding
    drags away, it makes no coordinate of theirs larger, and so no error.
    """
    row = points.sum(-2, keepdim=True)  # gives a shape even if there are no points
    low = torch.cat([points, torch.full_like(row, math.inf)], -2).amin(-2, keepdim=True)
    high = torch.cat([points, torch.full_like(row, -math.inf)], -2).amax(-2, keepdim=True)
    centre = low.clamp(min=0) + high.clamp(max=0)
    return torch.where(centre.abs() < math.inf, centre, torch.zeros_like(centre))


def _root(squares: Tensor) -> Tensor:
    """The square root, with 0 for it and for its slope wherever rounding has reached 0."""
    zero = squares <= 0
    return squares.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


class Pull(Differentiable):
    """The gradient by x of ``(weights * lengths).sum()``, where lengths are x's distances to y.

    Its own derivatives treat `lengths` as one more variable, and autograd adds the rest.
    """

    schema = "pull(Tensor x, Tensor y, Tensor weights, Tensor lengths, float p) -> Tensor"

    def kernel(self, x: Tensor, y: Tensor, weights: Tensor, lengths: Tensor, p: float) -> Tensor:
        return run("cdist_gradient", LIBRARY, x, y, weights, lengths, p)

    def fake(self, x: Tensor, y: Tensor, weights: Tensor, lengths: Tensor, p: float) -> Tensor:
        return x.new_empty((*batch_shape(x, y), *x.shape[-2:]), dtype=distance_dtype(x, y))

    def standard(self, x: Tensor, y: Tensor, weights: Tensor, lengths: Tensor, p: float) -> Tensor:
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
        springs = _springs(weights, lengths, p)
        grad_x = gradient_for(grad * springs.sum(-1, keepdim=True), x.shape, x.dtype)
        grad_y = gradient_for(-product(springs.mT, grad, grad.dtype), y.shape, y.dtype)
        return grad_x, grad_y, rates, -springs * rates

    def jvp(self, tangents: Any, *args: Any) -> Tensor:
        x, y, weights, lengths, p = args
        dx, dy, dweights, dlengths, _ = tangents
        if dweights is None:
            dweights = torch.zeros_like(weights)
        if p in _PIECEWISE_LINEAR:
            return self(x, y, dweights, lengths, p)
        springs = _springs(weights, lengths, p)
        if dlengths is not None:
            dweights = dweights - springs * dlengths
        tangent = self(x, y, dweights, lengths, p)
        if dx is not None:
            tangent = tangent + dx * springs.sum(-1, keepdim=True)
        return tangent if dy is None else tangent - product(springs, dy, springs.dtype)


def _springs(weights: Tensor, lengths: Tensor, p: float) -> Tensor:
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


distances, pull = Distances(), Pull()
