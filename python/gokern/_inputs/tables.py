"""Tables and columns of pandas, Polars and Arrow. None of those is imported here.

Their own conversion makes the ndarray. It gives all columns one dtype and has no missing
integers, so this checks what it has done to the values.
"""

import importlib
import numbers
import operator
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gokern._inputs.libraries import is_instance, may_be_table
from gokern._types import Array, InputError

# The three libraries spell their dtypes differently, but begin them alike.
_BOOLS_OR_NUMBERS = re.compile(r"bool|u?int\d|float|double|halffloat|complex|decimal", re.I)
_FLOATS = re.compile(r"float|double|halffloat|complex", re.I)
_TIMES = re.compile(r"date|time|duration", re.I)
_DECIMALS = re.compile(r"decimal", re.I)

# Arrow compares by functions, not by operators.
_ARROW_NAMES: dict[Callable[[Any, Any], Any], str] = {
    operator.lt: "less",
    operator.le: "less_equal",
    operator.eq: "equal",
    operator.ne: "not_equal",
    operator.ge: "greater_equal",
    operator.gt: "greater",
}


class Table(NamedTuple):
    """The columns of a frame, or a series as one column."""

    names: Sequence[Any]
    dtypes: Sequence[Any]
    values: Callable[[int], list[Any]]  # of one column, as Python's objects

    def describe(self, column: int) -> str:
        name = self.names[column]
        noun = "the column" if name is None or name == "" else f"the column {name!r}"
        return f"{noun} ({self.dtypes[column]})"

    def is_of_numpy(self) -> bool:
        """Whether its columns are stored as ndarrays, which have no missing values."""
        return all(isinstance(dtype, np.dtype) for dtype in self.dtypes)

    def find(self, kind: re.Pattern[str], *, matching: bool = True) -> list[int]:
        """Return the columns whose dtype is of a kind, or those whose dtype is not."""
        matches = {dtype: bool(kind.match(str(dtype))) for dtype in set(self.dtypes)}
        if matching not in matches.values():
            return []
        return [i for i, dtype in enumerate(self.dtypes) if matches[dtype] == matching]


def as_table(value: Any) -> Table | None:
    if not may_be_table(value):
        return None
    if is_instance(value, "pandas", "DataFrame"):
        return Table(value.columns, list(value.dtypes), lambda i: value.iloc[:, i].tolist())
    if is_instance(value, "pandas", "Series", "Index"):
        return Table([value.name], [value.dtype], lambda _: value.tolist())
    if is_instance(value, "pandas.api.extensions", "ExtensionArray"):
        return Table([None], [value.dtype], lambda _: value.tolist())
    if is_instance(value, "polars", "DataFrame"):
        return Table(value.columns, value.dtypes, lambda i: value.to_series(i).to_list())
    if is_instance(value, "polars", "Series") and not value.dtype.is_nested():
        return Table([value.name], [value.dtype], lambda _: value.to_list())
    if is_instance(value, "pyarrow", "Table", "RecordBatch"):
        return Table(value.column_names, value.schema.types, lambda i: value.column(i).to_pylist())
    if is_instance(value, "pyarrow", "Array", "ChunkedArray"):
        return Table([None], [value.type], lambda _: value.to_pylist())
    return None


def check_exact(table: Table, array: Array) -> None:
    """Refuse an `array`, converted from `table`, that no longer has the table's values."""
    advice = "mask the columns one by one, or use the table's own filter"
    if len(table.names) == 1:
        advice = "fill its missing values first, or use its own filter"
    if array.dtype.kind in "iuf":
        for column in table.find(_TIMES):
            raise InputError(f"{table.describe(column)} would become {array.dtype}: {advice}")
    if array.dtype.kind not in "fc" or array.ndim > 2:
        return
    limit = 2.0 ** (np.finfo(array.dtype).nmant + 1)  # every integer below it is exact
    decimals = table.find(_DECIMALS)
    for column in table.find(_FLOATS, matching=False):
        converted = _column(array, column).real
        doubtful = np.isfinite(converted) if column in decimals else abs(converted) >= limit
        if not doubtful.any():
            continue
        originals = table.values(column)
        for row in np.flatnonzero(doubtful):
            if _as_python(originals[row]) != converted[row].item():
                raise InputError(
                    f"{table.describe(column)} holds {originals[row]}, which the conversion to "
                    f"{array.dtype} would round: {advice}"
                )


