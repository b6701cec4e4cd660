"""The calls that `patch` leaves to PyTorch, because it is faster at them.

``python -m bench.torch --handback`` measures both sides of every threshold. Counting, finding
and cdist are never handed back: PyTorch loses subnormals under flush-to-zero, and distances far
from the origin, at any size.
"""

import math

import torch

from gokern.torch._route import Tensor

# A product is PyTorch's from this many multiply-adds in each of its matrices. It wins only where
# it has instructions for bfloat16, which our kernels widen to float32.
LARGE_PRODUCT = {torch.bfloat16: 1 << 12} if torch.cpu._is_avx512_bf16_supported() else {}

# Below these, a node of autograd's graph that is written in Python costs more than it saves.
SMALL_RECORDED_PRODUCT = 1 << 21  # multiply-adds in all
SMALL_RECORDED_SELECTION = 1 << 14  # elements


def takes_product(a: Tensor, b: Tensor, recorded: bool) -> bool:
    """Whether gokern should compute ``a @ b``. `recorded` says that autograd will record it."""
    if a.ndim > 2 and b.ndim > 2 and a.shape[:-2] != b.shape[:-2]:
        return True  # PyTorch would copy an operand for each matrix of the other
    if not a.ndim or not b.ndim:
        return False
    columns = b.shape[-1] if b.ndim > 1 else 1
    if recorded and a.numel() * columns < SMALL_RECORDED_PRODUCT:
        return False
    # A stack against one matrix is one tall product, for both libraries.
    left = math.prod(a.shape[-2:]) if b.ndim > 2 else a.numel()
    return bool(left * columns < LARGE_PRODUCT.get(a.dtype, math.inf))


def takes_selection(a: Tensor, recorded: bool) -> bool:
    return not recorded or bool(a.numel() >= SMALL_RECORDED_SELECTION)
