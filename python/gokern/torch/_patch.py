"""Running PyTorch's own functions on gokern: which of them, and for how long."""

import collections
import contextlib
import functools
import inspect
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self, TypeVar, cast

import torch

from gokern.torch import _handback, _overrides, _private
from gokern.torch._distances import DIRECT_ROWS
from gokern.torch._dropins import attempt_cdist
from gokern.torch._route import AUTOGRAD, OBSERVED, Tensor, is_recorded, route

Function = TypeVar("Function", bound=Callable[..., Any])

# The names that `only` takes, and the operators of ATen behind each.
_OPERATORS = {
    "count_nonzero": ["count_nonzero.dim_IntList"],
    "nonzero": ["nonzero", "nonzero_static"],
    "masked_select": ["masked_select"],
    "index": ["index.Tensor"],
    "cdist": ["cdist"],
    "pdist": ["_pdist_forward", "_pdist_backward"],
    "bmm": ["bmm", "bmm.out"],
    "matmul": ["bmm", "bmm.out", "mm", "mm.out", "mv.out"],  # what PyTorch breaks it into
}

# ---- cdist ----
# It alone is replaced above autograd, since PyTorch's own gradient cancels far from the origin.

_cdist_calls: collections.Counter[bool] = collections.Counter()


def _cdist(x1: Tensor, x2: Tensor, p: float = 2, compute_mode: int | None = None) -> Tensor:
    result = None
    are_tensors = isinstance(x1, torch.Tensor) and isinstance(x2, torch.Tensor)
    if are_tensors and (not x1.is_cuda or ("cdist", "CUDA") in _installed):
        if _pytorch_saves_stacks(x1, x2, p, compute_mode):
            result = _cdist_of_stacks(x1, x2, compute_mode)
        else:
            result = attempt_cdist(x1, x2, p, compute_mode)
    if not torch.compiler.is_dynamo_compiling():
        _cdist_calls[result is not None] += 1
    return _private.native_cdist(x1, x2, p, compute_mode) if result is None else result


def _pytorch_saves_stacks(x: Tensor, y: Tensor, p: float, mode: int | None) -> bool:
    """Whether PyTorch's node would save its operands broadcast, with one batch dimension.

    Ours must then too, or a checkpoint could not be recomputed by the other.
    """
    if x.ndim + y.ndim <= 4 or min(x.ndim, y.ndim) < 2 or p != 2 or mode == 2:
        return False
    if not is_recorded(x, y) or route(x, y) not in (AUTOGRAD, OBSERVED):
        return False
    if not x.numel() or not y.numel() or math.prod(x.shape[:-2]) * math.prod(y.shape[:-2]) == 1:
        return False
    return bool(mode == 1 or x.shape[-2] > DIRECT_ROWS or y.shape[-2] > DIRECT_ROWS)


def _cdist_of_stacks(x: Tensor, y: Tensor, mode: int | None) -> Tensor:
    batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    x, y = (points.expand(*batch, -1, -1).flatten(0, -3) for points in (x, y))
    result = attempt_cdist(x, y, 2, mode)
    return None if result is None else result.unflatten(0, batch)


# ---- What is installed ----

_lock = threading.RLock()  # the collector may end a decorated generator at any time
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)

# By operator and backend: how many patches want it, and what removes it.
_users: collections.Counter[tuple[str, str]] = collections.Counter()
_installed: dict[tuple[str, str], contextlib.ExitStack] = {}


def _replacement(operator: str, backend: str) -> contextlib.AbstractContextManager[None]:
    if operator == "cdist":  # one function serves both backends
        return _private.replaced_cdist(_cdist) if backend == "CPU" else contextlib.nullcontext()
    if operator in _OPERATORS["pdist"]:  # CUDA has no kernel for it
        return _overrides.pdist_on_cpu(operator) if backend == "CPU" else contextlib.nullcontext()
    return _overrides.on_cpu(operator) if backend == "CPU" else _overrides.on_cuda(operator)


@contextlib.contextmanager
def _using(key: tuple[str, str]) -> Iterator[None]:
    if not _users[key]:
        undo = contextlib.ExitStack()
        undo.enter_context(_replacement(*key))
        _installed[key] = undo
    _users[key] += 1
    try:
        yield
    finally:
        _users[key] -= 1
        if not _users[key]:
            _installed.pop(key).close()


class Calls(NamedTuple):
    """The calls of one operator."""

    taken: int
    handed_back: int


def _calls(operator: str) -> tuple[int, int]:
    if operator == "cdist":
        return _cdist_calls[True], _cdist_calls[False]
    return _overrides.calls(operator)


# A patch whose handle is dropped stays in force.
_in_force: set["Patch"] = set()


