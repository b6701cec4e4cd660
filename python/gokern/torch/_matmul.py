"""`batched_matmul`, whose arguments and errors are those of the top level."""

from typing import Any

import numpy as np
import torch

from gokern.torch._arguments import as_tensor, deliver, one_fx_node, writes_directly
from gokern.torch._dropins import write
from gokern.torch._products import PROMOTED, product
from gokern.torch._route import LIBRARY, Tensor, autocast


@one_fx_node
def batched_matmul(a: Tensor, b: Tensor, *, dtype: Any = None, out: Tensor | None = None) -> Tensor:
    """Multiply with NumPy's promotion: `gokern.batched_matmul`, differentiable.

    Examples
    --------
    >>> a = torch.full((1, 4), 100, dtype=torch.int8)
    >>> batched_matmul(a, a.T, dtype=torch.int32)
    tensor([[40000]], dtype=torch.int32)
    """
    a, b = as_tensor(a), as_tensor(b)
    if dtype is None:
        if out is None:
            a, b = autocast(a), autocast(b)
        dtype = PROMOTED.get((a.dtype, b.dtype)) or torch.promote_types(a.dtype, b.dtype)
    elif not isinstance(dtype, torch.dtype):
        dtype = LIBRARY.by_name.get(np.dtype(dtype).name, dtype)
    if dtype not in LIBRARY.codes and dtype != a.dtype:
        raise TypeError(f"batched_matmul: dtype is {dtype}, which has no kernel")
    if writes_directly(a, b, out):
        return write("batched_matmul", a, b, dtype=dtype, out=out)
    return deliver("batched_matmul", product(a, b, dtype), out)
