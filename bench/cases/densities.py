"""What a PyMC sampler calls for a batch of MvNormal, with and without gokern.pytensor.enable()."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.random import Generator

import gokern.pytensor as gp
from bench.arrays import Array
from bench.case import Case, Contender, Problem
from bench.libraries import GOKERN, PYTENSOR


def _compile(mode: str, n: int) -> Callable[..., list[Array]]:
    """The log density of values that each have their own covariance, and its gradients."""
    cov, x = pt.tensor(shape=(None, n, n)), pt.tensor(shape=(None, n))
    factor = pt.linalg.cholesky(cov)
    white = pt.linalg.solve_triangular(factor, x, lower=True, b_ndim=1)
    value = -(white**2).sum() / 2 - pt.log(pt.diagonal(factor, axis1=-2, axis2=-1)).sum()
    function: Callable[..., list[Array]] = pytensor.function(
        [cov, x], [value, *pytensor.grad(value, [cov, x])], mode, trust_input=True
    )
    return function


def _density(mode: str, batch: int, n: int) -> Case:
    def make(rng: Generator) -> Problem:
        root, x = rng.standard_normal((batch, n, n)), rng.standard_normal((batch, n))
        cov, theirs = root @ root.mT + np.eye(n), _compile(mode, n)
        with gp.enable():
            ours = _compile(mode, n)
        expected, _ = theirs(cov, x), ours(cov, x)  # Numba compiles at the first call.

        def error(result: Any) -> float:
            pairs = zip(result, expected, strict=True)
            return max(float(np.abs(got - want).max() / np.abs(want).max()) for got, want in pairs)

        contenders = [Contender(GOKERN, "ours(cov, x)"), Contender(PYTENSOR, "theirs(cov, x)")]
        operands = {"ours": ours, "theirs": theirs, "cov": cov, "x": x}
        return Problem(operands, contenders, error, 1e-11, 2 * (cov.nbytes + x.nbytes))

    return Case(f"{mode} MvNormal {batch}x{n}x{n}", make)


def cases() -> Iterator[Case]:
    for mode in ("NUMBA", "CVM"):
        yield from (_density(mode, *shape) for shape in ((4, 3), (100, 3), (5000, 3), (100, 32)))
