"""The one place that decides how a call is carried out.

Each test that is missing here fails in silence: one of `requires_grad` alone drops tangents and
leaves constants in a traced graph.
"""

import operator
from typing import Any, Final, TypeAlias

import torch
from torch.compiler import is_dynamo_compiling

from gokern._libraries.torch import Torch
from gokern.torch import _private
from gokern.torch._installation import lack_of_release

Tensor: TypeAlias = Any

# A route is the name of the method of an `Operator` that takes it.
KERNEL: Final = "compute"  # straight to the C ABI
AUTOGRAD: Final = "autograd"  # the same, inside an autograd.Function
DISPATCHER: Final = "dispatch"  # the registered operator, for whatever must see the call
DECOMPOSED: Final = "decomposed"  # in PyTorch's operators, for export

# For tensors that have no kernel, the caller turns to PyTorch's own function or a decomposition.
NO_KERNEL: Final = "none"

# PyTorch's thread count limits ours, which makes it 1 in a DataLoader's workers.
LIBRARY = Torch(torch, torch.get_num_threads)

_DTYPES = frozenset(LIBRARY.codes)
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)

# The types of tensor that give PyTorch's functions no meaning of their own.
ORDINARY_TYPES = _PLAIN_TYPES + _private.STAND_IN_TYPES

# The CUDA kernels take 16 loops, of which an item's bytes may be one.
_MAX_CUDA_DIMS = 15

# The compiler of PyTorch 2.7 cannot trace statically_known_true.
_COMPILER_CANNOT_ASK = lack_of_release("2.8") is not None


def route(*tensors: Tensor) -> str:
    """Choose the route of a call on `tensors`."""
    for tensor in tensors:
        if not has_kernel(tensor) or tensor.device != tensors[0].device:
            return NO_KERNEL
    if is_leaving():
        return DECOMPOSED
    if is_dynamo_compiling() or _private.is_watched() or not all(map(holds_its_values, tensors)):
        return DISPATCHER
    return AUTOGRAD if is_recorded(*tensors) else KERNEL


def is_leaving() -> bool:
    """Whether a model is being traced or exported, and so must run without gokern."""
    return bool(torch.jit.is_tracing() or _private.is_exporting())


def has_kernel(tensor: Tensor) -> bool:
    return bool(
        (type(tensor) in ORDINARY_TYPES or _owns_its_memory(type(tensor)))
        and (tensor.is_cpu or _suits_cuda(tensor))
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.dtype in _DTYPES
    )


@_private.constant_when_compiled
def _owns_its_memory(kind: type) -> bool:
    """A subclass with a __torch_dispatch__, such as DTensor, only stands for other tensors."""
    dispatch = getattr(kind, "__torch_dispatch__", None)
    return issubclass(kind, torch.Tensor) and dispatch is torch.Tensor.__torch_dispatch__


def _suits_cuda(tensor: Tensor) -> bool:
    """PyTorch's builds for AMD call their tensors CUDA too."""
    return bool(tensor.is_cuda and tensor.ndim <= _MAX_CUDA_DIMS and not torch.version.hip)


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


def may_need_derivatives(way: str, *tensors: Tensor) -> bool:
    """Whether an operator with no rules for derivatives could lose one on this route."""
    if way != DISPATCHER:
        return way == AUTOGRAD
    return bool(is_recorded(*tensors) or _private.in_forward_mode() or _private.is_transforming())


def is_at_most(length: Any, limit: int) -> bool:
    """Whether a length is known to be at most `limit`, without tying a graph to the answer.

    A trace gives that of its example, so either answer must lead to a right result.
    """
    if torch.jit.is_tracing():
        return operator.index(length) <= limit
    if isinstance(length, int) and not is_dynamo_compiling():
        return length <= limit
    # Importing this takes a second, which whatever made the length symbolic has spent.
    from torch.fx.experimental import symbolic_shapes

    if _COMPILER_CANNOT_ASK and is_dynamo_compiling():  # but no dynamic length is ever 0 or 1
        return limit <= 1 and bool(symbolic_shapes.guard_size_oblivious(length <= limit))
    return bool(symbolic_shapes.statically_known_true(length <= limit))
