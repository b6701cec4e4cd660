"""What the functions that PyTorch lacks share: their arguments, `out`, and tracing."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch

from gokern.torch._dropins import is_writable
from gokern.torch._route import KERNEL, Tensor, route

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def one_fx_node(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Have torch.fx.symbolic_trace record a call, which it could not trace through."""

    @functools.wraps(function)
    def call(*args: Parameters.args, **options: Parameters.kwargs) -> Any:
        for value in (*args, *options.values()):
            if isinstance(value, torch.fx.Proxy):
                return value.tracer.create_proxy("call_function", call, args, options)
        return function(*args, **options)

    return call


def as_tensor(value: Any) -> Tensor:
    return value if isinstance(value, torch.Tensor) else torch.as_tensor(value)


def as_number(value: Any) -> Any:
    return value.item() if isinstance(value, (torch.Tensor, np.generic, np.ndarray)) else value


def check_out(name: str, result: Tensor, out: Tensor) -> None:
    if not isinstance(out, torch.Tensor):
        raise TypeError(f"{name}: out must be a tensor, not {type(out).__name__}")
    if out.dtype != result.dtype:
        raise TypeError(f"{name}: out is {out.dtype}, but the result is {result.dtype}")
    if not torch.jit.is_tracing() and out.shape != result.shape:
        shapes = tuple(out.shape), tuple(result.shape)
        raise ValueError(f"{name}: out is {shapes[0]}, but the result is {shapes[1]}")


def deliver(name: str, result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    check_out(name, result, out)
    return out.copy_(result)


def writes_directly(a: Tensor, b: Tensor, out: Tensor | None) -> bool:
    return out is not None and route(a, b, out) == KERNEL and is_writable(out)
