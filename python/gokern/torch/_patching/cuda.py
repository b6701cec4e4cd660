"""The replacements for CUDA. They only queue work, so they are in Python.

Each takes an operator's arguments, and returns None to hand the call back.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence

import torch

from gokern.torch._functions.counting import reduced_dims
from gokern.torch._functions.products import multiply_into
from gokern.torch._operators.counting import count, find
from gokern.torch._operators.products import product
from gokern.torch._operators.route import Tensor, has_kernel, holds_its_values
from gokern.torch._operators.selection import select
from gokern.torch._patching import thresholds
from gokern.torch._patching.dispatcher import Switch, python_kernel


def kernel(operator: str, switch: Switch) -> contextlib.AbstractContextManager[None]:
    return python_kernel(operator, "CUDA", switch, OVERRIDES[operator], _is_on_cuda)


def _count_nonzero(a: Tensor, dim: Sequence[int]) -> Tensor:
    dims = reduced_dims(a.ndim, dim)
    return None if dims is None else count.kernel(a, dims)


def _nonzero(a: Tensor, size: int | None = None, fill_value: int = -1) -> Tensor:
    return find.kernel(a, size, fill_value)


def _masked_select(a: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool:
        return None
    if a.shape != mask.shape:
        a, mask = torch.broadcast_tensors(a, mask)
    return select.kernel(a, mask, 0, None, 0)


def _index(a: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """Takes one mask among whole slices."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if len(axes) != 1 or (mask := indices[axes[0]]).dtype != torch.bool or not mask.ndim:
        return None
    if len(indices) - 1 + mask.ndim > a.ndim or _is_permuted(a, axes[0], mask.ndim):
        return None
    return select.kernel(a, mask, axes[0], None, 0) if _is_on_cuda(mask) else None


def _is_permuted(a: Tensor, axis: int, masked: int) -> bool:
    """Whether the unmasked dimensions lie out of order, which PyTorch's result would keep."""
    others = (*range(axis), *range(axis + masked, a.ndim))
    strides = [a.stride(dim) for dim in others if a.stride(dim)]
    return strides != sorted(strides, reverse=True)


def _product(ndim: int, a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    if not a.ndim == b.ndim == ndim or a.shape[:-2] != b.shape[:-2] or a.dtype != b.dtype:
        return None
    limit = thresholds.cuda_product_limit(a.dtype, stacked=ndim == 3)
    wins = a.shape[-2] * a.shape[-1] * b.shape[-1] < limit
    if out is None:
        return product.kernel(a, b, None, a.dtype) if wins else None
    return multiply_into(a, b, out) if wins or _overlaps(out, a, b) else None


def _mv(a: Tensor, b: Tensor, out: Tensor) -> Tensor:
    is_ours = (a.ndim, b.ndim) == (2, 1) and _overlaps(out, a, b)
    return multiply_into(a, b, out) if is_ours else None


def _overlaps(out: Tensor, *operands: Tensor) -> bool:
    """Whether PyTorch might overwrite an operand while it is still reading it."""
    return out.untyped_storage().data_ptr() in [x.untyped_storage().data_ptr() for x in operands]


def _is_on_cuda(tensor: Tensor) -> bool:
    return bool(tensor.is_cuda and has_kernel(tensor) and holds_its_values(tensor))


_bmm, _mm = functools.partial(_product, 3), functools.partial(_product, 2)

OVERRIDES: dict[str, Callable[..., Tensor]] = {
    "count_nonzero.dim_IntList": _count_nonzero,
    "nonzero": _nonzero,
    "nonzero_static": _nonzero,
    "masked_select": _masked_select,
    "index.Tensor": _index,
    "bmm": _bmm,
    "bmm.out": _bmm,
    "mm": _mm,
    "mm.out": _mm,
    "mv.out": _mv,
}
