"""Solves and factorisations, judged by their backward errors on a sample of the batch."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import LAYOUTS, Array
from bench.case import Case, Contender, Problem
from bench.libraries import GOKERN, NUMBA, NUMPY, PYKDTREE, PYTORCH
from bench.problems import name

_SAMPLE = 500
_SYMMETRIC = ("cholesky", "eigh", "eigvalsh")


def _norm(x: Array) -> Array:
    return np.asarray(np.linalg.norm(x, axis=(-2, -1)))


def _backward_errors(function: str, a: Array, b: Array, x: Array, y: Array) -> Array:
    """`x` and `y` are the first and the last result."""
    match function:
        case "solve" | "inv":
            return np.asarray(_norm(a @ x - b) / (_norm(a) * _norm(x)))
        case "cholesky":
            return np.asarray(_norm(x @ x.conj().mT - a) / _norm(a))
        case "eigh":
            return np.asarray(_norm(y * x[:, None] @ y.conj().mT - a) / _norm(a))
        case "eigvalsh":
            return np.asarray(np.abs(x - np.linalg.eigvalsh(a)).max(-1) / _norm(a))
    det = x if function == "det" else x * np.exp(y)
    return np.asarray(np.abs(det / np.linalg.det(a) - 1) / (_norm(a) * _norm(np.linalg.inv(a))))


def matrices(
    function: str,
    dtype: str,
    batch: int,
    n: int,
    *,
    k: int = 1,
    shared: bool = False,
    layout: str = "C",
) -> Case:
    """`k` counts the right-hand sides of a solve, and `shared` gives them all one matrix."""

    def make(rng: Generator) -> Problem:
        a = arrays.values(rng, (1 if shared else batch, n, n), dtype)
        if function in _SYMMETRIC:
            a = a @ a.conj().mT + np.eye(n, dtype=dtype) * (function == "cholesky")
        operands = {"a": LAYOUTS[layout](a)}
        if function == "solve":
            operands["b"] = LAYOUTS[layout](arrays.values(rng, (batch, n, k), dtype))
        sample = arrays.spread(batch, _SAMPLE)

        def sampled(x: Array) -> Array:
            return np.asarray(x[sample % len(x)], np.result_type(x, np.float64))

        def error(result: Any) -> float:
            parts = result if isinstance(result, tuple) else (result,)
            b = sampled(operands["b"]) if function == "solve" else np.eye(n)
            x, y = sampled(parts[0]), sampled(parts[-1])
            return float(_backward_errors(function, sampled(operands["a"]), b, x, y).max())

        call = f"linalg.{function}({', '.join(operands)})"
        contenders = [Contender(x, f"{x.alias}.{call}") for x in (GOKERN, PYTORCH, NUMPY)]
        last = list(operands.values())[-1]
        written = 0 if function in ("det", "slogdet", "eigvalsh") else last.nbytes
        traffic = sum(x.nbytes for x in operands.values()) + written
        return Problem(operands, contenders, error, 8 * n * float(np.finfo(dtype).eps), traffic)

    options = (k > 1 and f"k={k}", shared and "one a", layout != "C" and layout)
    return Case(name(function, dtype, arrays.label((batch, n, n)), *options), make)


def normals(n: int, k: int) -> Case:
    """The direction in which each point's k neighbours spread least, on a noisy sphere."""

    def make(rng: Generator) -> Problem:
        radial = arrays.values(rng, (n, 3), "float32")
        radial /= np.linalg.norm(radial, axis=1, keepdims=True)
        points = radial + arrays.values(rng, (n, 3), "float32") / 10_000
        ours = (
            f"near = points.take(gk.nearest(points, points, {k}).indices, 0); "
            "near = gk.batched_matmul(centring, near); "
            "gk.linalg.eigh(gk.batched_matmul(near.mT, near)).eigenvectors[..., 0]"
        )
        theirs = (
            f"import torch; found = kdtree.KDTree(points).query(points, {k})[1]; "
            "near = torch.from_numpy(points.take(found, 0)); "
            "near -= near.mean(1, keepdim=True); "
            "torch.linalg.eigh(near.mT @ near).eigenvectors[..., 0]"
        )

        def error(found: Array) -> float:
            return float(1 - np.abs((found * radial).sum(1)).min())

        operands = {"points": points, "centring": np.eye(k, dtype="f4") - np.float32(1 / k)}
        contenders = [Contender(GOKERN, ours), Contender(PYKDTREE, theirs, "and PyTorch")]
        return Problem(operands, contenders, error, 0.01, 2 * points.nbytes)

    return Case(f"eigh normals of {n} points from {k} neighbours", make)


