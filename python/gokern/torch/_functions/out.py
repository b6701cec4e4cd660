"""Putting a result in `out`: straight from a kernel if nothing watches, and otherwise by a copy."""

from typing import Any

import torch

from gokern._core import run
from gokern.torch._operators.route import KERNEL, LIBRARY, Tensor, route


def writes_directly(a: Tensor, b: Tensor, out: Tensor | None) -> bool:
    return out is not None and route(a, b, out) == KERNEL and is_writable(out)


def is_writable(out: Tensor) -> bool:
    """Whether PyTorch would write to `out` too: it refuses an expanded or a frozen tensor."""
    frozen = out.is_inference() and not torch.is_inference_mode_enabled()
    steps = zip(out.shape, out.stride(), strict=True)
    return not frozen and not any(length > 1 and stride == 0 for length, stride in steps)


def write(name: str, *args: Any, out: Tensor, **options: Any) -> Tensor:
    """Run a kernel into `out`, and tell autograd, which may have saved its old contents."""
    run(name, LIBRARY, *args, out=out, **options)
    torch.autograd.graph.increment_version(out)
    return out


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
