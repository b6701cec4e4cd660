"""The search for nearest points, as a primitive, and the distances of the pairs that it finds."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from gokern._core import describe_metric, run
from gokern.torch._distances import batch_shape, distance_dtype, distances
from gokern.torch._primitive import Mapped, Primitive, batch_first
from gokern.torch._private import constant_when_compiled
from gokern.torch._route import LIBRARY, Tensor, is_at_most


class _Options(NamedTuple):
    """The arguments after the tensors. The dispatcher drops those that have their default."""

    k: int
    metric: str
    p: float | None
    dtype: Any = None
    radius: float | None = None
    own: bool = False
    packed: bool = False


class Search(Primitive):
    """With `own`, the queries are the points, and each leaves itself out."""

    schema = (
        "search(Tensor queries, Tensor points, int k, str metric, float? p, "
        "ScalarType? dtype=None, float? radius=None, bool own=False, bool packed=False) "
        "-> (Tensor, Tensor)"
    )

    def kernel(self, queries: Tensor, points: Tensor, *options: Any) -> Any:
        k, metric, p, dtype, radius, own, packed = _Options(*options)
        asked = None if own else queries
        keywords = {"p": p, "dtype": dtype, "radius": radius, "packed": packed}
        try:
            found = run("nearest", LIBRARY, asked, points, k, metric, **keywords)
        except NotImplementedError:  # CUDA has no kernel for the metric, or for an option
            if own or packed or radius is not None:
                raise
            return self.standard(queries.detach(), points.detach(), *options)
        return tuple(found)

    def fake(self, queries: Tensor, points: Tensor, *options: Any) -> Any:
        k, _, _, dtype, *_ = _Options(*options)
        shape = (*batch_shape(queries, points), queries.shape[-2], k)
        lengths = queries.new_empty(shape, dtype=dtype or distance_dtype(queries, points))
        return lengths, queries.new_empty(shape, dtype=torch.int64)

    def standard(self, queries: Tensor, points: Tensor, *options: Any) -> Any:
        k, metric, p, dtype, radius, own, packed = _Options(*options)
        if packed:
            raise NotImplementedError("nearest: packed bits run on the kernels alone")
        if dtype is not None:
            queries, points = queries.to(dtype), points.to(dtype)
        matrix = measure(queries.detach(), points.detach(), metric, p)
        if matrix is None:
            raise NotImplementedError(f"nearest: the metric {metric!r} runs on the kernels alone")
        matrix = matrix.masked_fill(matrix != matrix, math.inf)
        if own:  # cut the diagonal out, since no value there would lose to every distance
            numbers = torch.arange(points.shape[-2], device=points.device)
            matrix = torch.where(numbers[:-1] < numbers[:, None], matrix[..., :-1], matrix[..., 1:])
        n = matrix.shape[-1]
        if radius is not None:
            matrix = torch.nn.functional.pad(matrix, (0, k), value=math.inf)
        places = matrix.argmin(-1, keepdim=True) if k == 1 else matrix.topk(k, largest=False)[1]
        indices = places + (places >= numbers[:, None]) if own else places
        if radius is not None:
            indices = indices.masked_fill((places >= n) | (matrix.gather(-1, places) > radius), -1)
        return remeasure(queries, points, indices, metric, p, dtype, radius is not None), indices

    def vmap(self, info: Any, mapped: Mapped, queries: Tensor, points: Tensor, *rest: Any) -> Any:
        return self(*batch_first((queries, points), mapped), *rest), (0, 0)


search = Search()


def remeasure(
    queries: Tensor, points: Tensor, indices: Tensor, metric: str, p: Any, dtype: Any, padded: bool
) -> Tensor:
    """Compute the distances of the chosen pairs so that autograd sees it, or return None.

    If `padded`, an index may be -1. Its distance is infinite, and has no derivative.
    """
    if padded:
        absent, indices = indices < 0, indices.clamp(min=0)
        if is_at_most(points.shape[-2], 0):
            points = torch.nn.functional.pad(points, (0, 0, 0, 1))
    if points.ndim > 2:  # number the rows throughout, since a gather would expand the batch
        batch = points.shape[:-2]
        starts = torch.arange(math.prod(batch), device=indices.device) * points.shape[-2]
        indices = indices + starts.reshape(*batch, 1, 1)
    chosen = points.flatten(0, -2).index_select(0, indices.flatten())
    chosen = chosen.reshape(*indices.shape, points.shape[-1])
    queries = queries.unsqueeze(-2)
    if dtype is not None:
        queries, chosen = queries.to(dtype), chosen.to(dtype)
    if padded:  # cut both ends of those pairs off, since a weight of zero would not stop a NaN
        queries, chosen = (
            torch.where(absent[..., None], 0, x).unsqueeze(-2) for x in (queries, chosen)
        )
    lengths = measure(queries, chosen, metric, p)
    if lengths is None:
        return None
    return lengths[..., 0, 0].masked_fill(absent, math.inf) if padded else lengths.squeeze(-2)


def measure(x: Tensor, y: Tensor, metric: str, p: float | None) -> Tensor:
    """All the distances from x to y, differentiably, or None for a metric that only counts."""
    name, order = _describe(metric, p)
    if name == "sqeuclidean":
        return distances(x, y, 2.0).square()
    if order is not None:
        return distances(x, y, order)
    if name not in _FORMULAS:
        return None
    dtype = distance_dtype(x, y)
    return _FORMULAS[name](x.to(dtype).unsqueeze(-2), y.to(dtype).unsqueeze(-3))


@constant_when_compiled
def _describe(metric: str, p: float | None) -> tuple[str, float | None]:
    """SciPy's name for what the metric comes down to, and its order if it is Minkowski's."""
    return describe_metric(metric, p)[:2]


def _dot(u: Tensor, v: Tensor) -> Tensor:
    return -(u * v).sum(-1)


def _cosine(u: Tensor, v: Tensor) -> Tensor:
    return 1 - (u * v).sum(-1) / ((u * u).sum(-1).sqrt() * (v * v).sum(-1).sqrt())


def _correlation(u: Tensor, v: Tensor) -> Tensor:
    return _cosine(u - u.mean(-1, keepdim=True), v - v.mean(-1, keepdim=True))


def _canberra(u: Tensor, v: Tensor) -> Tensor:
    scale = u.abs() + v.abs()
    return ((u - v).abs() / scale.masked_fill(scale == 0, 1)).sum(-1)


def _bray_curtis(u: Tensor, v: Tensor) -> Tensor:
    return (u - v).abs().sum(-1) / (u + v).abs().sum(-1)


def _jensen_shannon(u: Tensor, v: Tensor) -> Tensor:
    u, v = u / u.sum(-1, keepdim=True), v / v.sum(-1, keepdim=True)
    tiny = torch.finfo(u.dtype).tiny
    middle = ((u + v) / 2).clamp(min=tiny).log()
    terms = u * (u.clamp(min=tiny).log() - middle) + v * (v.clamp(min=tiny).log() - middle)
    return (terms.sum(-1) / 2).clamp(min=tiny).sqrt()


# The other metrics that have a derivative.
_FORMULAS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "dot": _dot,
    "cosine": _cosine,
    "correlation": _correlation,
    "jensenshannon": _jensen_shannon,
    "canberra": _canberra,
    "braycurtis": _bray_curtis,
}
