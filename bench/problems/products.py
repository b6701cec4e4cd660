"""Products for which the best peer is not a plain `matmul`."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import Array
from bench.case import Case, Contender, Problem
from bench.libraries import GOKERN, NUMPY, PYTORCH
from bench.problems.matmul import product

_THROUGH_FLOAT32 = "(a.astype(np.float32) @ {b}.astype(np.float32)).astype(np.int32)"


def rigid_motion(n: int) -> Case:
    """Rotate points in three dimensions, and shift them."""

    def make(rng: Generator) -> Problem:
        points, shift = (arrays.values(rng, shape, "float32") for shape in ((n, 3), (3,)))
        rotation = np.linalg.qr(rng.standard_normal((3, 3)))[0].astype(np.float32)
        expected = points.astype(np.float64) @ rotation + shift
        scale = np.abs(points) @ np.abs(rotation) + np.abs(shift)
        contenders = [
            Contender(GOKERN, "gk.batched_matmul(points, rotation, add=shift)"),
            Contender(PYTORCH, "torch.addmm(shift, points, rotation)"),
            Contender(NUMPY, "moved = points @ rotation; moved += shift; moved"),
        ]

        def error(moved: Array) -> float:
            return float(np.max(np.abs(moved - expected) / scale))

        operands = {"points": points, "rotation": rotation, "shift": shift}
        return Problem(operands, contenders, error, 2**-21, 2 * points.nbytes, 18 * n)

    return Case(f"batched_matmul float32 {n}x3 @ 3x3 add=3", make)


def mask_overlaps(m: int, n: int, height: int, width: int) -> Case:
    """Count the pixels that each of m masks shares with each of n."""

    def make(rng: Generator) -> Problem:
        a, b = (arrays.mask(rng, (rows, height * width), 10) for rows in (m, n))
        as_bits = (
            "x = np.packbits(a, axis=1).view(np.uint64); "
            "y = np.packbits(b, axis=1).view(np.uint64); "
            "np.array([np.bitwise_count(row & y).sum(axis=1, dtype=np.int32) for row in x])"
        )
        contenders = [
            Contender(GOKERN, "gk.batched_matmul(a, b.T, dtype=np.int32)"),
            Contender(NUMPY, as_bits, "packbits"),
            Contender(NUMPY, _THROUGH_FLOAT32.format(b="b.T"), "float32"),
        ]
        expected = np.array([np.count_nonzero(row & b, axis=1) for row in a])

        def error(counts: Array) -> float:
            return float(np.abs(counts - expected).max())

        return Problem({"a": a, "b": b}, contenders, error, 0, a.nbytes + b.nbytes)

    return Case(f"batched_matmul overlaps of {m} by {n} masks of {height}x{width}", make)


def byte_scores(m: int, k: int, n: int) -> Case:
    """int8 rows against int8 rows. float32 is exact for them while k is at most 1024."""
    plain = product("", "int8", (m, k), (k, n), layouts=("C", "transposed"), widen="int32")

    def make(rng: Generator) -> Problem:
        problem = plain.make(rng)
        ours = Contender(GOKERN, problem.our_code)
        peer = Contender(NUMPY, _THROUGH_FLOAT32.format(b="b"), "float32")
        return replace(problem, contenders=[ours, peer])

    return replace(plain, make=make)


def any_shared(m: int, k: int, percent: int) -> Case:
    """Whether each two of m sets meet. NumPy stops each sum at its first true term."""

    def make(rng: Generator) -> Problem:
        a = arrays.mask(rng, (m, k), percent)
        contenders = [Contender(GOKERN, "gk.batched_matmul(a, a.T)"), Contender(NUMPY, "a @ a.T")]
        expected = np.array([(row & a).any(axis=1) for row in a])

        def error(meet: Array) -> float:
            return float(np.count_nonzero(meet != expected))

        return Problem({"a": a}, contenders, error, 0, expected.nbytes)

    return Case(f"batched_matmul bool {m}x{k} by its transpose {percent}%", make)
