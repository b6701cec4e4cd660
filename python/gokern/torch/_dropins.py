"""The functions that PyTorch has too.

A call that PyTorch would refuse is handed to it, so the exceptions are its own.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.compiler import is_exporting

from gokern._core import run
from gokern.torch._distances import distances
from gokern.torch._pairs import pairs
from gokern.torch._private import native_cdist
from gokern.torch._products import product
from gokern.torch._route import KERNEL, LIBRARY, NATIVE, Tensor, autocast, route
from gokern.torch._selection import count, find, select

_COMPUTE_MODES = {
    "use_mm_for_euclid_dist_if_necessary": None,
    "use_mm_for_euclid_dist": 1,
    "donot_use_mm_for_euclid_dist": 2,
}

# The dtypes that have a kernel here, but that PyTorch does not multiply.
_UNMULTIPLIED = frozenset({torch.bool, torch.uint16, torch.uint32, torch.uint64})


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
    dims = reduced_dims(input.ndim, dim) if isinstance(input, torch.Tensor) else None
    result = None if dims is None else count.attempt(input, dims)
    return torch.count_nonzero(input, dim) if result is None else result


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
    if out is None and isinstance(input, torch.Tensor):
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
    result = None if out is not None or size < 0 else find.attempt(input, size, fill_value)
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


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the elements at which `mask` is true, as `torch.masked_select` does.

    Examples
    --------
    >>> masked_select(torch.tensor([[1, 2], [3, 4]]), torch.tensor([True, False]))
    tensor([1, 3])
    """
    way = route(input, mask)
    if way == NATIVE or out is not None or mask.dtype != torch.bool:
        return torch.masked_select(input, mask, out=out)
    if way != KERNEL or input.shape != mask.shape:
        input, mask = torch.broadcast_tensors(input, mask)
    return getattr(select, way)(input, mask, 0, None, 0)


def cdist(
    x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = next(iter(_COMPUTE_MODES))
) -> Tensor:
    """Return the p-norm distance of every row of `x1` to every row of `x2`.

    As `torch.cdist`, but equally accurate in every `compute_mode`, and for half precision too.

    Examples
    --------
    >>> cdist(torch.full((26, 1), 70000.0), torch.tensor([[70003.0]]))[0]
    tensor([3.])
    """
    if compute_mode not in _COMPUTE_MODES:
        raise ValueError(f"{compute_mode} is not a valid value for compute_mode")
    mode = _COMPUTE_MODES[compute_mode]
    are_tensors = isinstance(x1, torch.Tensor) and isinstance(x2, torch.Tensor)
    result = attempt_cdist(x1, x2, p, mode) if are_tensors else None
    if result is not None:
        return result
    if type(x1) is type(x2) is torch.Tensor:
        return native_cdist(x1, x2, p, mode)
    # Subclasses and torch.fx know the public function, and not the operator behind it.
    return torch.cdist(x1, x2, p, compute_mode)


def attempt_cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    """The result of ``aten::cdist``, or None if it is for PyTorch to compute or to refuse."""
    x, y = autocast(x1, torch.float32), autocast(x2, torch.float32)
    dtype = x.dtype
    if dtype != y.dtype or not dtype.is_floating_point or x.ndim < 2 or y.ndim < 2 or not p >= 0:
        return None
    try:
        if compute_mode == 2 and (torch.jit.is_tracing() or is_exporting()):
            has_kernel = route(x, y) != NATIVE
            result = distances.standard(x, y, float(p), direct=True) if has_kernel else None
        else:
            result = distances.attempt(x, y, float(p))
    except ValueError:
        return None
    return result if result is None or result.dtype == dtype else result.to(dtype)


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """Return the p-norm distance of every pair of rows of `input`, as `torch.pdist` does.

    Examples
    --------
    >>> pdist(torch.tensor([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]]))
    tensor([ 5., 10.,  5.])
    """
    result = None
    is_ours = isinstance(input, torch.Tensor) and input.is_cpu and input.is_floating_point()
    if is_ours and input.ndim == 2 and p >= 0:
        result = pairs.attempt(input, float(p))
    return torch.pdist(input, p) if result is None else result.to(input.dtype)


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Multiply matrices, vectors or broadcast stacks of matrices, as `torch.matmul` does.

    Examples
    --------
    >>> matmul(torch.ones(5, 1, 2, 3), torch.ones(4, 3, 6)).shape
    torch.Size([5, 4, 2, 6])
    """
    result = _multiply(input, other, out)
    return torch.matmul(input, other, out=out) if result is None else result


def bmm(input: Tensor, mat2: Tensor, out_dtype: Any = None, *, out: Tensor | None = None) -> Tensor:
    """Multiply two stacks of as many matrices, as `torch.bmm` does.

    Examples
    --------
    >>> bmm(torch.ones(1, 1, 3), torch.ones(1, 3, 2))
    tensor([[[3., 3.]]])
    """
    if out_dtype is not None:
        return torch.bmm(input, mat2, out_dtype, out=out)
    result = _multiply(input, mat2, out, stacks=True)
    return torch.bmm(input, mat2, out=out) if result is None else result


def are_stacks(a: Tensor, b: Tensor) -> bool:
    """Whether `bmm` takes these. A trace would warn of the comparison, and goes without it."""
    return bool(a.ndim == b.ndim == 3 and (torch.jit.is_tracing() or a.shape[0] == b.shape[0]))


def can_multiply(a: Tensor, b: Tensor) -> bool:
    return a.dtype == b.dtype and a.dtype not in _UNMULTIPLIED


def _multiply(a: Tensor, b: Tensor, out: Tensor | None, stacks: bool = False) -> Tensor:
    """The product, or None if it is for PyTorch to compute or to refuse."""
    if not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor):
        return None
    if stacks and (a.is_nested or b.is_nested or not are_stacks(a, b)):
        return None
    if out is not None:
        return multiply_into(a, b, out) if route(a, b, out) == KERNEL else None
    a, b = autocast(a), autocast(b)
    try:
        return product.attempt(a, b, a.dtype) if can_multiply(a, b) else None
    except ValueError:
        return None


def multiply_into(a: Tensor, b: Tensor, out: Tensor) -> Tensor:
    """Write the product of bare tensors to `out`, or return None if `out` does not fit it."""
    if not can_multiply(a, b) or out.dtype != a.dtype or not is_writable(out):
        return None
    try:
        return write("batched_matmul", a, b, out=out)
    except ValueError:
        return None


def is_writable(out: Tensor) -> bool:
    """Whether PyTorch would write to `out` too: it refuses an expanded or a frozen tensor."""
    frozen = out.is_inference() and not torch.is_inference_mode_enabled()
    steps = zip(out.shape, out.stride(), strict=True)
    return not frozen and not any(length > 1 and stride == 0 for length, stride in steps)


def write(name: str, *args: Any, out: Tensor, **options: Any) -> Tensor:
    """Run a kernel into `out`, and tell autograd, which may have saved its old contents."""
    run(name, LIBRARY, *args, out=out, **options)
    torch.autograd.graph.increment_version(out)
    return out
