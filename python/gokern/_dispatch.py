"""The route of a call whose arguments are not all plain ndarrays with a kernel's dtype."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from gokern import _cupy, _host, _inputs, _labels, _tensors
from gokern._parameters import Role, arrays_of, public_name
from gokern._types import Arguments


class Adapter(NamedTuple):
    """A library whose arrays are not converted to ndarrays, and whose results are its own."""

    module: str
    array_class: str
    noun: str  # for messages
    # Takes the operation's name, its arguments, and the keys of those that are this library's.
    # Every other array among them is an ndarray.
    run: Callable[[str, Arguments, list[str]], Any]


def _run_with_dask(name: str, arguments: Arguments, keys: list[str]) -> Any:
    from gokern import _dask  # which imports Dask

    return _dask.run(name, arguments)


ADAPTERS = [
    Adapter("cupy", "ndarray", "a CuPy array", lambda name, given, _: _cupy.run(name, given)),
    Adapter("torch", "Tensor", "a tensor", _tensors.run),
    Adapter("dask.array", "Array", "a Dask array", _run_with_dask),
]


def dispatch(name: str, arguments: Arguments) -> Any:
    """Run an operation with the library of its arrays. The extension calls this."""
    out, shown = arguments.get("out"), public_name(name)
    owned: dict[Adapter, list[str]] = {}
    labelled = {}
    for key, role in arrays_of(name, arguments).items():
        value = arguments[key]
        if adapter := _adapter_of(value):
            owned.setdefault(adapter, []).append(key)
            continue
        if role is Role.NUMBERS and callable(arguments.get("metric")):
            role = Role.TESTED  # which converts nothing: the function may compare text
        arguments[key] = _inputs.as_ndarray(shown, key, value, role)
        if arguments[key] is not value and (axes := _labels.axes_of(key, value)):
            labelled[key] = axes
    if len(labelled) > 1:
        _labels.check(shown, arguments, labelled)

    if not owned:
        result = _host.run(name, arguments)
    elif len(owned) == 1:
        ((adapter, keys),) = owned.items()
        result = adapter.run(name, arguments, keys)
    else:
        first, second, *_ = (adapter for adapter in ADAPTERS if adapter in owned)
        other = "not" if first.module == "cupy" else second.noun  # nothing mixes with a GPU's
        raise TypeError(
            f"{shown}: {owned[first][0]} is {first.noun}, but {owned[second][0]} is {other}"
        )
    return result if out is None else out


def _adapter_of(value: Any) -> Adapter | None:
    for adapter in ADAPTERS:
        # A library that nobody has imported has no arrays, so none is imported here.
        module = sys.modules.get(adapter.module)
        if module and isinstance(value, getattr(module, adapter.array_class, ())):
            return adapter
    return None
