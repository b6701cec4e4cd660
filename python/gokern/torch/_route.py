"""The one place that decides how a call is carried out.

Each test that is missing here fails in silence: one of `requires_grad` alone drops tangents and
leaves constants in a traced graph.
"""

import operator
from typing import Any, Final, TypeAlias

import torch
from torch.compiler import is_dynamo_compiling, is_exporting

from gokern._tensors import Torch
from gokern.torch import _native, _private

Tensor: TypeAlias = Any

# A route is the name of the attribute of a `Primitive` that takes it.
KERNEL: Final = "compute"  # straight to the C ABI
AUTOGRAD: Final = "autograd"  # the same, inside an autograd.Function
OBSERVED: Final = "observed"  # a Function over the operator, for functorch, modes and the profiler
OPERATOR: Final = "operator"  # the registered operator, for torch.compile
STANDARD: Final = "standard"  # lowered to PyTorch's operators, for export
NATIVE: Final = "native"  # PyTorch's own function: there is no kernel for these tensors

# PyTorch's thread count limits ours, which makes it 1 in a DataLoader's workers.
LIBRARY = Torch(torch, torch.get_num_threads)

# The name of a symbol that the native module needs and PyTorch lacks, or None.
MISSING_SYMBOL = _native.load(torch.Tensor, torch.nn.Parameter)

_DTYPES = frozenset(LIBRARY.codes)
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_TYPES = _PLAIN_TYPES + _private.STAND_IN_TYPES

# The CUDA kernels take 16 loops, of which an item's bytes may be one.
_MAX_CUDA_DIMS = 15


def route(*tensors: Tensor) -> str:
    """Choose the route of a call on `tensors`."""
    for tensor in tensors:
        if not has_kernel(tensor) or tensor.device != tensors[0].device:
            return NATIVE
    if torch.jit.is_tracing() or is_exporting():
        return STANDARD
    if is_dynamo_compiling():
        # The compiler cannot trace a Function with a jvp, nor can functorch enter an operator's.
        return STANDARD if _private.in_forward_mode() or _private.is_transforming() else OPERATOR
    if are_bare(*tensors):
        return AUTOGRAD if is_recorded(*tensors) else KERNEL
    # functionalize cannot enter an autograd.Function.
    return STANDARD if _private.is_functionalizing() else OBSERVED


def has_kernel(tensor: Tensor) -> bool:
    return bool(
        type(tensor) in _TYPES
        and (tensor.is_cpu or _suits_cuda(tensor))
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.dtype in _DTYPES
    )


def _suits_cuda(tensor: Tensor) -> bool:
    """PyTorch's builds for AMD call their tensors CUDA too."""
    return bool(tensor.is_cuda and tensor.ndim <= _MAX_CUDA_DIMS and not torch.version.hip)


def are_bare(*tensors: Tensor) -> bool:
    """Whether tensors that have a kernel are just their memory, with only autograd watching."""
    return not _private.is_watched() and all(map(holds_its_values, tensors))


def holds_its_values(tensor: Tensor) -> bool:
    if type(tensor) not in _PLAIN_TYPES or tensor.is_conj() or tensor.is_neg():
        return False
    try:
        return bool(tensor.untyped_storage().data_ptr() or not tensor.numel())
    except RuntimeError:  # a transform's wrapper has no memory
        return False


def is_recorded(*tensors: Tensor) -> bool:
    """Whether autograd records a call. Inference mode forbids it even under enable_grad."""
    if not torch.is_grad_enabled() or not any(tensor.requires_grad for tensor in tensors):
        return False
    return bool(is_dynamo_compiling() or not torch.is_inference_mode_enabled())


def is_at_most(length: Any, limit: int) -> bool:
    """Whether a length is known to be at most `limit`, without tying a graph to the answer.

    A trace gives that of its example, so either answer must lead to a right result.
    """
    if torch.jit.is_tracing():
        return operator.index(length) <= limit
    if isinstance(length, int) and not is_dynamo_compiling():
        return length <= limit
    # Importing this takes a second, which whatever made the length symbolic has spent.
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return bool(statically_known_true(length <= limit))


def autocast(tensor: Tensor, dtype: Any = None) -> Tensor:
    """Cast an operand as autocast would, if it is on: to `dtype`, or else to its own."""
    if tensor.dtype is dtype or tensor.dtype is torch.float64:
        return tensor
    device = "cpu" if tensor.is_cpu else tensor.device.type
    if device == "meta" or not torch.is_autocast_enabled(device) or not tensor.is_floating_point():
        return tensor
    return tensor.to(dtype or torch.get_autocast_dtype(device))


def hides_derivative(way: str, *tensors: Tensor) -> bool:
    """Whether a primitive with no rules for derivatives would lose one on this route."""
    return is_recorded(*tensors) if way == OPERATOR else way in (AUTOGRAD, OBSERVED)
