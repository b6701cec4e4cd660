"""gokern for PyTorch: drop-in functions that differentiate, compile and export.

Call them in place of PyTorch's own, or call `patch` to have PyTorch's own use them.
"""

from gokern.torch._dropins import (
    argwhere,
    bmm,
    cdist,
    count_nonzero,
    masked_select,
    matmul,
    nonzero,
    nonzero_static,
    pdist,
)
from gokern.torch._extras import (
    boolean_mask,
    boolean_scatter,
    differentiable_count,
    nearest,
)
from gokern.torch._matmul import batched_matmul
from gokern.torch._patch import Patch, patch

__all__ = [
    "Patch",
    "argwhere",
    "batched_matmul",
    "bmm",
    "boolean_mask",
    "boolean_scatter",
    "cdist",
    "count_nonzero",
    "differentiable_count",
    "masked_select",
    "matmul",
    "nearest",
    "nonzero",
    "nonzero_static",
    "patch",
    "pdist",
]
