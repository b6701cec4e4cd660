"""The terms of a condition, and NumPy's rules for their operands."""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gokern._types import Shape

# An op of gokern.h, its array, and the array or Python scalar that it compares with.
Term: TypeAlias = tuple[int, Any, Any]

NONZERO, IS_NAN, IS_FINITE = 0, 1, 2
LESS, LESS_EQUAL, EQUAL, NOT_EQUAL, GREATER_EQUAL, GREATER = range(3, 9)
AND, OR, XOR, NOT = range(9, 13)
MAX_TERMS = 256

OPERATORS: dict[int, Callable[[Any, Any], Any]] = {
    LESS: operator.lt,
    LESS_EQUAL: operator.le,
    EQUAL: operator.eq,
    NOT_EQUAL: operator.ne,
    GREATER_EQUAL: operator.ge,
    GREATER: operator.gt,
    AND: operator.and_,
    OR: operator.or_,
    XOR: operator.xor,
}

# The comparison that has the same truth with its sides exchanged.
MIRRORED = {LESS: GREATER, LESS_EQUAL: GREATER_EQUAL, GREATER_EQUAL: LESS_EQUAL, GREATER: LESS}

REAL_KINDS = "biuf"
_NUMPY_FLOATS = ("float16", "float32", "float64", "complex64", "complex128")
MAX_EXACT = 2**53  # every integer below it is a float


def dtype_of(array: Any) -> np.dtype[Any]:
    """Return NumPy's dtype for an array. float32 stands for the floats that only PyTorch has."""
    dtype = array.dtype
    if isinstance(dtype, np.dtype):
        return dtype
    name = str(dtype).removeprefix("torch.")
    if (dtype.is_floating_point or dtype.is_complex) and name not in _NUMPY_FLOATS:
        return np.dtype(np.complex64 if dtype.is_complex else np.float32)
    return np.dtype(name)


def weak_scalar(op: int, dtype: np.dtype[Any], value: Any) -> Any:
    """Return a Python scalar, or what has the same truth in a form that the kernels take."""
    if isinstance(value, bool):
        return int(value) if dtype.kind in REAL_KINDS else np.asarray(value)
    large = isinstance(value, int) and abs(value) >= MAX_EXACT
    if dtype.kind in REAL_KINDS and not large:
        return value
    with np.errstate(over="ignore"):
        OPERATORS[op](np.empty(0, dtype), value)  # for NumPy's error
        if dtype.name == "bfloat16":  # ml_dtypes has its own rules for promotion
            return np.asarray(value, np.less.resolve_dtypes((dtype, type(value), None))[1])
    if dtype.kind in "biu":
        if -(2**63) <= value < 2**64:
            return np.asarray(value, np.int64 if value < 0 else np.uint64)
        return math.inf if value > 0 else -math.inf
    return float(value) if dtype.kind == "f" and dtype.itemsize <= 8 else value


def broadcast(first: Shape, second: Shape) -> Shape:
    """Like `np.broadcast_shapes`, but quick, and for Dask's unknown lengths, which are NaN."""
    if first[len(first) - len(second) :] == second:
        return first
    longer, shorter = (first, second) if len(first) >= len(second) else (second, first)
    shape = list(longer)
    for axis, n in enumerate(shorter, len(longer) - len(shorter)):
        if n == 1 or n == shape[axis]:
            continue
        if shape[axis] == 1 or math.isnan(shape[axis]):
            shape[axis] = n
        elif not math.isnan(n):
            raise ValueError(f"lazy: the shapes {first} and {second} do not broadcast together")
    return tuple(shape)
