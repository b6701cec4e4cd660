"""The fallback for a condition: its arrays' own library evaluates it."""

import sys
from typing import Any

import numpy as np

from gokern._inputs.conditions import Condition, arrays_in, with_arrays
from gokern._inputs.libraries import is_instance, is_on_gpu, is_tensor
from gokern._inputs.terms import IS_FINITE, IS_NAN, NONZERO, NOT, OPERATORS, dtype_of


def evaluate(condition: Condition) -> Any:
    """Have the arrays' own library make the array of bools."""
    tensors = [a for a in arrays_in(condition) if is_tensor(a)]
    hidden = []  # masked arrays hide their part of the result, but tensors cannot
    if tensors:
        masked = [a for a in arrays_in(condition) if is_instance(a, "numpy.ma", "MaskedArray")]
        hidden = [_as_tensor(np.ma.getmaskarray(a), tensors[0]) for a in masked]
        condition = with_arrays(condition, lambda array: _as_tensor(array, tensors[0]))
    elif any(map(is_on_gpu, arrays_in(condition))):
        condition = with_arrays(condition, _as_scalar)
    stack: list[Any] = []
    for op, a, b in condition._terms:
        if op == NOT:
            stack.append(~stack.pop())
        elif a is None:
            stack.append(OPERATORS[op](stack.pop(), stack.pop()))
        elif tensors:
            stack.append(_test_tensor(op, a, b))
        else:
            stack.append(_test(op, a, b))
    (result,) = stack
    for places in hidden:
        result = result & ~places
    return np.asarray(result) if isinstance(result, np.generic | bool) else result


def _as_scalar(array: Any) -> Any:
    """CuPy takes NumPy's scalars, but not its arrays."""
    return array[()] if isinstance(array, np.ndarray) and array.ndim == 0 else array


def _as_tensor(array: Any, like: Any) -> Any:
    if not isinstance(array, np.ndarray):
        return array.detach()
    native = np.array(array, array.dtype.newbyteorder("="), order="C")
    return sys.modules["torch"].as_tensor(native, device=like.device)


def _test(op: int, a: Any, b: Any) -> Any:
    if op == NONZERO:
        return a
    if op in (IS_NAN, IS_FINITE):
        return np.isnan(a) if op == IS_NAN else np.isfinite(a)
    return OPERATORS[op](a, b)


def _test_tensor(op: int, a: Any, b: Any) -> Any:
    """Follow NumPy where PyTorch would wrap, round or promote in another way."""
    torch = sys.modules["torch"]
    if op == NONZERO:
        return a
    if op in (IS_NAN, IS_FINITE):
        return a.isnan() if op == IS_NAN else a.isfinite()
    compare = OPERATORS[op]
    if isinstance(b, torch.Tensor):
        return compare(*_promoted(a, b))
    if a.is_floating_point() or a.is_complex():
        return compare(a, b)
    if not isinstance(b, int):
        return compare(a.double(), b)
    if a.dtype != torch.bool and not torch.iinfo(a.dtype).min <= b <= torch.iinfo(a.dtype).max:
        return torch.full_like(a, compare(0, b), dtype=torch.bool)
    if a.dtype.is_signed or a.dtype.itemsize == 1:
        return compare(a, b)
    return compare(*_promoted(a, torch.full((), b, device=a.device)))


def _promoted(a: Any, b: Any) -> tuple[Any, Any]:
    """Return tensors of one dtype that PyTorch compares as NumPy would `a` and `b`."""
    torch = sys.modules["torch"]
    if a.dtype == b.dtype and (a.dtype.is_signed or a.dtype.itemsize == 1):
        return a, b
    first, second = dtype_of(a), dtype_of(b)
    if first.kind in "fc" or second.kind in "fc":
        dtype = getattr(torch, np.promote_types(first, second).name)
        return a.to(dtype), b.to(dtype)
    # PyTorch cannot order uint64. As int64, those from 2**63 up keep their order among themselves.
    x, y = a.long(), b.long()
    x_wraps, y_wraps = (x < 0) & (a.dtype == torch.uint64), (y < 0) & (b.dtype == torch.uint64)
    alike = x_wraps == y_wraps
    return x.where(alike, x_wraps), y.where(alike, y_wraps)
