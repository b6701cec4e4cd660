"""An Index of embeddings under `dot`: filtered, changed, and opened from its file."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from bench.arrays import Array
from bench.case import Case, Contender, Problem
from bench.libraries import FAISS, GOKERN, NUMPY
from bench.problems import distance_oracle as oracle
from bench.problems.embeddings import unit_vectors

_TOLERANCE = oracle.tolerance(np.dtype(np.float32), "euclidean", {})


def _shortfall(query: Array, y: Array, allowed: Array, k: int) -> Callable[[Array], float]:
    """How far the worst point in a result's first row is from the k-th best that is allowed."""
    scores = np.where(allowed, y @ query.astype(np.float64), -np.inf)
    return lambda indices: float(np.sort(scores)[-k] - scores[indices[0]].min())


def _flat(y: Array) -> Any:
    flat = FAISS.load().IndexFlatIP(y.shape[1])
    flat.add(y)
    return flat


def filtered(m: int, n: int, d: int, k: int, percent: float) -> Case:
    def make(rng: Generator) -> Problem:
        x, y = np.split(unit_vectors(rng, m + n, d), [m])
        mask = rng.random(n) < percent / 100
        operands = {"x": x, "y": y, "k": k, "mask": mask}
        operands |= {"index": GOKERN.load().Index(y, "dot"), "flat": _flat(y)}
        best, ids = "argpartition(-k)[:, -k:]", "ids = np.flatnonzero(mask)"
        knn = "faiss.knn(x, y[ids], k, faiss.METRIC_INNER_PRODUCT)[1]"
        selector = (
            "bits = np.packbits(mask, bitorder='little'); sel = faiss.IDSelectorBitmap(bits); "
            "flat.search(x, k, params=faiss.SearchParameters(sel=sel))[1]"
        )
        contenders = [
            Contender(GOKERN, "index.nearest(x, k, where=mask).indices"),
            Contender(FAISS, f"{ids}; ids[{knn}]", "gathered"),
            Contender(FAISS, selector, "selector"),
            Contender(NUMPY, f"{ids}; ids[(x @ y[ids].T).{best}]", "gathered"),
            Contender(NUMPY, f"{ids}; ids[(x @ y.T)[:, ids].{best}]"),
        ]
        passed = int(mask.sum()) * d
        error = _shortfall(x[0], y, mask, k)
        return Problem(operands, contenders, error, _TOLERANCE, 4 * passed, 2 * m * passed)

    return Case(f"Index.nearest dot float32 {m}x{n}x{d} k={k} where {percent:g}%", make)


def changing(n: int, d: int, k: int, rounds: int, batch: int, queries: int) -> Case:
    """Build. Then in each round add a batch, remove as many, and ask single queries."""

    def make(rng: Generator) -> Problem:
        y = unit_vectors(rng, n + rounds * batch, d)
        xs = unit_vectors(rng, rounds * queries, d).reshape(rounds, queries, 1, d)
        arriving = np.arange(n, len(y)).reshape(rounds, batch)
        leaving = rng.choice(n, (rounds, batch), replace=False)
        steps = [(y[ids], ids, gone, x) for ids, gone, x in zip(arriving, leaving, xs, strict=True)]

        def ours(index: Any) -> Array:
            for points, _, gone, asked in steps:
                index.add(points)
                index.remove(gone)
                found: list[Array] = [index.nearest(x, k).indices for x in asked]
            return found[-1]

        def theirs(index: Any) -> Array:
            index.add_with_ids(y[:n], np.arange(n))
            for points, ids, gone, asked in steps:
                index.add_with_ids(points, ids)
                index.remove_ids(gone)
                found: list[Array] = [index.search(x, k)[1] for x in asked]
            return found[-1]

        contenders = [
            Contender(GOKERN, "ours(gk.Index(y, 'dot'))"),
            Contender(FAISS, f"theirs(faiss.IndexIDMap(faiss.IndexFlatIP({d})))", "IndexIDMap"),
        ]
        error = _shortfall(xs[-1, -1, 0], y, ~np.isin(np.arange(len(y)), leaving), k)
        operands = {"y": y[:n], "ours": ours, "theirs": theirs}
        return Problem(operands, contenders, error, _TOLERANCE, y.nbytes)

    work = f"{rounds} rounds of add {batch}, remove {batch}, {queries} queries"
    return Case(f"Index dot float32 {n}x{d}, then {work}", make)


def stored(n: int, d: int, k: int, queries: int) -> Case:
    """Open a file that the system has cached, and ask single queries."""

    def make(rng: Generator) -> Problem:
        xs, y = np.split(unit_vectors(rng, queries + n, d), [queries])
        folder = tempfile.TemporaryDirectory()  # which lasts as long as the operands
        ours, theirs = (str(Path(folder.name, name)) for name in ("gokern", "faiss"))
        GOKERN.load().Index(y, "dot").save(ours)
        FAISS.load().write_index(_flat(y), theirs)
        opened = "index = faiss.read_index(theirs, faiss.IO_FLAG_MMAP_IFC)"
        each = "for x in xs][-1]"
        contenders = [
            Contender(GOKERN, f"index = gk.Index.load(ours); [index.nearest(x, k).indices {each}"),
            Contender(FAISS, f"{opened}; [index.search(x, k)[1] {each}", "mapped"),
        ]
        operands = {"xs": xs[:, None], "k": k, "ours": ours, "theirs": theirs, "folder": folder}
        error = _shortfall(xs[-1], y, np.ones(n, bool), k)
        return Problem(operands, contenders, error, _TOLERANCE, y.nbytes)

    return Case(f"Index.load dot float32 {n}x{d}, then {queries} queries", make)
