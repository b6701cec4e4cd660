"""A hunt for cliffs: random shapes, dtypes, layouts and distributions for each operation.

A case's name says all that was drawn, and its data follows from its name.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from bench.arrays import LAYOUTS, Shape
from bench.case import Case
from bench.problems import distance, embeddings, geometry, index, labels, linalg, matmul, selection

_DRAWS = 12  # of each kind

_T = TypeVar("_T")

_FLOATS = ("float32", "float64")
_ELEMENTS = (*_FLOATS, "bool", "uint8", "int16", "int32", "int64", "float16", "complex64")
_LABELS = ("uint8", "int16", "int32", "int64")
_ORDERS = ("random", "sorted", "skewed", "patches")
_PERCENTS = (0.1, 1, 10, 50, 90, 100)
_CLOUDS = ("normal", "normal", "offset", "clustered", "grid")
_METRICS = (*["euclidean"] * 4, "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")
_FACTORISATIONS = ("solve", "inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh")


def _pick(rng: Generator, choices: Sequence[_T]) -> _T:
    return choices[int(rng.integers(len(choices)))]


def _size(rng: Generator, least: float, most: float) -> int:
    """Each order of magnitude is as likely as another."""
    return round(math.exp(rng.uniform(math.log(least), math.log(max(least, most)))))


def _shape(rng: Generator, elements: float, rank: int) -> Shape:
    return tuple(round(elements**share) for share in rng.dirichlet(np.ones(rank)))


def _layout(rng: Generator, rank: int = 2) -> str:
    """C order half of the time."""
    others = [layout for layout in LAYOUTS if rank > 1 or layout not in ("transposed", "broadcast")]
    return _pick(rng, others) if rng.random() < 0.5 else "C"


def _cloud_layout(rng: Generator) -> str:
    return _pick(rng, ("C", "C", "C", "fortran", "stepped", "cropped"))


def _array(rng: Generator) -> tuple[str, Shape, float]:
    shape = _shape(rng, _size(rng, 1e3, 1e7), _size(rng, 1, 4))
    return _pick(rng, _ELEMENTS), shape, _pick(rng, _PERCENTS)


def _run_of_axes(rng: Generator, shape: Shape) -> Shape:
    first, last = sorted(rng.integers(len(shape), size=2))
    return tuple(range(first, last + 1))


def _count(rng: Generator) -> Case:
    dtype, shape, percent = _array(rng)
    axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.5)
    layout = _layout(rng, len(shape))
    return selection.count_nonzero(dtype, shape, percent, axis=axes or None, layout=layout)


def _find(rng: Generator) -> Case:
    dtype, shape, percent = _array(rng)
    function = _pick(rng, ("nonzero", "argwhere", "flatnonzero"))
    layout = _layout(rng, len(shape))
    return selection.nonzero(dtype, shape, percent, function=function, layout=layout)


def _mask(rng: Generator) -> Case:
    dtype, shape, percent = _array(rng)
    axes, layout = _run_of_axes(rng, shape), _layout(rng, len(shape))
    return selection.boolean_mask(dtype, shape, percent, axes=axes, layout=layout)


def _scatter(rng: Generator) -> Case:
    dtype, shape, percent = _array(rng)
    return selection.boolean_scatter(dtype, shape, percent, axes=_run_of_axes(rng, shape))


def _pairs(rng: Generator, most_pairs: float, most_terms: float) -> tuple[int, int, int]:
    """m, n and d, with neither side of more than 10^7 coordinates."""
    d = _size(rng, 2, 1024)
    m, n = _shape(rng, _size(rng, 1e3, min(most_pairs, most_terms / d)), 2)
    return min(m, 10**7 // d), min(n, 10**7 // d), d


def _cdist(rng: Generator) -> Case:
    dtype, sizes, metric = _pick(rng, _FLOATS), _pairs(rng, 4e6, 1e8), _pick(rng, _METRICS)
    data = _pick(rng, _CLOUDS[:-1])  # a grid has rows of zeros, which have no angle
    return distance.cdist(dtype, *sizes, metric, data=data, layout=_cloud_layout(rng))


def _nearest(rng: Generator) -> Case:
    dtype, (m, n, d), metric = _pick(rng, _FLOATS), _pairs(rng, 3e7, 1e9), _pick(rng, _METRICS)
    k, data = _size(rng, 1, min(n, 100)), _pick(rng, _CLOUDS[:-1])
    return distance.nearest(dtype, m, n, d, metric, k=k, data=data, layout=_cloud_layout(rng))


def _cloud(rng: Generator) -> Case:
    dtype, d = _pick(rng, _FLOATS), _size(rng, 1, 8)
    m, n = _size(rng, 200, 3e5 / d**2), _size(rng, 200, 1e6 / d)
    k, data = _size(rng, 1, 64), _pick(rng, _CLOUDS)
    return distance.nearest(dtype, m, n, d, k=k, data=data, layout=_cloud_layout(rng))


def _embeddings(rng: Generator) -> Case:
    d = _size(rng, 32, 2048)
    n = _size(rng, 1e3, 3e7 / d)
    m, k, metric = _size(rng, 1, 300), _size(rng, 1, 300), _pick(rng, ("cosine", "dot"))
    indexed, skewed = _pick(rng, (False, True)), _pick(rng, (False, True))
    return embeddings.embeddings(m, n, d, k, metric, indexed=indexed, skewed=skewed)


def _filtered(rng: Generator) -> Case:
    d, percent = _size(rng, 32, 1024), _pick(rng, _PERCENTS[1:])
    return index.filtered(_size(rng, 1, 200), _size(rng, 1e4, 3e7 / d), d, 10, percent)


def _periodic(rng: Generator) -> Case:
    neighbours = _size(rng, 2, 300)
    return geometry.periodic(_size(rng, 1e3, 2e6 / (neighbours + 10)), neighbours)


def _farthest(rng: Generator) -> Case:
    n = _size(rng, 100, 1e5)
    shape = (_size(rng, 1, min(64, 1e5 / n)), n, _size(rng, 2, 8))
    return geometry.farthest(shape, _size(rng, 8, min(n, 2000)), _pick(rng, _FLOATS))


def _bincount(rng: Generator) -> Case:
    dtype, order = _pick(rng, _LABELS), _pick(rng, _ORDERS)
    shape = _shape(rng, _size(rng, 1e3, 1e7), _size(rng, 1, 3))
    classes = _size(rng, 2, min(np.iinfo(dtype).max, 1e6))
    if len(shape) > 1 and shape[0] * classes < 1e6 and rng.random() < 0.5:
        return labels.areas(dtype, shape, classes, order)
    return labels.counts(dtype, shape, classes, order, layout=_layout(rng, len(shape)))


def _sums(rng: Generator) -> Case:
    columns = _size(rng, 1, 300)
    n, order = _size(rng, 1e3, 1e7 / columns), _pick(rng, _ORDERS)
    dtype, classes = _pick(rng, _FLOATS), _size(rng, 2, n / 10)
    return labels.sums(dtype, n, columns, classes, order, layout=_cloud_layout(rng))


def _product(rng: Generator) -> Case:
    dtype = _pick(rng, (*_FLOATS, *_FLOATS, "int32", "int64", "complex64", "complex128"))
    m, k, n = (_size(rng, 1, 200) for _ in range(3))
    batch = _size(rng, 1, min(1e8 / (m * k * n), 4e6 / (m * k + k * n + m * n)))
    return matmul.stacks(dtype, batch, m, k, n, layouts=(_layout(rng), _layout(rng)))


def _factorisation(rng: Generator) -> Case:
    function, dtype, n = _pick(rng, _FACTORISATIONS), _pick(rng, _FLOATS), _size(rng, 2, 16)
    k = _size(rng, 1, 8) if function == "solve" else 1
    layout = _pick(rng, ("C", "C", "fortran", "transposed", "cropped"))
    return linalg.matrices(function, dtype, _size(rng, 1, 3e5 / n**2), n, k=k, layout=layout)


_KINDS: Sequence[Callable[[Generator], Case]] = (
    *(_count, _find, _mask, _scatter, _cdist, _nearest, _cloud, _embeddings, _filtered),
    *(_periodic, _farthest, _bincount, _sums, _product, _factorisation),
)


def cases(seed: int) -> list[Case]:
    """In order of operation, so that the runner can take like ones together."""
    rng = np.random.default_rng(seed)
    drawn = {case.name: case for kind in _KINDS for case in (kind(rng) for _ in range(_DRAWS))}
    return sorted(drawn.values(), key=lambda case: case.operation)
