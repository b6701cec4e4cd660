"""nearest and count_within: a search of each block of points, and a tree that merges them.

A pair has one score whatever the block that holds it, so the results are those in memory.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from gokern import _core
from gokern._fallbacks.distances import keep_within
from gokern._libraries.dask import chunking, distances, graph
from gokern._libraries.dask.graph import Call, Chunks, Lazy, Operand
from gokern._libraries.dask.kernels import Kernels
from gokern._operations.checks import check_radius
from gokern._types import Arguments, Array, Metric, Neighbors


def nearest(
    call: Call,
    queries: Lazy | None,
    points: Lazy,
    k: int,
    metric: Metric,
    p: float | None,
    dtype: Any,
    radius: float | None,
    packed: bool,
) -> Neighbors[Lazy]:
    k, radius = operator.index(k), None if radius is None else float(radius)
    options = {"metric": metric, "p": p, "dtype": dtype, "packed": bool(packed)}
    grid = _Grid(call, queries, points, {}, max(k, 1) + 1, k=k, radius=radius, **options)
    arrays = (points if queries is None else queries, points)
    like = _sample(call, queries, points, options)
    if len(grid.columns) == 1 and queries is not None:
        kernel = grid.kernels.bind("nearest", k=k, radius=radius, **options)
        pairs = graph.blockwise(call, "block", kernel, grid.operands, grid.rows, like)
    else:
        by_kernels = distances.has_kernel(metric, *arrays)
        scoring = _scoring(options, like.dtype, points.shape[-1]) if by_kernels else {}
        search = _Search(grid.kernels, k, radius, queries is None, options, scoring, like.dtype)
        parts = grid.map(search.find, like)
        pairs = graph.reduce(call, parts, search.merge, like, search.finish)

    def field(name: str, like: Array) -> Lazy:
        pick, whole = operator.attrgetter(name), Operand(pairs, [*grid.rows])
        return graph.blockwise(call, name, pick, [whole], grid.rows | {"k": (k,)}, like)

    return Neighbors(field("distances", like), field("indices", like.astype(np.int64)))


def count_within(
    call: Call,
    queries: Lazy | None,
    points: Lazy,
    radius: Lazy,
    metric: Metric,
    p: float | None,
    dtype: Any,
    packed: bool,
) -> Lazy:
    options = {"metric": metric, "p": p, "dtype": dtype, "packed": bool(packed)}
    grid = _Grid(call, queries, points, {"radius": chunking.stack(radius, "m")}, 1, **options)
    _sample(call, queries, points, options)
    if "radius" in call.in_memory:
        check_radius(call.name, call.in_memory["radius"], metric)
    like = graph.plain_sample(points, np.int64)
    parts = grid.map(grid.kernels.bind("count_within", **options), like)
    return graph.reduce(call, parts, _total, like)


class _Grid:
    """The checked and aligned operands of a search, which has a task for each pair of blocks."""

    def __init__(
        self,
        call: Call,
        queries: Lazy | None,
        points: Lazy,
        others: dict[str, Operand],
        guess: int,
        **options: Any,
    ) -> None:
        self._call, self._of_self = call, queries is None
        if queries is None:
            operands = {"points": chunking.stack(points, "m", "d")}
            options["queries"] = None
        else:
            operands = {"queries": chunking.stack(queries, "m", "d")}
            operands["points"] = chunking.stack(points, "n", "d")
        chunking.check(call, operands | others, guess, **options)
        chunks = distances.chunks_of_rows(operands | others)
        self.operands = chunking.align(call, operands | others, chunks)
        if queries is None:
            self.operands.insert(1, chunking.stack(self.operands[0].array, "n", "d"))
        self.rows = chunking.batch_of(chunks) | ({"m": chunks["m"]} if "m" in chunks else {})
        self.columns: Chunks = chunks["m" if queries is None else "n"]
        self.kernels = Kernels(chunking.count([*self.rows.values(), self.columns]))

    def map(self, function: Callable[..., Any], like: Array) -> Lazy:
        """Apply `function` to each pair. Queries that are the block of points itself are None."""
        operands = self.operands
        if self._of_self:
            numbers = da.arange(len(self.columns), chunks=1)
            operands = [Operand(numbers, ["m"]), Operand(numbers, ["n"]), *operands]
            function = functools.partial(_with_diagonal, function)
        chunks = self.rows | {"n": self.columns}
        return graph.blockwise(self._call, "block", function, operands, chunks, like)


def _sample(call: Call, queries: Lazy | None, points: Lazy, options: Arguments) -> Any:
    """Check the dtypes, and return an array with the dtype and the class of the distances."""
    asked = points if queries is None else queries
    if distances.has_kernel(options["metric"], asked, points):
        on_host = [None if x is None else np.zeros((1, 2), x.dtype) for x in (queries, points)]
        _core.plan(call.name, None, *on_host, radius=0, **options)
    return distances.sample(asked, points, options, {})


def _scoring(options: Arguments, dtype: np.dtype[Any], columns: float) -> Arguments:
    """Return the options that give the kernels' scores, or none if those are the distances.

    The kernels rank by score, and two scores can round to one distance.
    """
    name, *_, wide, wide_columns = _core.describe_metric(options["metric"], options["p"])
    if name == "euclidean":
        return {"metric": "sqeuclidean", "p": None}
    wide = wide or options["packed"] or columns <= wide_columns
    return {"dtype": np.float64} if wide and dtype == np.float32 else {}


# Tasks


def _with_diagonal(
    function: Callable[..., Any], row: Array, column: Array, queries: Array, *others: Array
) -> Any:
    return function(None if row[0] == column[0] else queries, *others)


def _total(*counts: Array) -> Any:
    return functools.reduce(operator.add, counts)


class _Candidates(NamedTuple):
    """Each query's best among consecutive points, in order of distance, score and index."""

    distances: Array
    scores: Array
    indices: Array  # from the first of the points, so that no task needs to know where that is
    points: int


