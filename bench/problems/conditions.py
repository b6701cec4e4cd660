"""Counting, finding and selecting by a comparison. Building the condition is timed too."""

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import Shape
from bench.case import Case, Contender, Problem
from bench.libraries import GOKERN, NUMPY, POLARS, PYTORCH
from bench.problems import name
from bench.problems.selection import exact_problem


def areas(shape: Shape, level: float) -> Case:
    """The pixels above a level in each of a stack of uniform probability maps."""

    def make(rng: Generator) -> Problem:
        maps = rng.random(shape, np.float32)
        contenders = [
            Contender(GOKERN, "gk.count_nonzero(gk.lazy(maps) > level, (1, 2))"),
            Contender(NUMPY, "np.array([np.count_nonzero(m > level) for m in maps])", "per slice"),
            Contender(NUMPY, "np.count_nonzero(maps > level, (1, 2))"),
            Contender(PYTORCH, "torch.count_nonzero(maps > level, (1, 2))"),
        ]
        expected = np.count_nonzero(maps > level, (1, 2))
        return exact_problem({"maps": maps, "level": level}, contenders, expected, maps.nbytes)

    return Case(name("count_nonzero float32", arrays.label(shape), f"> {level} axis=1,2"), make)


def smaller(length: int) -> Case:
    """The elements of one vector that are less than those of another."""

    def make(rng: Generator) -> Problem:
        x, y = (arrays.values(rng, (length,), "float32") for _ in range(2))
        contenders = [
            Contender(GOKERN, "gk.boolean_mask(x, gk.lazy(x) < y)"),
            Contender(POLARS, "x.filter(x < y)", finish=np.asarray),
            Contender(NUMPY, "x[x < y]"),
            Contender(NUMPY, "np.compress(x < y, x)", "compress"),
            Contender(PYTORCH, "x[x < y]"),
        ]
        return exact_problem({"x": x, "y": y}, contenders, x[x < y], x.nbytes + y.nbytes)

    return Case(f"boolean_mask float32 {length} x < y", make)


def candidates(shape: Shape, level: float) -> Case:
    """The positions of the few uniform scores that are above a level."""

    def make(rng: Generator) -> Problem:
        scores = rng.random(shape, np.float32)
        contenders = [
            Contender(GOKERN, "gk.flatnonzero(gk.lazy(scores) > level)"),
            Contender(NUMPY, "np.flatnonzero(scores > level)"),
            Contender(PYTORCH, "torch.nonzero(scores.view(-1) > level)", finish=np.ravel),
        ]
        operands = {"scores": scores, "level": level}
        return exact_problem(operands, contenders, np.flatnonzero(scores > level), scores.nbytes)

    return Case(name("flatnonzero float32", arrays.label(shape), f"> {level}"), make)


def crop(count: int) -> Case:
    """The points within a box, by six comparisons on their columns. About a third are."""
    inside = " & ".join(f"({axis} > -1) & ({axis} < 1)" for axis in "xyz")

    def make(rng: Generator) -> Problem:
        points = arrays.values(rng, (count, 3), "float32")
        columns, lazy = "x, y, z = points.T", "x, y, z = map(gk.lazy, points.T)"
        contenders = [
            Contender(GOKERN, f"{lazy}; gk.boolean_mask(points, {inside})"),
            Contender(NUMPY, f"{columns}; np.compress({inside}, points, 0)", "compress"),
            Contender(NUMPY, f"{columns}; points[{inside}]"),
            Contender(PYTORCH, f"{columns}; points[{inside}]"),
        ]
        expected = points[(abs(points) < 1).all(axis=1)]
        return exact_problem({"points": points}, contenders, expected, points.nbytes)

    return Case(f"boolean_mask float32 {count}x3 in a box", make)
