"""Periodic boxes, the globe, directions, wide balls, sampling and clusters, building included."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import Array
from bench.case import Case, Contender, Problem
from bench.libraries import FPSAMPLE, GOKERN, NUMPY, PYKDTREE, SCIPY, SKLEARN, VESIN
from bench.problems import distance_oracle as oracle

_FLOAT32 = oracle.tolerance(np.dtype(np.float32), "euclidean", {})
_FLOAT64 = oracle.tolerance(np.dtype(np.float64), "euclidean", {})

# The rows of a result that are checked.
_SAMPLE = 50

# The heights of fpsample's tree that its manual suggests, for small to large clouds.
_FPSAMPLE_HEIGHTS = (3, 5, 7, 9)


def periodic(n: int, neighbours: int) -> Case:
    """A neighbour list, with distances, in a unit cube that wraps around."""

    def make(rng: Generator) -> Problem:
        y, radius = rng.random((n, 3)), (neighbours / n * 3 / (4 * np.pi)) ** (1 / 3)
        cells = "vesin.NeighborList(cutoff=r, full_list=True).compute(y, np.eye(3), True, 'ijd')"
        pairs = "tree.sparse_distance_matrix(tree, r, output_type='ndarray')"
        contenders = [
            Contender(GOKERN, "len(gk.within(None, y, r, box=1).indices)"),
            Contender(VESIN, f"len({cells}[0])"),
            Contender(SCIPY, f"tree = spatial.KDTree(y, boxsize=1); len({pairs}) - len(y)"),
        ]
        tree = SCIPY.load().KDTree(y, boxsize=1)
        want = tree.count_neighbors(tree, radius) - n
        return Problem({"y": y, "r": radius}, contenders, lambda got: abs(got - want), 0, 16 * want)

    return Case(f"within periodic float64 {n}x3, about {neighbours} each", make)


def _on_sphere(places: Array) -> Array:
    latitude, longitude = places.T
    across = np.cos(latitude)
    return np.stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)], 1)


def globe(m: int, n: int) -> Case:
    """The angle from each of m places to the nearest of n."""

    def make(rng: Generator) -> Problem:
        x, y = (
            np.stack([np.arcsin(rng.uniform(-1, 1, r)), rng.uniform(-np.pi, np.pi, r)], 1)
            for r in (m, n)
        )
        chords = "kdtree.KDTree(on_sphere(y)).query(on_sphere(x))[0]"
        contenders = [
            Contender(GOKERN, "gk.nearest(x, y, 1, 'haversine').distances[:, 0]"),
            Contender(PYKDTREE, f"2 * np.arcsin({chords} / 2)", "on unit vectors"),
            Contender(
                SKLEARN, "sklearn.neighbors.BallTree(y, metric='haversine').query(x)[0].T[0]"
            ),
        ]
        rows = arrays.spread(m, _SAMPLE)
        want = SKLEARN.load().metrics.pairwise.haversine_distances(x[rows], y).min(axis=1)

        def error(angles: Array) -> float:
            return float(np.max(abs(angles[rows] - want)))

        operands = {"x": x, "y": y, "on_sphere": _on_sphere}
        return Problem(operands, contenders, error, _FLOAT64, x.nbytes + y.nbytes)

    return Case(f"nearest haversine float64 {m}x{n} k=1", make)


def _unit(rows: Array) -> Array:
    scaled: Array = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return scaled


def directions(m: int, n: int, d: int, k: int) -> Case:
    """Cosine neighbours in few dimensions, which a tree finds among unit vectors."""

    def make(rng: Generator) -> Problem:
        x, y = (arrays.values(rng, (rows, d), "float32") for rows in (m, n))
        query = "chords, indices = kdtree.KDTree(unit(y)).query(unit(x), k)"
        contenders = [
            Contender(GOKERN, "gk.nearest(x, y, k, 'cosine')"),
            Contender(PYKDTREE, f"{query}; chords**2 / 2, indices", "on unit vectors"),
        ]
        error = oracle.nearest_error(x, y, k, "cosine", {})
        operands = {"x": x, "y": y, "k": k, "unit": _unit}
        return Problem(operands, contenders, error, _FLOAT32, x.nbytes + y.nbytes)

    return Case(f"nearest cosine float32 {m}x{n}x{d} k={k}", make)


def wide_count(n: int, radius: float, *, equal: bool = False) -> Case:
    """How many others lie in a ball that holds much of a unit cube."""

    def make(rng: Generator) -> Problem:
        y = np.full((n, 3), 0.5) if equal else rng.random((n, 3))
        lengths = "spatial.KDTree(y).query_ball_point(y, r, workers=-1, return_length=True)"
        counts = "sklearn.neighbors.KDTree(y).query_radius(y, r, count_only=True)"
        contenders = [
            Contender(GOKERN, "gk.count_within(None, y, r)"),
            Contender(SCIPY, f"{lengths} - 1", "KDTree"),
            Contender(SKLEARN, f"{counts} - 1", "KDTree"),
        ]
        rows = arrays.spread(n, _SAMPLE)
        want = (SCIPY.load().distance.cdist(y[rows], y) <= radius).sum(axis=1) - 1

        def error(got: Array) -> float:
            return float(np.max(abs(got[rows] - want)))

        return Problem({"y": y, "r": radius}, contenders, error, 0, y.nbytes)

    data = "equal" if equal else "uniform"
    return Case(f"count_within float64 {n}x3 radius={radius:g} {data}", make)


def whole_ball(n: int, d: int) -> Case:
    """One query that finds every point, so that the search is a sort."""

    def make(rng: Generator) -> Problem:
        x, y = (arrays.values(rng, (rows, d), "float32") for rows in (1, n))
        ranked = "lengths = np.linalg.norm(y - x, axis=1); order = lengths.argsort()"
        contenders = [
            Contender(GOKERN, "gk.within(x, y, 100)[:2]"),
            Contender(NUMPY, f"{ranked}; lengths[order], order"),
        ]
        lengths = np.linalg.norm(y - x.astype(np.float64), axis=1)
        want = np.sort(lengths)

        def error(result: tuple[Array, Array]) -> float:
            return max(
                float(np.max(abs(got / want - 1))) for got in (result[0], lengths[result[1]])
            )

        return Problem({"x": x, "y": y}, contenders, error, _FLOAT32, y.nbytes + 12 * n)

    return Case(f"within float32 1x{n}x{d}, all found", make)


def farthest(shape: tuple[int, ...], k: int, dtype: str = "float32") -> Case:
    """k samples of each cloud."""

    def make(rng: Generator) -> Problem:
        y = arrays.values(rng, shape, dtype)
        clouds = y.reshape(-1, *shape[-2:])
        contenders = [Contender(GOKERN, "gk.farthest_points(y, k)")]
        each = "np.stack([fpsample.{} for cloud in clouds])".format
        if shape[-1] <= 8:  # the most that its trees take
            contenders += [
                Contender(FPSAMPLE, each(f"bucket_fps_kdline_sampling(cloud, k, {h}, 0)"), f"h={h}")
                for h in _FPSAMPLE_HEIGHTS
                if 2**h <= shape[-2]
            ]
        contenders.append(Contender(FPSAMPLE, each("fps_sampling(cloud, k, 0)"), "plain"))
        last = clouds[-1].astype(np.float64)

        def error(chosen: Array) -> float:
            """The most by which a sample is nearer to the earlier ones than the farthest point."""
            order = chosen.reshape(-1, k)[-1].astype(np.intp)
            least, worst = np.full(len(last), np.inf), 0.0
            for before, sample in pairwise(order[: 4 * _SAMPLE]):
                np.minimum(least, np.linalg.norm(last - last[before], axis=1), out=least)
                worst = max(worst, 1 - least[sample] / least.max())
            return worst

        return Problem({"y": y, "clouds": clouds, "k": k}, contenders, error, _FLOAT32, y.nbytes)

    return Case(f"farthest_points {dtype} {arrays.label(shape)} k={k}", make)


def clusters(n: int, d: int, eps: float) -> Case:
    def make(rng: Generator) -> Problem:
        from sklearn.cluster import DBSCAN

        import gokern.sklearn

        y = rng.random((n, d))
        operands: dict[str, Any] = {"y": y, "Ours": gokern.sklearn.DBSCAN, "Theirs": DBSCAN}
        contenders = [
            Contender(GOKERN, f"Ours({eps}).fit_predict(y)"),
            Contender(SKLEARN, f"Theirs({eps}).fit_predict(y)"),
            Contender(SKLEARN, f"Theirs({eps}, n_jobs=-1).fit_predict(y)", "n_jobs=-1"),
        ]
        want = DBSCAN(eps).fit_predict(y)
        return Problem(operands, contenders, lambda got: float(np.mean(got != want)), 0, y.nbytes)

    return Case(f"DBSCAN float64 {n}x{d} eps={eps:g} uniform", make)