@dataclass(frozen=True)
class _Search:
    """The tasks of `nearest`."""

    kernels: Kernels
    k: int
    radius: float | None
    of_self: bool
    options: Arguments
    scoring: Arguments
    dtype: np.dtype[Any]

    def find(self, queries: Array | None, points: Array) -> _Candidates:
        if "dtype" in self.scoring and not self.options["packed"]:
            # the kernels round their inputs to the result's dtype
            points = points.astype(self.dtype, copy=False)
            queries = None if queries is None else queries.astype(self.dtype, copy=False)
        count, options = points.shape[-2], self.options | self.scoring
        if (k := min(self.k, count - (queries is None))) <= 0:
            asked = points if queries is None else queries
            rows = asked[None] if asked.ndim == 1 else asked
            scores = self.kernels.run("cdist", rows, points[..., :0, :], **options)
            scores = scores[..., 0, :] if asked.ndim == 1 else scores
            return _Candidates(self._distances(scores), scores, scores.astype(np.int64), count)
        scores, indices = self.kernels.run("nearest", queries, points, k, **options)
        lengths = self._distances(scores)
        if "metric" in self.scoring and _may_have_left_range(scores):
            exact, found = self.kernels.run("nearest", queries, points, k, **self.options)
            with np.errstate(over="ignore", under="ignore"):
                scores = np.where((found == indices) & (exact == lengths), scores, exact * exact)
            lengths, indices = exact, found
        return _Candidates(lengths, scores, indices, count)

    def _distances(self, scores: Array) -> Any:
        if "metric" in self.scoring:
            return np.sqrt(scores)
        with np.errstate(over="ignore", under="ignore"):
            return scores.astype(self.dtype) if self.scoring else scores

    def merge(self, *parts: _Candidates) -> _Candidates:
        shifted, count = [], 0
        for part in parts:
            shifted.append(part._replace(indices=part.indices + count)[:3])
            count += part.points
        lengths, scores, indices = (np.concatenate(x, axis=-1) for x in zip(*shifted, strict=True))
        order = np.argsort(scores, axis=-1, kind="stable")  # NaN sorts last
        if "metric" in self.scoring:  # only squares can disagree with their distances
            again = np.argsort(np.take_along_axis(lengths, order, -1), axis=-1, kind="stable")
            order = np.take_along_axis(order, again, -1)
        lengths, scores, indices = (
            np.take_along_axis(x, order[..., : self.k], -1) for x in (lengths, scores, indices)
        )
        return _Candidates(lengths, scores, indices, count)

    def finish(self, best: _Candidates) -> Neighbors[Array]:
        found = Neighbors(best.distances, best.indices)
        if self.radius is not None:
            return keep_within(found, self.radius, self.k)
        # The number of points may be known only now, and with it whether k is too large.
        points = np.empty((best.points, 0))
        _core.plan("nearest", None, None if self.of_self else points[:0], points, self.k)
        return found


def _may_have_left_range(squares: Array) -> bool:
    limits = np.finfo(squares.dtype)
    return bool(((squares < limits.tiny / limits.eps**2) | (squares > limits.max)).any())
