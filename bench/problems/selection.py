"""Counting, finding, selecting and scattering. Every result must equal NumPy's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import LAYOUTS, Array, Shape
from bench.case import Case, Contender, Problem
from bench.libraries import GOKERN, NUMPY, PYTORCH
from bench.problems import name

_CACHE_LINE = 64

# With fewer elements to a slice, a Python loop over the slices cannot pay.
_LOOP_WORTHY = 1000


def _name(operation: str, dtype: str, shape: Shape, percent: float, blobs: bool) -> str:
    return name(operation, dtype, arrays.label(shape), f"{percent:g}%", blobs and "blobs")


def _axes_label(axes: int | Shape) -> str:
    return "axis=" + ",".join(map(str, np.atleast_1d(axes)))


def exact_problem(
    operands: dict[str, Any], contenders: Sequence[Contender], expected: Any, read: int
) -> Problem:
    expected = np.asarray(expected)

    def error(result: Any) -> float:
        return 0 if np.array_equal(result, expected) else math.inf

    return Problem(operands, contenders, error, tolerance=0, traffic=read + expected.nbytes)


def _stored_bytes(a: Array) -> int:
    return a.itemsize * math.prod(n for n, step in zip(a.shape, a.strides, strict=True) if step)


def count_nonzero(
    dtype: str,
    shape: Shape,
    percent: float = 50,
    *,
    axis: int | Shape | None = None,
    layout: str = "C",
    blobs: bool = False,
) -> Case:
    def make(rng: Generator) -> Problem:
        a = LAYOUTS[layout](arrays.sparse(rng, shape, dtype, percent, blobs))
        arguments = "a" if axis is None else "a, axis"
        contenders = [
            Contender(GOKERN, f"gk.count_nonzero({arguments})"),
            Contender(NUMPY, f"np.count_nonzero({arguments})"),
            Contender(PYTORCH, f"torch.count_nonzero({arguments})"),
        ]
        per_slice = axis is not None and list(np.atleast_1d(axis)) == list(range(1, a.ndim))
        if per_slice and a[0].size >= _LOOP_WORTHY:
            loop = "np.array([np.count_nonzero(part) for part in a])"
            contenders.append(Contender(NUMPY, loop, "per slice"))
        expected = np.count_nonzero(a, axis)
        return exact_problem({"a": a, "axis": axis}, contenders, expected, _stored_bytes(a))

    title = _name("count_nonzero", dtype, shape, percent, blobs)
    return Case(name(title, axis is not None and _axes_label(axis), layout != "C" and layout), make)


_TORCH_INDICES = {
    "nonzero": Contender(PYTORCH, "torch.nonzero(a)", finish=np.transpose),
    "argwhere": Contender(PYTORCH, "torch.nonzero(a)"),
    "flatnonzero": Contender(PYTORCH, "torch.nonzero(a.reshape(-1))", finish=np.ravel),
}


def nonzero(
    dtype: str,
    shape: Shape,
    percent: float = 50,
    *,
    function: str = "nonzero",
    layout: str = "C",
    blobs: bool = False,
) -> Case:
    """`function` may also be argwhere or flatnonzero."""

    def make(rng: Generator) -> Problem:
        a = LAYOUTS[layout](arrays.sparse(rng, shape, dtype, percent, blobs))
        contenders = [
            Contender(GOKERN, f"gk.{function}(a)"),
            Contender(NUMPY, f"np.{function}(a)"),
            _TORCH_INDICES[function],
        ]
        return exact_problem({"a": a}, contenders, getattr(np, function)(a), _stored_bytes(a))

    return Case(name(_name(function, dtype, shape, percent, blobs), layout != "C" and layout), make)


def _index(axes: Shape) -> tuple[str, tuple[Any, ...]]:
    """The subscript for a mask over these axes, as code, and the slices that precede the mask."""
    return ":, " * axes[0] + "mask", (slice(None),) * axes[0]


def boolean_mask(
    dtype: str,
    shape: Shape,
    percent: float = 50,
    *,
    axes: Shape = (0,),
    layout: str = "C",
    blobs: bool = False,
    mask_dtype: str = "bool",
) -> Case:
    """`axes` are those that the mask covers."""
    outer, inner = shape[: axes[0]], shape[axes[-1] + 1 :]

    def make(rng: Generator) -> Problem:
        a = LAYOUTS[layout](arrays.payload(rng, shape, dtype))
        mask = arrays.sparse(rng, tuple(shape[i] for i in axes), mask_dtype, percent, blobs)
        subscript, slices = _index(axes)
        test = "" if mask_dtype == "bool" else " != 0"
        merged = "mask, a" if len(axes) == 1 else "mask.ravel(), a.reshape(merged)"
        contenders = [
            Contender(GOKERN, "gk.boolean_mask(a, mask, axis)"),
            Contender(NUMPY, f"a[{subscript}{test}]"),
            Contender(NUMPY, f"np.compress({merged}, axis)", "compress"),
            Contender(PYTORCH, f"a[{subscript}{test}]"),
        ]
        if mask.shape == shape:
            select = f"torch.masked_select(a, mask{test})"
            contenders.append(Contender(PYTORCH, select, "masked_select"))
        operands = {"a": a, "mask": mask, "axis": axes[0], "merged": (*outer, -1, *inner)}
        expected = a[(*slices, mask.astype(bool))]
        can_skip = a.itemsize * math.prod(inner) >= _CACHE_LINE
        read = min(_stored_bytes(a), expected.nbytes if can_skip or not percent else a.nbytes)
        return exact_problem(operands, contenders, expected, read + mask.nbytes)

    title = name(_name("boolean_mask", dtype, shape, percent, blobs), _axes_label(axes))
    numeric = mask_dtype != "bool" and f"mask={mask_dtype}"
    return Case(name(title, layout != "C" and layout, numeric), make)


def boolean_scatter(
    dtype: str, shape: Shape, percent: float = 50, *, axes: Shape = (0,), blobs: bool = False
) -> Case:
    """`shape` is the result's, and `axes` are those that the mask covers."""

    def make(rng: Generator) -> Problem:
        mask = arrays.mask(rng, tuple(shape[i] for i in axes), percent, blobs)
        selected = (*shape[: axes[0]], int(np.count_nonzero(mask)), *shape[axes[-1] + 1 :])
        values = arrays.payload(rng, selected, dtype)
        subscript, slices = _index(axes)
        assign = f"out[{subscript}] = values; out"
        contenders = [
            Contender(GOKERN, "gk.boolean_scatter(values, mask, axis)"),
            Contender(NUMPY, f"out = np.zeros(shape, values.dtype); {assign}"),
            Contender(PYTORCH, f"out = values.new_zeros(shape); {assign}"),
        ]
        if mask.shape == shape:
            scatter = "values.new_zeros(shape).masked_scatter_(mask, values)"
            contenders.append(Contender(PYTORCH, scatter, "masked_scatter_"))
        expected = np.zeros(shape, values.dtype)
        expected[(*slices, mask)] = values
        operands = {"values": values, "mask": mask, "axis": axes[0], "shape": shape}
        return exact_problem(operands, contenders, expected, values.nbytes + mask.nbytes)

    title = _name("boolean_scatter", dtype, shape, percent, blobs)
    return Case(name(title, _axes_label(axes)), make)
