"""Turning a declaration into a built-in function, and a row of `OPERATIONS`."""

import enum
import inspect
import typing
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from gokern import _core
from gokern._types import Arguments

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Role(enum.Enum):
    """What an operation does with the elements of an array. The values are the extension's."""

    TESTED = "tested"  # compares them with zero
    MASK = "mask"  # selects others by them
    COPIED = "copied"
    NUMBERS = "numbers"
    OUT = "out"


class Operation(NamedTuple):
    """What the adapters know about an operation."""

    function: Callable[..., Any]
    shown: str  # what the user calls it, for messages
    defaults: Arguments
    optional: frozenset[str]  # the parameters for which None means that nothing is given
    roles: dict[str, Role]  # of the parameters that are arrays
    instead_on_cuda: str | None  # what to do, if it has no CUDA kernel
    instead_with_dask: str | None  # likewise, if it builds no graph

    def arrays(self, arguments: Arguments) -> dict[str, Role]:
        """Return the role of each argument that stands for an array, `out` among them."""
        return {
            key: role
            for key, role in self.roles.items()
            if key in arguments and not (arguments[key] is None and key in self.optional)
        }


OPERATIONS: dict[str, Operation] = {}


def operation(
    *,
    shown: str | None = None,
    instead_on_cuda: str | None = None,
    instead_with_dask: str | None = None,
) -> Callable[[_Function], _Function]:
    """Replace a function that has no body by the extension's function of the same name."""

    def declare(declared: _Function) -> _Function:
        name, signature = declared.__name__, inspect.signature(declared)
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        defaults = {p.name: p.default for p in named if p.default is not p.empty}
        optional = frozenset(p.name for p in named if _may_be_none(p))
        roles = _core.declare(
            name,
            shown or name,
            _builtin_docstring(declared, signature),
            tuple((p.name, p.name in optional, defaults.get(p.name)) for p in named),
            len(named) - len(defaults),
            sum(p.kind is not p.KEYWORD_ONLY for p in named),
            len(named) < len(signature.parameters),
        )
        function: _Function = getattr(_core, name)
        OPERATIONS[name] = Operation(
            function,
            shown or name,
            defaults,
            optional,
            {key: Role(role) for key, role in roles.items()},
            instead_on_cuda,
            instead_with_dask,
        )
        return function

    return declare


def _may_be_none(parameter: inspect.Parameter) -> bool:
    return parameter.default is None or type(None) in typing.get_args(parameter.annotation)


def _builtin_docstring(declared: Callable[..., Any], signature: inspect.Signature) -> str:
    """`inspect.signature` reads a built-in's first line, which cannot have annotations."""
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    parameters = str(inspect.Signature(bare)).removeprefix("(")
    return f"{declared.__name__}($module, /, {parameters}\n--\n\n{inspect.getdoc(declared) or ''}\n"
