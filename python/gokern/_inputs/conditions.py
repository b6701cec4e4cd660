"""Building conditions. The extension reads their terms, and the kernels evaluate them."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy import ndarray

from gokern._inputs import labels, tables
from gokern._inputs.arrays import as_ndarray
from gokern._inputs.libraries import is_instance, is_tensor, library_of
from gokern._inputs.terms import (
    AND,
    EQUAL,
    GREATER,
    GREATER_EQUAL,
    IS_FINITE,
    IS_NAN,
    LESS,
    LESS_EQUAL,
    MAX_EXACT,
    MAX_TERMS,
    MIRRORED,
    NONZERO,
    NOT,
    NOT_EQUAL,
    OPERATORS,
    OR,
    REAL_KINDS,
    XOR,
    Term,
    broadcast,
    dtype_of,
    weak_scalar,
)
from gokern._operations import table
from gokern._types import Array, Shape

_NEGATION: Term = (NOT, None, None)
_REAL_SCALARS = frozenset(np.dtype(code).type for code in "?efd" + np.typecodes["AllInteger"])
_UNLABELLED = (ndarray, np.generic, int, float)
_ARRAY_METHODS = ("__array__", "__dlpack__", "__len__")

_new = object.__new__


class _Table(NamedTuple):
    """A table or a column, as one side of a comparison."""

    source: Any
    array: Array
    compares_as_array: bool


def _logical(op: int) -> Callable[["Condition", Any], "Condition"]:
    joint = ((op, None, None),)

    def method(self: "Condition", other: Any, /) -> "Condition":
        if type(other) is not Condition:
            other = _of_bools(other)
        shape = self._shape
        if other._shape != shape:
            shape = broadcast(shape, other._shape)
        axes = self._axes
        if other._axes:
            axes = labels.broadcast(axes, other._axes)
        return make(self._terms + other._terms + joint, shape, axes)

    return method


class Condition:
    """A comparison of arrays that is evaluated by the call that it is given to.

    `lazy` makes one. It serves as `a` in counting and finding, and as `mask` in `boolean_mask`
    and `boolean_scatter`. ``&``, ``|``, ``^`` and ``~`` combine it with other conditions and with
    bool arrays, up to 256 terms in all: each comparison, bool array and operator is one.
    ``np.asarray(condition)`` gives the bool array.

    Examples
    --------
    >>> import numpy as np, gokern as gk
    >>> x = gk.lazy(np.array([1.0, 5.0, np.nan, 9.0]))
    >>> gk.flatnonzero((x > 2) & (x < 7) | x.isnan())
    array([1, 2])
    """

    __slots__ = ("_axes", "_shape", "_terms")
    __array_ufunc__ = None  # so that `array & condition` comes here
    __pandas_priority__ = 5000  # likewise for a Series

    _axes: labels.Axes  # the last ones, if any of its arrays has labels
    _shape: Shape
    _terms: tuple[Term, ...]

    def __init__(self) -> None:
        raise TypeError("a Condition comes from a comparison, such as gk.lazy(x) > 0")

    @property
    def shape(self) -> Shape:
        """The shape that its arrays broadcast to."""
        return self._shape

    __and__ = __rand__ = _logical(AND)
    __or__ = __ror__ = _logical(OR)
    __xor__ = __rxor__ = _logical(XOR)

    def __invert__(self) -> "Condition":
        terms = self._terms[:-1] if self._terms[-1][0] == NOT else (*self._terms, _NEGATION)
        return make(terms, self._shape, self._axes)

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("conditions do not compare: use a ^ b for a != b, and ~(a ^ b) for a == b")

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a Condition has no single truth: write (a < x) & (x < b) for a < x < b, "
            "and &, | and ~ for and, or and not"
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a Condition has no memory to view, so copy=False cannot be met")
        return np.asarray(table.boolean_scatter(True, self), dtype)

    def __repr__(self) -> str:
        return f"<gokern.Condition of shape {self._shape}>"


def make(terms: tuple[Term, ...], shape: Shape, axes: labels.Axes = ()) -> Condition:
    """Return the condition of terms that have been checked."""
    if len(terms) > MAX_TERMS:
        raise ValueError(
            f"a Condition has at most {MAX_TERMS} terms, counting comparisons and operators: "
            "evaluate a part of it with np.asarray"
        )
    condition = _new(Condition)
    condition._terms = terms
    condition._shape = shape
    condition._axes = axes
    return condition


def _is_array(operand: Any) -> bool:
    return hasattr(operand, "shape")


def arrays_in(condition: Condition) -> list[Any]:
    """Return the arrays that a condition reads, each once."""
    operands = (operand for _, a, b in condition._terms for operand in (a, b))
    return list({id(operand): operand for operand in operands if _is_array(operand)}.values())


def with_arrays(condition: Condition, convert: Callable[[Any], Any]) -> Condition:
    """Return the same condition on other arrays."""
    converted = {id(array): convert(array) for array in arrays_in(condition)}
    terms = (
        (op, converted.get(id(a), a), converted.get(id(b), b)) for op, a, b in condition._terms
    )
    return make(tuple(terms), condition.shape)


def _comparison(op: int) -> Callable[["lazy", Any], Condition]:
    def method(self: "lazy", b: Any, /) -> Condition:
        if type(b) is lazy and not b._axes:
            b = b._array
        a, kind, shape = self._array, type(b), None
        # The common cases need no checks. They are spelled out, as a call is a tenth of a count.
        if type(a) is ndarray and a.dtype.kind in REAL_KINDS:
            if kind is float or (kind is int and -MAX_EXACT < b < MAX_EXACT):
                shape = a.shape
            elif kind is ndarray and b.dtype.kind in REAL_KINDS:
                shape = broadcast(a.shape, b.shape)
            elif kind in _REAL_SCALARS:
                b, shape = np.asarray(b), a.shape
        if shape is not None:
            condition = _new(Condition)
            condition._terms = ((op, a, b),)
            condition._shape = shape
            condition._axes = self._axes
            return condition
        right = _as_table(b) or b
        has_table = isinstance(a, _Table) or isinstance(right, _Table)
        condition = (_compare_tables if has_table else _compare)(op, a, right)
        axes = _axes_of("the other operand", b)
        condition._axes = labels.broadcast(self._axes, axes) if axes else self._axes
        return condition

    return method


class lazy:
    """An array whose comparisons give a `Condition`, and not an array of bools.

    The other side is a scalar, an array or another `lazy`. The truth is that of NumPy 2 for the
    same expression, or for a table that of its own library. The array is not copied, and is read
    when the condition is used.

    Parameters
    ----------
    array : array_like

    Examples
    --------
    >>> import numpy as np, gokern as gk
    >>> scores = np.array([[0.9, 0.2, 0.7], [0.1, 0.6, 0.3]])
    >>> gk.count_nonzero(gk.lazy(scores) > 0.5, axis=1)
    array([2, 1])
    """

    __slots__ = ("_array", "_axes")
    __array_ufunc__ = None  # so that `array < lazy` comes here
    __pandas_priority__ = 5000  # likewise for a Series

    def __init__(self, array: Any, /) -> None:
        self._array: Any = array
        self._axes: labels.Axes = ()
        if type(array) is not ndarray and not is_tensor(array):
            self._array = _as_table(array) or _as_array("array", array)
            self._axes = _axes_of("array", array)

    __lt__ = _comparison(LESS)
    __le__ = _comparison(LESS_EQUAL)
    __eq__ = _comparison(EQUAL)  # type: ignore[assignment]
    __ne__ = _comparison(NOT_EQUAL)  # type: ignore[assignment]
    __ge__ = _comparison(GREATER_EQUAL)
    __gt__ = _comparison(GREATER)

    def isnan(self) -> Condition:
        """Return the condition that an element is NaN, or NaT."""
        return _test(IS_NAN, np.isnan, _as_array("array", self), self._axes)

    def isfinite(self) -> Condition:
        """Return the condition that an element is not infinite, NaN or NaT."""
        return _test(IS_FINITE, np.isfinite, _as_array("array", self), self._axes)

    def __bool__(self) -> NoReturn:
        raise TypeError("a lazy array has no truth: compare it, as in gk.lazy(x) != 0")

    def __repr__(self) -> str:
        array = _as_array("array", self)
        return f"<gokern.lazy of shape {tuple(array.shape)} and dtype {array.dtype}>"


Condition.__module__ = lazy.__module__ = "gokern"


def _as_array(key: str, value: Any) -> Any:
    """Return an ndarray, or an array of a library that has an adapter."""
    if type(value) is ndarray or is_tensor(value) or library_of(value):
        return value
    if isinstance(value, lazy):
        value = value._array
        return value.array if isinstance(value, _Table) else value
    if isinstance(value, Condition):
        raise TypeError(f"lazy: {key} is a Condition, which combines by &, | and ^")
    if isinstance(value, np.generic):
        return np.asarray(value)
    return as_ndarray("lazy", key, value, None)


def _as_table(value: Any) -> _Table | None:
    if isinstance(value, lazy):
        value = value._array
    if isinstance(value, _Table):
        return value
    if isinstance(value, _UNLABELLED) or is_tensor(value) or not (found := tables.as_table(value)):
        return None
    array = np.asarray(value)
    return _Table(value, array, tables.compares_as(found, array))


def _as_operand(value: Any) -> Any:
    """Like `_as_array`, but any other object is a scalar, as it is to NumPy's comparisons."""
    if type(value) is ndarray or isinstance(value, np.generic):
        return np.asarray(value)
    if isinstance(value, lazy) or any(hasattr(value, name) for name in _ARRAY_METHODS):
        return _as_array("the other operand", value)
    if is_instance(value, "pandas", "Timestamp", "Timedelta") and not getattr(value, "tz", None):
        value = value.to_numpy()
    return np.asarray(value)


