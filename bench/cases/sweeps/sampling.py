"""farthest_points, from tiny clouds to embeddings, and on both sides of its choice of a tree."""

from collections.abc import Iterator

from bench.case import Case
from bench.problems.geometry import farthest


def cases() -> Iterator[Case]:
    for n in (32, 256, 512, 1024, 2048, 16_384):
        yield farthest((n, 3), n // 4)
        yield farthest((65_536 // n, n, 3), n // 4)
    yield from (farthest((100_000, 3), k) for k in (8, 128, 256, 25_000))
    yield from (farthest((20_000, d), 500) for d in (1, 2, 4, 6, 7, 8, 16, 64))
    yield farthest((10_000, 768), 100)
    yield farthest((100_000, 3), 2048, "float64")
