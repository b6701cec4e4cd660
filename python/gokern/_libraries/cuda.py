"""What CuPy's arrays and PyTorch's have in common on a GPU."""

from typing import Any

from gokern import _core
from gokern._operations.checks import public_name, spread_shape
from gokern._types import Arguments, Shape

_SEARCH_POINTS = "give the points themselves to nearest"
_WAYS_ROUND = {
    "pdist": "use cdist(X, X), whose upper triangle it is",
    "within": "compare cdist with the radius, and call nonzero",
    "count_within": "compare cdist with the radius, and call count_nonzero",
    "index": _SEARCH_POINTS,
    "index_nearest": _SEARCH_POINTS,
    "index_within": "compare cdist with the radius, and call nonzero",
    "index_count_within": "compare cdist with the radius, and call count_nonzero",
}


def require_operation(name: str) -> None:
    """Refuse an operation that only the CPU has."""
    if name in _WAYS_ROUND:
        raise NotImplementedError(
            f"{public_name(name)} has no CUDA kernel: move the arrays to the CPU, "
            f"or {_WAYS_ROUND[name]}"
        )


def require_kernel(name: str, result: Any) -> Any:
    """Refuse the way out that arrays on the CPU have, since it leads through the host."""
    if result is NotImplemented:
        raise NotImplementedError(f"{name}: there is no CUDA kernel for this metric or dtype")
    return result


def scatters_scalar(name: str, arguments: Arguments) -> bool:
    """Whether `values` has to be repeated for each true element, as the CUDA kernels need it."""
    return name == "boolean_scatter" and arguments["values"].ndim == 0


def shape_of_values(arguments: Arguments) -> Shape:
    """Return the shape to repeat it to."""
    mask = arguments["mask"]
    count = int(_core.count_nonzero(mask))
    return spread_shape(mask, arguments.get("axis", 0), arguments.get("out"), count)
