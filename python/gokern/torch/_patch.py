"""Running PyTorch's own functions on gokern.

Kernels are replaced in the dispatcher, which every thread and every spelling of a call goes
through, and which can put the old ones back. Assigning to ``Tensor.__getitem__`` cannot be
undone, and a TorchFunctionMode covers one thread.
"""

import contextlib
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch

from gokern.torch import _handback
from gokern.torch._dropins import (
    are_stacks,
    can_multiply,
    cdist_in_mode,
    multiply_into,
    native_cdist,
    reduced_dims,
)
from gokern.torch._primitive import untraced
from gokern.torch._products import product
from gokern.torch._route import AUTOGRAD, KERNEL, Tensor, are_bare, are_bare_on_cuda, route
from gokern.torch._selection import count, find, select

# Each of these takes a route and an operator's arguments, and returns None to hand the call back.


def _count_nonzero(way: str, a: Tensor, dim: Sequence[int]) -> Tensor:
    dims = reduced_dims(a.ndim, dim)
    return None if dims is None else count.kernel(a, dims)


def _nonzero(way: str, a: Tensor, size: int | None = None, fill_value: int = -1) -> Tensor:
    return find.kernel(a, size, fill_value)


def _masked_select(way: str, a: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool or not _handback.takes_selection(a, way == AUTOGRAD):
        return None
    if a.shape != mask.shape:
        a, mask = torch.broadcast_tensors(a, mask)
    return getattr(select, way)(a, mask, 0, None, 0)


def _index(way: str, a: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """Takes one mask, after any number of whole slices."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    if len(axes) != 1 or (mask := indices[axes[0]]).dtype != torch.bool or not mask.ndim:
        return None
    if not (are_bare(mask) or are_bare_on_cuda(mask)):
        return None
    if not _handback.takes_selection(a, way == AUTOGRAD) or _is_permuted(a, axes[0], mask.ndim):
        return None
    return getattr(select, way)(a, mask, axes[0], None, 0)


def _is_permuted(a: Tensor, axis: int, masked: int) -> bool:
    """Whether the unmasked dimensions lie out of order, which PyTorch's result would keep."""
    if a.is_contiguous():
        return False
    others = (*range(axis), *range(axis + masked, a.ndim))
    strides = [a.stride(dim) for dim in others if a.stride(dim)]
    return strides != sorted(strides, reverse=True)


def _matmul(way: str, a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    takes = can_multiply(a, b) and _handback.takes_product(a, b, way == AUTOGRAD)
    if out is None:
        return getattr(product, way)(a, b, a.dtype) if takes else None
    # PyTorch would overwrite an operand while it is still reading it.
    takes = takes or torch._C._is_alias_of(out, a) or torch._C._is_alias_of(out, b)
    return multiply_into(a, b, out) if takes and way == KERNEL else None


def _bmm(way: str, a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    return _matmul(way, a, b, out) if are_stacks(a, b) else None


# An operator is also replaced above autograd if its backward pass, or PyTorch's way of breaking
# it up, would not reach the kernels.
_BELOW, _BOTH = [""], ["", "Autograd"]  # what comes before the backend in the dispatch keys
_OVERRIDES: list[tuple[str, Callable[..., Tensor], list[str]]] = [
    ("count_nonzero.dim_IntList", _count_nonzero, _BELOW),
    ("nonzero", _nonzero, _BELOW),
    ("nonzero_static", _nonzero, _BELOW),
    ("masked_select", _masked_select, _BOTH),
    ("index.Tensor", _index, _BOTH),
    ("bmm", _bmm, _BELOW),
    ("bmm.out", _bmm, _BELOW),
    ("matmul", _matmul, _BOTH),
    ("matmul.out", _matmul, _BOTH),
]


def _kernel(override: Callable[..., Tensor], original: Any, key: str) -> Callable[..., Tensor]:
    above_autograd = key.startswith("Autograd")

    def kernel(keys: Any, *args: Any, **options: Any) -> Tensor:
        tensors = tuple(a for a in (*args, *options.values()) if isinstance(a, torch.Tensor))
        way = route(*tensors)
        if way in (KERNEL, AUTOGRAD):
            try:
                result = override(way if above_autograd else KERNEL, *args, **options)
            except ValueError:  # PyTorch has its own words for these
                result = None
            if result is not None:
                return result
        return original.call_boxed(keys, *args, **options)

    return untraced(kernel)


def _cdist_on_cpu(x1: Tensor, x2: Tensor, p: float = 2, compute_mode: int | None = None) -> Tensor:
    return (native_cdist if x1.is_cuda else cdist_in_mode)(x1, x2, p, compute_mode)


def _install(undo: contextlib.ExitStack, backend: str) -> None:
    """CUDA's kernels are installed after the CPU's, and removed before them."""
    # Fetch them all first: a new kernel changes what a composite operator does for autograd.
    kernels = [
        (name, key, _kernel(override, torch.library.get_kernel(f"aten::{name}", key), key))
        for name, override, layers in _OVERRIDES
        for key in [layer + backend for layer in layers]
    ]
    library = torch.library.Library("aten", "IMPL")
    undo.callback(library._destroy)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, key, kernel in kernels:
            library.impl(name, kernel, key, with_keyset=True)

    # torch.cdist looks this up on every call. It comes before the dispatcher, where tracers would
    # already have recorded aten::cdist, and vmap would have broken it up.
    if backend == "CPU":
        torch._VF.cdist = _cdist_on_cpu
        undo.callback(delattr, torch._VF, "cdist")
    else:
        torch._VF.cdist = cdist_in_mode
        undo.callback(setattr, torch._VF, "cdist", _cdist_on_cpu)

    # Code that is compiled now differs, so it must not share the compiler's cache on disk.
    config = torch.compiler.config
    undo.enter_context(config.patch(cache_key_tag=f"{config.cache_key_tag}+gokern"))


for _function in (_cdist_on_cpu, cdist_in_mode):
    torch.jit._builtins._register_builtin(_function, "aten::cdist")  # for TorchScript

_lock = threading.Lock()
_active: dict[str, set["Patch"]] = {"CPU": set(), "CUDA": set()}
_undo = {backend: contextlib.ExitStack() for backend in _active}


class Patch:
    """What `patch` returns. PyTorch stays patched until every one of these is undone."""

    def undo(self) -> None:
        """Withdraw this patch. A second call does nothing."""
        with _lock:
            for backend, patches in reversed(_active.items()):
                patches.discard(self)
                if not patches:
                    _undo[backend].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def patch(*, cuda: bool = False) -> Patch:
    """Make PyTorch's own functions run on gokern, from now on and in every thread.

    That covers `count_nonzero`, `nonzero`, `nonzero_static`, `argwhere`, `masked_select`,
    `cdist`, `bmm` and `matmul`, their `Tensor` methods, ``a @ b`` and ``x[bool_mask]``.
    Do not patch or undo while another thread is inside one of them.

    Parameters
    ----------
    cuda : bool
        Whether to take CUDA tensors too. Those kernels have not yet run on a GPU.

    Returns
    -------
    Patch
        A context manager, whose `undo` may also be called. Patches nest.

    Examples
    --------
    >>> with patch():
    ...     torch.cdist(torch.full((26, 1), 70000.0), torch.tensor([[70003.0]]))[0]
    tensor([3.])
    """
    handle = Patch()
    try:
        with _lock:
            for backend in ["CPU", "CUDA"] if cuda else ["CPU"]:
                if not _active[backend]:
                    _install(_undo[backend], backend)
                _active[backend].add(handle)
    except BaseException:
        handle.undo()
        raise
    return handle
