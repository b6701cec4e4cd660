"""What this PyTorch, on this system, lets gokern.torch do."""

from typing import Any

import torch


def lack_of_release(release: str) -> str | None:
    """Name `release` as what is needed, unless PyTorch is that or a later one."""
    ours, wanted = (tuple(map(int, text.split(".")[:2])) for text in (torch.__version__, release))
    return f"PyTorch {release} or later, and this is {torch.__version__}" if ours < wanted else None


def _load_native() -> tuple[Any, str | None]:
    try:
        from gokern.torch import _native
    except ImportError:
        return None, "gokern.torch._native, which is built for Linux alone"
    if lack := lack_of_release("2.13"):
        return None, lack
    if symbol := _native.load(torch.Tensor, torch.nn.Parameter):
        return None, f"{symbol}, which PyTorch {torch.__version__} lacks"
    return _native, None


if _lack := lack_of_release("2.7"):
    raise ImportError(f"gokern.torch needs {_lack}")

# The native module, or else None and what is needed to load it.
NATIVE_MODULE, LACK_OF_NATIVE = _load_native()
