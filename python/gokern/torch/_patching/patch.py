"""`patch`, and the handle that it returns."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self, TypeVar, cast

from torch.compiler import is_dynamo_compiling

from gokern.torch._patching import cdist, switches, thresholds

Function = TypeVar("Function", bound=Callable[..., Any])

# The names that `only` takes, and the operators of ATen behind each.
OPERATORS = {
    "count_nonzero": ["count_nonzero.dim_IntList"],
    "nonzero": ["nonzero", "nonzero_static"],
    "masked_select": ["masked_select"],
    "index": ["index.Tensor"],
    "cdist": ["cdist"],
    "pdist": ["_pdist_forward", "_pdist_backward"],
    "bmm": ["bmm", "bmm.out"],
    "matmul": ["bmm", "bmm.out", "mm", "mm.out", "mv.out"],  # what PyTorch breaks it into
}


class Calls(NamedTuple):
    """The calls of one operator."""

    taken: int
    handed_back: int


class Patch:
    """What `patch` returns. An operator stays patched until every patch of it is undone."""

    def __init__(self, names: list[str], hold: switches.Hold) -> None:
        self._names = names
        self._hold = hold
        self._takes_cdist = ("cdist", "CPU") in hold.keys
        self._takes_cuda = ("cdist", "CUDA") in hold.keys
        self._undone = False
        hold.__enter__()

    def undo(self) -> None:
        """Withdraw this patch. A second call does nothing."""
        with switches.lock:
            if not self._undone:
                self._undone = True
                self._hold.__exit__()
                switches.remove_idle_kernels()

    def report(self) -> dict[str, Calls]:
        """Count each operator's calls, from every thread, while this patch has been in force.

        Examples
        --------
        >>> with patch(only="cdist") as patched:
        ...     x = torch.ones(2, 2)
        ...     real, shape_only = torch.cdist(x, x), torch.cdist(x.to("meta"), x.to("meta"))
        >>> patched.report()
        {'cdist': Calls(taken=1, handed_back=1)}
        """
        report = dict.fromkeys(self._names, Calls(0, 0))
        for (operator, _), calls in self._hold.calls().items():
            # An operator behind two of the names is reported under the first.
            name = next(name for name in self._names if operator in OPERATORS[name])
            report[name] = Calls(*(calls + report[name]).tolist())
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
            with self._while_compiling() if is_dynamo_compiling() else self._hold:
                return function(*args, **options)

        def generate(*args: Any, **options: Any) -> Any:
            with self._while_compiling() if is_dynamo_compiling() else self._hold:
                return (yield from function(*args, **options))

        async def wait(*args: Any, **options: Any) -> Any:
            with self._while_compiling() if is_dynamo_compiling() else self._hold:
                return await function(*args, **options)

        wrapper: Any = generate if inspect.isgeneratorfunction(function) else call
        wrapper = wait if inspect.iscoroutinefunction(function) else wrapper
        # The compiler allows each code object only a few graphs, which wrappers must not share.
        wrapper.__code__ = wrapper.__code__.replace()
        return cast(Function, functools.wraps(function)(wrapper))

    def _while_compiling(self) -> contextlib.AbstractContextManager[Any]:
        """The compiler chooses its own kernels for all but cdist."""
        if self._takes_cdist:
            return cdist.WhileCompiling(self._takes_cuda)
        return contextlib.nullcontext()


def patch(*, cuda: bool = False, only: str | Iterable[str] | None = None) -> Patch:
    """Make PyTorch's own functions run on gokern, from now on and in every thread.

    A RuntimeWarning names any that cannot be replaced on this system or release of PyTorch.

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
    names = _chosen(only)
    keys = _available(names, "CPU") | (_available(names, "CUDA") if cuda else set())
    return Patch(names, switches.Hold(keys))


def _chosen(only: str | Iterable[str] | None) -> list[str]:
    if only is None:
        only = thresholds.DEFAULT_OPERATORS
    if not isinstance(only, Iterable):
        raise TypeError(f"patch: only must be names of operators, not {type(only).__name__}")
    names = [only] if isinstance(only, str) else list(only)
    for name in names:
        if not isinstance(name, str) or name not in OPERATORS:
            raise ValueError(f"patch: only has {name!r}, which is none of {', '.join(OPERATORS)}")
    return [name for name in OPERATORS if name in names]


def _available(names: list[str], backend: str) -> set[switches.Key]:
    """The replacements behind `names` that can be made here. A warning names the rest."""
    keys: set[switches.Key] = set()
    left_out: dict[str, list[str]] = {}
    for name in names:
        wanted = [key for key in switches.KEYS if key[0] in OPERATORS[name] and key[1] == backend]
        if lack := next(filter(None, map(switches.lack, wanted)), None):
            left_out.setdefault(lack, []).append(name)
        else:
            keys.update(wanted)
    for lack, left in left_out.items():
        message = (
            f"patch: leaves {', '.join(left)} to PyTorch for {backend} tensors: it needs {lack}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return keys
