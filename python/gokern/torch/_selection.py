"""Counting, finding, selecting and scattering, as primitives. No axis here is negative."""

from collections.abc import Sequence
from typing import Any

import torch

from gokern._core import run
from gokern._types import MaskError
from gokern.torch._primitive import Differentiable, Mapped, Needs, Primitive, one_by_one
from gokern.torch._route import LIBRARY, Tensor


class Count(Primitive):
    schema = "count(Tensor a, int[] dims) -> Tensor"

    def kernel(self, a: Tensor, dims: Sequence[int]) -> Tensor:
        return run("count_nonzero", LIBRARY, a, tuple(dims))

    def fake(self, a: Tensor, dims: Sequence[int]) -> Tensor:
        return a.new_empty([n for i, n in enumerate(a.shape) if i not in dims], dtype=torch.int64)

    def standard(self, a: Tensor, dims: Sequence[int]) -> Tensor:
        ones = _truth(a).long()
        return ones.sum(dims) if dims else ones

    def vmap(self, info: Any, mapped: Mapped, a: Tensor, dims: Sequence[int], *rest: Any) -> Any:
        return self(a.movedim(mapped[0], 0), [dim + 1 for dim in dims], *rest), 0


class SoftCount(Count, Differentiable):
    schema = "soft_count(Tensor a, int[] dims, float scale) -> Tensor"

    def kernel(self, a: Tensor, dims: Sequence[int], scale: float = 1) -> Tensor:
        return count.compute(a, dims).to(_count_dtype(a))

    def fake(self, a: Tensor, dims: Sequence[int], scale: float = 1) -> Tensor:
        return count.fake(a, dims).to(_count_dtype(a))

    def standard(self, a: Tensor, dims: Sequence[int], scale: float = 1) -> Tensor:
        terms = -1 / (1 + _scaled(a, scale).square())
        return with_derivative(count.standard(a, dims).to(terms.dtype), terms.sum(dims))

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


def with_derivative(value: Tensor, surrogate: Tensor) -> Tensor:
    """Return `value` exactly, with the derivatives of `surrogate` wherever that is finite."""
    zero = surrogate - surrogate.detach()
    return value + torch.where(zero == 0, zero, 0)


class Find(Primitive):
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

    def standard(self, a: Tensor, size: int | None, fill: int) -> Tensor:
        if size is None:
            return torch.nonzero(a)
        if a.ndim == 0:
            return a.new_zeros((size, 0), dtype=torch.int64)
        flags = _truth(a).reshape(-1)
        rest = positions = _positions(flags, size)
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


class Select(Differentiable):
    schema = "select(Tensor a, Tensor mask, int axis, SymInt? size, Scalar fill) -> Tensor"

    def kernel(self, a: Tensor, mask: Tensor, axis: int, size: int | None, fill: Any) -> Tensor:
        return run("boolean_mask", LIBRARY, a, mask, axis, size=size, fill_value=fill)

    def fake(self, a: Tensor, mask: Tensor, axis: int, size: int | None, fill: Any) -> Tensor:
        _check_fit(a, mask, axis)
        if size is None:
            size = torch.library.get_ctx().new_dynamic_size()
        return a.new_empty((*a.shape[:axis], size, *a.shape[axis + mask.ndim :]))

    def standard(self, a: Tensor, mask: Tensor, axis: int, size: int | None, fill: Any) -> Tensor:
        _check_fit(a, mask, axis)
        flags = _truth(mask).reshape(-1)
        items = a.flatten(axis, axis + mask.ndim - 1) if mask.ndim else a.unsqueeze(axis)
        if size is None:
            return items.index_select(axis, torch.nonzero(flags).squeeze(1))
        return _padded(items, axis, fill).index_select(axis, _positions(flags, size))

    def vmap(self, info: Any, mapped: Mapped, a: Tensor, mask: Tensor, *options: Any) -> Any:
        axis, size, fill = options
        if mapped[1] is None:
            return self(a.movedim(mapped[0], 0), mask, axis + 1, size, fill), 0
        if size is None:
            raise RuntimeError("boolean_mask: a mask that vmap maps over needs size=")
        return one_by_one(self, info, mapped, a, mask, *options)

    def keep(self, needs: Needs, result: Tensor, a: Tensor, *rest: Any) -> Any:
        return rest[:-1]

    def backward(self, needs: Needs, grad: Tensor, mask: Tensor, axis: int, size: Any) -> Any:
        return (scatter(grad, mask, axis, False, 0),)

    def jvp(self, tangents: Any, mask: Tensor, axis: int, size: int | None) -> Tensor:
        return self(tangents[0], mask, axis, size, 0)