def _axes_of(key: str, value: Any) -> labels.Axes:
    if isinstance(value, lazy):
        return value._axes
    is_plain = isinstance(value, _UNLABELLED) or is_tensor(value)
    return () if is_plain else labels.axes_of(key, value)


def _test(op: int, function: np.ufunc, a: Any, axes: labels.Axes) -> Condition:
    if (dtype := dtype_of(a)).kind not in REAL_KINDS:
        function(np.empty(0, dtype))  # for NumPy's error
    return make(((op, a, None),), tuple(a.shape), axes)


def _of_bools(value: Any) -> Condition:
    if isinstance(value, lazy):
        raise TypeError("a lazy array must be compared before it is combined with a Condition")
    array = _as_array("the other operand", value)
    if dtype_of(array).kind != "b":
        raise TypeError(f"a Condition combines with bools, not {array.dtype}: compare it first")
    return make(((NONZERO, array, None),), tuple(array.shape), _axes_of("the other operand", value))


def _compare(op: int, a: Any, b: Any) -> Condition:
    dtype, shape = dtype_of(a), tuple(a.shape)
    if type(b) in (bool, int, float, complex):
        return make(((op, a, weak_scalar(op, dtype, b)),), shape)
    b = _as_operand(b)
    other = dtype_of(b)
    if dtype.kind not in REAL_KINDS or other.kind not in REAL_KINDS:
        OPERATORS[op](np.empty(0, dtype), np.empty(0, other))  # for NumPy's error
        if other.kind == "O" and dtype.kind != "O" and type(b) is ndarray and b.ndim == 0:
            OPERATORS[op](np.zeros(1, dtype), b)  # an object refuses only when it meets an element
        if dtype.kind == other.kind and dtype.kind in "mM" and b.ndim == 0:
            b = b.astype(np.promote_types(dtype, other))  # the kernels need one unit
    return make(((op, a, b),), broadcast(shape, tuple(b.shape)))


def _compare_tables(op: int, a: Any, b: Any) -> Condition:
    """Leave a comparison to the kernels only if their answer is that of the table's library."""
    if not isinstance(a, _Table):
        op, a, b = MIRRORED.get(op, op), b, a
    if isinstance(b, _Table):
        other, source, alike = b.array, b.source, a.compares_as_array and b.compares_as_array
    else:
        other, source, alike = _as_operand(b), b, a.compares_as_array
    kinds = {a.array.dtype.kind, dtype_of(other).kind}
    if alike and (kinds <= set(REAL_KINDS) or kinds in ({"m"}, {"M"})):
        return _compare(op, a.array, other if isinstance(b, _Table) else b)
    if library_of(other) or isinstance(other, np.ma.MaskedArray):
        raise TypeError(
            f"lazy: only its own library can compare this {type(a.source).__name__}, and that "
            f"cannot take a {type(other).__name__}: convert one of them"
        )
    shape = broadcast(a.array.shape, other.shape)
    bools = tables.compare(a.source, OPERATORS[op], other if isinstance(b, lazy) else source)
    return make(((NONZERO, bools, None),), shape)
