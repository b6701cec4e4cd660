"""Whole searching jobs, building included: an Index, radius graphs, pdist and classifying."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import Array
from bench.case import Case, Contender, Problem
from bench.libraries import GOKERN, PYKDTREE, PYTORCH, SCIPY, SKLEARN
from bench.problems import distance_oracle as oracle
from bench.problems import name

_TOLERANCE = oracle.tolerance(np.dtype(np.float32), "euclidean", {})

# Beyond this many dimensions a k-d tree takes minutes.
_TREE_DIMENSIONS = 8


def scans(count: int, m: int, n: int, d: int) -> Case:
    """Prepare n points, then search them for `count` scans of m in turn."""

    def make(rng: Generator) -> Problem:
        xs, y = (arrays.values(rng, shape, "float32") for shape in ((count, m, d), (n, d)))
        each = "for x in xs][-1]"
        contenders = [
            Contender(GOKERN, f"index = gk.Index(y); [index.nearest(x) {each}"),
            Contender(PYKDTREE, f"tree = kdtree.KDTree(y); [tree.query(x) {each}", "", as_rows),
            Contender(
                SCIPY,
                f"tree = spatial.KDTree(y); [tree.query(x, workers=-1) {each}",
                "KDTree",
                as_rows,
            ),
        ]
        error = oracle.nearest_error(xs[-1], y, 1, "euclidean", {})
        return Problem({"xs": xs, "y": y}, contenders, error, _TOLERANCE, xs.nbytes + y.nbytes)

    return Case(f"Index float32 {n}x{d}, then {count} scans of {m}", make)


def lookup(n: int, d: int) -> Case:
    """One query, on points that were prepared beforehand."""

    def make(rng: Generator) -> Problem:
        x, y = (arrays.values(rng, shape, "float32") for shape in ((1, d), (n, d)))
        built = {"index": GOKERN.load().Index(y), "tree": PYKDTREE.load().KDTree(y)}
        contenders = [
            Contender(GOKERN, "index.nearest(x)"),
            Contender(PYKDTREE, "tree.query(x)", finish=as_rows),
        ]
        error = oracle.nearest_error(x, y, 1, "euclidean", {})
        return Problem({"x": x, **built}, contenders, error, _TOLERANCE, x.nbytes)

    return Case(f"Index.nearest float32 1x{n}x{d}", make)


def as_rows(result: tuple[Array, Array]) -> tuple[Array, ...]:
    """Neighbours as sorted rows, however a peer left them."""
    distances, indices = (field.reshape(len(field), -1) for field in result)
    ranks = distances.argsort()
    return tuple(np.take_along_axis(field, ranks, 1) for field in (distances, indices))


def graph(n: int, d: int, radius: float, *, uniform: bool = False) -> Case:
    """All pairs of points within a radius, with their distances."""

    def make(rng: Generator) -> Problem:
        y = rng.random((n, d), np.float32) if uniform else arrays.values(rng, (n, d), "float32")
        fit = "sklearn.neighbors.NearestNeighbors(radius=r).fit(y)"
        contenders = [
            Contender(GOKERN, "len(gk.within(y, y, r).indices)"),
            Contender(SKLEARN, f"{fit}.radius_neighbors_graph(y, mode='distance').nnz"),
        ]
        if d <= _TREE_DIMENSIONS:
            pairs = "len(tree.sparse_distance_matrix(tree, r, output_type='ndarray'))"
            contenders.append(Contender(SCIPY, f"tree = spatial.KDTree(y); {pairs}", "KDTree"))
        search = SKLEARN.load().neighbors.NearestNeighbors(radius=radius).fit(y.astype(np.float64))
        want = search.radius_neighbors_graph(y).nnz

        def error(count: int) -> float:
            """A pair within rounding of the radius may fall on either side."""
            return float(abs(count - want) / want)

        return Problem({"y": y, "r": radius}, contenders, error, 10 * _TOLERANCE, 12 * want)

    return Case(name(f"within float32 {n}x{n}x{d} radius={radius:g}", uniform and "uniform"), make)


def pdist(dtype: str, n: int, d: int) -> Case:
    def make(rng: Generator) -> Problem:
        x = arrays.values(rng, (n, d), dtype)
        want = SCIPY.load().distance.pdist(x)
        contenders = [
            Contender(GOKERN, "gk.pdist(x)"),
            Contender(SCIPY, "spatial.distance.pdist(x)"),
            Contender(PYTORCH, "torch.pdist(x)"),
        ]

        def error(got: Array) -> float:
            return float(np.max(abs(got - want) / want))

        tolerance, pairs = oracle.tolerance(x.dtype, "euclidean", {}), math.comb(n, 2)
        return Problem({"x": x}, contenders, error, tolerance, pairs * x.itemsize, 2 * pairs * d)

    return Case(f"pdist {dtype} {n}x{d}", make)


def classify(n: int, d: int) -> Case:
    """The five-fold score of a k-nearest-neighbours classifier."""

    def make(rng: Generator) -> Problem:
        from sklearn.model_selection import cross_val_score
        from sklearn.neighbors import KNeighborsClassifier

        import gokern.sklearn

        x = arrays.values(rng, (n, d), "float32")
        labels = x[:, :10].argmax(axis=1)
        operands: dict[str, Any] = {"x": x, "labels": labels, "score": cross_val_score}
        operands |= {"Ours": gokern.sklearn.KNeighborsClassifier, "Theirs": KNeighborsClassifier}
        contenders = [
            Contender(GOKERN, "score(Ours(), x, labels)"),
            Contender(SKLEARN, "score(Theirs(), x, labels)"),
        ]
        want = cross_val_score(KNeighborsClassifier(), x, labels)

        def error(scores: Array) -> float:
            return float(np.max(abs(scores - want)))

        return Problem(operands, contenders, error, 10 / n, x.nbytes)

    return Case(f"KNeighborsClassifier float32 {n}x{d}, five folds", make)
