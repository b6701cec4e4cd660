"""nearest: the best k of each block of points, and a tree that merges them.

A kernel picks its method by the shapes, so two blocks can round the distance to one and the same
point differently. Candidates are therefore measured again, all in one way, before they meet.
"""

import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gokern import _core
from gokern._dask import chunking, distances, graph
from gokern._dask.graph import Call, Lazy, Operand
from gokern._dask.kernels import Kernels
from gokern._fallback import Metric
from gokern._types import Array, Neighbors

# A block is asked for this many more than k, which settles nearly all queries unless points tie.
# For the others it is asked again, for so many times more.
_SPARE = 4
_WIDENING = 8

# The size of a temporary array: enough to hide the Python around it.
_ELEMENTS_PER_STEP = 1 << 20


def nearest(
    call: Call, queries: Lazy, points: Lazy, k: int, metric: Metric, p: float | None
) -> Neighbors[Lazy]:
    k = operator.index(k)
    operands = {
        "queries": chunking.stack(queries, "m", "d"),
        "points": chunking.stack(points, "n", "d"),
    }
    chunking.check(call, operands, max(k, 1), k=k, metric=metric, p=p)
    if by_kernels := distances.has_kernel(metric, queries, points):
        like = _core.nearest(graph.sample(queries), graph.sample(points)).distances
    else:
        like = distances.sample(queries, points, {"metric": metric, "p": p}, {})

    chunks = distances.chunks_of_rows(operands)
    aligned = chunking.align(call, operands, chunks)
    kernels = Kernels(chunking.count(chunks.values()))
    rows = chunking.batch_of(chunks) | {"m": chunks["m"]}
    if len(chunks["n"]) == 1:
        kernel = kernels.bind("nearest", k=k, metric=metric, p=p)
        pairs = graph.blockwise(call, "block", kernel, aligned, rows, like)
    else:
        if squared := by_kernels and _core.describe_metric(str(metric), p)[0] == "euclidean":
            metric, p = "sqeuclidean", None
        search = _Search(kernels, k, metric, p, squared, remeasured=by_kernels)
        parts = graph.blockwise(
            call, "block", search.find, aligned, rows | {"n": chunks["n"]}, like
        )
        pairs = graph.reduce(call, parts, search.merge, like, search.finish)

    def field(name: str, like: Array) -> Lazy:
        pick = operator.attrgetter(name)
        return graph.blockwise(
            call, name, pick, [Operand(pairs, [*rows])], rows | {"k": (k,)}, like
        )

    return Neighbors(field("distances", like), field("indices", like.astype(np.int64)))


class _Candidates(NamedTuple):
    """Each query's best among consecutive points. Equal scores are in order of index."""

    scores: Array
    indices: Array  # from the first of the points, so that no task needs to know where that is
    points: int


@dataclass(frozen=True)
class _Search:
    """The tasks of a search."""

    kernels: Kernels
    k: int
    metric: Metric
    p: float | None
    squared: bool  # the kernels rank by squares, which can differ where their roots do not
    remeasured: bool

    def find(self, queries: Array, points: Array) -> _Candidates:
        count, options = points.shape[-2], {"metric": self.metric, "p": self.p}
        if count == 0:
            scores = self.kernels.run("cdist", queries, points, **options)
            indices = scores.astype(np.int64)
        elif self.remeasured:
            scores, indices = self._settle(queries, points, self.k + _SPARE)
        else:
            k = min(self.k, count)
            scores, indices = self.kernels.run("nearest", queries, points, k, **options)
        return _Candidates(scores, indices, count)

    def _settle(self, queries: Array, points: Array, width: int) -> tuple[Array, Array]:
        """Return the best k by `_measure`, which sees the best `width` by the kernel, or more."""
        width = min(width, points.shape[-2])
        scores, indices = self.kernels.run("nearest", queries, points, width, self.metric, p=self.p)
        horizon = scores[..., -1].copy()
        indices.sort(axis=-1)
        self._measure(queries, points, indices, scores)
        scores, indices = self._best(scores, indices)
        if width < points.shape[-2]:
            # A point that the kernel left out may yet belong, if it is within rounding error.
            doubts = self._may_precede(horizon, scores[..., -1])
            doubtful = np.flatnonzero(doubts.any(axis=tuple(range(doubts.ndim - 1))))
            width *= _WIDENING
            step = max(_ELEMENTS_PER_STEP // max(math.prod(doubts.shape[:-1]) * width, 1), 1)
            for start in range(0, len(doubtful), step):
                rows = np.s_[..., doubtful[start : start + step], :]
                scores[rows], indices[rows] = self._settle(queries[rows], points, width)
        return scores, indices

    def _may_precede(self, a: Array, b: Array) -> Array:
        """Two measurements of one distance can be twice the kernels' bound apart."""
        _, _, absolute, error32, error64 = _core.describe_metric(str(self.metric), self.p)
        error = error32 if b.dtype == np.float32 else error64
        with np.errstate(all="ignore"):
            return np.less(a, b + 2 * error * (1 if absolute else abs(b)))

    def _measure(self, queries: Array, points: Array, indices: Array, scores: Array) -> None:
        """Make each pair a contiguous 1 x 1 problem, whatever its block's shape and layout."""
        *batch, m, k = indices.shape
        d = points.shape[-1]
        queries = np.broadcast_to(queries, (*batch, m, d))
        points = np.broadcast_to(points, (*batch, *points.shape[-2:]))
        ranges = [np.arange(n, like=indices) for n in batch]
        matrices = [index[..., None, None] for index in np.ix_(*ranges)]
        step = max(_ELEMENTS_PER_STEP // max(math.prod(batch) * k * d, 1), 1)
        for start in range(0, m, step):
            rows = np.s_[..., start : start + step, :]
            chosen = points[(*matrices, indices[rows])]
            asked = np.broadcast_to(queries[rows][..., None, :], chosen.shape)
            pairs = (np.ascontiguousarray(x, like=x)[..., None, :] for x in (asked, chosen))
            scores[rows] = self.kernels.run("cdist", *pairs, metric=self.metric, p=self.p)[
                ..., 0, 0
            ]

    def merge(self, *parts: _Candidates) -> _Candidates:
        shifted, count = [], 0
        for part in parts:
            shifted.append(part.indices + count)
            count += part.points
        scores = np.concatenate([part.scores for part in parts], axis=-1)
        return _Candidates(*self._best(scores, np.concatenate(shifted, axis=-1)), count)

    def _best(self, scores: Array, indices: Array) -> tuple[Array, Array]:
        order = np.argsort(scores, axis=-1, kind="stable")[..., : self.k]  # NaN sorts last
        return np.take_along_axis(scores, order, -1), np.take_along_axis(indices, order, -1)

    def finish(self, best: _Candidates) -> Neighbors[Array]:
        # The number of points may be known only now, and with it whether k is too large.
        _core.plan("nearest", None, np.empty((0, 0)), np.empty((best.points, 0)), self.k)
        return Neighbors(np.sqrt(best.scores) if self.squared else best.scores, best.indices)
