"""scikit-learn's neighbour estimators, searching with a `gokern.Index`.

Each is a subclass of its namesake, whose own code serves whatever gokern lacks.
"""

from collections.abc import Callable
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import clone, get_config, neighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from gokern._core import describe_metric
from gokern._index import Index
from gokern._operations.table import cdist
from gokern._types import Array, Neighborhoods

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
]

_ALIASES = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}

# What decides which tree scikit-learn builds.
_TREE_PARAMETERS = ("n_neighbors", "algorithm", "leaf_size", "metric", "p")

# The coordinates that are gathered at a time, to measure pairs again: a few megabytes.
_COORDINATES_PER_BLOCK = 1 << 18


def _any_rows(X: Array) -> bool:
    return True


def _no_zero_row(X: Array) -> bool:
    return bool(X.any(axis=1).all())


def _flags(X: Array) -> bool:
    return X.dtype == np.bool_


# Each metric, and the rows on which scikit-learn means by it what SciPy and gokern do.
_METRICS: dict[str, Callable[[Array], bool]] = {
    **dict.fromkeys(["euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski"], _any_rows),
    **dict.fromkeys(["canberra", "hamming"], _any_rows),
    **dict.fromkeys(["jaccard", "rogerstanimoto", "russellrao"], _flags),
    **dict.fromkeys(["dice", "sokalsneath"], lambda X: _flags(X) and _no_zero_row(X)),
    "cosine": _no_zero_row,
    "correlation": lambda X: _no_zero_row(X[:, :1] != X),
    "braycurtis": lambda X: X.min() >= 0 and _no_zero_row(X),
}


def _working_dtype(*arrays: Array) -> type:
    return np.float32 if all(X.dtype == np.float32 for X in arrays) else np.float64


def _without_halves(X: Array) -> Array:
    """gokern would measure float16 in float32, and scikit-learn does in float64."""
    return X.astype(np.float64) if X.dtype == np.float16 else X


def _split(values: Array, offsets: Array) -> Array:
    """Make the array of arrays that scikit-learn gives for rows of different lengths."""
    rows = (values[start:stop] for start, stop in pairwise(offsets.tolist()))
    return np.fromiter(rows, object, len(offsets) - 1)


