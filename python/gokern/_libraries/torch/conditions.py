"""Conditions beside CPU tensors, which are read in place."""

import sys
from typing import Any

import numpy as np

from gokern import _core
from gokern._fallbacks.conditions import evaluate
from gokern._inputs.conditions import Condition, arrays_in, with_arrays
from gokern._libraries.torch.tensors import holds_its_elements, run, the_library
from gokern._types import Arguments


def as_bools(name: str, condition: Condition) -> Any:
    return evaluate(condition)


def run_with_condition(name: str, arguments: Arguments, keys: list[str], key: str) -> Any:
    """Run an operation that has a condition under `key` and tensors under `keys`.

    It returns NotImplemented if the condition has to be evaluated first.
    """
    torch, library, condition = sys.modules["torch"], the_library(), arguments[key]
    tensors = [a for a in arrays_in(condition) if not isinstance(a, np.ndarray)]
    if torch.jit.is_tracing() or not all(arguments[other].is_cpu for other in keys):
        return NotImplemented
    if not all(_is_plain(torch, tensor) for tensor in tensors):
        return NotImplemented
    if any(tensor.requires_grad for tensor in tensors):  # a comparison has no gradient to lose
        arguments = arguments | {key: with_arrays(condition, _detached)}
    if not keys:
        return _core.run(name, library, **arguments)
    if _core.plan("count_nonzero", library, arguments[key]) is NotImplemented:
        return NotImplemented
    return run(name, arguments, keys)


def _is_plain(torch: Any, tensor: Any) -> bool:
    """Whether a tensor's memory holds its values, and the CPU can read them."""
    dense = tensor.layout is torch.strided and not tensor.is_nested
    return dense and tensor.is_cpu and not tensor.is_neg() and holds_its_elements(torch, tensor)


def _detached(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else array.detach()
