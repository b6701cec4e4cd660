"""Random expression trees, each as a gokern.Condition and as the bools that NumPy gives."""

import math
import operator

import numpy as np
from draws import BFLOAT16, REALS, TIMES

import gokern as gk

COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt]

# Each limit of each integer dtype and of the integers that floats hold, and their neighbours.
_POWERS = (0, 1, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)
_INTEGERS = sorted({s * 2**n + d for s in (-1, 1) for n in _POWERS for d in (-1, 0, 1)})
_MAGNITUDES = [0.0, 5e-324, 1e-45, 1e-40, 6e-8, 0.1, 0.5, 1.0, 2.5, 255.0, 255.5, 65504.0, 65520.0]
_MAGNITUDES += [2.0**24, 2.0**53, 2.0**63, 2.0**64, 3.4028235e38, 1e39, 1.7e308, math.inf]
_FLOATS = [math.nan, *(sign * x for sign in (-1, 1) for x in _MAGNITUDES)]
SCALARS = [False, True, *_INTEGERS, 10**30, -(10**30), *_FLOATS]


def edge_values(dtype):
    """Values at which a comparison in the wrong dtype goes wrong."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "mM":
        return edge_values(np.dtype("i8")).view(dtype)  # the least is NaT
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.array([n for n in _INTEGERS if limits.min <= n <= limits.max], dtype)
    with np.errstate(all="ignore"):
        values = np.array([*_FLOATS, 2.0, 127.0, 2048.0]).astype(dtype)
    words = values[np.isfinite(values) & (values != 0)].view(f"u{dtype.itemsize}")
    return np.concatenate([values, (words - 1).view(dtype), (words + 1).view(dtype)])


def truth_of(compare, a, b):
    """NumPy's result, without its warnings of overflow in a scalar."""
    with np.errstate(all="ignore"):
        return compare(a, b)


class Expressions:
    """Draws trees over arrays that broadcast to `shape`."""

    def __init__(self, draw, shape, dtypes=(*REALS, *TIMES), wrap=None):
        self.draw, self.shape, self.dtypes = draw, shape, dtypes
        self.wrap = wrap  # makes another library's array of an ndarray
        self.arrays = []

    def condition(self):
        """Return a condition of the whole shape, and its bools."""
        condition, truth = self._join(self._test(self._array(self.shape)), self.draw.integer(0, 3))
        return condition, np.asarray(truth)

    def _join(self, tree, depth):
        draw = self.draw
        for _ in range(depth):
            join = draw.pick(operator.and_, operator.and_, operator.or_, operator.xor)
            if draw.chance(0.15):
                bools, given = self._array(self._part(), np.dtype(bool))
                other = given, bools
            else:
                other = self._join(self._test(self._old_or_new()), draw.integer(0, depth - 1))
            left, right = (
                draw.pick((tree, other), (other, tree)) if not self.wrap else (tree, other)
            )
            draw.note(join=join.__name__)
            tree = join(left[0], right[0]), join(left[1], right[1])
            if draw.chance(0.2):
                draw.note(join="not")
                tree = ~tree[0], ~tree[1]
        return tree

    def _part(self):
        """The shape of the whole, a row, a column or a scalar."""
        draw = self.draw
        if draw.chance(0.5):
            return self.shape
        shape = tuple(draw.pick(1, n) for n in self.shape)
        return shape[draw.integer(0, len(shape)) :]

    def _old_or_new(self):
        if self.draw.chance(0.5):
            return self.draw.pick(*self.arrays)
        return self._array(self._part())

    def _array(self, shape, dtype=None):
        """Return plain values, and the same as gokern is to get them."""
        draw, dtype = self.draw, dtype or self.draw.pick(*self.dtypes)
        pool = draw.rng.choice(edge_values(dtype), draw.pick(3, 100))
        values = pool[draw.rng.integers(0, len(pool), shape, np.uint8), ...]
        given = self.wrap(values) if self.wrap else draw.view(values, f"x{len(self.arrays)}")
        self.arrays.append((values, given))
        return values, given

    def _test(self, array):
        draw, (values, given) = self.draw, array
        if draw.chance(0.15):
            name = draw.pick("isnan", "isfinite")
            draw.note(test=name, of=values.dtype)
            return getattr(gk.lazy(given), name)(), getattr(np, name)(values)
        compare, times = draw.pick(*COMPARISONS), values.dtype.kind in "mM"
        if draw.chance(0.5):
            numbers = [dtype for dtype in self.dtypes if dtype.kind not in "mM"]
            dtype = values.dtype if times or draw.chance(0.5) else draw.pick(*numbers)
            other, other_given = self._array(self._part(), dtype)
            other_given = draw.pick(other_given, gk.lazy(other_given))
        elif times or draw.chance(0.3):
            other = other_given = draw.rng.choice(edge_values(values.dtype))
        else:
            narrow = values.dtype in (np.dtype(bool), BFLOAT16)  # these refuse a huge integer
            other = other_given = draw.pick(*(_FLOATS if narrow else SCALARS))
        draw.note(test=compare.__name__, of=values.dtype, against=repr(other)[:80])
        if draw.chance(0.3) and not self.wrap:
            return compare(other_given, gk.lazy(given)), truth_of(compare, other, values)
        return compare(gk.lazy(given), other_given), truth_of(compare, values, other)
