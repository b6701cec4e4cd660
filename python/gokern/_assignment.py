"""`boolean_scatter` of a scalar, where the extension has declined it."""

import sys
from typing import Any

import numpy as np

from gokern import _inputs, _tensors
from gokern._parameters import result_shape
from gokern._types import Arguments, Shape

SCALARS = (int, float, complex, str, bytes, np.generic)


def as_element(value: Any, out: Any) -> Any:
    """Return a scalar as a 0-d array on the CPU, converted as ``out[...] = value`` would."""
    try:
        if out is None:
            return np.asarray(value)
        if _inputs.library_of(out) == "torch":
            return _tensors._library().element(value, out)
        element = np.zeros((), out.dtype)
        element[()] = value
    except (OverflowError, TypeError, ValueError) as error:
        kind = next(k for k in (OverflowError, TypeError, ValueError) if isinstance(error, k))
        raise kind(f"boolean_scatter: values: {error}") from error
    return element


def spread_shape(mask: Any, axis: int, out: Any, count: int) -> Shape:
    """Check the mask against the result, and return the shape of `count` values for it."""
    full = mask if out is None else out
    try:
        shape = list(result_shape("boolean_mask", a=full, mask=mask, axis=axis))
    except (IndexError, ValueError) as error:
        error.args = (str(error).replace("boolean_mask: a ", "boolean_scatter: out ", 1),)
        raise
    shape[axis + full.ndim if axis < 0 else axis] = count
    return tuple(shape)


def spread_on_gpu(arguments: Arguments, count: int) -> Any:
    """Return the scalar repeated for each true element, as the CUDA kernels need it."""
    element, mask = arguments["values"], arguments["mask"]
    shape = spread_shape(mask, arguments.get("axis", 0), arguments.get("out"), count)
    if _inputs.library_of(mask) == "torch":
        return sys.modules["torch"].as_tensor(element, device=mask.device).expand(shape)
    cupy = sys.modules["cupy"]
    with mask.device:
        return cupy.broadcast_to(cupy.asarray(element), shape)