class Patch:
    """What `patch` returns. An operator stays patched until every patch of it is undone."""

    def __init__(self, names: Iterable[str], backends: Iterable[str]) -> None:
        self._names = list(names)
        self._backends = list(backends)
        # An operator behind two of the names is reported under the first.
        self._owners = {op: name for name in reversed(self._names) for op in _OPERATORS[name]}
        self._undo = contextlib.ExitStack()
        self._holds = 0  # one for patch() itself, and one for each decorated call in progress
        self._undone = False
        self._earlier = dict.fromkeys(self._owners, (0, 0))  # while it was in force before
        self._at_start = self._earlier

    def undo(self) -> None:
        """Withdraw this patch. A second call does nothing."""
        with _lock:
            if not self._undone:
                self._undone = True
                self._release()

    def report(self) -> dict[str, Calls]:
        """Count each operator's calls, from every thread, while this patch has been in force.

        Examples
        --------
        >>> with patch(only="index") as patched:
        ...     x = torch.arange(4)
        ...     odd, first = x[x % 2 == 1], x[torch.tensor([0])]
        >>> patched.report()
        {'index': Calls(taken=1, handed_back=1)}
        """
        report = dict.fromkeys(self._names, Calls(0, 0))
        with _lock:
            for operator, (taken, handed_back) in self._counts().items():
                name = self._owners[operator]
                others = report[name]
                report[name] = Calls(others.taken + taken, others.handed_back + handed_back)
        return report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()

    def __call__(self, function: Function) -> Function:
        """As a decorator, patch only from the start of each call of `function` to its end."""
        self.undo()
        if not callable(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"patch: cannot decorate {function!r}: use a with statement")

        def call(*args: Any, **options: Any) -> Any:
            with self._held():
                return function(*args, **options)

        def generate(*args: Any, **options: Any) -> Any:
            with self._held():
                return (yield from function(*args, **options))

        async def wait(*args: Any, **options: Any) -> Any:
            with self._held():
                return await function(*args, **options)

        if inspect.iscoroutinefunction(function):
            return cast(Function, functools.wraps(function)(wait))
        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))

    @contextlib.contextmanager
    def _held(self) -> Iterator[None]:
        self._hold()
        try:
            yield
        finally:
            self._release()

    def _hold(self) -> None:
        with _lock:
            if not self._holds:
                _overrides.set_product_limits()
                with contextlib.ExitStack() as undo:
                    for backend in self._backends:
                        for operator in self._owners:
                            undo.enter_context(_using((operator, backend)))
                    self._undo = undo.pop_all()
                self._at_start = {operator: _calls(operator) for operator in self._owners}
                _in_force.add(self)
            self._holds += 1

    def _release(self) -> None:
        with _lock:
            self._earlier = self._counts() if self._holds == 1 else self._earlier
            self._holds -= 1
            if not self._holds:
                _in_force.discard(self)
                self._undo.close()

    def _counts(self) -> dict[str, tuple[int, int]]:
        if not self._holds:
            return self._earlier
        counts = {}
        for operator, earlier in self._earlier.items():
            start, now = self._at_start[operator], _calls(operator)
            counts[operator] = (earlier[0] + now[0] - start[0], earlier[1] + now[1] - start[1])
        return counts


def patch(*, cuda: bool = False, only: str | Iterable[str] | None = None) -> Patch:
    """Make PyTorch's own functions run on gokern, from now on and in every thread.

    Do not patch or undo while another thread is inside one of them.

    Parameters
    ----------
    cuda : bool
        Whether to take CUDA tensors too. Those kernels have not yet run on a GPU.
    only : str or iterable of str, optional
        The operators to take, out of "count_nonzero", "nonzero", "masked_select", "index",
        "cdist", "pdist", "bmm" and "matmul". By default, those that do no harm to a whole model.

    Returns
    -------
    Patch
        A context manager and a decorator, with `undo` and `report`. Patches nest.

    Examples
    --------
    >>> with patch():
    ...     torch.cdist(torch.full((26, 1), 70000.0), torch.tensor([[70003.0]]))[0]
    tensor([3.])
    """
    handle = Patch(_chosen(only), ["CPU", "CUDA"] if cuda else ["CPU"])
    handle._hold()
    return handle


def _chosen(only: str | Iterable[str] | None) -> list[str]:
    if only is None:
        only = _handback.DEFAULT_OPERATORS
    if not isinstance(only, Iterable):
        raise TypeError(f"patch: only must be names of operators, not {type(only).__name__}")
    names = [only] if isinstance(only, str) else list(only)
    for name in names:
        if not isinstance(name, str) or name not in _OPERATORS:
            raise ValueError(f"patch: only has {name!r}, which is none of {', '.join(_OPERATORS)}")
    return [name for name in _OPERATORS if name in names]
