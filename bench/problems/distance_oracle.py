"""The error of distances, on a sample of the result."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.arrays import Array, spread
from bench.libraries import SCIPY

NORMS = {"euclidean": 2, "sqeuclidean": 2, "cityblock": 1, "chebyshev": math.inf}

# These are differences from 1, so their error is taken absolutely.
_ANGLES = ("cosine", "correlation")

# The sample has about this many coordinate differences, from at most this many batch entries.
_SAMPLE_TERMS = 1 << 20
_SAMPLE_BATCHES = 4


def order(metric: str, options: dict[str, Any]) -> float | None:
    """The p of a metric that is an unweighted norm, or the square of one."""
    return None if "w" in options else options.get("p", NORMS.get(metric))


def tolerance(dtype: np.dtype[Any], metric: str, options: dict[str, Any]) -> float:
    """The bound that gokern promises, and a looser one where it promises none."""
    bound = 1e-5 if dtype == np.float32 else 1e-12
    if metric == "sqeuclidean":
        return 2 * bound
    return bound if metric in _ANGLES or (order(metric, options) or 0) >= 1 else 20 * bound


def _distances(x: Array, y: Array, metric: str, options: dict[str, Any]) -> Array:
    """Norms from their definition, in a wider type; any other metric from SciPy, in float64."""
    p = order(metric, options)
    if p is None:
        if x.dtype != bool:
            x, y = x.astype(np.float64), y.astype(np.float64)
        return np.asarray(SCIPY.load().distance.cdist(x, y, metric, **options))
    wide = np.longdouble if x.dtype == np.float64 and p in NORMS.values() else np.float64
    lengths: Array = np.linalg.norm(x.astype(wide)[:, None] - y.astype(wide), p, axis=-1)
    return lengths**2 if metric == "sqeuclidean" else lengths


def _with_estimates(x: Array, y: Array, metric: str, options: dict[str, Any]) -> dict[str, Any]:
    """Estimate V or VI from all of the rows: SciPy would see only the sample."""
    if metric == "seuclidean" and "V" not in options:
        return {"V": np.var(np.vstack([x, y]), axis=0, ddof=1, dtype=np.float64)}
    if metric == "mahalanobis" and "VI" not in options:
        return {"VI": np.linalg.inv(np.cov(np.vstack([x, y]).T))}
    return options


def _largest_error(got: Array, expected: Array, metric: str) -> float:
    """Anything but 0 for a distance of 0 is infinitely wrong, as is NaN for a number."""
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = np.abs(got - expected) / (1 if metric in _ANGLES else np.abs(expected))
    return float(np.max(np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))))


def _stack(a: Any) -> Array:
    """An array of matrices, with exactly one leading axis."""
    return np.asarray(a).reshape(-1, *np.shape(a)[-2:])


def cdist_error(x: Array, y: Array, metric: str, options: dict[str, Any]) -> Callable[[Any], float]:
    shape = (*x.shape[:-1], y.shape[-2])
    xs, ys = _stack(x), _stack(y)
    (batch, m, d), n = xs.shape, ys.shape[1]
    batches = spread(batch, _SAMPLE_BATCHES)
    pairs = _SAMPLE_TERMS // (max(d, 8) * len(batches))
    rows = spread(m, max(math.isqrt(pairs), pairs // n))
    columns = spread(n, pairs // len(rows))
    options = _with_estimates(x, y, metric, options)
    expected = np.stack([_distances(xs[i, rows], ys[i, columns], metric, options) for i in batches])

    def error(result: Any) -> float:
        result = np.asarray(result)
        if result.shape != shape:
            return math.inf
        return _largest_error(_stack(result)[np.ix_(batches, rows, columns)], expected, metric)

    return error


def nearest_error(
    x: Array, y: Array, k: int, metric: str, options: dict[str, Any]
) -> Callable[[Any], float]:
    """Both the distances reported and those of the points named must be the k least."""
    shape = (*x.shape[:-1], k)
    xs, ys = _stack(x), _stack(y)
    batches = spread(len(xs), _SAMPLE_BATCHES)
    rows = spread(xs.shape[1], _SAMPLE_TERMS // (ys[0].size * len(batches)))
    distances = np.stack([_distances(xs[i, rows], ys[i], metric, options) for i in batches])
    expected = np.sort(np.partition(distances, k - 1)[..., :k])

    def error(result: Any) -> float:
        if any(np.shape(field) != shape for field in result):
            return math.inf
        reported, indices = (_stack(field)[np.ix_(batches, rows)] for field in result)
        if indices.min() < 0 or indices.max() >= ys.shape[1]:
            return math.inf
        named = np.take_along_axis(distances, indices, -1)
        return max(_largest_error(got, expected, metric) for got in (reported, named))

    return error
