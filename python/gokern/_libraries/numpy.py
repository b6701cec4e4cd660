"""Arrays in the CPU's memory, once they are ndarrays."""

from typing import Any

from gokern import _core, _fallbacks
from gokern._types import Arguments


def run(name: str, arguments: Arguments) -> Any:
    """Run an operation on ndarrays: on the kernels if they can, else with NumPy or SciPy."""
    result = _core.run(name, None, **arguments)
    if result is NotImplemented:
        return _fallbacks.run(name, arguments)
    return result
