"""Selecting by a mask, and scattering by one. No axis here is negative."""

from typing import Any, Final

import torch

from gokern._core import run
from gokern._types import MaskError
from gokern.torch._operators.operator import Differentiable, Mapped, Needs, one_by_one
from gokern.torch._operators.route import LIBRARY, Tensor
from gokern.torch._private import assert_async

# How the number of values in a scatter may differ from that of the mask's true elements.
EXACT: Final = 0
PADDED: Final = 1  # values may be left over
SIZED: Final = 2  # so may true elements, as after a selection with a `size`


class Select(Differentiable):
    schema = "select(Tensor a, Tensor mask, int axis, SymInt? size, Scalar fill) -> Tensor"

    def kernel(self, a: Tensor, mask: Tensor, axis: int, size: int | None, fill: Any) -> Tensor:
        return run("boolean_mask", LIBRARY, a, mask, axis, size=size, fill_value=fill)

    def fake(self, a: Tensor, mask: Tensor, axis: int, size: int | None, fill: Any) -> Tensor:
        _check_fit(a, mask, axis)
        if size is None:
            size = torch.library.get_ctx().new_dynamic_size()
        return a.new_empty((*a.shape[:axis], size, *a.shape[axis + mask.ndim :]))

    def decomposed(self, a: Tensor, mask: Tensor, axis: int, size: int | None, fill: Any) -> Tensor:
        _check_fit(a, mask, axis)
        flags = truth(mask).reshape(-1)
        items = a.flatten(axis, axis + mask.ndim - 1) if mask.ndim else a.unsqueeze(axis)
        if size is None:
            return items.index_select(axis, torch.nonzero(flags).squeeze(1))
        return _padded(items, axis, fill).index_select(axis, positions_of(flags, size))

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
        return (scatter(grad, mask, axis, SIZED, 0),)

    def jvp(self, tangents: Any, mask: Tensor, axis: int, size: int | None) -> Tensor:
        return self(tangents[0], mask, axis, size, 0)


class Scatter(Differentiable):
    schema = "scatter(Tensor values, Tensor mask, int axis, int fit, Scalar fill) -> Tensor"

    def kernel(self, values: Tensor, mask: Tensor, axis: int, fit: int, fill: Any) -> Tensor:
        size = values.shape[axis]
        if fit == EXACT or (fit == PADDED and run("count_nonzero", LIBRARY, mask) > size):
            return run("boolean_scatter", LIBRARY, values, mask, axis, fill_value=fill)
        return run("sized_scatter", LIBRARY, values, mask, axis, size, fill)

    def fake(self, values: Tensor, mask: Tensor, axis: int, fit: int, fill: Any) -> Tensor:
        return values.new_empty((*values.shape[:axis], *mask.shape, *values.shape[axis + 1 :]))

    def decomposed(self, values: Tensor, mask: Tensor, axis: int, fit: int, fill: Any) -> Tensor:
        flags, size = truth(mask).reshape(-1), values.shape[axis]
        slots = _slots(flags, size)
        if fit != SIZED:
            slots = _check_count(slots, flags, size, fit)
        items = _padded(values, axis, fill).index_select(axis, slots)
        return items.reshape((*values.shape[:axis], *mask.shape, *values.shape[axis + 1 :]))

    def vmap(self, info: Any, mapped: Mapped, values: Tensor, mask: Tensor, *options: Any) -> Any:
        axis, fit, fill = options
        if mapped[1] is None:
            return self(values.movedim(mapped[0], 0), mask, axis + 1, fit, fill), 0
        # The samples' counts differ, so `values` can only be padded to the largest.
        return one_by_one(self, info, mapped, values, mask, axis, max(fit, PADDED), fill)

    def keep(self, needs: Needs, result: Tensor, values: Tensor, *rest: Any) -> Any:
        mask, axis, _, _ = rest
        return mask, axis, values.shape[axis]

    def backward(self, needs: Needs, grad: Tensor, mask: Tensor, axis: int, size: int) -> Any:
        return (select(grad, mask, axis, size, 0),)

    def jvp(self, tangents: Any, mask: Tensor, axis: int, size: int) -> Tensor:
        return self(tangents[0], mask, axis, SIZED, 0)


def _check_count(slots: Tensor, flags: Tensor, size: int, fit: int) -> Tensor:
    """Return `slots`, in a graph that fails as it runs if `size` values do not fit the flags."""
    true = flags.long().sum()
    wrong = true != size if fit == EXACT else true > size
    if not torch.jit.is_tracing():
        assert_async(~wrong, "boolean_scatter: values needs an entry for each true element of mask")
    # A trace and ONNX drop assertions, but refuse an index that is out of range.
    return slots + wrong.long() * (size + 1)


def _check_fit(a: Tensor, mask: Tensor, axis: int) -> None:
    covered = a.shape[axis : axis + mask.ndim]
    if torch.jit.is_tracing():  # comparing lengths would make them constants, with a warning
        mask.expand(covered)
    elif covered != mask.shape:
        raise MaskError(
            f"boolean_mask: mask is {tuple(mask.shape)}, but a is {tuple(a.shape)} "
            f"and axis is {axis}"
        )


def truth(mask: Tensor) -> Tensor:
    return mask if mask.dtype == torch.bool else mask != 0


def _padded(items: Tensor, axis: int, fill: Any) -> Tensor:
    """Append one item of `fill` along `axis`."""
    shape = (*items.shape[:axis], 1, *items.shape[axis + 1 :])
    return torch.cat([items, items.new_full(shape, fill)], axis)


def _slots(flags: Tensor, size: int) -> Tensor:
    """The place of each element in a selection of `size`, or `size` if it has none."""
    rank = flags.long().cumsum(0) - 1
    return torch.where(flags & (rank < size), rank, size)


def positions_of(flags: Tensor, size: int) -> Tensor:
    """The inverse of `_slots`: a place that nothing fills gets the length of `flags`."""
    length = flags.shape[0]
    positions = torch.zeros(size + 1, dtype=torch.int64, device=flags.device) + length
    everywhere = torch.arange(length, device=flags.device)
    return positions.scatter(0, _slots(flags, size), everywhere)[:size]


select, scatter = Select(), Scatter()
