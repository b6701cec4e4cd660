"""Counting and finding the nonzero elements."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from gokern.torch._functions.arguments import as_tensor, one_fx_node
from gokern.torch._operators.counting import count, find, soft_count
from gokern.torch._operators.route import ORDINARY_TYPES, Tensor


def count_nonzero(
    input: Tensor, dim: int | Sequence[int] | None = None, *, axis: Any = None
) -> Tensor:
    """Count the nonzero elements along `dim`, or its alias `axis`, as `torch.count_nonzero` does.

    Examples
    --------
    >>> count_nonzero(torch.tensor([[0, 2], [3, 4]]), dim=1)
    tensor([1, 2])
    """
    if axis is not None:
        if dim is not None:
            raise TypeError("count_nonzero: give dim or its alias axis, not both")
        dim = axis
    dims = reduced_dims(input.ndim, dim) if type(input) in ORDINARY_TYPES else None
    result = None if dims is None else count.attempt(input, dims)
    return torch.count_nonzero(input, dim) if result is None else result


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


def reduced_dims(ndim: int, dim: Any) -> tuple[int, ...] | None:
    """The dimensions that PyTorch reduces for `dim`, or None if it would refuse."""
    given = () if dim is None else dim if isinstance(dim, (tuple, list)) else (dim,)
    if not given:
        return tuple(range(ndim))
    if not all(hasattr(d, "__index__") and not isinstance(d, bool) for d in given):
        return None
    rank = max(ndim, 1)  # a scalar counts as a vector
    dims = [d % rank for d in map(operator.index, given) if -rank <= d < rank]
    return tuple(dims[:ndim]) if len(set(dims)) == len(given) else None


def nonzero(input: Tensor, *, out: Tensor | None = None, as_tuple: bool = False) -> Any:
    """Return the indices of the nonzero elements, as `torch.nonzero` does.

    Examples
    --------
    >>> nonzero(torch.tensor([[0, 2], [3, 0]])).tolist()
    [[0, 1], [1, 0]]
    """
    result = None
    if out is None and type(input) in ORDINARY_TYPES:
        result = find.attempt(input[None] if as_tuple and not input.ndim else input, None, -1)
    if result is None:
        return torch.nonzero(input, out=out, as_tuple=as_tuple)
    return result.unbind(1) if as_tuple else result


def nonzero_static(
    input: Tensor, *, size: int, fill_value: int = -1, out: Tensor | None = None
) -> Tensor:
    """Like `nonzero`, but cut or padded to `size` rows, as `torch.nonzero_static` is.

    Examples
    --------
    >>> nonzero_static(torch.tensor([0, 5, 0]), size=2).tolist()
    [[1], [-1]]
    """
    is_ours = type(input) in ORDINARY_TYPES and out is None and size >= 0
    result = find.attempt(input, size, fill_value) if is_ours else None
    if result is None:
        return torch.nonzero_static(input, size=size, fill_value=fill_value, out=out)
    return result


def argwhere(input: Tensor) -> Tensor:
    """Return the indices of the nonzero elements, as `torch.argwhere` does.

    Examples
    --------
    >>> argwhere(torch.tensor([1, 0, 1])).tolist()
    [[0], [2]]
    """
    return nonzero(input)
