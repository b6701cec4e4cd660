"""Farthest-point sampling, whose indices have no derivative."""

import math
from typing import Any

import torch

from gokern._core import run
from gokern._libraries.cuda import require_operation
from gokern.torch._operators.distances import distance_dtype
from gokern.torch._operators.operator import Mapped, Operator
from gokern.torch._operators.route import LIBRARY, Tensor, is_at_most

# The scores of points that are not finite, and of those that have been chosen.
_LAST, _NEVER = -1.0, -2.0


class FarthestPoints(Operator):
    schema = "farthest_points(Tensor points, SymInt k, SymInt start) -> Tensor"

    def kernel(self, points: Tensor, k: int, start: int) -> Tensor:
        if points.is_cuda:
            require_operation("farthest_points")
        return run("farthest_points", LIBRARY, points, k, start=start)

    def fake(self, points: Tensor, k: int, start: int) -> Tensor:
        return points.new_empty((*points.shape[:-2], k), dtype=torch.int64)

    def decomposed(self, points: Tensor, k: int, start: int) -> Tensor:
        """A pass over the cloud for each sample."""
        if k < 0 or is_at_most(points.shape[-2], k - 1):
            raise ValueError(f"farthest_points: k must be from 0 to the number of points, not {k}")
        if start < 0 or (k > 0 and is_at_most(points.shape[-2], start)):
            raise ValueError(f"farthest_points: start must be the index of one point, not {start}")
        points = points.detach().to(distance_dtype(points, points))
        finite = (points - points == 0).all(-1)
        points = points * _scale(torch.where(finite[..., None], points, 0))
        least = torch.where(finite, math.inf, _LAST).to(points.dtype)
        numbers = torch.arange(points.shape[-2], device=points.device)
        chosen = [torch.full_like(finite[..., :1], start, dtype=torch.int64)]
        for _ in range(k - 1):
            rows = chosen[-1][..., None].expand(*points.shape[:-2], 1, points.shape[-1])
            scores = (points - points.gather(-2, rows)).square().sum(-1)
            least = torch.where(scores < least, scores, least)
            least = least.masked_fill(numbers == chosen[-1], _NEVER)
            chosen.append(least.argmax(-1, keepdim=True))
        return torch.cat(chosen, -1)[..., :k]

    def vmap(self, info: Any, mapped: Mapped, points: Tensor, k: int, start: int) -> Any:
        return self(points.movedim(mapped[0], 0), k, start), 0


farthest = FarthestPoints()


def _scale(points: Tensor) -> Tensor:
    """For each cloud, a power of two that keeps the squares of its coordinates in range."""
    step = 2.0 ** (80 if points.dtype == torch.float32 else 640)
    sizes = points.abs().flatten(-2)[..., None, :]
    huge, ordinary = ((sizes > step**power).any(-1, keepdim=True) for power in (0.625, -0.25))
    one = points.new_ones(())
    return torch.where(huge, one / step, torch.where(ordinary, one, one * step))
