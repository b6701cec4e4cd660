"""A compiled value-and-gradient function with and without gokern.pytensor.enable()."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.random import Generator

import gokern.pytensor as gp
from bench import arrays
from bench.arrays import Array
from bench.case import Case, Contender, Floor, Problem
from bench.libraries import GOKERN, PYTENSOR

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
        unlinked = back_end == "C" and not pytensor.config.blas__ldflags
        return Problem(
            {"ours": ours, "theirs": theirs, "a": a, "b": b, "weights": weights},
            [
                Contender(GOKERN, "ours(a, b, weights)"),
                Contender(PYTENSOR, "theirs(a, b, weights)", "without BLAS" if unlinked else ""),
            ],
            _judge(a, b, weights if weighted else np.ones_like(weights)),
            _TOLERANCES[dtype],
            traffic=2 * (a.nbytes + b.nbytes) + weights.nbytes,
        )

    name = f"{back_end} {'weighted' if weighted else 'plain'} sum {dtype} {arrays.label(shape)}"
    return Case(name, make, _SHAPES[shape] if weighted else [])


def cases() -> Iterator[Case]:
    for back_end in _MODES:
        for dtype, weighted in [("float64", True), ("float32", True), ("float64", False)]:
            yield from (_step(back_end, dtype, shape, weighted) for shape in _SHAPES)
