"""Counting and finding the nonzero elements. No dimension here is negative."""

from collections.abc import Sequence
from typing import Any

import torch

from gokern._core import run
from gokern.torch._operators.operator import (
    Differentiable,
    Mapped,
    Needs,
    Operator,
    one_by_one,
    with_derivative,
)
from gokern.torch._operators.route import LIBRARY, Tensor
from gokern.torch._operators.selection import positions_of, truth


class Count(Operator):
    schema = "count(Tensor a, int[] dims) -> Tensor"

    def kernel(self, a: Tensor, dims: Sequence[int]) -> Tensor:
        return run("count_nonzero", LIBRARY, a, tuple(dims))

    def fake(self, a: Tensor, dims: Sequence[int]) -> Tensor:
        return a.new_empty([n for i, n in enumerate(a.shape) if i not in dims], dtype=torch.int64)

    def decomposed(self, a: Tensor, dims: Sequence[int]) -> Tensor:
        ones = truth(a).long()
        return ones.sum(dims) if dims else ones

    def vmap(self, info: Any, mapped: Mapped, a: Tensor, dims: Sequence[int], *rest: Any) -> Any:
        return self(a.movedim(mapped[0], 0), [dim + 1 for dim in dims], *rest), 0


class SoftCount(Count, Differentiable):
    schema = "soft_count(Tensor a, int[] dims, float scale) -> Tensor"

    def kernel(self, a: Tensor, dims: Sequence[int], scale: float = 1) -> Tensor:
        return count.compute(a, dims).to(_count_dtype(a))

    def fake(self, a: Tensor, dims: Sequence[int], scale: float = 1) -> Tensor:
        return count.fake(a, dims).to(_count_dtype(a))

    def decomposed(self, a: Tensor, dims: Sequence[int], scale: float = 1) -> Tensor:
        terms = -1 / (1 + _scaled(a, scale).square())
        return with_derivative(count.decomposed(a, dims).to(terms.dtype), terms.sum(dims))

    def keep(self, needs: Needs, result: Tensor, *args: Any) -> Any:
        return args

    def backward(self, needs: Needs, grad: Tensor, a: Tensor, dims: Any, scale: float) -> Any:
        spread = grad.reshape([1 if i in dims else n for i, n in enumerate(a.shape)])
        return ((spread * _count_slope(a, scale)).to(a.dtype),)

    def jvp(self, tangents: Any, a: Tensor, dims: Sequence[int], scale: float) -> Tensor:
        return (tangents[0] * _count_slope(a, scale)).sum(dims)


def _count_dtype(a: Tensor) -> Any:
    return torch.float64 if a.dtype == torch.float64 else torch.float32


def _scaled(a: Tensor, scale: float) -> Tensor:
    """Return a / scale, held where its square is finite. The slope beyond that is 0."""
    dtype = _count_dtype(a)
    limit = torch.finfo(dtype).max ** 0.5 / 2
    return (a.to(dtype) / scale).clamp(-limit, limit)


def _count_slope(a: Tensor, scale: float) -> Tensor:
    scaled = _scaled(a, scale)
    damping = 1 / (1 + scaled.square())
    return scaled * damping * damping * (2 / scale)


class Find(Operator):
    """The indices of the nonzero elements, a row for each, laid out as PyTorch's are."""

    schema = "find(Tensor a, SymInt? size, int fill) -> Tensor"

    def kernel(self, a: Tensor, size: int | None, fill: int) -> Tensor:
        if size is None:
            return run("argwhere", LIBRARY, a)
        return run("argwhere", LIBRARY, a, size=size, fill_value=fill).contiguous()

    def fake(self, a: Tensor, size: int | None, fill: int) -> Tensor:
        if size is not None:
            return a.new_empty((size, a.ndim), dtype=torch.int64)
        found = torch.library.get_ctx().new_dynamic_size()
        return a.new_empty_strided((found, a.ndim), (1, found), dtype=torch.int64)

    def decomposed(self, a: Tensor, size: int | None, fill: int) -> Tensor:
        if size is None:
            return torch.nonzero(a)
        if a.ndim == 0:
            return a.new_zeros((size, 0), dtype=torch.int64)
        flags = truth(a).reshape(-1)
        rest = positions = positions_of(flags, size)
        columns = []
        for length in reversed(a.shape[1:]):
            columns.append(rest % length)
            rest = rest // length
        indices = torch.stack([rest, *reversed(columns)], 1)
        return indices.masked_fill((positions == flags.shape[0])[:, None], fill)

    def vmap(self, info: Any, mapped: Mapped, a: Tensor, size: int | None, fill: int) -> Any:
        if size is None:
            raise RuntimeError("nonzero: under vmap its shape would vary: use nonzero_static")
        return one_by_one(self, info, mapped, a, size, fill)


count, soft_count, find = Count(), SoftCount(), Find()
count.ignore_lazy_signs()
find.ignore_lazy_signs()