def _measure_pairs(
    a: Array, rows: Array, b: Array, columns: Array, metric: str, p: float | None
) -> Array:
    """The float64 distance from each ``a[rows[i]]`` to ``b[columns[i]]``."""
    distances, step = np.empty(len(rows)), max(1, _COORDINATES_PER_BLOCK // a.shape[1])
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        pairs = a[rows[block], None], b[columns[block], None]
        cdist(*pairs, metric, p=p, out=distances[block, None, None])
    return distances


def _commonest(labels: Array) -> Array:
    """The mode of each row, and the smallest of them in a tie."""
    labels = np.sort(labels, axis=1)
    places = np.arange(labels.shape[1])
    starts = np.maximum.accumulate(places * (np.diff(labels, prepend=-1) != 0), axis=1)
    modes: Array = labels[np.arange(len(labels)), (places - starts).argmax(axis=1)]
    return modes


def _shares(labels: Array, classes: int) -> Array:
    """The fraction of each row that each class makes up."""
    m, k = labels.shape
    cells = labels + classes * np.arange(m)[:, None]
    shares: Array = np.bincount(cells.ravel(), minlength=m * classes).reshape(m, classes) / k
    return shares


# scikit-learn has no annotations, so to a type checker the estimator behind these mixins is Any.


class _Indexed:
    _index: Index | None = None
    _index_metric: tuple[str, float | None]
    _put_off: Any = None  # an unfitted estimator that would build what scikit-learn's `fit` does

    def _fit(self: Any, X: Any, y: Any = None) -> Any:
        self._index = self._put_off = None
        fit = super()._fit  # type: ignore[misc]
        metric = _ALIASES.get(self.metric, self.metric) if isinstance(self.metric, str) else None
        p = self.p if metric == "minkowski" else None
        is_norm = metric != "minkowski" or (p is not None and p >= 1)
        is_dense = not (sparse.issparse(X) or isinstance(X, neighbors.KDTree | neighbors.BallTree))
        if metric not in _METRICS or not is_norm or self.metric_params or not is_dense:
            return fit(X, y)

        # scikit-learn checks and stores the data, but builds no tree until a search is its own.
        self._check_algorithm_metric()
        options = {key: getattr(self, key) for key in _TREE_PARAMETERS}
        self.algorithm = "brute"
        try:
            fit(X, y)
        finally:
            self.algorithm = options["algorithm"]
        if self._tree is not None:  # that of an estimator that was passed as X
            return self
        self._index_metric, self._put_off = (metric, p), neighbors.NearestNeighbors(**options)
        if self._suits(self._fit_X):
            self._index = Index(_without_halves(self._fit_X), metric, p=p)
        else:
            self._finish_fit()
        return self

    def _finish_fit(self: Any) -> None:
        """Give scikit-learn's own searches the tree, if any, that its `fit` would have built."""
        if (put_off := self._put_off) is not None:
            fitted = clone(put_off).fit(self._fit_X)  # a clone, as threads may meet here
            self._tree, self._fit_method, self._put_off = fitted._tree, fitted._fit_method, None

    def _suits(self, X: Any) -> bool:
        is_real = isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and X.itemsize <= 8
        return is_real and _METRICS[self._index_metric[0]](X)

    def _search_for(self: Any, X: Any) -> tuple[Index, Array | None] | None:
        """The index and the checked queries, or None if the search is scikit-learn's."""
        check_is_fitted(self)
        if self._index is None or sparse.issparse(X):
            return None
        if X is None:
            return self._index, None
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        if not self._suits(X):
            return None
        return self._index, _without_halves(X)

    def _widened(self: Any, distances: Array) -> Array:
        """scikit-learn's distances are float64, but for the cosines of float32."""
        metric = self._index_metric[0]
        if distances.dtype == np.float64 or metric == "cosine":
            return distances
        wide = distances.astype(np.float64)
        if metric == "hamming":  # a count over d, which thresholds such as 0.1 meet exactly
            d = self._fit_X.shape[1]
            return np.rint(wide * d) / d  # type: ignore[no-any-return]
        return wide


class _Nearest(_Indexed):
    def kneighbors(
        self: Any, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest fitted points to each row of `X`, or by default to each other."""
        check_is_fitted(self)
        k: Any = self.n_neighbors if n_neighbors is None else n_neighbors
        is_valid = isinstance(k, Integral) and 0 < int(k) <= self.n_samples_fit_ - (X is None)
        if not is_valid or (search := self._search_for(X)) is None:
            self._finish_fit()
            return super().kneighbors(X, n_neighbors, return_distance)  # type: ignore[misc]
        index, queries = search
        distances, indices = index.nearest(queries, k)
        return (self._widened(distances), indices) if return_distance else indices


class _Within(_Indexed):
    def _within(self: Any, X: Any, radius: Any) -> Any:
        search = self._search_for(X)
        radius = self.radius if radius is None else radius
        if search is None or radius is None or not np.all(np.greater_equal(radius, 0)):
            return None
        index, queries = search
        if _working_dtype(self._fit_X, self._fit_X if queries is None else queries) is np.float64:
            return index.within(queries, radius)
        radius = np.asarray(radius, np.float64)
        if self._index_metric[0] == "cosine":  # which stays float32, so the radius must round down
            rounded = radius.astype(np.float32)
            return index.within(
                queries, np.where(rounded > radius, np.nextafter(rounded, 0), rounded)
            )
        return self._within_as_float64(index, queries, radius)

    def _within_as_float64(self: Any, index: Index, queries: Array | None, radius: Array) -> Any:
        """Search float32, but decide the pairs near the radius in float64, as scikit-learn does."""
        metric, p = self._index_metric
        _, _, is_absolute, error, *_ = describe_metric(metric, p)
        if is_absolute:
            low, high = radius - error, radius + error
        else:
            low, high = radius * (1 - error), radius * (1 + error)
        distances, indices, offsets = index.within(queries, high)
        distances = self._widened(distances)
        if radius.size > 1:
            low, radius = (np.repeat(x, np.diff(offsets)) for x in (low, radius))
        near = np.flatnonzero(distances >= low)
        limits = np.broadcast_to(radius, distances.shape)[near]
        # A distance that `kneighbors` has given finds its point, when it is used as a radius.
        near, limits = (x[distances[near] != limits] for x in (near, limits))
        rows = np.searchsorted(offsets, near, "right") - 1
        asked = self._fit_X if queries is None else queries
        exact = _measure_pairs(asked, rows, self._fit_X, indices[near], metric, p)
        distances[near] = np.minimum(distances[near], limits)
        if (beyond := near[exact > limits]).size:
            distances, indices = np.delete(distances, beyond), np.delete(indices, beyond)
            offsets = offsets - np.searchsorted(beyond, offsets)
        return Neighborhoods(distances, indices, offsets)

    def radius_neighbors(
        self: Any,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the fitted points within `radius` of each row of `X`, or of each other."""
        is_valid = return_distance or not sort_results
        if not is_valid or (found := self._within(X, radius)) is None:
            self._finish_fit()
            theirs = super().radius_neighbors  # type: ignore[misc]
            return theirs(X, radius, return_distance, sort_results)
        indices = _split(found.indices, found.offsets)
        if not return_distance:
            return indices
        return _split(found.distances, found.offsets), indices

    def radius_neighbors_graph(
        self: Any,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return what `radius_neighbors` finds as a sparse matrix, with a row for each query."""
        if mode not in ("connectivity", "distance") or (found := self._within(X, radius)) is None:
            self._finish_fit()
            theirs = super().radius_neighbors_graph  # type: ignore[misc]
            return theirs(X, radius, mode, sort_results)
        distances, indices, offsets = found
        values = distances if mode == "distance" else np.ones(len(indices))
        wants_array = get_config().get("sparse_interface") == "sparray"
        graph = sparse.csr_array if wants_array else sparse.csr_matrix
        return graph((values, indices, offsets), shape=(len(offsets) - 1, self.n_samples_fit_))


class NearestNeighbors(_Nearest, _Within, neighbors.NearestNeighbors):  # type: ignore[misc]
    """`sklearn.neighbors.NearestNeighbors`, on a `gokern.Index`."""


class KNeighborsClassifier(_Nearest, neighbors.KNeighborsClassifier):  # type: ignore[misc]
    """`sklearn.neighbors.KNeighborsClassifier`, on a `gokern.Index`."""

    def predict(self, X: Any) -> Any:
        """Return the class that most neighbours of each row of `X` have."""
        if not self._counts_votes():
            return super().predict(X)
        columns = [classes[_commonest(labels)] for classes, labels in self._votes(X)]
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the neighbours of each row of `X`."""
        if not self._counts_votes():
            return super().predict_proba(X)
        shares = [_shares(labels, len(classes)) for classes, labels in self._votes(X)]
        return shares if self.outputs_2d_ else shares[0]

    def _counts_votes(self) -> bool:
        """With equal weights scikit-learn would search by itself, and not call `kneighbors`."""
        return self._index is not None and self.weights in ("uniform", None)

    def _votes(self, X: Any) -> list[tuple[Array, Array]]:
        """For each output, its classes and the numbers of the neighbours' classes."""
        labels = self._y[self.kneighbors(X, return_distance=False)]
        if not self.outputs_2d_:
            return [(self.classes_, labels)]
        return [(classes, labels[..., i]) for i, classes in enumerate(self.classes_)]


class KNeighborsRegressor(_Nearest, neighbors.KNeighborsRegressor):  # type: ignore[misc]
    """`sklearn.neighbors.KNeighborsRegressor`, on a `gokern.Index`."""


class KNeighborsTransformer(_Nearest, neighbors.KNeighborsTransformer):  # type: ignore[misc]
    """`sklearn.neighbors.KNeighborsTransformer`, on a `gokern.Index`."""


class RadiusNeighborsTransformer(_Within, neighbors.RadiusNeighborsTransformer):  # type: ignore[misc]
    """`sklearn.neighbors.RadiusNeighborsTransformer`, on a `gokern.Index`."""
