"""The kernels' checks of a call, for the adapters and fallbacks that compute it in their place."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from gokern import _core
from gokern._operations import OPERATIONS
from gokern._types import Arguments, Array, InputError, Metric, Shape


def bind(
    name: str,
    arguments: Arguments,
    modules: Sequence[ModuleType],
    subject: str,
    way_round: str,
) -> functools.partial[Any]:
    """Return the function `name` of an adapter's `modules`, with its arguments and defaults.

    The function's own parameters say which options it has. So an operation or an option that is
    newer than the adapter is refused here, for the `subject` that the adapter serves.
    """
    function = next((getattr(m, name) for m in modules if hasattr(m, name)), None)
    if function is None:
        raise NotImplementedError(f"{OPERATIONS[name].shown} does not take {subject}: {way_round}")
    defaults = OPERATIONS[name].defaults
    known = _parameters_of(function)
    for key, value in arguments.items():
        if key not in known and not _is_default(value, defaults[key]):
            raise NotImplementedError(f"{name}: {key}= cannot be used with {subject}: {way_round}")
    complete = defaults | arguments
    return functools.partial(function, **{key: complete[key] for key in known if key in complete})


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (np.isscalar(value) and bool(value == default))


@functools.cache
def _parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def result_shape(name: str, **arguments: Any) -> Shape:
    """Have the kernels check a call that they will not run whole, and return its shape.

    Only the shapes of the arrays matter. A length that depends on a mask is given as 0.
    """
    for key in OPERATIONS[name].arrays(arguments):
        arguments[key] = np.broadcast_to(np.uint8(0), arguments[key].shape)
    if callable(arguments.get("metric")):
        for key in ("metric", "p", "w", "V", "VI"):  # these mean what the callable makes of them
            arguments.pop(key, None)
    return _core.plan(name, None, **arguments)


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


def check_radius(name: str, radius: Array, metric: Metric) -> None:
    """Raise what the kernels have against the values of `radius`, which a plan does not read."""
    radii, point = radius.reshape(-1), np.zeros((1, 1))
    queries = np.broadcast_to(point, (len(radii), 1))
    signed = isinstance(metric, str) and _core.describe_metric(metric)[0] == "dot"
    try:
        _core.run("count_within", None, queries, point, radii, "dot" if signed else "cityblock")
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("count_within", name, 1)) from None


def check_out(name: str, out: Array, shape: Shape, values: Array) -> None:
    """Raise what there is against `out`, for a result of that shape that takes `values`."""
    if not out.flags.writeable:
        raise ValueError(f"{name}: out is read-only")
    if out.dtype != values.dtype:
        raise InputError(f"{name}: out is {out.dtype}, but the result is {values.dtype}")
    if out.shape != shape:
        raise ValueError(f"{name}: out is {out.shape}, but the result is {shape}")
    if np.ma.is_masked(values) and not isinstance(out, np.ma.MaskedArray):
        raise TypeError(f"{name}: the result has masked elements, so out must be a masked array")


def deliver(name: str, result: Array, out: Array | None) -> Array:
    """Return a result that the kernels did not compute, in `out` if there is one."""
    if out is None:
        return result
    check_out(name, out, result.shape, result)
    out[...] = result
    return out
