"""Searching embeddings, by queries, dimension, neighbours and data."""

from collections.abc import Iterator

from bench.case import Case
from bench.problems.embeddings import embeddings

_POINTS, _DEPTH, _K = 50_000, 384, 10


def cases() -> Iterator[Case]:
    for indexed in (False, True):
        for m in (1, 2, 4, 7, 8, 16, 24, 32, 48, 64, 100, 128, 300, 1000):
            yield embeddings(m, _POINTS, _DEPTH, _K, "cosine", indexed=indexed, skewed=True)
        yield embeddings(10_000, _POINTS // 5, _DEPTH, _K, "cosine", indexed=indexed, skewed=True)
        for m in (1, 100):
            for d in (32, 100, 1024, 4096):
                n = min(_POINTS * _DEPTH // d, 200_000)
                yield embeddings(m, n, d, _K, "dot", indexed=indexed)
            for k in (1, 100, 1000):
                yield embeddings(m, _POINTS, _DEPTH, k, "cosine", indexed=indexed)
