"""Time a compiled value-and-gradient function with and without gokern.pytensor.enable()."""

import argparse
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.random import Generator

import gokern.pytensor as gp
from bench import arrays, command, report, timing
from bench.arrays import Array
from bench.case import Case, Contender, Floor, Problem
from bench.libraries import GOKERN, Library

PYTENSOR = Library("PyTensor", "pytensor", "pytensor", "pytensor")

_MODES = {"Numba": "NUMBA", "C": "CVM"}

# Batch x m x k x n, and the least speed-up. The last shows the cost of a call.
_SHAPES = {(100000, 4, 4, 4): [Floor(3)], (64, 128, 128, 128): [Floor(1)], (8, 3, 3, 3): []}

# Relative to the largest entry of a gradient, and to the norm of the terms of the value.
_TOLERANCES = {"float32": 1e-3, "float64": 1e-11}


def _compile(mode: str, dtype: str, weighted: bool) -> Callable[..., list[Array]]:
    """sum(weights * (a @ b)), or the plain sum, with its gradients by a and b."""
    a, b, weights = (pt.tensor3(name, dtype=dtype) for name in ("a", "b", "weights"))
    value = (weights * (a @ b) if weighted else a @ b).sum()
    function: Callable[..., list[Array]] = pytensor.function(
        [a, b, weights],
        [value, *pytensor.grad(value, [a, b])],
        mode,
        on_unused_input="ignore",
        trust_input=True,  # as PyMC does
    )
    return function


def _judge(a: Array, b: Array, weights: Array) -> Callable[[Any], float]:
    a, b, weights = (x.astype(np.float64) for x in (a, b, weights))
    terms = weights * (a @ b)
    gradients = [weights @ b.mT, a.mT @ weights]
    expected = [terms.sum(), *gradients]
    scales = [np.linalg.norm(terms), *(np.abs(x).max() for x in gradients)]

    def error(result: Any) -> float:
        if list(map(np.shape, result)) != list(map(np.shape, expected)):
            return math.inf
        triples = zip(result, expected, scales, strict=True)
        return float(np.max([np.abs(got - want).max() / scale for got, want, scale in triples]))

    return error


def _step(back_end: str, dtype: str, shape: tuple[int, int, int, int], weighted: bool) -> Case:
    batch, m, k, n = shape

    def make(rng: Generator) -> Problem:
        a, b, weights = (arrays.values(rng, (batch, *s), dtype) for s in [(m, k), (k, n), (m, n)])
        theirs = _compile(_MODES[back_end], dtype, weighted)
        with gp.enable():
            ours = _compile(_MODES[back_end], dtype, weighted)
        for function in (ours, theirs):
            function(a, b, weights)  # Numba compiles at the first call.
        return Problem(
            {"ours": ours, "theirs": theirs, "a": a, "b": b, "weights": weights},
            [
                Contender(GOKERN, "ours(a, b, weights)"),
                Contender(PYTENSOR, "theirs(a, b, weights)"),
            ],
            _judge(a, b, weights if weighted else np.ones_like(weights)),
            _TOLERANCES[dtype],
            traffic=2 * (a.nbytes + b.nbytes) + weights.nbytes,
        )

    name = f"{back_end} {'weighted' if weighted else 'plain'} sum {dtype} {arrays.label(shape)}"
    return Case(name, make, _SHAPES[shape] if weighted else [])


CASES = [
    _step(back_end, dtype, shape, weighted)
    for back_end in _MODES
    for dtype, weighted in [("float64", True), ("float32", True), ("float64", False)]
    for shape in _SHAPES
]


def main() -> int:
    options = command.parse(
        argparse.ArgumentParser("python -m bench.pytensor", description=__doc__)
    )
    run = command.run_as_asked(CASES, timing.CAREFUL, options, [PYTENSOR])
    columns = [report.NAME, report.OUR_TIME, report.library_column(PYTENSOR), report.RATIO]
    status = run.finish(report.table(run.outcomes, [*columns, report.FLOOR, report.OUR_ERROR]))
    print(f"PyTensor's C back end links to: {pytensor.config.blas__ldflags or 'no BLAS'}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
