"""Counting and summing by label."""

import torch

from gokern.torch._operators.labels import count_labels, sum_labels
from gokern.torch._operators.route import ORDINARY_TYPES, Tensor, is_at_most

_LABEL_DTYPES = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count each label, or sum its weights, as `torch.bincount` does.

    Unlike that, it is differentiable in the weights. It adds float32 weights in float64, and
    rounds each sum once.

    Examples
    --------
    >>> bincount(torch.tensor([0, 2, 2]))
    tensor([1, 0, 2])
    >>> weights = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    >>> torch.autograd.grad(bincount(torch.tensor([0, 2, 2]), weights)[2], weights)[0].tolist()
    [0.0, 1.0, 1.0]
    """
    if not _is_ours(input, weights, minlength):
        return torch.bincount(input, weights, minlength)
    if weights is None:
        return (count_labels if input.is_cpu else count_labels.decomposed)(input, minlength)
    return (sum_labels if input.is_cpu else sum_labels.decomposed)(input, weights, minlength)


def _is_ours(labels: Tensor, weights: Tensor | None, minlength: int) -> bool:
    """PyTorch keeps the calls that it refuses, and those off the CPU that need no gradient."""
    if type(labels) not in ORDINARY_TYPES or labels.ndim != 1 or labels.dtype not in _LABEL_DTYPES:
        return False
    if type(minlength) not in (int, torch.SymInt) or minlength < 0:
        return False
    if weights is None:
        return True
    if type(weights) not in ORDINARY_TYPES or weights.is_complex():
        return False
    if weights.requires_grad:
        return bool(weights.shape == labels.shape and weights.device == labels.device)
    is_empty = is_at_most(labels.shape[0], 0)  # for which PyTorch's sums are int64
    return bool(weights.shape == labels.shape and labels.is_cpu and weights.is_cpu and not is_empty)
