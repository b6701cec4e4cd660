"""gokern for PyTorch: drop-in functions that differentiate, compile and export.

Call them in place of PyTorch's own, or call `patch` to have PyTorch's own use them.

`_functions` checks arguments, and calls `_operators`, which hold the rules for autograd, vmap,
the compiler and export. `_patching` puts both under PyTorch's own names. `native` is the C that
spares small calls the cost of Python.
"""

from gokern.torch import linalg
from gokern.torch._functions.counting import (
    argwhere,
    count_nonzero,
    differentiable_count,
    nonzero,
    nonzero_static,
)
from gokern.torch._functions.distances import cdist, nearest, pdist
from gokern.torch._functions.labels import bincount
from gokern.torch._functions.products import batched_matmul, bmm, matmul
from gokern.torch._functions.sampling import farthest_points
from gokern.torch._functions.selection import boolean_mask, boolean_scatter, masked_select
from gokern.torch._patching.patch import Patch, patch

__all__ = [
    "Patch",
    "argwhere",
    "batched_matmul",
    "bincount",
    "bmm",
    "boolean_mask",
    "boolean_scatter",
    "cdist",
    "count_nonzero",
    "differentiable_count",
    "farthest_points",
    "linalg",
    "masked_select",
    "matmul",
    "nearest",
    "nonzero",
    "nonzero_static",
    "patch",
    "pdist",
]
