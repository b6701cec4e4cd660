"""The replacement for torch.cdist.

It alone lies above autograd, since PyTorch's own gradient cancels far from the origin.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from gokern.torch._functions.distances import (
    BY_PRODUCT,
    DEFAULT_MODE,
    DIRECT,
    attempt_cdist,
    read_mode,
)
from gokern.torch._operators.distances import DIRECT_ROWS
from gokern.torch._operators.route import (
    AUTOGRAD,
    DISPATCHER,
    Tensor,
    is_leaving,
    is_recorded,
    route,
)
from gokern.torch._patching.dispatcher import Switch
from gokern.torch._private import CdistReplacement, native_cdist, untraced


def replacement(switch: Switch, cuda: Switch) -> CdistReplacement:
    """One function serves both backends, and counts all its calls on the first switch."""

    def cdist(x1: Tensor, x2: Tensor, p: float = 2, compute_mode: int | None = None) -> Tensor:
        result = _attempt(x1, x2, p, compute_mode, cuda.users[0] > 0)
        switch.calls[result is None] += 1
        return native_cdist(x1, x2, p, compute_mode) if result is None else result

    return CdistReplacement(untraced(cdist))


class WhileCompiling(TorchFunctionMode):  # type: ignore[misc]
    """The same replacement, in a form that the compiler can trace: it cannot turn a switch."""

    def __init__(self, cuda: bool) -> None:
        super().__init__()
        self._cuda = cuda

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), options: Any = None
    ) -> Any:
        return (self._cdist if function is torch.cdist else function)(*args, **(options or {}))

    def _cdist(self, x1: Tensor, x2: Tensor, p: float = 2, compute_mode: str = DEFAULT_MODE) -> Any:
        result = _attempt(x1, x2, p, read_mode(compute_mode), self._cuda)
        return torch.cdist(x1, x2, p, compute_mode) if result is None else result


def _attempt(x: Tensor, y: Tensor, p: float, mode: int | None, cuda: bool) -> Tensor:
    """gokern's result, or None to hand the call back."""
    if (
        not isinstance(x, torch.Tensor)
        or not isinstance(y, torch.Tensor)
        or (x.is_cuda and not cuda)
    ):
        return None
    # An export keeps PyTorch's operator where that is accurate: no decomposition is as lean.
    if p != 2 and is_leaving() and not torch.onnx.is_in_onnx_export():  # ONNX has no such operator
        return None
    if _pytorch_saves_stacks(x, y, p, mode):
        return _cdist_of_stacks(x, y, mode)
    return attempt_cdist(x, y, p, mode)


def _pytorch_saves_stacks(x: Tensor, y: Tensor, p: float, mode: int | None) -> bool:
    """Whether PyTorch's node would save its operands broadcast, with one batch dimension.

    Ours must then too, or a checkpoint could not be recomputed by the other.
    """
    if x.ndim + y.ndim <= 4 or min(x.ndim, y.ndim) < 2 or p != 2 or mode == DIRECT:
        return False
    if not is_recorded(x, y) or route(x, y) not in (AUTOGRAD, DISPATCHER):
        return False
    if not x.numel() or not y.numel() or math.prod(x.shape[:-2]) * math.prod(y.shape[:-2]) == 1:
        return False
    return bool(mode == BY_PRODUCT or x.shape[-2] > DIRECT_ROWS or y.shape[-2] > DIRECT_ROWS)


def _cdist_of_stacks(x: Tensor, y: Tensor, mode: int | None) -> Tensor:
    batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    x, y = (points.expand(*batch, -1, -1).flatten(0, -3) for points in (x, y))
    result = attempt_cdist(x, y, 2, mode)
    return None if result is None else result.unflatten(0, batch)
