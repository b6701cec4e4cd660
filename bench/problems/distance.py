"""cdist and nearest: m rows against n rows of d coordinates, named m x n x d."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import LAYOUTS, Array, Shape
from bench.case import Case, Contender, Floor, Problem
from bench.libraries import FAISS, GOKERN, PYKDTREE, PYTORCH, SCIPY, SKLEARN
from bench.problems import distance_oracle as oracle
from bench.problems import name
from bench.problems.search import as_rows

_OFFSET = 1000
_CLUSTERS = 8
_CLUSTER_RADIUS = 1e-3

# From this many pairs on, every metric should be twice as fast as SciPy's.
_SCIPY_FLOOR_PAIRS = 100 * 100

# Peers that are known to be hopeless beyond these sizes are spared even their one run.
_LOW_DIMENSIONS = 8  # for a k-d tree, and for PyTorch's direct differences
_SCIPY_SEARCH_TERMS = 2e8
_BRUTE_FORCE_PAIRS = 1e8  # where a tree competes

_FAISS_METRICS = {
    "euclidean": "L2",
    "sqeuclidean": "L2",
    "cityblock": "L1",
    "chebyshev": "Linf",
    "canberra": "Canberra",
    "braycurtis": "BrayCurtis",
}

# scikit-learn hands the other metrics to SciPy.
_SKLEARN_DISTANCES = {
    "euclidean": "euclidean_distances(x, y)",
    "sqeuclidean": "euclidean_distances(x, y, squared=True)",
    "cityblock": "manhattan_distances(x, y)",
    "cosine": "cosine_distances(x, y)",
}

_ARGUMENTS: dict[str, Callable[[Generator, int], Array]] = {
    "w": lambda rng, d: rng.uniform(0.5, 2, d),
    "V": lambda rng, d: rng.uniform(0.5, 2, d),
    "VI": lambda rng, d: np.cov(rng.standard_normal((d, 4 * d))),
}


def _points(rng: Generator, dtype: str, data: str, *shapes: Shape) -> Iterator[Array]:
    """Sets of points of a kind of data. Clustered sets share their centres."""
    centres = rng.standard_normal((_CLUSTERS, shapes[0][-1]))
    for shape in shapes:
        points = (
            arrays.mask(rng, shape, 50) if dtype == "bool" else arrays.values(rng, shape, dtype)
        )
        if data == "offset":
            points += _OFFSET
        elif data == "clustered":
            points *= _CLUSTER_RADIUS
            points += centres[rng.integers(_CLUSTERS, size=shape[:-1])]
        elif data == "grid":
            points = np.round(8 * points)
        elif data == "scan":  # a surface, line by line
            points[..., -1] = np.sin(points[..., 0])
            points = points[np.lexsort(points.round(1).T[::-1])]
        elif data == "positive":
            points = np.abs(points)
        elif data == "binary":
            points = (points > 0).astype(points.dtype)
        elif data != "normal":
            raise ValueError(f"unknown kind of data: {data}")
        yield points


def _result_dtype(x: Array) -> np.dtype[Any]:
    return np.dtype(np.float32 if "float" in x.dtype.name and x.itemsize <= 4 else np.float64)


def _arguments(metric: str, options: dict[str, Any]) -> str:
    """What follows the arrays in a call. The default metric is left out, as a user would."""
    named = "" if metric == "euclidean" else f", metric={metric!r}"
    return named + "".join(f", {key}={key}" for key in options)


def _torch_cdist(x: Array, metric: str, options: dict[str, Any], extra: str = "") -> str | None:
    """PyTorch takes float32 and float64 alone on a CPU, so a user converts the rest."""
    p = oracle.order(metric, options)
    if p is None:
        return None
    cast = "" if x.dtype == _result_dtype(x) else f".to(torch.{_result_dtype(x)})"
    order = "" if p == 2 else ", torch.inf" if p == math.inf else f", {float(p)}"
    square = ".square_()" if metric == "sqeuclidean" else ""
    return f"torch.cdist(x{cast}, y{cast}{order}{extra}){square}"


def _faiss_metric(x: Array, metric: str, options: dict[str, Any]) -> str | None:
    """faiss computes in float32, so it is no peer where the result is float64."""
    if options or x.ndim > 2 or _result_dtype(x) != np.float32 or metric not in _FAISS_METRICS:
        return None
    return f"faiss.METRIC_{_FAISS_METRICS[metric]}"


def _cdist_contenders(x: Array, metric: str, options: dict[str, Any]) -> Iterator[Contender]:
    rest = _arguments(metric, options)
    yield Contender(GOKERN, f"gk.cdist(x, y{rest})")
    if x.ndim == 2:
        yield Contender(SCIPY, f"spatial.distance.cdist(x, y{rest})")
    else:
        yield Contender(SCIPY, f"[spatial.distance.cdist(u, v{rest}) for u, v in zip(x, y)]")
    if code := _torch_cdist(x, metric, options):
        yield Contender(PYTORCH, code)
    direct = _torch_cdist(x, metric, options, ", compute_mode='donot_use_mm_for_euclid_dist'")
    if direct and metric == "euclidean" and x.shape[-1] <= _LOW_DIMENSIONS:
        yield Contender(PYTORCH, direct, "direct")
    if x.ndim == 2 and not options and metric in _SKLEARN_DISTANCES:
        yield Contender(SKLEARN, f"sklearn.metrics.pairwise.{_SKLEARN_DISTANCES[metric]}")
    if constant := _faiss_metric(x, metric, options):
        root = "; np.sqrt(out.clip(0, out=out), out=out)" if metric == "euclidean" else "; out"
        yield Contender(FAISS, f"out = faiss.pairwise_distances(x, y, {constant}){root}")


def _nearest_contenders(
    x: Array, y: Array, k: int, metric: str, options: dict[str, Any]
) -> Iterator[Contender]:
    rest = _arguments(metric, options)
    yield Contender(GOKERN, f"gk.nearest(x, y, k{rest})")
    if metric == "euclidean" and x.ndim == 2 and x.shape[-1] <= _LOW_DIMENSIONS and len(x) > 100:
        yield Contender(PYKDTREE, "kdtree.KDTree(y).query(x, k)", finish=as_rows)
        yield Contender(SCIPY, "spatial.KDTree(y).query(x, k, workers=-1)", "KDTree", as_rows)
        if len(x) * len(y) > _BRUTE_FORCE_PAIRS:
            return
    if code := _torch_cdist(x, metric, options):
        select = "min(-1, keepdim=True)" if k == 1 else "topk(k, largest=False)"
        yield Contender(PYTORCH, f"{code}.{select}")
    if x.ndim > 2:
        return
    if constant := _faiss_metric(x, metric, options):
        root = "np.sqrt(out.clip(0))" if metric == "euclidean" else "out"
        yield Contender(FAISS, f"out, at = faiss.knn(x, y, k, {constant}); {root}, at")
    search = f"sklearn.neighbors.NearestNeighbors(n_neighbors=k, algorithm='brute'{rest})"
    yield Contender(SKLEARN, f"{search}.fit(y).kneighbors(x)")
    if len(x) * y.size <= _SCIPY_SEARCH_TERMS:
        select = "argmin(1, keepdims=True)" if k == 1 else "argpartition(k - 1)[:, :k]"
        code = f"out = spatial.distance.cdist(x, y{rest}); at = out.{select}"
        yield Contender(SCIPY, f"{code}; np.take_along_axis(out, at, 1), at", finish=as_rows)


def _name(
    operation: str, metric: str, p: float | None, dtype: str, batch: Shape, *sizes: int
) -> str:
    stacked = bool(batch) and f"batch={arrays.label(batch)}"
    return name(
        operation, metric, p is not None and f"p={p:g}", dtype, arrays.label(sizes), stacked
    )


def cdist(
    dtype: str,
    m: int,
    n: int,
    d: int,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    given: str = "",
    batch: Shape = (),
    data: str = "normal",
    layout: str = "C",
) -> Case:
    """`given` names the argument to pass, if any: w, V or VI."""

    def make(rng: Generator) -> Problem:
        x, y = map(LAYOUTS[layout], _points(rng, dtype, data, (*batch, m, d), (*batch, n, d)))
        options: dict[str, Any] = {} if p is None else {"p": p}
        if given:
            options[given] = _ARGUMENTS[given](rng, d)
        result, pairs = _result_dtype(x), math.prod(batch) * m * n
        return Problem(
            {"x": x, "y": y, **options},
            list(_cdist_contenders(x, metric, options)),
            oracle.cdist_error(x, y, metric, options),
            oracle.tolerance(result, metric, options),
            traffic=x.nbytes + y.nbytes + pairs * result.itemsize,
            flops=0 if dtype == "bool" else 2 * pairs * d,
            lane_bytes=result.itemsize,
        )

    title = _name("cdist", metric, p, dtype, batch, m, n, d)
    title = name(
        title, given and f"with-{given}", data != "normal" and data, layout != "C" and layout
    )
    floors = [Floor(1), Floor(2, SCIPY)] if m * n >= _SCIPY_FLOOR_PAIRS else [Floor(1)]
    return Case(title, make, floors)


def nearest(
    dtype: str,
    m: int,
    n: int,
    d: int,
    metric: str = "euclidean",
    *,
    k: int,
    p: float | None = None,
    batch: Shape = (),
    data: str = "normal",
    layout: str = "C",
) -> Case:
    def make(rng: Generator) -> Problem:
        x, y = map(LAYOUTS[layout], _points(rng, dtype, data, (*batch, m, d), (*batch, n, d)))
        options: dict[str, Any] = {} if p is None else {"p": p}
        result, queries = _result_dtype(x), math.prod(batch) * m
        return Problem(
            {"x": x, "y": y, "k": k, **options},
            list(_nearest_contenders(x, y, k, metric, options)),
            oracle.nearest_error(x, y, k, metric, options),
            oracle.tolerance(result, metric, options),
            traffic=x.nbytes + y.nbytes + queries * k * (result.itemsize + 8),
            flops=0 if dtype == "bool" else 2 * queries * n * d,
            lane_bytes=result.itemsize,
        )

    title = _name("nearest", metric, p, dtype, batch, m, n, d)
    return Case(name(title, f"k={k}", data != "normal" and data, layout != "C" and layout), make)
