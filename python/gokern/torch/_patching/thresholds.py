"""What `patch` leaves to PyTorch: the default operators, and every threshold.

``python -m bench patch`` times whole steps with each operator alone, which decides the former.
``python -m bench thresholds`` times both sides of the latter. Counting, finding and cdist
are never handed back: PyTorch loses subnormals under flush-to-zero, and distances far from the
origin, at any size.
"""

import math
from typing import Any

import torch

from gokern.torch._installation import NATIVE_MODULE

# Not "index": merely passing through it slows code that indexes by integers, by some 7%.
DEFAULT_OPERATORS = ("count_nonzero", "nonzero", "masked_select", "cdist", "pdist", "bmm", "matmul")

_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_CPU = torch.cpu.get_capabilities() if NATIVE_MODULE else {}  # which alone needs it


def _half_limit(otherwise: float, *instructions: str) -> float:
    """Our kernels widen half precision, and lose only to a CPU that multiplies it as it is."""
    return 1 << 12 if any(_CPU.get(name) for name in instructions) else otherwise


# A product is PyTorch's from this many multiply-adds in each of its matrices. The dtypes are those
# that PyTorch multiplies, and a limit of 1 leaves it every product that it gets right.
CPU_PRODUCT_LIMITS: dict[Any, float] = {
    **dict.fromkeys(_INTEGERS, math.inf),
    torch.float16: _half_limit(math.inf, "avx512_fp16", "amx_fp16", "fp16_arith"),
    torch.bfloat16: _half_limit(1 << 18, "avx512_bf16", "amx_bf16", "bf16"),
    torch.float32: 1 << 15,
    torch.float64: 1 << 15,
    torch.complex64: 1 << 12,
    torch.complex128: 1 << 12,
}

# Beyond tiny matrices, gokern would only call cuBLAS, as PyTorch does.
CUDA_PRODUCT_LIMIT = 1 << 9


def cuda_product_limit(dtype: Any, stacked: bool) -> float:
    """The same limit on CUDA, where PyTorch cannot multiply integers at all."""
    if dtype in _INTEGERS:
        return math.inf
    if dtype not in CPU_PRODUCT_LIMITS:
        return 0
    # The user has traded accuracy for speed, and our kernels cannot.
    wants_tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"
    if wants_tf32 and dtype in (torch.float32, torch.complex64):
        return 1
    return CUDA_PRODUCT_LIMIT if stacked else 1
