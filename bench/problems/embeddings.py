"""Searching embeddings and fingerprints."""

from typing import Any

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import Array
from bench.case import Case, Contender, Problem
from bench.libraries import FAISS, GOKERN, NUMKONG, NUMPY
from bench.problems import distance_oracle as oracle
from bench.problems import name

_TOLERANCE = oracle.tolerance(np.dtype(np.float32), "euclidean", {})


def unit_vectors(rng: Generator, n: int, d: int, skewed: bool = False) -> Array:
    """Skewed ones share a direction, and their spectrum decays, as a model's embeddings do."""
    rows = arrays.values(rng, (n, d), "float32")
    if skewed:
        rotation = np.linalg.qr(rng.standard_normal((d, d)))[0].astype(np.float32)
        rows *= np.arange(1, d + 1, dtype=np.float32) ** -0.5
        rows[:, 0] += 3
        rows = rows @ rotation
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def embeddings(
    m: int,
    n: int,
    d: int,
    k: int,
    metric: str,
    *,
    indexed: bool = False,
    skewed: bool = False,
    layout: str = "C",
) -> Case:
    """Unit vectors, whose order is the same by cosine and by dot."""

    def make(rng: Generator) -> Problem:
        x, y = np.split(unit_vectors(rng, m + n, d, skewed), [m])
        y = arrays.LAYOUTS[layout](y)
        operands: dict[str, Any] = {"x": x, "y": y, "k": k}
        ours = f"gk.nearest(x, y, k, {metric!r})"
        if indexed:
            operands["index"], ours = GOKERN.load().Index(y, metric), "index.nearest(x, k)"
        contenders = [
            Contender(GOKERN, f"{ours}.indices"),
            Contender(FAISS, "faiss.knn(x, y, k, faiss.METRIC_INNER_PRODUCT)[1]"),
        ]
        if m * n <= 1 << 26:
            contenders.append(Contender(NUMPY, "(x @ y.T).argpartition(-k)[:, -k:]"))
        scores = y @ x[0].astype(np.float64)

        def error(indices: Array) -> float:
            return float(np.sort(scores)[-k] - scores[indices[0]].min())

        return Problem(operands, contenders, error, _TOLERANCE, y.nbytes, 2 * m * n * d)

    call = "Index.nearest" if indexed else "nearest"
    kinds = skewed and "skewed", layout != "C" and layout
    return Case(name(f"{call} {metric} float32 {m}x{n}x{d} k={k}", *kinds), make)


def fingerprints(m: int, n: int, bits: int, k: int, metric: str, density: float) -> Case:
    def make(rng: Generator) -> Problem:
        x, y = (np.packbits(rng.random((r, bits), np.float32) < density, axis=1) for r in (m, n))
        pairs = f"nk.cdist(x, y, {metric!r}, dtype='uint1', threads=0)"
        contenders = [
            Contender(GOKERN, f"gk.nearest(x, y, k, {metric!r}, packed=True).indices"),
            Contender(NUMKONG, f"np.asarray({pairs}).argpartition(k)[:, :k]"),
        ]
        scores = np.bitwise_count(x[0] ^ y).sum(axis=1)
        if metric == "hamming":
            contenders.append(Contender(FAISS, "faiss.knn_hamming(x, y, k)[1]"))
        else:
            scores = scores / np.bitwise_count(x[0] | y).sum(axis=1)

        def error(indices: Array) -> float:
            return float(scores[indices[0]].max() - np.sort(scores)[k - 1])

        return Problem({"x": x, "y": y, "k": k}, contenders, error, 0, y.nbytes)

    return Case(f"nearest packed {metric} {m}x{n}x{bits} k={k}", make)
