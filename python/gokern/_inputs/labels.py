"""Labelled axes. gokern matches elements by position, so labels that say otherwise are an error."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gokern._inputs.libraries import is_instance, may_be_table
from gokern._types import Arguments, MaskError, Shape

# The arguments whose last axis runs over the coordinates of a point.
_COORDINATES = ("XA", "XB", "X", "queries", "points", "w", "V", "VI", "box")


class _Axis(NamedTuple):
    key: str  # of the argument
    number: int
    length: int
    name: Any  # xarray's, or None
    labels: Any  # a pandas Index, a list of column names, or None

    def __str__(self) -> str:
        return f"axis {self.number} of {self.key}"


Axes: TypeAlias = Sequence[_Axis]


def axes_of(key: str, value: Any) -> list[_Axis]:
    """Return the axes of a labelled array, and none for any other."""
    if not may_be_table(value):
        return []
    if is_instance(value, "xarray", "DataArray", "Variable"):
        indexes = getattr(value, "indexes", {})
        found = [(name, indexes.get(name)) for name in value.dims]
    elif is_instance(value, "pandas", "DataFrame", "Series"):
        found = [(None, index) for index in value.axes]
    elif is_instance(value, "polars", "DataFrame"):
        found = [(None, None), (None, value.columns)]
    elif is_instance(value, "pyarrow", "Table", "RecordBatch"):
        found = [(None, None), (None, value.column_names)]
    else:
        return []
    return [_Axis(key, i, value.shape[i], *axis) for i, axis in enumerate(found)]


def columns_of(key: str, axes: Axes) -> list[_Axis]:
    """Return axes with only the labels of the last, and with all as text, which a file can hold."""
    bare = [x._replace(key=key, name=x.name and str(x.name), labels=None) for x in axes]
    if axes and axes[-1].labels is not None:
        bare[-1] = bare[-1]._replace(labels=[str(label) for label in axes[-1].labels])
    return bare


def from_lists(axes: list[list[Any]]) -> list[_Axis]:
    """Return axes that were stored as lists."""
    return [_Axis(*axis) for axis in axes]


def check(name: str, arguments: Arguments, labelled: dict[str, list[_Axis]]) -> None:
    """Compare the labels of the axes that the operation `name` lines up."""
    if name == "bincount":
        _check_elements(name, np.ndim(arguments["labels"]), labelled)
        return
    if "mask" in labelled:
        for key in labelled.keys() & {"a", "out"}:
            # A selection's `out` lacks the mask's axes.
            if key == "a" or name == "boolean_scatter":
                _check_mask(name, labelled["mask"], labelled[key], arguments.get("axis", 0))
        return
    if labelled.keys() >= {"where", "points"}:
        _check_mask(name, labelled["where"][-1:], labelled["points"][-2:-1], 0)
    for first, second in _pairs(name, arguments, labelled):
        if _is_reordered(first.labels, second.labels):
            raise ValueError(_complaint(name, first, second, "they are in another order"))
    operands = [labelled[key] for key in _COORDINATES if key in labelled]
    for axes in operands[1:]:
        ours, theirs = axes[-1], operands[0][-1]
        if ours.name != theirs.name and _is_transposed(axes, operands[0]):
            raise ValueError(_complaint(name, theirs, ours, f"{theirs.name!r} and {ours.name!r}"))


def _check_elements(name: str, ndim: int, labelled: dict[str, list[_Axis]]) -> None:
    """Compare arrays that start with the same `ndim` axes, to which `where` broadcasts."""
    seen: dict[int, _Axis] = {}
    for key, axes in labelled.items():
        for place, axis in enumerate(axes[:ndim], ndim - len(axes) if key == "where" else 0):
            other = seen.setdefault(place, axis)
            if other.length == axis.length and (detail := _difference(other, axis)):
                raise ValueError(_complaint(name, other, axis, detail))


def _check_mask(name: str, mask: list[_Axis], data: list[_Axis], axis: Any) -> None:
    axis = operator.index(axis)
    first = axis + len(data) if axis < 0 else axis
    if first < 0:
        return  # the kernels report that, and lengths that differ
    for ours, theirs in zip(mask, data[first:], strict=False):
        if ours.length != theirs.length:
            return
        if detail := _difference(ours, theirs):
            raise MaskError(_complaint(name, ours, theirs, detail))


def broadcast(first: Axes, second: Axes) -> Axes:
    """Return the axes of a condition on two operands, whose last axes meet."""
    longer, shorter = (first, second) if len(first) >= len(second) else (second, first)
    axes = list(longer)
    for i, axis in enumerate(shorter, len(longer) - len(shorter)):
        if detail := _difference(axes[i], axis):
            raise ValueError(_complaint("lazy", axes[i], axis, detail))
        if axes[i].labels is None and axis.labels is not None:
            axes[i] = axis
    return axes


def of_condition(key: str, axes: Axes, shape: Shape) -> list[_Axis]:
    """Return all the axes of a condition, given the last ones."""
    found = [(None, None)] * (len(shape) - len(axes)) + [(x.name, x.labels) for x in axes]
    return [_Axis(key, i, shape[i], *axis) for i, axis in enumerate(found)]


def _difference(ours: _Axis, theirs: _Axis) -> str | None:
    """Say why two axes do not label the same elements, if they do not."""
    if None not in (ours.name, theirs.name) and ours.name != theirs.name:
        return f"{ours.name!r} and {theirs.name!r}"
    if _is_reordered(ours.labels, theirs.labels):
        return "they are in another order"
    if _are_different_indexes(ours.labels, theirs.labels):
        return "they are other ones"
    return None


def _pairs(
    name: str, arguments: Arguments, labelled: dict[str, list[_Axis]]
) -> Iterator[tuple[_Axis, _Axis]]:
    """Yield the axes that meet in a product, a system of equations, a distance or a search."""
    if name in ("batched_matmul", "solve") and labelled.keys() >= {"a", "b"}:
        a, b = labelled["a"], labelled["b"]
        yield a[-min(len(a), 2) if name == "solve" else -1], b[-min(len(b), 2)]
        yield from zip(a[-3::-1], b[-3::-1], strict=False)
    if name == "batched_matmul" and "add" in labelled:
        yield from _added(arguments, labelled)
    asked = labelled.get("points" if arguments.get("queries") is None else "queries", [])
    yield from zip(asked[-2:-1], labelled.get("radius", []), strict=False)
    operands = [labelled[key] for key in _COORDINATES if key in labelled]
    for axes in operands[1:]:
        yield operands[0][-1], axes[-1]
        yield from zip(operands[0][-3::-1], axes[-3::-1], strict=False)


def _added(arguments: Arguments, labelled: dict[str, list[_Axis]]) -> Iterator[tuple[_Axis, _Axis]]:
    """Yield each axis of an operand that the product keeps, with the one of `add` that it meets."""
    a, b, backwards = labelled.get("a", []), labelled.get("b", []), labelled["add"][::-1]
    rows, columns = int(np.ndim(arguments["a"]) > 1), int(np.ndim(arguments["b"]) > 1)
    yield from zip(b[-1:], backwards[:columns], strict=False)
    yield from zip(a[-2:-1], backwards[columns:], strict=False)
    for operand in (a, b):
        yield from zip(operand[-3::-1], backwards[rows + columns :], strict=False)


def _is_transposed(a: list[_Axis], b: list[_Axis]) -> bool:
    """Whether the name of one array's last axis is among the other's names."""
    return any(
        last.name is not None and last.name in [axis.name for axis in others]
        for last, others in ((a[-1], b), (b[-1], a))
    )


def _is_reordered(a: Sequence[Any] | None, b: Sequence[Any] | None) -> bool:
    """Labels that are simply others, as (x, y) and (lon, lat) are, do not contradict positions."""
    if a is None or b is None or len(a) != len(b) or _are_equal(a, b):
        return False
    return set(a) == set(b)


def _are_different_indexes(a: Any, b: Any) -> bool:
    """Unlike column names, an index says which element is which, and pandas would refuse too."""
    return hasattr(a, "equals") and hasattr(b, "equals") and not a.equals(b)


def _are_equal(a: Any, b: Any) -> bool:
    if hasattr(a, "equals") and hasattr(b, "equals"):
        return bool(a.equals(b))
    return list(a) == list(b)


def _complaint(name: str, first: _Axis, second: _Axis, detail: str) -> str:
    return (
        f"{name}: the labels of {first} and {second} differ: {detail}. "
        "Align them first, or pass np.asarray() of one to match by position"
    )