def _numpy_step(x: Array, p: Array, f: Array, q: Array, z: Array, h: Array, r: Array) -> Any:
    x, p = f @ x, f @ p @ f.mT + q
    cross = p @ h.T
    gain = np.linalg.solve(h @ cross + r, cross.mT).mT
    return x + gain @ (z - h @ x), p - gain @ cross.mT


def _numba_step() -> Callable[..., Any]:
    """The filter in plain loops on all cores, which beat Numba's calls of BLAS at these sizes."""
    numba = NUMBA.load()

    def add_product(out: Array, a: Array, b: Array, sign: float) -> None:
        for i in range(a.shape[0]):
            for j in range(b.shape[1]):
                total = 0.0
                for k in range(a.shape[1]):
                    total += a[i, k] * b[k, j]
                out[i, j] += sign * total

    add = numba.njit(add_product, fastmath=True, inline="always")

    def step(x: Array, p: Array, f: Array, q: Array, z: Array, h: Array, r: Array) -> Any:
        (m, n), block = h.shape, 1000
        for first in numba.prange(-(-len(x) // block)):
            moved, left, cross = np.empty((n, 1)), np.empty((n, n)), np.empty((n, m))
            s, gain, surprise = np.empty((m, m)), np.empty((m, n)), np.empty((m, 1))
            for t in range(first * block, min(first * block + block, len(x))):
                moved[:], left[:], cross[:] = 0, 0, 0
                add(moved, f[t], x[t], 1)
                add(left, f[t], p[t], 1)
                for i in range(n):
                    x[t, i, 0] = moved[i, 0]
                    for j in range(n):
                        p[t, i, j] = q[i, j]
                add(p[t], left, f[t].T, 1)
                add(cross, p[t], h.T, 1)
                for i in range(m):
                    surprise[i, 0] = z[t, i, 0]
                    for j in range(m):
                        s[i, j] = r[i, j]
                    for j in range(n):
                        gain[i, j] = cross[j, i]
                add(s, h, cross, 1)
                add(surprise, h, moved, -1)
                for k in range(m):  # Gauss-Jordan, which needs no pivots for a covariance
                    for i in range(m):
                        factor = (s[i, k] - (i == k)) / s[k, k]
                        for j in range(m):
                            s[i, j] -= factor * s[k, j]
                        for j in range(n):
                            gain[i, j] -= factor * gain[k, j]
                add(x[t], gain.T, surprise, 1)
                add(p[t], gain.T, cross.T, -1)
        return x, p

    compiled: Callable[..., Any] = numba.njit(step, parallel=True, fastmath=True)
    return compiled


def kalman(tracks: int) -> Case:
    """One step of examples/kalman.py. Those that work in place start from a copy."""

    def make(rng: Generator) -> Problem:
        root = rng.standard_normal((tracks, 6, 6))
        model = {
            "x": rng.standard_normal((tracks, 6, 1)),
            "p": root @ root.mT,
            "f": np.eye(6) + rng.uniform(0.05, 0.15, (tracks, 1, 1)) * np.eye(6, k=3),
            "q": np.eye(6) / 100,
            "z": rng.standard_normal((tracks, 3, 1)),
            "h": np.eye(3, 6),
            "r": np.eye(3) / 4,
        }
        expected = _numpy_step(**model)
        example = runpy.run_path(str(Path(__file__).parents[2] / "examples/kalman.py"))
        steps = {"predict": example["predict"], "update": example["update"], "plain": _numpy_step}
        if NUMBA.installed():
            steps["loops"] = _numba_step()
            steps["loops"](*(array.copy() for array in model.values()))
        ours = "u = x.copy(); c = p.copy(); predict(u, c, f, q); update(u, c, z, h, r); (u, c)"
        contenders = [
            Contender(GOKERN, ours),
            Contender(NUMBA, "loops(x.copy(), p.copy(), f, q, z, h, r)"),
            Contender(NUMPY, "plain(x, p, f, q, z, h, r)"),
        ]

        def error(result: Any) -> float:
            return max(float(np.abs(x - y).max()) for x, y in zip(result, expected, strict=True))

        return Problem(model | steps, contenders, error, 1e-11, 3 * root.nbytes)

    return Case(f"solve a step of {tracks} Kalman filters", make)
