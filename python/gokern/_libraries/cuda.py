"""What CuPy's arrays and PyTorch's have in common on a GPU."""

from typing import Any

from gokern._operations import OPERATIONS, table
from gokern._operations.checks import spread_shape
from gokern._types import Arguments, Shape


def require_operation(name: str) -> None:
    """Refuse an operation that only the CPU has."""
    if instead := OPERATIONS[name].instead_on_cuda:
        raise NotImplementedError(
            f"{OPERATIONS[name].shown} has no CUDA kernel: move the arrays to the CPU, or {instead}"
        )


def require_kernel(name: str, result: Any) -> Any:
    """Refuse the fallback that arrays on the CPU have, since it leads through the host."""
    if result is NotImplemented:
        raise NotImplementedError(f"{name}: there is no CUDA kernel for this metric or dtype")
    return result


def scatters_scalar(name: str, arguments: Arguments) -> bool:
    """Whether `values` has to be repeated for each true element, as the CUDA kernels need it."""
    return name == "boolean_scatter" and arguments["values"].ndim == 0


def shape_of_values(arguments: Arguments) -> Shape:
    """Return the shape to repeat it to."""
    mask = arguments["mask"]
    count = int(table.count_nonzero(mask))
    return spread_shape(mask, arguments.get("axis", 0), arguments.get("out"), count)
