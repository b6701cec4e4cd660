"""The route of a call whose arguments are not all plain ndarrays with a kernel's dtype."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gokern import (
    _addend,
    _assignment,
    _conditions,
    _core,
    _cupy,
    _evaluation,
    _host,
    _inputs,
    _labels,
    _tensor_conditions,
    _tensors,
)
from gokern._conditions import Condition
from gokern._parameters import Role, arrays_of, public_name
from gokern._types import Arguments


class Adapter(NamedTuple):
    """A library whose arrays are not converted to ndarrays, and whose results are its own."""

    module: str
    noun: str  # for messages
    # Takes the operation's name, its arguments, and the keys of those that are this library's.
    # Every other array among them is an ndarray.
    run: Callable[[str, Arguments, list[str]], Any]


def _run_with_dask(name: str, arguments: Arguments, keys: list[str]) -> Any:
    from gokern import _dask  # which imports Dask

    return _dask.run(name, arguments)


ADAPTERS = [
    Adapter("cupy", "a CuPy array", lambda name, given, _: _cupy.run(name, given)),
    Adapter("torch", "a tensor", _tensors.run),
    Adapter("dask.array", "a Dask array", _run_with_dask),
]
_BY_MODULE: dict[str | None, Adapter] = {adapter.module: adapter for adapter in ADAPTERS}


def dispatch(name: str, arguments: Arguments) -> Any:
    """Run an operation with the library of its arrays. The extension calls this."""
    out, shown = arguments.get("out"), public_name(name)
    owned: dict[Adapter, list[str]] = {}
    labelled = {}
    scalar = name == "boolean_scatter" and isinstance(arguments["values"], _assignment.SCALARS)
    condition = None
    for key, role in arrays_of(name, arguments).items():
        value = arguments[key]
        if isinstance(value, Condition) and role in (Role.TESTED, Role.MASK):
            condition = key
            if value._axes:
                labelled[key] = _labels.of_condition(key, value._axes, value.shape)
                arguments[key] = _conditions.make(value._terms, value.shape)
            continue
        if scalar and key == "values":
            continue
        if key == "add" and _addend.is_number(value):  # a and b have been converted by now
            value = _addend.typed(value, arguments["a"], arguments["b"], arguments.get("dtype"))
            arguments[key] = value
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

    if scalar:
        arguments["values"] = _assignment.as_element(arguments["values"], arguments.get("out"))
    if condition:
        result = _run_with_condition(name, arguments, owned, condition)
    else:
        result = _run(name, arguments, owned)
    return result if out is None else out


def _run(name: str, arguments: Arguments, owned: dict[Adapter, list[str]]) -> Any:
    if not owned:
        return _host.run(name, arguments)
    adapter = _only_adapter(name, owned)
    if name == "boolean_scatter" and arguments["values"].ndim == 0:
        _spread_if_on_gpu(arguments, owned[adapter])
    return adapter.run(name, arguments, owned[adapter])


def _only_adapter(name: str, owned: dict[Adapter, list[str]]) -> Adapter:
    first, *others = (adapter for adapter in ADAPTERS if adapter in owned)
    if others:
        second = others[0]
        other = "not" if first.module == "cupy" else second.noun  # nothing mixes with a GPU's
        raise TypeError(
            f"{public_name(name)}: {owned[first][0]} is {first.noun}, "
            f"but {owned[second][0]} is {other}"
        )
    return first


def _spread_if_on_gpu(arguments: Arguments, keys: list[str]) -> None:
    if _evaluation.is_on_gpu(arguments["mask"]):
        count = int(_core.count_nonzero(arguments["mask"]))
        arguments["values"] = _assignment.spread_on_gpu(arguments, count)
        keys.append("values")


def _run_with_condition(
    name: str, arguments: Arguments, owned: dict[Adapter, list[str]], key: str
) -> Any:
    """Give the kernels the condition under `key` if they can take it, and otherwise its bools."""
    condition = arguments[key]
    adapters = {_adapter_of(array) for array in _evaluation.arrays_in(condition)}
    involved = {adapter: [f"an array of {key}"] for adapter in adapters if adapter} | owned
    if not involved:
        return _host.run(name, arguments)
    adapter = _only_adapter(name, involved)
    keys = owned.get(adapter, [])
    if adapter.module == "torch":
        result = _tensor_conditions.run(name, arguments, keys, key)
        if result is not NotImplemented:
            return result
    if adapter not in adapters:
        arguments[key] = condition.__array__()
        return _run(name, arguments, owned)
    if adapter.module == "dask.array":
        from gokern._dask.conditions import as_bools  # which imports Dask

        arguments[key] = as_bools(name, condition)
    else:
        arguments[key] = _evaluation.evaluate(condition)
    return _run(name, arguments, {adapter: [*keys, key]})


def _adapter_of(value: Any) -> Adapter | None:
    return _BY_MODULE.get(_inputs.library_of(value))
