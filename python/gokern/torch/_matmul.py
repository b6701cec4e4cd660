"""`batched_matmul`, whose arguments and errors are those of the top level."""

from typing import Any

import numpy as np
import torch

from gokern._addend import is_number
from gokern.torch._arguments import as_tensor, deliver, one_fx_node, writes_directly
from gokern.torch._dropins import write
from gokern.torch._products import PROMOTED, affine, product
from gokern.torch._route import KERNEL, LIBRARY, Tensor, autocast, route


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
    a, b = as_tensor(a), as_tensor(b)
    weak = is_number(add)
    add = add if add is None or weak else as_tensor(add)
    if dtype is None:
        if out is None:
            a, b = autocast(a), autocast(b)
            add = add if add is None or weak else autocast(add)
        dtype = _promote(a.dtype, b.dtype)
        if weak:
            dtype = (a.new_zeros((), dtype=dtype) + add).dtype
        elif add is not None:
            dtype = _promote(dtype, add.dtype)
    elif not isinstance(dtype, torch.dtype):
        dtype = LIBRARY.by_name.get(np.dtype(dtype).name, dtype)
    if dtype not in LIBRARY.codes and dtype != a.dtype:
        raise TypeError(f"batched_matmul: dtype is {dtype}, which has no kernel")
    if weak:
        add = a.new_zeros((), dtype=dtype) + add
    if writes_directly(a, b, out) and (add is None or route(add, out) == KERNEL):
        return write("batched_matmul", a, b, dtype=dtype, out=out, add=add)
    result = product(a, b, dtype) if add is None else affine(a, b, add, dtype)
    return deliver("batched_matmul", result, out)


def _promote(first: Any, second: Any) -> Any:
    return PROMOTED.get((first, second)) or torch.promote_types(first, second)
