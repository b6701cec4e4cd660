"""What the adapters know about the operations' parameters."""

import functools
import inspect
from typing import Any

import numpy as np

from gokern import _core
from gokern._types import Arguments, Shape

ARRAYS = frozenset({"a", "b", "mask", "values", "XA", "XB", "queries", "points"})
OPTIONAL_ARRAYS = frozenset({"w", "V", "VI", "out"})


def array_parameters(arguments: Arguments) -> list[str]:
    """Return the names of the arguments that stand for arrays, `out` among them."""
    return [
        key
        for key, value in arguments.items()
        if key in ARRAYS or (key in OPTIONAL_ARRAYS and value is not None)
    ]


def with_defaults(name: str, arguments: Arguments) -> Arguments:
    """Complete the arguments from the public function's signature."""
    return _defaults(name) | arguments


@functools.cache
def _defaults(name: str) -> Arguments:
    parameters = inspect.signature(getattr(_core, name)).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def result_shape(name: str, **arguments: Any) -> Shape:
    """Have the kernels check a call that they will not run whole, and return its shape.

    Only the shapes of the arrays matter. A length that depends on a mask is given as 0.
    """
    for key in array_parameters(arguments):
        arguments[key] = np.broadcast_to(np.uint8(0), arguments[key].shape)
    if callable(arguments.get("metric")):
        for key in ("metric", "p", "w", "V", "VI"):  # these mean what the callable makes of them
            arguments.pop(key, None)
    return _core.plan(name, None, **arguments)
