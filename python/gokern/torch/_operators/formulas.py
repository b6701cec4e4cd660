"""Distances in PyTorch's own operators, for export and for the derivatives of `nearest`.

Each takes sets of points (..., m, d) and (..., n, d) of one dtype, and gives (..., m, n). They sum
direct differences, as the kernels do, but for a few coordinates at a time.
"""

import math
import operator
from collections.abc import Callable
from typing import TypeAlias

import torch

from gokern.torch._operators.route import Tensor, is_at_most

Binary: TypeAlias = Callable[[Tensor, Tensor], Tensor]

# The coordinates are split until the differences of a piece have this many elements, into at most
# this many pieces, each of which adds nodes to the graph.
_DIFFERENCES, _PIECES = 1 << 20, 128


def _pieces(x: Tensor, y: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Split the points by coordinates, each piece shaped to broadcast to (..., m, n, few)."""
    m, n, d = x.shape[-2], y.shape[-2], x.shape[-1]
    x, y = x.unsqueeze(-2), y.unsqueeze(-3)
    if is_at_most(m, 1) or is_at_most(n, 1) or isinstance(d, torch.SymInt):
        return [(x, y)]
    pieces, sizes = 1, (x.numel() * n, y.numel() * m)
    while pieces < _PIECES and not all(is_at_most(size, pieces * _DIFFERENCES) for size in sizes):
        pieces *= 2
    if pieces == 1:
        return [(x, y)]
    step = max(1, -(-operator.index(d) // pieces))
    return list(zip(x.split(step, -1), y.split(step, -1), strict=True))


def _reduce(part: Binary, join: Binary, pieces: list[tuple[Tensor, Tensor]]) -> Tensor:
    """Join the parts as a tree. Of a chain, ONNX Runtime would compute every part first."""
    if len(pieces) == 1:
        return part(*pieces[0])
    half = len(pieces) // 2
    return join(_reduce(part, join, pieces[:half]), _reduce(part, join, pieces[half:]))


def _sum(term: Binary, x: Tensor, y: Tensor) -> Tensor:
    """The sum over the coordinates of `term`, for every pair of points."""
    return _reduce(lambda u, v: term(u, v).sum(-1), torch.add, _pieces(x, y))


def _gap(u: Tensor, v: Tensor) -> Tensor:
    return (u - v).abs()


def _squared_gap(u: Tensor, v: Tensor) -> Tensor:
    gap = u - v
    return gap * gap


def sqeuclidean(x: Tensor, y: Tensor, by_product: bool = False) -> Tensor:
    """A matrix product is far faster, but loses distances that are small beside the spread."""
    if not by_product:
        return _sum(_squared_gap, x, y)
    x, y = _centred(x, y)
    return _squares(x) + _squares(y).transpose(-1, -2) - 2 * torch.matmul(x, y.transpose(-1, -2))


def _squares(points: Tensor) -> Tensor:
    return (points * points).sum(-1, keepdim=True)


def _centred(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    centre = _nearest_to_origin(y.detach())
    return x - centre, y - centre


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


def _scale_for(largest: Tensor) -> Tensor:
    """A factor for numbers up to `largest` that keeps the sum of their squares within range.

    It is a power of two, and 1 for ordinary data, so it changes no digit and breaks no tie. A
    larger one would put the slope of the root out of range. It is 1 for 0 and infinity too, and so
    throughout a model that Core ML has narrowed to float16, where any other would not fit.
    """
    exponent = math.frexp(torch.finfo(largest.dtype).max)[1]
    step = largest.new_full((1,), 2.0 ** (exponent // 16))  # ONNX rounds literals to float32
    small = torch.logical_and(largest > 0, largest < step**-6)  # Core ML lacks the operator &
    large = torch.logical_and(largest > step**6, largest < math.inf)
    return torch.where(small, step**9, torch.where(large, step**-9, torch.ones_like(step)))


def _padded(points: Tensor) -> Tensor:
    """With one more coordinate, of 0, since `amax` needs at least one."""
    return torch.nn.functional.pad(points, (0, 1))


def _scale_of_each(points: Tensor) -> Tensor:
    return _scale_for(_padded(points.detach()).abs().amax(-1, keepdim=True))


def _euclidean(x: Tensor, y: Tensor) -> Tensor:
    # Negated, or a compiler would keep all these differences for the second pass.
    scale = _scale_for(_chebyshev(-x.detach(), -y.detach()))
    factor = scale.unsqueeze(-1)

    def term(u: Tensor, v: Tensor) -> Tensor:
        gap = (u - v) * factor
        return gap * gap

    return _root(_sum(term, x, y)) / scale


def _euclidean_by_product(x: Tensor, y: Tensor) -> Tensor:
    """Each point has its own scale, and a pair takes that of its longer one."""
    x, y = _centred(x, y)
    x_scale, y_scale = _scale_of_each(x), _scale_of_each(y)
    x, y, y_scale = x * x_scale, y * y_scale, y_scale.transpose(-1, -2)
    scale = torch.minimum(x_scale, y_scale)
    a, b = scale / x_scale, scale / y_scale
    norms = _squares(x) * a * a + _squares(y).transpose(-1, -2) * b * b
    return _root(norms - torch.matmul(2 * x, y.transpose(-1, -2)) * a * b) / scale


def minkowski(x: Tensor, y: Tensor, p: float, by_product: bool = False) -> Tensor:
    if p == 2:
        return _euclidean_by_product(x, y) if by_product else _euclidean(x, y)
    if p == 0:
        return _sum(lambda u, v: _gap(u, v).sign(), x, y)
    if p == 1:
        return _sum(_gap, x, y)
    if p == math.inf:
        return _chebyshev(x, y)
    # In units of the largest gap, no power overflows. The floor keeps the slope of a root finite.
    unit, tiny = _chebyshev(x.detach(), y.detach()), torch.finfo(x.dtype).tiny
    divisor = unit.clamp(min=tiny).masked_fill(unit == math.inf, 1).unsqueeze(-1)

    def power(u: Tensor, v: Tensor) -> Tensor:
        gaps = _gap(u, v)
        return (gaps / divisor).clamp(min=tiny).pow(p).masked_fill(gaps == 0, 0)

    return unit * _sum(power, x, y).clamp(min=1).pow(1 / p)


def _root(squares: Tensor) -> Tensor:
    """The square root, with 0 for it and for its slope wherever rounding has reached 0."""
    zero = squares <= 0
    return squares.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def _chebyshev(x: Tensor, y: Tensor) -> Tensor:
    if is_at_most(x.shape[-1], 0):
        x, y = _padded(x), _padded(y)
    return _reduce(lambda u, v: _gap(u, v).amax(-1), torch.maximum, _pieces(x, y))


def _dot(x: Tensor, y: Tensor) -> Tensor:
    if is_at_most(x.shape[-2], 1):  # a stack of such products would be slow
        return -_sum(torch.mul, x, y)
    return -torch.matmul(x, y.transpose(-1, -2))


def _cosine(x: Tensor, y: Tensor) -> Tensor:
    x, y = x * _scale_of_each(x), y * _scale_of_each(y)
    return 1 + _dot(x, y) / (_squares(x).sqrt() * _squares(y).sqrt().transpose(-1, -2))


def _correlation(x: Tensor, y: Tensor) -> Tensor:
    return _cosine(x - x.mean(-1, keepdim=True), y - y.mean(-1, keepdim=True))


def _canberra(x: Tensor, y: Tensor) -> Tensor:
    def term(u: Tensor, v: Tensor) -> Tensor:
        scale = u.abs() + v.abs()
        return _gap(u, v) / scale.masked_fill(scale == 0, 1)

    return _sum(term, x, y)


def _bray_curtis(x: Tensor, y: Tensor) -> Tensor:
    return _sum(_gap, x, y) / _sum(lambda u, v: (u + v).abs(), x, y)


def _jensen_shannon(x: Tensor, y: Tensor) -> Tensor:
    tiny = torch.finfo(x.dtype).tiny

    def term(u: Tensor, v: Tensor) -> Tensor:
        middle = ((u + v) / 2).clamp(min=tiny).log()
        return u * (u.clamp(min=tiny).log() - middle) + v * (v.clamp(min=tiny).log() - middle)

    total = _sum(term, x / x.sum(-1, keepdim=True), y / y.sum(-1, keepdim=True))
    return (total / 2).clamp(min=tiny).sqrt()


def _haversine(x: Tensor, y: Tensor) -> Tensor:
    def on_sphere(places: Tensor) -> Tensor:
        latitude, longitude = places.unbind(-1)
        radius = latitude.cos()
        return torch.stack([radius * longitude.cos(), radius * longitude.sin(), latitude.sin()], -1)

    # The chords to a place and to its antipode keep the angle accurate near both 0 and π.
    u, v = on_sphere(x.double()), on_sphere(y.double())
    return (2 * torch.atan2(minkowski(u, v, 2), minkowski(u, -v, 2))).to(x.dtype)


# By SciPy's names, the metrics outside Minkowski's family that have a derivative.
OTHER_METRICS: dict[str, Binary] = {
    "dot": _dot,
    "cosine": _cosine,
    "correlation": _correlation,
    "jensenshannon": _jensen_shannon,
    "canberra": _canberra,
    "braycurtis": _bray_curtis,
    "haversine": _haversine,
}
