"""Matrix products."""

from typing import Any

import numpy as np
import torch

from gokern._inputs.scalars import is_python_number
from gokern.torch._functions.arguments import as_dtype, as_tensor, autocast, one_fx_node
from gokern.torch._functions.out import deliver, is_writable, write, writes_directly
from gokern.torch._operators.products import product
from gokern.torch._operators.route import KERNEL, LIBRARY, ORDINARY_TYPES, Tensor, route

# The dtypes that have a kernel here, but that PyTorch does not multiply.
_UNMULTIPLIED = frozenset({torch.bool, torch.uint16, torch.uint32, torch.uint64})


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


def _are_stacks(a: Tensor, b: Tensor) -> bool:
    """Whether `bmm` takes these. A trace would warn of the comparison, and goes without it."""
    return bool(a.ndim == b.ndim == 3 and (torch.jit.is_tracing() or a.shape[0] == b.shape[0]))


def _can_multiply(a: Tensor, b: Tensor) -> bool:
    return a.dtype == b.dtype and a.dtype not in _UNMULTIPLIED


def _multiply(a: Tensor, b: Tensor, out: Tensor | None, stacks: bool = False) -> Tensor:
    """The product, or None if it is for PyTorch to compute or to refuse."""
    if type(a) not in ORDINARY_TYPES or type(b) not in ORDINARY_TYPES:
        return None
    if stacks and (a.is_nested or b.is_nested or not _are_stacks(a, b)):
        return None
    if out is not None:
        return multiply_into(a, b, out) if route(a, b, out) == KERNEL else None
    a, b = autocast(a), autocast(b)
    try:
        return product.attempt(a, b, None, a.dtype) if _can_multiply(a, b) else None
    except ValueError:
        return None


def multiply_into(a: Tensor, b: Tensor, out: Tensor) -> Tensor:
    """Write the product of bare tensors to `out`, or return None if `out` does not fit it."""
    if not _can_multiply(a, b) or out.dtype != a.dtype or not is_writable(out):
        return None
    try:
        return write("batched_matmul", a, b, out=out)
    except ValueError:
        return None


@one_fx_node
def batched_matmul(
    a: Tensor, b: Tensor, *, dtype: Any = None, out: Tensor | None = None, add: Any = None
) -> Tensor:
    """Multiply with NumPy's promotion: `gokern.batched_matmul`, differentiable.

    Examples
    --------
    >>> a = torch.full((1, 4), 100, dtype=torch.int8)
    >>> batched_matmul(a, a.T, dtype=torch.int32)
    tensor([[40000]], dtype=torch.int32)
    >>> batched_matmul(torch.eye(2), torch.eye(2), add=torch.tensor([10.0, 20.0]))
    tensor([[11., 20.],
            [10., 21.]])
    """
    a, b, dtype = as_tensor(a), as_tensor(b), as_dtype(dtype)
    weak = is_python_number(add)
    add = add if add is None or weak else as_tensor(add)
    if dtype is None:
        if out is None:
            a, b = autocast(a), autocast(b)
            add = add if add is None or weak else autocast(add)
        dtype = _promoted(a.dtype, b.dtype)
        if weak:
            dtype = (a.new_zeros((), dtype=dtype) + add).dtype
        elif add is not None:
            dtype = _promoted(dtype, add.dtype)
    if dtype not in LIBRARY.codes and dtype != a.dtype:
        raise TypeError(f"batched_matmul: dtype is {dtype}, which has no kernel")
    if weak:
        add = a.new_zeros((), dtype=dtype) + add
    if writes_directly(a, b, out) and (add is None or route(add, out) == KERNEL):
        return write("batched_matmul", a, b, dtype=dtype, out=out, add=add)
    return deliver("batched_matmul", product(a, b, add, dtype), out)


def _promoted(first: Any, second: Any) -> Any:
    return _PROMOTIONS.get((first, second)) or torch.promote_types(first, second)


def _promote_as_numpy(first: str, second: str) -> Any:
    """Beside any other dtype, bfloat16 counts as float32."""
    names = (name.replace("bfloat16", "float32") for name in (first, second))
    return LIBRARY.by_name[first if first == second else np.result_type(*names).name]


# A table is what the compiler can read.
_PROMOTIONS = {
    (LIBRARY.by_name[first], LIBRARY.by_name[second]): _promote_as_numpy(first, second)
    for first in LIBRARY.by_name
    for second in LIBRARY.by_name
}
