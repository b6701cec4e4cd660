"""The route of a call whose arguments are not all plain ndarrays with a kernel's dtype."""

from typing import Any, Protocol, TypeAlias

from gokern import _core
from gokern._inputs import conditions, joint, labels, scalars
from gokern._inputs.arrays import as_ndarray
from gokern._inputs.conditions import Condition
from gokern._inputs.libraries import LibraryName, library_of
from gokern._libraries import cupy, numpy, torch
from gokern._operations import OPERATIONS, Role
from gokern._types import Arguments

# The keys of the arguments that are each library's arrays.
Owners: TypeAlias = dict[LibraryName, list[str]]

_NOUNS: dict[LibraryName, str] = {
    "cupy": "a CuPy array",
    "torch": "a tensor",
    "dask": "a Dask array",
}


class Adapter(Protocol):
    """A module of `gokern._libraries`."""

    def run(self, name: str, arguments: Arguments, keys: list[str]) -> Any:
        """Run an operation. The arguments `keys` are its arrays, and any others are ndarrays."""

    def as_bools(self, name: str, condition: Condition) -> Any:
        """Evaluate a condition that reads some of its arrays."""


def _adapter(library: LibraryName) -> Adapter:
    if library == "dask":
        from gokern._libraries import dask  # which imports Dask

        return dask
    if library == "torch":
        return torch
    return cupy


def install() -> None:
    """Have the extension send here each call that it declines."""
    _core.set_dispatch(dispatch, Condition)


def dispatch(name: str, arguments: Arguments) -> Any:
    """Run an operation with the library of its arrays."""
    if name == "bincount":
        name, arguments = "joint_bincount", joint.spread(arguments)
    out, shown = arguments.get("out"), OPERATIONS[name].shown
    owners: Owners = {}
    labelled = {}
    condition = None
    for key, role in OPERATIONS[name].arrays(arguments).items():
        value = arguments[key]
        if isinstance(value, Condition) and role in (Role.TESTED, Role.MASK):
            condition = key
            if value._axes:
                labelled[key] = labels.of_condition(key, value._axes, value.shape)
                arguments[key] = conditions.make(value._terms, value.shape)
            continue
        if key == "values" and isinstance(value, scalars.SCALARS):
            continue  # it takes the dtype of `out`, which is converted later
        if key == "add" and scalars.is_python_number(value):  # a and b have been converted by now
            value = scalars.as_addend(value, arguments["a"], arguments["b"], arguments.get("dtype"))
            arguments[key] = value
        if library := library_of(value):
            owners.setdefault(library, []).append(key)
            continue
        may_be_text = role is Role.NUMBERS and callable(arguments.get("metric"))
        arguments[key] = as_ndarray(shown, key, value, None if may_be_text else role)
        if arguments[key] is not value and (axes := labels.axes_of(key, value)):
            labelled[key] = axes
    if len(labelled) > 1:
        labels.check(shown, arguments, labelled)

    if isinstance(arguments.get("values"), scalars.SCALARS):
        arguments["values"] = _as_element(shown, arguments["values"], arguments.get("out"))
    if condition:
        result = _run_with_condition(name, arguments, owners, condition)
    else:
        result = _run(name, arguments, owners)
    return result if out is None else out


def _as_element(name: str, value: Any, out: Any) -> Any:
    convert = torch.the_library().element if library_of(out) == "torch" else scalars.as_element
    try:
        return convert(value, out)
    except (OverflowError, TypeError, ValueError) as error:
        kind = next(k for k in (OverflowError, TypeError, ValueError) if isinstance(error, k))
        raise kind(f"{name}: values: {error}") from error


def _run(name: str, arguments: Arguments, owners: Owners) -> Any:
    if not owners:
        return numpy.run(name, arguments)
    library = _only_library(name, owners)
    return _adapter(library).run(name, arguments, owners[library])


def _run_with_condition(name: str, arguments: Arguments, owners: Owners, key: str) -> Any:
    """Give the kernels the condition under `key` if they can take it, and otherwise its bools."""
    condition = arguments[key]
    read = {library_of(array) for array in conditions.arrays_in(condition)}
    involved = {library: [f"an array of {key}"] for library in read if library} | owners
    if not involved:
        return numpy.run(name, arguments)
    library = _only_library(name, involved)
    adapter, keys = _adapter(library), owners.get(library, [])
    if library == "torch":
        result = torch.run_with_condition(name, arguments, keys, key)
        if result is not NotImplemented:
            return result
    if library in read:
        arguments[key], keys = adapter.as_bools(name, condition), [*keys, key]
    else:
        arguments[key] = condition.__array__()
    return adapter.run(name, arguments, keys)


def _only_library(name: str, owners: Owners) -> LibraryName:
    first, *others = (library for library in _NOUNS if library in owners)
    if others:
        second = others[0]
        other = "not" if first == "cupy" else _NOUNS[second]  # nothing mixes with a GPU's
        raise TypeError(
            f"{OPERATIONS[name].shown}: {owners[first][0]} is {_NOUNS[first]}, "
            f"but {owners[second][0]} is {other}"
        )
    return first
