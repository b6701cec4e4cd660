"""The one place that decides how a call is carried out.

Each shortcut that is missing here fails in silence: a test of `requires_grad` alone drops
tangents and leaves constants in a traced graph.
"""

import functools
from collections.abc import Callable
from typing import Any, Final, NoReturn, TypeAlias

import torch
from torch._C import (
    _are_functorch_transforms_active,
    _dispatch_keys,
    _functorch,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling, is_exporting

from gokern._core import make_screen
from gokern._tensors import Torch

Tensor: TypeAlias = Any

# A route is the name of the attribute of a `Primitive` that takes it.
KERNEL: Final = "kernel"  # straight to the C ABI
AUTOGRAD: Final = "autograd"  # the same, inside an autograd.Function
OBSERVED: Final = "observed"  # a Function over the operator, for functorch and modes
OPERATOR: Final = "operator"  # the registered operator, for torch.compile
STANDARD: Final = "standard"  # lowered to PyTorch's operators, for export
NATIVE: Final = "native"  # PyTorch's own function: there is no kernel for these tensors

# PyTorch's thread count limits ours, which makes it 1 in a DataLoader's workers.
LIBRARY = Torch(torch, torch.get_num_threads)


class _DLPackOnly(Torch):
    """Refuses the tensors that the extension cannot view by itself."""

    def describe(self, tensor: Tensor, /) -> NoReturn:
        raise BufferError("not a dense CPU tensor whose dtype has a kernel")


DLPACK_ONLY = _DLPackOnly(torch, torch.get_num_threads)

_DTYPES = frozenset(LIBRARY.codes)
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_STAND_IN_TYPES = (FakeTensor, FunctionalTensor)

# The CUDA kernels take 16 loops, of which an item's bytes may be one.
_MAX_CUDA_DIMS = 15


def _screen(backend: str) -> Callable[..., bool]:
    """Make the test of whether tensors are no more than their memory, with nothing but autograd
    watching them. The compiler cannot follow it.
    """
    # Any other dispatch key marks another device, a layout, a lazy sign or a transform's wrapper.
    keys = functools.reduce(
        lambda keys, name: keys.add(getattr(torch.DispatchKey, name)),
        ["ADInplaceOrView", f"Autograd{backend}", f"Autocast{backend}"],
        torch.DispatchKeySet(getattr(torch.DispatchKey, backend)),
    )
    return make_screen(
        frozenset(_PLAIN_TYPES),
        _DTYPES,
        _dispatch_keys,
        torch.DispatchKeySet.raw_repr,
        ~keys.raw_repr(),
        (
            _is_tracing,
            _len_torch_dispatch_stack,
            _are_functorch_transforms_active,
            _is_torch_function_mode_enabled,
        ),
    )


are_bare, _screen_cuda = _screen("CPU"), _screen("CUDA")


def are_bare_on_cuda(*tensors: Tensor) -> bool:
    return _screen_cuda(*tensors) and all(map(_suits_cuda, tensors))


def _suits_cuda(tensor: Tensor) -> bool:
    """PyTorch's builds for AMD call their tensors CUDA too."""
    return bool(tensor.is_cuda and tensor.ndim <= _MAX_CUDA_DIMS and not torch.version.hip)


def route(*tensors: Tensor) -> str:
    """Choose the route of a call on `tensors`."""
    compiling = is_dynamo_compiling()
    if not compiling and (are_bare(*tensors) or are_bare_on_cuda(*tensors)):
        for tensor in tensors:
            if tensor.requires_grad and torch.is_grad_enabled():
                return AUTOGRAD
        return KERNEL if forward_ad._current_level < 0 else AUTOGRAD
    for tensor in tensors:
        if not _has_kernel(tensor) or tensor.device != tensors[0].device:
            return NATIVE
    if torch.jit.is_tracing() or is_exporting():
        return STANDARD
    if not compiling:
        return STANDARD if _is_functionalizing() else OBSERVED
    # The compiler cannot trace a Function that has a jvp, nor can functorch enter an operator's.
    transformed = forward_ad._current_level >= 0 or _are_functorch_transforms_active()
    return STANDARD if transformed else OPERATOR


def _is_functionalizing() -> bool:
    """Whether torch.func.functionalize is active. It cannot enter an autograd.Function."""
    layers = _functorch.get_interpreter_stack() or ()
    return any(layer.key() == _functorch.TransformType.Functionalize for layer in layers)


def _has_kernel(tensor: Tensor) -> bool:
    return bool(
        type(tensor) in _PLAIN_TYPES + _STAND_IN_TYPES
        and (tensor.is_cpu or _suits_cuda(tensor))
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.dtype in _DTYPES
    )


def autocast(tensor: Tensor, dtype: Any = None) -> Tensor:
    """Cast an operand as autocast would, if it is on: to `dtype`, or else to its own."""
    device = "cpu" if tensor.is_cpu else tensor.device.type
    if device == "meta" or not torch.is_autocast_enabled(device):
        return tensor
    if not tensor.is_floating_point() or tensor.dtype == torch.float64:
        return tensor
    return tensor.to(dtype or torch.get_autocast_dtype(device))


def hides_derivative(way: str, *tensors: Tensor) -> bool:
    """Whether a primitive with no rules for derivatives would lose one on this route."""
    if way == OPERATOR:
        return bool(torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors))
    return way in (AUTOGRAD, OBSERVED)
