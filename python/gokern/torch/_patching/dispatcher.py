"""Putting kernels in place of PyTorch's own, in its dispatcher.

Every thread and every spelling of a call goes through the dispatcher. These kernels all lie below
autograd: its graph stays PyTorch's own, so a forward pass, its recomputation and its backward pass
need not all be patched. Each reads a switch, and calls PyTorch's own kernel while that is off.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from gokern.torch._installation import lack_of_release
from gokern.torch._operators.route import Tensor
from gokern.torch._private import untraced

# What torch.library.get_kernel needs, without which a call cannot be handed back.
LACK_OF_OVERRIDES = lack_of_release("2.9")

# Operators that serve the patch itself.
NAMESPACE = torch.library.Library("gokern_patch", "DEF")


class Switch(NamedTuple):
    """What a replacement shares with the patches, as int64s that C can read too."""

    users: memoryview
    """Its one element counts the patches that want the replacement now."""
    calls: memoryview
    """Of the calls made meanwhile, how many gokern has taken, and how many it has handed back."""


@functools.cache
def silence_overriding() -> None:
    """PyTorch warns of the first override in a process, from C past Python's filters. Be that."""
    NAMESPACE.define("overridden() -> ()")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for _ in range(2):
            NAMESPACE.impl("overridden", lambda: None, "CPU", allow_override=True)


@contextlib.contextmanager
def python_kernel(
    operator: str,
    backend: str,
    switch: Switch,
    override: Callable[..., Tensor],
    suits: Callable[[Tensor], bool],
) -> Iterator[None]:
    """Register `override`, which takes tensors that suit it, and hands a call back with None."""
    original = torch.library.get_kernel(f"aten::{operator}", backend)
    users, calls = switch

    def kernel(keys: Any, *args: Any, **options: Any) -> Tensor:
        result = None
        if users[0]:
            if all(suits(x) for x in (*args, *options.values()) if isinstance(x, torch.Tensor)):
                with contextlib.suppress(ValueError):  # PyTorch has its own words for these
                    result = override(*args, **options)
            calls[result is None] += 1
        return original.call_boxed(keys, *args, **options) if result is None else result

    silence_overriding()
    library = torch.library.Library("aten", "IMPL")
    # PyTorch itself overrides some CUDA kernels from Python.
    library.impl(operator, untraced(kernel), backend, with_keyset=True, allow_override=True)
    yield
    del library  # which removes its kernel
