"""DBSCAN, in memory that is proportional to the points.

scikit-learn grows one cluster at a time, from the core points in order. So its clusters are the
components of the graph of core points, numbered by their lowest indices, and a border point goes to
the first that reaches it. Neither depends on the order in which pairs are seen.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn import cluster
from sklearn.base import _fit_context
from sklearn.utils.validation import _check_sample_weight, validate_data

from gokern._index import Index
from gokern._types import Array
from gokern.sklearn._neighbors import NearestNeighbors
from gokern.sklearn._search import indexed_metric, suits

# The pairs that are held at a time, unless the points are more: some tens of megabytes.
_PAIRS_PER_BLOCK = 1 << 20

# Listing this many pairs costs about as much as a search for one point's nearest.
_PAIRS_PER_SEARCH = 8

# Core points with more than _CROWD neighbours on average are first joined to their _LINKS nearest.
_CROWD, _LINKS = 64, 8


class _Balls:
    """The neighbourhoods of a fitted estimator's own points."""

    def __init__(self, fitted: Any) -> None:
        self._fitted = fitted
        self._index: Index = fitted._index
        self._points: Array = fitted._fit_X
        self._inner, self._outer = fitted._margins(fitted.radius)
        self.most: Array = self._index.count_within(self._points, self._outer)
        """For each point, at least its number of neighbours."""

    def fewest(self) -> Array:
        """For each point, at most its number of neighbours."""
        if self._inner == self._outer:
            return self.most
        counts: Array = self._index.count_within(self._points, self._inner)
        return counts

    def listed(self, rows: Array, where: Array | None = None) -> Iterator[tuple[Array, ...]]:
        """Yield blocks of `rows`, each with its neighbours and their offsets."""
        ends, room = np.cumsum(self.most[rows]), max(_PAIRS_PER_BLOCK, len(self._points))
        start = 0
        while start < len(rows):
            stop = int(np.searchsorted(ends, (ends[start - 1] if start else 0) + room, "right"))
            block, start = rows[start:stop], stop
            _, indices, offsets = self._fitted._within(self._points[block], None, where)
            yield block, indices, offsets

    def pairs(self, rows: Array, where: Array | None = None) -> Iterator[tuple[Array, Array]]:
        for block, indices, offsets in self.listed(rows, where):
            yield np.repeat(block, np.diff(offsets)), indices

    def nearest_pairs(self, rows: Array, k: int, where: Array) -> tuple[Array, Array]:
        """Pair each of `rows` with up to k neighbours."""
        found = self._index.nearest(self._points[rows], k, radius=self._inner, where=where).indices
        return np.repeat(rows, k)[found.ravel() >= 0], found[found >= 0]

    def reaching(self, rows: Array, where: Array) -> Array:
        """Those of `rows` that have a neighbour in `where`."""
        found = self._index.nearest(self._points[rows], 1, radius=self._outer, where=where)
        reaches: Array = found.indices[:, 0] >= 0
        near = np.flatnonzero(reaches & (found.distances[:, 0] > self._inner))
        if counts := [np.diff(offsets) for *_, offsets in self.listed(rows[near], where)]:
            reaches[near] = np.concatenate(counts) > 0
        return rows[reaches]


def _core_points(balls: _Balls, min_samples: int, weights: Array | None) -> Array:
    """A mask. Only the neighbourhoods whose counts leave it open are listed."""
    if weights is None:
        is_core: Array = balls.fewest() >= min_samples
        for block, _, offsets in balls.listed(
            np.flatnonzero(~is_core & (balls.most >= min_samples))
        ):
            is_core[block] = np.diff(offsets) >= min_samples
        return is_core

    slack = 0 if np.all(weights == np.rint(weights)) else 1e-5 * min_samples
    is_core = balls.fewest() * float(weights.min()) >= min_samples + slack
    for block, indices, offsets in balls.listed(np.flatnonzero(~is_core)):
        owners = np.repeat(np.arange(len(block)), np.diff(offsets))
        sums = np.bincount(owners, weights[indices], len(block))
        for i in np.flatnonzero(abs(sums - min_samples) < slack):  # round as scikit-learn does
            sums[i] = weights[indices[offsets[i] : offsets[i + 1]]].sum()
        is_core[block] = sums >= min_samples
    return is_core


def _joined(groups: Array, a: Array, b: Array) -> Array:
    """Return each point's group, once those of ``a[i]`` and ``b[i]`` are one."""
    a, b, n = groups[a], groups[b], len(groups)
    apart = a != b
    graph = sparse.coo_array((np.ones(np.count_nonzero(apart)), (a[apart], b[apart])), (n, n))
    merged: Array = connected_components(graph, directed=False)[1]
    return merged[groups]


def _groups(balls: _Balls, is_core: Array) -> Array:
    """Give each point a number that it shares with the core points of its cluster alone."""
    groups, cores = np.arange(len(is_core), dtype=np.int32), np.flatnonzero(is_core)
    pending = is_core.copy()  # the points whose links to the other pending ones are still unknown
    if balls.most[cores].sum() > _CROWD * len(cores):
        # Nearly all pairs lie within pieces that a few links hold together. For a large piece it is
        # cheaper to ask the other points whether they reach it than to list its own pairs.
        groups = pieces = _joined(groups, *balls.nearest_pairs(cores, _LINKS + 1, is_core))
        pairs = np.bincount(pieces[cores], balls.most[cores])
        for piece in np.argsort(-pairs):
            if pairs[piece] <= _PAIRS_PER_SEARCH * len(groups):
                break
            inside = pieces == piece
            pending &= ~inside
            member = inside.argmax()
            reaching = balls.reaching(np.flatnonzero(pending & (groups != groups[member])), inside)
            groups = _joined(groups, reaching, np.full_like(reaching, member))
    is_filtered = np.count_nonzero(pending) < len(cores)
    for a, b in balls.pairs(np.flatnonzero(pending), pending if is_filtered else None):
        links = (b < a) & pending[b]
        groups = _joined(groups, a[links], b[links])
    return groups


def _labels(balls: _Balls, is_core: Array) -> Array:
    n, cores = len(is_core), np.flatnonzero(is_core)
    groups = _groups(balls, is_core)[cores]
    firsts = np.full(n, n)
    np.minimum.at(firsts, groups, np.arange(len(cores)))
    firsts = firsts[groups]
    labels = np.full(n, n, np.intp)
    labels[cores] = np.cumsum(firsts == np.arange(len(cores)))[firsts] - 1
    for others, reached in balls.pairs(np.flatnonzero(~is_core), is_core):
        np.minimum.at(labels, others, labels[reached])
    labels[labels == n] = -1
    return labels


class DBSCAN(cluster.DBSCAN):  # type: ignore[misc]
    """`sklearn.cluster.DBSCAN`, on a `gokern.Index`. It never holds all the pairs."""

    @_fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. A core point's neighbours weigh `min_samples` or more."""
        metric = indexed_metric(self, X)
        if not metric or not suits(metric[0], points := validate_data(self, X)):
            super().fit(X, y, sample_weight)
            return self
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, points)
        shared = ("algorithm", "leaf_size", "metric", "p", "n_jobs")
        search = NearestNeighbors(radius=self.eps, **{key: getattr(self, key) for key in shared})
        balls = _Balls(search.fit(points))
        is_core = _core_points(balls, self.min_samples, weights)

        self.labels_ = _labels(balls, is_core)
        self.core_sample_indices_ = np.flatnonzero(is_core)
        self.components_ = points[is_core] if is_core.any() else np.empty((0, points.shape[1]))
        return self
