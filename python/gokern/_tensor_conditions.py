"""Conditions beside CPU tensors, which are read in place. PyTorch is never imported here."""

import sys
from typing import Any

import numpy as np

from gokern import _core, _evaluation, _tensors
from gokern._types import Arguments


def run(name: str, arguments: Arguments, keys: list[str], key: str) -> Any:
    """Run an operation that has a condition under `key` and tensors under `keys`.

    It returns NotImplemented if the condition has to be evaluated first.
    """
    torch, library, condition = sys.modules["torch"], _tensors._library(), arguments[key]
    tensors = [a for a in _evaluation.arrays_in(condition) if not isinstance(a, np.ndarray)]
    if torch.jit.is_tracing() or not all(arguments[other].is_cpu for other in keys):
        return NotImplemented
    if not all(_is_plain(torch, tensor) for tensor in tensors):
        return NotImplemented
    if any(tensor.requires_grad for tensor in tensors):  # a comparison has no gradient to lose
        arguments = arguments | {key: _evaluation.with_arrays(condition, _detached)}
    if not keys:
        return _core.run(name, library, **arguments)
    if _core.plan("count_nonzero", library, arguments[key]) is NotImplemented:
        return NotImplemented
    return _tensors.run(name, arguments, keys)


def _is_plain(torch: Any, tensor: Any) -> bool:
    """Whether a tensor's memory holds its values, and the CPU can read them."""
    dense = tensor.layout is torch.strided and not tensor.is_nested
    return bool(dense and tensor.is_cpu and not tensor.is_neg())


def _detached(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else array.detach()
