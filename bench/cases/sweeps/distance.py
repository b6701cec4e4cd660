"""Distances by metric, dimension, shape and data."""

import math
from collections.abc import Iterator

from bench.case import Case
from bench.problems.distance import cdist, nearest

_FLOATS = ("float32", "float64")

_REAL_METRICS = (
    *("euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "cosine", "correlation"),
    *("seuclidean", "mahalanobis", "hamming", "canberra", "braycurtis", "jensenshannon"),
)
_BOOLEAN_METRICS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")

_DIMENSIONS = (1, 2, 3, 4, 5, 8, 13, 16, 24, 32, 48, 64, 100, 128, 256, 768, 1024, 4096)

# One query against millions, millions against a handful, and their milder forms.
_LOPSIDED = ((1, 2_000_000, 3), (1, 1_000_000, 16), (5, 1_000_000, 3), (1, 20_000, 768))

_BATCHES = ((10_000, 4, 4, 3), (2000, 20, 20, 3), (500, 32, 32, 64), (16, 256, 256, 16))


def _side(d: int) -> int:
    """The m and n at which SciPy needs no more than a tenth of a second or so."""
    return min(1000, math.isqrt(2**27 // d))


def _metrics() -> Iterator[Case]:
    for metric in _REAL_METRICS:
        p = 3 if metric == "minkowski" else None
        data = "positive" if metric == "jensenshannon" else "normal"
        for dtype in _FLOATS:
            yield cdist(dtype, 100, 100, 3, metric, p=p, data=data)
            yield cdist(dtype, 200, 200, 64, metric, p=p, data=data)
    for metric in (*_BOOLEAN_METRICS, "hamming"):
        yield cdist("bool", 100, 100, 16, metric)
        yield cdist("bool", 150, 150, 512, metric)
        yield cdist("float64", 100, 100, 32, metric, data="binary")
    for order in (0.5, 1.5, 4, 50):
        yield from (cdist(dtype, 150, 150, 32, "minkowski", p=order) for dtype in _FLOATS)
    for metric in ("euclidean", "cityblock", "chebyshev", "cosine", "correlation", "canberra"):
        yield cdist("float64", 100, 100, 32, metric, given="w")
    yield cdist("float64", 150, 150, 32, "minkowski", p=3, given="w")
    yield from (cdist("bool", 200, 200, 64, metric, given="w") for metric in ("hamming", "jaccard"))
    yield cdist("float64", 200, 200, 32, "seuclidean", given="V")
    yield cdist("float64", 200, 200, 32, "mahalanobis", given="VI")
    for metric in ("cityblock", "cosine"):
        yield cdist("float32", 300, 300, 1024, metric)
        yield cdist("float32", 1, 100_000, 64, metric)


def _euclidean() -> Iterator[Case]:
    yield from (cdist("float32", _side(d), _side(d), d) for d in _DIMENSIONS)
    yield from (cdist("float64", _side(d), _side(d), d) for d in (*_DIMENSIONS[::2], 4096))
    for data in ("offset", "clustered"):
        for dtype in _FLOATS:
            yield from (cdist(dtype, _side(d), _side(d), d, data=data) for d in (3, 32, 128, 1024))
        for metric in ("sqeuclidean", "cosine"):
            yield cdist("float32", 500, 500, 128, metric, data=data)
    for few, many, d in (*_LOPSIDED, (8, 50_000, 128)):
        yield cdist("float32", few, many, d)
        yield cdist("float32", many, few, d)
    yield cdist("float64", 1, 2_000_000, 3)
    yield cdist("float64", 1_000_000, 5, 3)
    for dtype in _FLOATS:
        for m, n, d in ((1, 1, 3), (5, 5, 2), (20, 20, 3), (20, 20, 128), (1, 1000, 8)):
            yield cdist(dtype, m, n, d)
        yield from (cdist(dtype, m, n, d, batch=(batch,)) for batch, m, n, d in _BATCHES)
    for dtype in ("uint8", "int32", "float16", "bfloat16"):
        yield cdist(dtype, 500, 500, 64)
    for layout in ("fortran", "stepped", "cropped"):
        yield cdist("float32", 500, 500, 64, layout=layout)


def _nearest() -> Iterator[Case]:
    for d in (1, 2, 3, 8, 16, 32, 64, 128, 768, 4096):
        n = min(8000, 2**20 // d)
        yield from (nearest("float32", 500, n, d, k=k) for k in (1, 10))
    for d in (3, 64):
        yield from (nearest("float32", 300, 4000, d, k=k) for k in (2, 32, 100, 1000, 4000))
        yield from (nearest("float64", 500, 4000, d, k=k) for k in (1, 10))
    for data in ("offset", "clustered"):
        for d in (3, 128):
            yield from (nearest("float32", 500, 4000, d, k=k, data=data) for k in (1, 10))
    for few, many, d in _LOPSIDED[1:]:
        yield nearest("float32", few, many, d, k=10)
    yield nearest("float32", 1, 2_000_000, 3, k=1)
    yield nearest("float32", 1_000_000, 8, 3, k=1)
    yield nearest("float32", 50_000, 64, 32, k=1)
    yield nearest("float64", 20, 20, 3, k=1)
    for batch, m, n, d in _BATCHES:
        yield from (nearest("float32", m, n, d, k=k, batch=(batch,)) for k in (1, 4))
    for metric in ("sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation", "canberra"):
        yield nearest("float32", 200, 2000, 64, metric, k=5)
    yield nearest("float32", 100, 1000, 32, "minkowski", p=3, k=5)
    for metric in ("hamming", "jaccard"):
        yield nearest("bool", 100, 2000, 256, metric, k=5)


def _clouds() -> Iterator[Case]:
    """Both sides of each size at which a tree takes over."""
    for n in (100, 1000, 10_000, 100_000, 1_000_000):
        for m in sorted({200, min(n, 100_000)} - {100}):
            yield from (nearest("float32", m, n, 3, k=k) for k in (1, 8))
    yield nearest("float32", 100_000, 10_000_000, 3, k=1)
    yield from (nearest("float32", 20_000, 20_000, d, k=4) for d in (1, 2, 4, 6, 8, 12, 16))
    yield from (nearest("float64", 20_000, 20_000, 3, k=k) for k in (1, 30, 100))
    for data in ("scan", "grid", "clustered", "offset"):
        yield nearest("float32", 20_000, 100_000, 3, k=8, data=data)


def cases() -> Iterator[Case]:
    for family in (_metrics, _euclidean, _nearest, _clouds):
        yield from family()
