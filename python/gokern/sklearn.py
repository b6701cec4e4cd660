"""scikit-learn's neighbour estimators, searching with a `gokern.Index`.

Each is a subclass of its namesake, whose own code serves whatever gokern lacks.
"""

from collections.abc import Callable
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config, neighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from gokern._index import Index
from gokern._types import Array

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsTransformer",
]

_ALIASES = {"l1": "cityblock", "manhattan": "cityblock", "l2": "euclidean"}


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


def _split(values: Array, offsets: Array) -> Array:
    """Make the array of arrays that scikit-learn gives for rows of different lengths."""
    rows = (values[start:stop] for start, stop in pairwise(offsets.tolist()))
    return np.fromiter(rows, object, len(offsets) - 1)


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

    def _fit(self: Any, X: Any, y: Any = None) -> Any:
        self._index = None
        fit = super()._fit  # type: ignore[misc]
        metric = _ALIASES.get(self.metric, self.metric) if isinstance(self.metric, str) else None
        p = self.p if metric == "minkowski" else None
        is_norm = metric != "minkowski" or (p is not None and p >= 1)
        if metric not in _METRICS or not is_norm or self.metric_params or sparse.issparse(X):
            return fit(X, y)

        # scikit-learn checks and stores the data, but must not build a tree.
        self._check_algorithm_metric()
        algorithm, self.algorithm = self.algorithm, "brute"
        try:
            fit(X, y)
        finally:
            self.algorithm = algorithm
        self._index_metric = metric, p
        if self._tree is None and self._suits(self._fit_X):
            self._index = Index(self._fit_X, metric, p=p, dtype=_working_dtype(self._fit_X))
        return self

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
        if _working_dtype(X, self._fit_X) is _working_dtype(self._fit_X):
            return self._index, X
        metric, p = self._index_metric  # an index of float32 would round these queries
        return Index(self._fit_X, metric, p=p, dtype=np.float64), X

    def _widened(self: Any, distances: Array) -> Array:
        """scikit-learn's distances are float64, but for the cosines of float32."""
        keeps = self._index_metric[0] == "cosine"
        return distances if keeps else distances.astype(np.float64, copy=False)


class _Nearest(_Indexed):
    def kneighbors(
        self: Any, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest fitted points to each row of `X`, or by default to each other."""
        check_is_fitted(self)
        k: Any = self.n_neighbors if n_neighbors is None else n_neighbors
        is_valid = isinstance(k, Integral) and 0 < int(k) <= self.n_samples_fit_ - (X is None)
        if not is_valid or (search := self._search_for(X)) is None:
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
        return index.within(queries, radius)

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
            theirs = super().radius_neighbors  # type: ignore[misc]
            return theirs(X, radius, return_distance, sort_results)
        indices = _split(found.indices, found.offsets)
        if not return_distance:
            return indices
        return _split(self._widened(found.distances), found.offsets), indices

    def radius_neighbors_graph(
        self: Any,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return what `radius_neighbors` finds as a sparse matrix, with a row for each query."""
        if mode not in ("connectivity", "distance") or (found := self._within(X, radius)) is None:
            theirs = super().radius_neighbors_graph  # type: ignore[misc]
            return theirs(X, radius, mode, sort_results)
        distances, indices, offsets = found
        values = self._widened(distances) if mode == "distance" else np.ones(len(indices))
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
