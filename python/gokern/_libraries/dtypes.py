"""The extension's codes for dtypes, by the names that NumPy and PyTorch share."""

import functools
from typing import Any

import numpy as np

from gokern import _core

CODES = _core.DTYPE_CODES
NAMES = {code: name for name, code in CODES.items()}
OPAQUE = CODES["opaque"]  # any dtype that has no kernel


def code_of(dtype: Any) -> int:
    """Return the code of what NumPy takes as a dtype, in either byte order."""
    return _code_of(np.dtype(dtype))


@functools.lru_cache
def _code_of(dtype: np.dtype[Any]) -> int:
    return CODES.get(dtype.name, OPAQUE)  # finding the name takes microseconds
