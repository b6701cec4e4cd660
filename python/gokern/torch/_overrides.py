"""Putting kernels in place of PyTorch's own, in its dispatcher.

Every thread and every spelling of a call goes through the dispatcher, which can also put the old
kernels back. These all lie below autograd: its graph stays PyTorch's own, so a forward pass, its
recomputation and its backward pass need not all be patched. The CPU's kernels are in C
(native/overrides.c). CUDA's, which only queue work, are here, and so are pdist's.
"""

import collections
import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from gokern.torch import _handback, _native, _private
from gokern.torch._distances import pull
from gokern.torch._dropins import multiply_into, reduced_dims
from gokern.torch._pairs import pairs, pairs_gradient
from gokern.torch._products import product
from gokern.torch._route import LIBRARY, MISSING_SYMBOL, Tensor, has_kernel, holds_its_values
from gokern.torch._selection import count, find, scatter, select


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        yield


# ---- The CPU ----

_ORIGINALS = torch.library.Library("gokern_original", "DEF")
_CPU_KEYS = torch.DispatchKeySet(torch.DispatchKey.CPU)
_cpu_kernels: dict[str, Any] = {}

# PyTorch's warnings reach Python's filters only from inside one of its operators.
_ORIGINALS.define("replace(str operator) -> ()")
_ORIGINALS.impl("replace", _private.untraced(_native.install), "CompositeExplicitAutograd")


def _define_original(operator: str) -> None:
    """Define the operator by which C reaches PyTorch's own kernel, and learns of its errors."""

    def call(*args: Any) -> Tensor:
        options = dict(zip(keywords, args[len(args) - len(keywords) :], strict=True))
        try:
            original = _cpu_kernels[operator]
            return original.call_boxed(_CPU_KEYS, *args[: len(args) - len(keywords)], **options)
        except BaseException as error:
            _native.keep_error(type(error).__name__, str(error))
            raise

    _, parameters, keywords = _OPERATORS[operator]
    name = operator.replace(".", "_")
    _ORIGINALS.define(f"{name}({parameters}) -> Tensor")
    _ORIGINALS.impl(name, _private.untraced(call), "CPU")
    for key in ("Autograd", "Conjugate"):
        _ORIGINALS.impl(name, torch.library.fallthrough_kernel, key)


@contextlib.contextmanager
def on_cpu(operator: str) -> Iterator[None]:
    if MISSING_SYMBOL:
        _private.warn_of_lack(MISSING_SYMBOL, "patch() takes only cdist on the CPU")
        yield
        return
    if operator not in _cpu_kernels:
        _define_original(operator)
    _cpu_kernels[operator] = torch.library.get_kernel(f"aten::{operator}", "CPU")
    try:
        with _quietly():
            torch.ops.gokern_original.replace(operator)
        yield
    finally:
        _native.uninstall(operator)


def set_product_limits() -> None:
    for dtype, limit in _handback.CPU_PRODUCT_LIMITS.items():
        _native.limit_products(LIBRARY.codes[dtype], limit)


# ---- CUDA ----
# Each of these takes an operator's arguments, and returns None to hand the call back.


def _count_nonzero(a: Tensor, dim: Sequence[int]) -> Tensor:
    dims = reduced_dims(a.ndim, dim)
    return None if dims is None else count.kernel(a, dims)


def _nonzero(a: Tensor, size: int | None = None, fill_value: int = -1) -> Tensor:
    return find.kernel(a, size, fill_value)


