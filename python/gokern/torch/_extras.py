"""The functions that PyTorch lacks. Their arguments and errors are those of the top level."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from gokern import _core, _evaluation
from gokern._conditions import Condition
from gokern._types import MaskError, Neighbors
from gokern.torch._arguments import (
    as_number,
    as_tensor,
    check_out,
    deliver,
    one_fx_node,
    writes_directly,
)
from gokern.torch._dropins import reduced_dims, write
from gokern.torch._neighbors import remeasure, search
from gokern.torch._route import AUTOGRAD, KERNEL, LIBRARY, Tensor, hides_derivative, route
from gokern.torch._selection import scatter, select, soft_count, with_derivative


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
        return _core.boolean_mask(a.detach(), mask, axis, size=size, fill_value=fill_value)
    mask = _mask(mask, a)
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
    mask = _mask(mask, values if out is None else out)
    if values.ndim == 0:
        return _assign(values, mask, axis, as_number(fill_value), out)
    axis = _axis("boolean_scatter", axis, values.ndim + mask.ndim - 1, values.ndim - 1)
    if writes_directly(values, mask, out):
        return write("boolean_scatter", values, mask, axis, out=out)
    result = scatter(values, mask, axis, True, as_number(fill_value))
    if out is None:
        return result
    check_out("boolean_scatter", result, out)
    chosen = (mask != 0)[(..., *[None] * (values.ndim - axis - 1))]
    return out.copy_(torch.where(chosen, result, out))


@one_fx_node
def nearest(
    queries: Tensor | None,
    points: Tensor,
    k: int = 1,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    dtype: Any = None,
    radius: float | None = None,
    packed: bool = False,
) -> Neighbors[Tensor]:
    """Find the `k` nearest points to each query: `gokern.nearest`, with differentiable distances.

    The gradient touches the chosen pairs alone. A metric that only counts has none, nor has a
    place that `radius` leaves empty.

    Examples
    --------
    >>> points = torch.tensor([[3.0, 4.0], [9.0, 9.0]], requires_grad=True)
    >>> nearest(torch.zeros(1, 2), points).distances.sum().backward()
    >>> points.grad
    tensor([[0.6000, 0.8000],
            [0.0000, 0.0000]])
    """
    if not isinstance(metric, str):
        raise TypeError(f"nearest: metric must be a name, not {type(metric).__name__}")
    if dtype is not None and not isinstance(dtype, torch.dtype):
        dtype = LIBRARY.by_name.get(np.dtype(dtype).name, dtype)
    if dtype is not None and dtype not in (torch.float32, torch.float64):
        raise TypeError(f"nearest: dtype is {dtype}, but must be float32 or float64")
    points, radius, own = as_tensor(points), as_number(radius), queries is None
    queries = points if own else as_tensor(queries)
    single = queries.ndim == 1 and not own
    if single:
        queries = queries[None]
    way = route(queries, points)
    lengths, indices = getattr(search, way)(
        queries, points, k, metric, p, dtype, radius, own, bool(packed)
    )
    if hides_derivative(way, queries, points):
        surrogate = remeasure(queries, points, indices, metric, p, dtype, radius is not None)
        if surrogate is not None:
            lengths = with_derivative(lengths, surrogate)
    if single:
        lengths, indices = lengths.squeeze(-2), indices.squeeze(-2)
    return Neighbors(lengths, indices)


@one_fx_node
def differentiable_count(
    input: Tensor, dim: int | Sequence[int] | None = None, scale: float = 1.0
) -> Tensor:
    """Count the nonzero elements, with the gradient of ``sum(x**2 / (x**2 + scale**2))``.

    Parameters
    ----------
    input : real tensor
    dim : int or sequence of int, optional
        The dimensions to count along. By default, all.
    scale : float
        The magnitude at which an element counts half, for the gradient's purposes.

    Returns
    -------
    tensor
        float64 for float64 input, and otherwise float32, which is exact up to 2**24.

    Examples
    --------
    >>> x = torch.tensor([0.0, 1.0, -1.0], requires_grad=True)
    >>> total = differentiable_count(x)
    >>> total.item(), torch.autograd.grad(total, x)[0].tolist()
    (2.0, [0.0, 0.5, -0.5])
    """
    input = as_tensor(input)
    if input.is_complex():
        raise TypeError(f"differentiable_count: input is {input.dtype}, but must be real")
    if not 0 < scale < math.inf:
        raise ValueError(f"differentiable_count: scale is {scale}, but must be positive and finite")
    dims = reduced_dims(input.ndim, dim)
    if dims is None:
        message = f"dim is {dim}, but must name each of {input.ndim} dimensions at most once"
        raise np.exceptions.AxisError(f"differentiable_count: {message}")
    if not dims:  # a scalar: to the rules, as to PyTorch, no dimensions would mean all
        input, dims = input[None], (0,)
    return soft_count(input, dims, float(scale))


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
    arrays = _evaluation.arrays_in(condition)
    return route(a, *(array.detach() for array in arrays if isinstance(array, torch.Tensor)))


def _mask(value: Any, beside: Tensor) -> Tensor:
    if isinstance(value, Condition):
        eager = _route_with(value, beside) in (KERNEL, AUTOGRAD)
        value = _core.boolean_scatter(True, value) if eager else _evaluation.evaluate(value)
    mask = as_tensor(value)
    return mask if mask.dtype == torch.bool else mask.detach()


def _axis(name: str, axis: int, ndim: int, last: int) -> int:
    """Count `axis` from the front of `ndim` dimensions, and check that it is at most `last`."""
    front = operator.index(axis) + (ndim if axis < 0 else 0)
    if not 0 <= front <= last:
        raise np.exceptions.AxisError(axis, ndim, name)
    return front
