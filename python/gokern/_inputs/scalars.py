"""Scalars that stand for arrays: the `values` of a scatter, and the `add` of a product."""

from typing import Any

import numpy as np

from gokern._inputs.libraries import library_of
from gokern._operations import table

SCALARS = (int, float, complex, str, bytes, np.generic)


def is_python_number(value: Any) -> bool:
    """Whether a value has no dtype of its own. NumPy's float64 is a float that has one."""
    return type(value) in (bool, int, float, complex)


def as_addend(number: complex, a: Any, b: Any, dtype: Any) -> Any:
    """Return a number in the dtype, and on the device, that ``a @ b + number`` would have."""
    zero = table.batched_matmul(_no_terms(a), _no_terms(b), dtype=dtype)
    total = zero + number
    return np.asarray(total) if np.isscalar(total) else total


def _no_terms(array: Any) -> Any:
    if library_of(array) == "dask":
        array = array._meta  # what its blocks are like
    if isinstance(array, np.ndarray | np.generic):
        return np.zeros(0, array.dtype)
    return array.new_zeros(0) if hasattr(array, "new_zeros") else np.zeros_like(array, shape=(0,))


def as_element(value: Any, like: Any) -> Any:
    """Return a scalar as a 0-d array on the CPU, converted as ``like[...] = value`` would."""
    if like is None:
        return np.asarray(value)
    element = np.zeros((), like.dtype)
    element[()] = value
    return element
