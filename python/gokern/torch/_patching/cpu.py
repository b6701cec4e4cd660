"""The replacements for the CPU. All but pdist's are in C: see native/overrides.c."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from gokern.torch._installation import LACK_OF_NATIVE, NATIVE_MODULE
from gokern.torch._operators.distances import distances_gradient
from gokern.torch._operators.pairs import pairs, pairs_gradient
from gokern.torch._operators.route import LIBRARY, Tensor, has_kernel, holds_its_values
from gokern.torch._operators.selection import scatter
from gokern.torch._patching import thresholds
from gokern.torch._patching.dispatcher import (
    LACK_OF_OVERRIDES,
    NAMESPACE,
    Switch,
    python_kernel,
    silence_overriding,
)
from gokern.torch._private import untraced


def lack(operator: str) -> str | None:
    """What is needed to replace an operator, or None if nothing is."""
    return LACK_OF_OVERRIDES if operator in _PDIST else LACK_OF_NATIVE


def kernel(operator: str, switch: Switch) -> contextlib.AbstractContextManager[None]:
    if operator in _PDIST:
        return python_kernel(operator, "CPU", switch, _PDIST[operator], _suits_pdist)
    return _native_kernel(operator, switch)


# ---- In C ----

# Each operator's parameters, and those of them that ATen takes by keyword.
_PARAMETERS: dict[str, tuple[str, tuple[str, ...]]] = {
    "count_nonzero.dim_IntList": ("Tensor a, int[] dim", ()),
    "nonzero": ("Tensor a", ()),
    "nonzero_static": ("Tensor a, int size, int fill", ("size", "fill_value")),
    "masked_select": ("Tensor a, Tensor mask", ()),
    "index.Tensor": ("Tensor a, Tensor?[] indices", ()),
    "bmm": ("Tensor a, Tensor b", ()),
    "bmm.out": ("Tensor a, Tensor b, Tensor out", ("out",)),
    "mm": ("Tensor a, Tensor b", ()),
    "mm.out": ("Tensor a, Tensor b, Tensor out", ("out",)),
    "mv.out": ("Tensor a, Tensor b, Tensor out", ("out",)),
}

_CPU_KEYS = torch.DispatchKeySet(torch.DispatchKey.CPU)
_originals: dict[str, Any] = {}


def set_product_limits(limits: dict[Any, float]) -> None:
    for dtype, limit in limits.items():
        NATIVE_MODULE.limit_products(LIBRARY.codes[dtype], limit)


if NATIVE_MODULE:
    set_product_limits(thresholds.CPU_PRODUCT_LIMITS)


@contextlib.contextmanager
def _native_kernel(operator: str, switch: Switch) -> Iterator[None]:
    if operator not in _originals:
        _define_original(operator)
    _originals[operator] = torch.library.get_kernel(f"aten::{operator}", "CPU")
    silence_overriding()
    NATIVE_MODULE.install(operator, *switch)
    yield
    NATIVE_MODULE.uninstall(operator)


def _define_original(operator: str) -> None:
    """Define the operator by which C reaches PyTorch's own kernel, and learns of its errors."""

    def call(*args: Any) -> Tensor:
        options = dict(zip(keywords, args[len(args) - len(keywords) :], strict=True))
        try:
            original = _originals[operator]
            return original.call_boxed(_CPU_KEYS, *args[: len(args) - len(keywords)], **options)
        except BaseException as error:
            NATIVE_MODULE.keep_error(type(error).__name__, str(error))
            raise

    parameters, keywords = _PARAMETERS[operator]
    name = operator.replace(".", "_")
    NAMESPACE.define(f"{name}({parameters}) -> Tensor")
    NAMESPACE.impl(name, untraced(call), "CPU")
    for key in ("Autograd", "Conjugate"):
        NAMESPACE.impl(name, torch.library.fallthrough_kernel, key)


# ---- pdist ----


def _pdist_backward(grad: Tensor, x: Tensor, p: float, result: Tensor) -> Tensor:
    if x.ndim != 2 or not grad.dtype == x.dtype == result.dtype:
        return None
    if not grad.shape == result.shape == (len(x) * (len(x) - 1) // 2,):
        return None
    with torch.no_grad():
        return pairs_gradient(grad, x, p, result, scatter.compute, distances_gradient.compute)


def _pdist_forward(x: Tensor, p: float = 2) -> Tensor:
    return pairs.kernel(x, p) if x.ndim == 2 else None


def _suits_pdist(tensor: Tensor) -> bool:
    is_wide = tensor.dtype in (torch.float32, torch.float64)
    return is_wide and tensor.is_cpu and has_kernel(tensor) and holds_its_values(tensor)


_PDIST: dict[str, Callable[..., Tensor]] = {
    "_pdist_forward": _pdist_forward,
    "_pdist_backward": _pdist_backward,
}