class Scatter(Differentiable):
    """Unless `exact`, values or true elements may be left over, as after a `size`."""

    schema = "scatter(Tensor values, Tensor mask, int axis, bool exact, Scalar fill) -> Tensor"

    def kernel(self, values: Tensor, mask: Tensor, axis: int, exact: bool, fill: Any) -> Tensor:
        if exact:
            return run("boolean_scatter", LIBRARY, values, mask, axis, fill_value=fill)
        return run("sized_scatter", LIBRARY, values, mask, axis, values.shape[axis], fill)

    def fake(self, values: Tensor, mask: Tensor, axis: int, exact: bool, fill: Any) -> Tensor:
        return values.new_empty((*values.shape[:axis], *mask.shape, *values.shape[axis + 1 :]))

    def standard(self, values: Tensor, mask: Tensor, axis: int, exact: bool, fill: Any) -> Tensor:
        slots = _slots(_truth(mask).reshape(-1), values.shape[axis])
        items = _padded(values, axis, fill).index_select(axis, slots)
        return items.reshape((*values.shape[:axis], *mask.shape, *values.shape[axis + 1 :]))

    def vmap(self, info: Any, mapped: Mapped, values: Tensor, mask: Tensor, *options: Any) -> Any:
        axis, exact, fill = options
        if mapped[1] is None:
            return self(values.movedim(mapped[0], 0), mask, axis + 1, exact, fill), 0
        # The samples' counts differ, so the length of `values` can only be a size.
        return one_by_one(self, info, mapped, values, mask, axis, False, fill)

    def keep(self, needs: Needs, result: Tensor, values: Tensor, *rest: Any) -> Any:
        mask, axis, _, _ = rest
        return mask, axis, values.shape[axis]

    def backward(self, needs: Needs, grad: Tensor, mask: Tensor, axis: int, size: int) -> Any:
        return (select(grad, mask, axis, size, 0),)

    def jvp(self, tangents: Any, mask: Tensor, axis: int, size: int) -> Tensor:
        return self(tangents[0], mask, axis, False, 0)


def _check_fit(a: Tensor, mask: Tensor, axis: int) -> None:
    covered = a.shape[axis : axis + mask.ndim]
    if torch.jit.is_tracing():  # comparing lengths would make them constants, with a warning
        mask.expand(covered)
    elif covered != mask.shape:
        raise MaskError(
            f"boolean_mask: mask is {tuple(mask.shape)}, but a is {tuple(a.shape)} "
            f"and axis is {axis}"
        )


def _truth(mask: Tensor) -> Tensor:
    return mask if mask.dtype == torch.bool else mask != 0


def _padded(items: Tensor, axis: int, fill: Any) -> Tensor:
    """Append one item of `fill` along `axis`."""
    shape = (*items.shape[:axis], 1, *items.shape[axis + 1 :])
    return torch.cat([items, items.new_full(shape, fill)], axis)


def _slots(flags: Tensor, size: int) -> Tensor:
    """The place of each element in a selection of `size`, or `size` if it has none."""
    rank = flags.long().cumsum(0) - 1
    return torch.where(flags & (rank < size), rank, size)


def _positions(flags: Tensor, size: int) -> Tensor:
    """The inverse of `_slots`: a place that nothing fills gets the length of `flags`."""
    length = flags.shape[0]
    positions = torch.zeros(size + 1, dtype=torch.int64, device=flags.device) + length
    everywhere = torch.arange(length, device=flags.device)
    return positions.scatter(0, _slots(flags, size), everywhere)[:size]


count, soft_count, find, select, scatter = Count(), SoftCount(), Find(), Select(), Scatter()
count.ignore_lazy_signs()
find.ignore_lazy_signs()
