"""Reading the arguments of the public functions."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch

from gokern.torch._operators.route import LIBRARY, Tensor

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
    if isinstance(value, torch.Tensor):
        return value
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("a tensor cannot hide elements: fill the masked array first")
    return torch.as_tensor(value)


def as_number(value: Any) -> Any:
    return value.item() if isinstance(value, (torch.Tensor, np.generic, np.ndarray)) else value


def as_dtype(dtype: Any) -> Any:
    """Translate one of NumPy's dtypes, or its name, if PyTorch has it."""
    if dtype is None or isinstance(dtype, torch.dtype):
        return dtype
    return LIBRARY.by_name.get(np.dtype(dtype).name, dtype)


def autocast(tensor: Tensor, dtype: Any = None) -> Tensor:
    """Cast an operand as autocast would, if it is on: to `dtype`, or else to its own."""
    if tensor.dtype is dtype or tensor.dtype is torch.float64:
        return tensor
    device = "cpu" if tensor.is_cpu else tensor.device.type
    if device == "meta" or not torch.is_autocast_enabled(device) or not tensor.is_floating_point():
        return tensor
    return tensor.to(dtype or torch.get_autocast_dtype(device))