def _masked_select(a: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool:
        return None
    if a.shape != mask.shape:
        a, mask = torch.broadcast_tensors(a, mask)
    return select.kernel(a, mask, 0, None, 0)


def _index(a: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """Takes one mask among whole slices."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if len(axes) != 1 or (mask := indices[axes[0]]).dtype != torch.bool or not mask.ndim:
        return None
    if len(indices) - 1 + mask.ndim > a.ndim or _is_permuted(a, axes[0], mask.ndim):
        return None
    return select.kernel(a, mask, axes[0], None, 0) if _is_on_cuda(mask) else None


def _is_permuted(a: Tensor, axis: int, masked: int) -> bool:
    """Whether the unmasked dimensions lie out of order, which PyTorch's result would keep."""
    others = (*range(axis), *range(axis + masked, a.ndim))
    strides = [a.stride(dim) for dim in others if a.stride(dim)]
    return strides != sorted(strides, reverse=True)


def _product(ndim: int, a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    if not a.ndim == b.ndim == ndim or a.shape[:-2] != b.shape[:-2] or a.dtype != b.dtype:
        return None
    limit = _handback.cuda_product_limit(a.dtype, stacked=ndim == 3)
    wins = a.shape[-2] * a.shape[-1] * b.shape[-1] < limit
    if out is None:
        return product.kernel(a, b, a.dtype) if wins else None
    return multiply_into(a, b, out) if wins or _overlaps(out, a, b) else None


def _mv(a: Tensor, b: Tensor, out: Tensor) -> Tensor:
    is_ours = (a.ndim, b.ndim) == (2, 1) and _overlaps(out, a, b)
    return multiply_into(a, b, out) if is_ours else None


def _overlaps(out: Tensor, *operands: Tensor) -> bool:
    """Whether PyTorch might overwrite an operand while it is still reading it."""
    return out.untyped_storage().data_ptr() in [x.untyped_storage().data_ptr() for x in operands]


def _is_on_cuda(tensor: Tensor) -> bool:
    return bool(tensor.is_cuda and has_kernel(tensor) and holds_its_values(tensor))


def on_cuda(operator: str) -> contextlib.AbstractContextManager[None]:
    return _in_python(operator, "CUDA", _OPERATORS[operator][0], _is_on_cuda)


# ---- pdist, on the CPU ----


def _pdist_backward(grad: Tensor, x: Tensor, p: float, result: Tensor) -> Tensor:
    if x.ndim != 2 or not grad.dtype == x.dtype == result.dtype:
        return None
    if not grad.shape == result.shape == (len(x) * (len(x) - 1) // 2,):
        return None
    with torch.no_grad():
        return pairs_gradient(grad, x, p, result, scatter.compute, pull.compute)


def _pdist_forward(x: Tensor, p: float = 2) -> Tensor:
    return pairs.kernel(x, p) if x.ndim == 2 else None


def _suits_pdist(tensor: Tensor) -> bool:
    is_wide = tensor.dtype in (torch.float32, torch.float64)
    return is_wide and tensor.is_cpu and has_kernel(tensor) and holds_its_values(tensor)


_PDIST: dict[str, Callable[..., Tensor]] = {
    "_pdist_forward": _pdist_forward,
    "_pdist_backward": _pdist_backward,
}


def pdist_on_cpu(operator: str) -> contextlib.AbstractContextManager[None]:
    return _in_python(operator, "CPU", _PDIST[operator], _suits_pdist)


# ---- Both ----

# By operator, and by whether gokern took the call.
_python_calls: collections.Counter[tuple[str, bool]] = collections.Counter()


@contextlib.contextmanager
def _in_python(
    operator: str, backend: str, override: Callable[..., Tensor], suits: Callable[[Tensor], bool]
) -> Iterator[None]:
    original = torch.library.get_kernel(f"aten::{operator}", backend)

    def kernel(keys: Any, *args: Any, **options: Any) -> Tensor:
        result = None
        if all(suits(x) for x in (*args, *options.values()) if isinstance(x, torch.Tensor)):
            with contextlib.suppress(ValueError):  # PyTorch has its own words for these
                result = override(*args, **options)
        _python_calls[operator, result is not None] += 1
        return original.call_boxed(keys, *args, **options) if result is None else result

    library = torch.library.Library("aten", "IMPL")
    try:
        with _quietly():
            library.impl(operator, _private.untraced(kernel), backend, with_keyset=True)
        yield
    finally:
        del library  # which removes its kernel


_bmm, _mm = functools.partial(_product, 3), functools.partial(_product, 2)

# Each operator's override for CUDA, its parameters, and those of them that ATen takes by keyword.
_OPERATORS: dict[str, tuple[Callable[..., Tensor], str, tuple[str, ...]]] = {
    "count_nonzero.dim_IntList": (_count_nonzero, "Tensor a, int[] dim", ()),
    "nonzero": (_nonzero, "Tensor a", ()),
    "nonzero_static": (_nonzero, "Tensor a, int size, int fill", ("size", "fill_value")),
    "masked_select": (_masked_select, "Tensor a, Tensor mask", ()),
    "index.Tensor": (_index, "Tensor a, Tensor?[] indices", ()),
    "bmm": (_bmm, "Tensor a, Tensor b", ()),
    "bmm.out": (_bmm, "Tensor a, Tensor b, Tensor out", ("out",)),
    "mm": (_mm, "Tensor a, Tensor b", ()),
    "mm.out": (_mm, "Tensor a, Tensor b, Tensor out", ("out",)),
    "mv.out": (_mv, "Tensor a, Tensor b, Tensor out", ("out",)),
}


def calls(operator: str) -> tuple[int, int]:
    """How many calls of an operator have been taken, and how many handed back."""
    taken, handed_back = (0, 0) if operator in _PDIST else _native.calls(operator)
    return taken + _python_calls[operator, True], handed_back + _python_calls[operator, False]
