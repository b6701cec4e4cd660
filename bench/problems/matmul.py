"""Matrix products, judged on a sample of their entries in extended precision."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import LAYOUTS, Array, Shape
from bench.case import Case, Contender, Floor, Problem
from bench.libraries import GOKERN, NUMPY, PYTORCH
from bench.problems import name

# The oracle computes this many entries, or fewer if they would have more terms than that.
_SAMPLE_ENTRIES = 4096
_SAMPLE_TERMS = 1 << 18

# Relative to |a| @ |b|. Halves round once; the rest get 16 epsilons, ample on normal data.
_TOLERANCES = {
    "float16": 2**-10,
    "bfloat16": 2**-7,
    "float32": 2**-19,
    "complex64": 2**-19,
    "float64": 2**-48,
    "complex128": 2**-48,
}

# Large float products run at the FMA peak in any good library.
_FLOOR = Floor(0.95)


def _operand(rng: Generator, shape: Shape, dtype: str, k: int) -> Array:
    if dtype == "bool":  # About half of the results are then true.
        return arrays.mask(rng, shape, 100 * math.sqrt(0.7 / k))
    return arrays.values(rng, shape, dtype)


def _judge(
    rng: Generator, a: Array, b: Array, dtype: np.dtype[Any]
) -> tuple[Shape, Callable[[Any], float]]:
    """The shape of a @ b, and the function that gives a result's error."""
    rows = np.atleast_2d(a)[..., :, None, :]
    columns = (b if b.ndim > 1 else b[:, None]).swapaxes(-1, -2)[..., None, :, :]
    rows, columns = np.broadcast_arrays(rows, columns)
    *batch, m, n, k = rows.shape
    shape = (*batch, *[m] * (a.ndim > 1), *[n] * (b.ndim > 1))

    size = math.prod(shape)
    drawn = rng.integers(size, size=min(_SAMPLE_ENTRIES, _SAMPLE_TERMS // k))
    sample = np.unique(np.append(drawn, [0, size - 1]))
    where = np.unravel_index(sample, rows.shape[:-1])
    exact = dtype.name not in _TOLERANCES
    wide = dtype if exact else np.dtype(np.clongdouble if dtype.kind == "c" else np.longdouble)
    terms = rows[where].astype(wide) * columns[where].astype(wide)
    expected, scale = terms.sum(-1, dtype=wide), np.abs(terms).sum(-1)

    def error(result: Any) -> float:
        if np.shape(result) != shape:
            return math.inf
        got = np.asarray(result).flat[sample]
        if exact:
            return 0 if np.array_equal(got, expected) else math.inf
        return float(np.max(np.abs(got.astype(wide) - expected) / np.where(scale, scale, 1)))

    return shape, error


def product(
    kind: str,
    dtype: str,
    a_shape: Shape,
    b_shape: Shape,
    *,
    layouts: tuple[str, str] = ("C", "C"),
    b_dtype: str | None = None,
    widen: str | None = None,
) -> Case:
    """`kind` is a word for the name, and `widen` is passed as `dtype=`."""
    k = a_shape[-1]

    def make(rng: Generator) -> Problem:
        a = LAYOUTS[layouts[0]](_operand(rng, a_shape, dtype, k))
        b = LAYOUTS[layouts[1]](_operand(rng, b_shape, b_dtype or dtype, k))
        result = np.dtype(widen) if widen else np.result_type(a, b)
        option = f", dtype=np.{widen}" if widen else ""
        cast = f".to(torch.{result.name})" if widen or b_dtype else ""
        contenders = [
            Contender(GOKERN, f"gk.batched_matmul(a, b{option})"),
            Contender(NUMPY, f"np.matmul(a, b{option})"),
            Contender(PYTORCH, f"torch.matmul(a{cast}, b{cast})"),
        ]
        shape, error = _judge(rng, a, b, result)
        parts = 2 if result.kind == "c" else 1
        return Problem(
            {"a": a, "b": b},
            contenders,
            error,
            tolerance=_TOLERANCES.get(result.name, 0),
            traffic=a.nbytes + b.nbytes + math.prod(shape) * result.itemsize,
            flops=2 * math.prod(shape) * k * parts**2,
            lane_bytes=max(4, result.itemsize // parts),
        )

    title = name(
        "batched_matmul",
        kind,
        f"{dtype},{b_dtype}" if b_dtype else dtype,
        f"{arrays.label(a_shape)} @ {arrays.label(b_shape)}",
        layouts[0] != "C" and f"a={layouts[0]}",
        layouts[1] != "C" and f"b={layouts[1]}",
        widen is not None and f"dtype={widen}",
    )
    return Case(title, make, [_FLOOR])


def stacks(dtype: str, batch: int, m: int, k: int, n: int, kind: str = "", **options: Any) -> Case:
    """The product of two stacks of matrices, with the options of `product`."""
    return product(kind, dtype, (batch, m, k), (batch, k, n), **options)
