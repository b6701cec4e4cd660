"""Selecting by a mask, and scattering by one."""

import operator
from typing import Any

import numpy as np
import torch

from gokern._fallbacks.conditions import evaluate
from gokern._inputs.arrays import as_mask
from gokern._inputs.conditions import Condition, arrays_in
from gokern._operations import table
from gokern._types import MaskError
from gokern.torch._functions.arguments import as_number, as_tensor, one_fx_node
from gokern.torch._functions.out import check_out, deliver, write, writes_directly
from gokern.torch._operators.route import (
    AUTOGRAD,
    KERNEL,
    LIBRARY,
    NO_KERNEL,
    ORDINARY_TYPES,
    Tensor,
    route,
)
from gokern.torch._operators.selection import EXACT, scatter, select


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the elements at which `mask` is true, as `torch.masked_select` does.

    Examples
    --------
    >>> masked_select(torch.tensor([[1, 2], [3, 4]]), torch.tensor([True, False]))
    tensor([1, 3])
    """
    are_ordinary = type(input) in ORDINARY_TYPES and type(mask) in ORDINARY_TYPES
    way = route(input, mask) if are_ordinary else NO_KERNEL
    if way == NO_KERNEL or out is not None or mask.dtype != torch.bool:
        return torch.masked_select(input, mask, out=out)
    if way != KERNEL or input.shape != mask.shape:
        input, mask = torch.broadcast_tensors(input, mask)
    return getattr(select, way)(input, mask, 0, None, 0)


@one_fx_node
def boolean_mask(
    a: Tensor,
    mask: Tensor | Condition,
    axis: int = 0,
    *,
    size: int | None = None,
    fill_value: Any = 0,
    out: Tensor | None = None,
) -> Tensor:
    """Select where `mask` is not zero: `gokern.boolean_mask`, differentiable by `a`.

    `mask` may be a `gokern.Condition`. Its bools are stored only if a gradient will need them.

    Examples
    --------
    >>> a = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    >>> boolean_mask(a, [True, False, True]).sum().backward()
    >>> a.grad
    tensor([1., 0., 1.])
    """
    a, fill_value = as_tensor(a), as_number(fill_value)
    if isinstance(mask, Condition) and out is None and _route_with(mask, a) == KERNEL:
        return table.boolean_mask(a.detach(), mask, axis, size=size, fill_value=fill_value)
    mask = read_mask(mask, a)
    axis = _axis("boolean_mask", axis, a.ndim, a.ndim - (mask.ndim > 0))
    if size is not None and size < 0:
        raise ValueError(f"boolean_mask: size is {size}, and must not be negative")
    if writes_directly(a, mask, out):
        return write("boolean_mask", a, mask, axis, size=size, fill_value=fill_value, out=out)
    return deliver("boolean_mask", select(a, mask, axis, size, fill_value), out)


@one_fx_node
def boolean_scatter(
    values: Tensor | complex,
    mask: Tensor | Condition,
    axis: int = 0,
    *,
    fill_value: Any = 0,
    out: Tensor | None = None,
) -> Tensor:
    """Put `values` where `mask` is not zero: `gokern.boolean_scatter`, differentiable.

    `out` keeps its other elements, and their gradients, so two calls merge a split batch.
    A scalar goes to every true place.

    Examples
    --------
    >>> mask = torch.tensor([True, False, True])
    >>> merged = boolean_scatter(torch.tensor([1, 3]), mask)
    >>> boolean_scatter(torch.tensor([2]), ~mask, out=merged)
    tensor([1, 2, 3])
    """
    if out is not None and isinstance(values, int | float | complex | np.generic):
        values = LIBRARY.element(values, out)
    values = as_tensor(values)
    mask = read_mask(mask, values if out is None else out)
    if values.ndim == 0:
        return _assign(values, mask, axis, as_number(fill_value), out)
    axis = _axis("boolean_scatter", axis, values.ndim + mask.ndim - 1, values.ndim - 1)
    if writes_directly(values, mask, out):
        return write("boolean_scatter", values, mask, axis, out=out)
    result = scatter(values, mask, axis, EXACT, as_number(fill_value))
    if out is None:
        return result
    check_out("boolean_scatter", result, out)
    chosen = (mask != 0)[(..., *[None] * (values.ndim - axis - 1))]
    return out.copy_(torch.where(chosen, result, out))


def _assign(value: Tensor, mask: Tensor, axis: int, fill_value: Any, out: Tensor | None) -> Tensor:
    """Scatter a scalar, whose gradient is the sum over the true places."""
    full = mask if out is None else out
    axis = _axis("boolean_scatter", axis, full.ndim, full.ndim - (mask.ndim > 0))
    if mask.is_cpu and writes_directly(value, mask, out):
        return write("boolean_scatter", value, mask, axis, out=out)
    if full.shape[axis : axis + mask.ndim] != mask.shape:
        shapes = f"out is {tuple(full.shape)} and mask is {tuple(mask.shape)}"
        raise MaskError(f"boolean_scatter: {shapes}: they do not match at axis {axis}")
    chosen = (mask != 0)[(..., *[None] * (full.ndim - axis - mask.ndim))]
    value = value.to(mask.device)
    if out is None:
        return torch.where(chosen, value, value.new_full((), fill_value))
    if value.dtype != out.dtype:
        raise TypeError(f"boolean_scatter: out is {out.dtype}, but the result is {value.dtype}")
    return out.copy_(torch.where(chosen, value, out))


def _route_with(condition: Condition, a: Tensor) -> str:
    arrays = arrays_in(condition)
    return route(a, *(array.detach() for array in arrays if isinstance(array, torch.Tensor)))


def read_mask(value: Any, beside: Tensor) -> Tensor:
    if isinstance(value, Condition):
        eager = _route_with(value, beside) in (KERNEL, AUTOGRAD)
        value = table.boolean_scatter(True, value) if eager else evaluate(value)
    mask = as_tensor(as_mask(value) if isinstance(value, np.ma.MaskedArray) else value)
    return mask if mask.dtype == torch.bool else mask.detach()


def _axis(name: str, axis: int, ndim: int, last: int) -> int:
    """Count `axis` from the front of `ndim` dimensions, and check that it is at most `last`."""
    front = operator.index(axis) + (ndim if axis < 0 else 0)
    if not 0 <= front <= last:
        raise np.exceptions.AxisError(axis, ndim, name)
    return front