def check_complete(table: Table, array: Array) -> None:
    """Refuse to test an `array` in which a missing value has become NaN, which is true."""
    if array.dtype.kind != "f" or array.ndim > 2 or table.is_of_numpy():
        return
    floats = table.find(_FLOATS)
    for column in range(len(table.names)):
        if not np.isnan(_column(array, column)).any():
            continue
        if column not in floats or any(map(_is_missing, table.values(column))):
            raise InputError(f"{table.describe(column)} has missing values: fill them first")


def compares_as(table: Table, array: Array) -> bool:
    """Whether NumPy's comparisons of `array`, converted from `table`, are the table's own.

    They are not for a missing value, for Polars' NaN, which is the greatest number, for
    categories, which have an order of their own, and for columns that were promoted.
    """
    if len(set(table.dtypes)) > 1 or array.dtype.kind not in "biufmM":
        return False
    if table.is_of_numpy():
        return True
    kind = _TIMES if array.dtype.kind in "mM" else _BOOLS_OR_NUMBERS
    if table.find(kind, matching=False) or table.find(_DECIMALS):
        return False
    return not (array.size and np.isnan(array.min()))


def compare(value: Any, comparison: Callable[[Any, Any], Any], other: Any) -> Array:
    """Return the bools that a table's own library gives for `comparison(value, other)`."""
    if is_instance(value, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch"):
        comparison = getattr(importlib.import_module("pyarrow.compute"), _ARROW_NAMES[comparison])
    try:
        bools = np.asarray(comparison(value, other))
    except MemoryError:
        raise
    except Exception as error:  # each library has classes of its own
        raise InputError(f"lazy: the {type(value).__name__} refuses to compare: {error}") from error
    if bools.dtype != bool and bools.size:
        raise InputError(
            "lazy: a comparison with a missing value is neither true nor false: "
            "fill the table's missing values first"
        )
    return bools.astype(bool, copy=False)


def as_numbers(table: Table, value: Any) -> Array:
    """Convert `value` to a dtype with arithmetic, with NaN for each missing value."""
    for column in table.find(_TIMES):  # which Polars would make integers of
        raise _not_numbers(table, column)
    array = np.asarray(value)
    if array.dtype != object:
        return array
    others = table.find(_BOOLS_OR_NUMBERS, matching=False)
    for column in others:
        if not all(is_number(x) or _is_missing(x) for x in _column(array, column)):
            raise _not_numbers(table, column)
    if others and all(map(is_number, array.flat)):
        return array  # Python's own numbers, which NumPy multiplies exactly
    columns = (_numbers_in(_column(array, i)) for i in range(len(table.names)))
    return np.stack(list(columns), axis=-1).reshape(array.shape)


def is_number(element: Any) -> bool:
    return isinstance(element, numbers.Number | np.bool_)


def _numbers_in(objects: Array) -> Array:
    elements = objects.tolist()
    if (column := np.array(elements)).dtype != object:
        return column
    return np.array([np.nan if _is_missing(x) else x for x in elements], np.float64)


def _is_missing(element: Any) -> bool:
    return element is None or element is getattr(sys.modules.get("pandas"), "NA", None)


def _not_numbers(table: Table, column: int) -> InputError:
    return InputError(f"{table.describe(column)} does not hold numbers: leave it out")


def _column(array: Array, column: int) -> Array:
    return array if array.ndim == 1 else array[:, column]


def _as_python(number: Any) -> Any:
    """Python compares an int with a float exactly, where NumPy would round it first."""
    return number.item() if isinstance(number, np.generic) else number
