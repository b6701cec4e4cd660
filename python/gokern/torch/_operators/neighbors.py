"""The search for nearest points, and the distances of the pairs that it finds."""

import math
from typing import Any

import torch

from gokern._core import describe_metric, run
from gokern._types import MaskError
from gokern.torch._operators import formulas
from gokern.torch._operators.distances import batch_shape, distance_dtype, distances
from gokern.torch._operators.operator import Mapped, Operator, batch_first
from gokern.torch._operators.route import LIBRARY, Tensor, is_at_most
from gokern.torch._operators.selection import truth
from gokern.torch._private import constant_when_compiled


class Search(Operator):
    """With `exclude_self`, the queries are the points, and each leaves itself out."""

    schema = (
        "search(Tensor queries, Tensor points, Tensor? where, int k, str metric, float? p, "
        "ScalarType? dtype, float? radius, bool exclude_self, bool packed) -> (Tensor, Tensor)"
    )

    def kernel(self, queries: Tensor, points: Tensor, where: Tensor, *options: Any) -> Any:
        k, metric, p, dtype, radius, exclude_self, packed = options
        asked = None if exclude_self else queries
        keywords = {"p": p, "dtype": dtype, "radius": radius, "packed": packed, "where": where}
        try:
            found = run("nearest", LIBRARY, asked, points, k, metric, **keywords)
        except NotImplementedError:  # CUDA has no kernel for the metric, or for an option
            if exclude_self or packed or radius is not None:
                raise
            return self.decomposed(queries.detach(), points.detach(), where, *options)
        return tuple(found)

    def fake(self, queries: Tensor, points: Tensor, where: Tensor, *options: Any) -> Any:
        k, _, _, dtype, *_ = options
        batch = batch_shape(queries, points)
        if where is not None:
            batch = torch.broadcast_shapes(batch, where.shape[:-1])
        shape = (*batch, queries.shape[-2], k)
        lengths = queries.new_empty(shape, dtype=dtype or distance_dtype(queries, points))
        return lengths, queries.new_empty(shape, dtype=torch.int64)

    def decomposed(
        self,
        queries: Tensor,
        points: Tensor,
        where: Tensor,
        *options: Any,
        by_product: bool = False,
    ) -> Any:
        k, metric, p, dtype, radius, exclude_self, packed = options
        if packed:
            raise NotImplementedError("nearest: packed bits run on the kernels alone")
        if dtype is not None:
            queries, points = queries.to(dtype), points.to(dtype)
        matrix = measure(queries.detach(), points.detach(), metric, p, by_product)
        if matrix is None:
            raise NotImplementedError(f"nearest: the metric {metric!r} runs on the kernels alone")
        matrix = matrix.masked_fill(matrix != matrix, math.inf)
        if where is not None:
            matrix = _exclude(matrix, where)
        if exclude_self:  # cut the diagonal out, since no value there would lose to every distance
            numbers = torch.arange(points.shape[-2], device=points.device)
            matrix = torch.where(numbers[:-1] < numbers[:, None], matrix[..., :-1], matrix[..., 1:])
        n, padded = matrix.shape[-1], radius is not None or where is not None
        if padded:
            matrix = torch.nn.functional.pad(matrix, (0, k), value=math.inf)
        places = matrix.argmin(-1, keepdim=True) if k == 1 else matrix.topk(k, largest=False)[1]
        indices = places + (places >= numbers[:, None]) if exclude_self else places
        if where is not None:
            indices = indices.masked_fill(matrix.gather(-1, places) == math.inf, -1)
        if radius is not None:
            indices = indices.masked_fill((places >= n) | (matrix.gather(-1, places) > radius), -1)
        return remeasure(queries, points, indices, metric, p, dtype, padded), indices

    def vmap(self, info: Any, mapped: Mapped, *args: Any) -> Any:
        queries, points, where, *options = args
        if where is None:
            return self(*batch_first((queries, points), mapped), None, *options), (0, 0)
        where = where[None] if mapped[2] is None else where.movedim(mapped[2], 0)
        queries, points, column = batch_first((queries, points, where[..., None]), (*mapped[:2], 0))
        return self(queries, points, column[..., 0], *options), (0, 0)


def _exclude(matrix: Tensor, where: Tensor) -> Tensor:
    """Put the points that `where` leaves out, and only those, at infinity."""
    n = matrix.shape[-1]
    if not where.ndim or (not torch.jit.is_tracing() and where.shape[-1] != n):
        shape = tuple(where.shape)
        raise MaskError(f"nearest: where is {shape}, but needs an element for each point: {n}")
    finite = matrix.clamp(max=torch.finfo(matrix.dtype).max)
    return torch.where(truth(where).unsqueeze(-2), finite, math.inf)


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


def measure(x: Tensor, y: Tensor, metric: str, p: float | None, by_product: bool = False) -> Tensor:
    """All the distances from x to y, differentiably, or None for a metric that only counts."""
    name, order = _describe(metric, p)
    dtype = distance_dtype(x, y)
    if name == "sqeuclidean":  # the square of a distance would have no curvature at 0
        return formulas.sqeuclidean(x.to(dtype), y.to(dtype), by_product)
    if order is not None:
        return distances.decomposed(x, y, order, True) if by_product else distances(x, y, order)
    formula = formulas.OTHER_METRICS.get(name)
    return None if formula is None else formula(x.to(dtype), y.to(dtype))


@constant_when_compiled
def _describe(metric: str, p: float | None) -> tuple[str, float | None]:
    """SciPy's name for what the metric comes down to, and its order if it is Minkowski's."""
    return describe_metric(metric, p)[:2]
