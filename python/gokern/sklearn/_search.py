"""The searches of scikit-learn's estimators on an Index, and when they are handed back."""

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


def _places(X: Array) -> bool:
    """scikit-learn takes any latitude, and gokern none beyond a pole."""
    return X.shape[1] == 2 and bool(np.abs(X[:, 0], dtype=np.float64).max() <= np.pi / 2)


# Each metric, and the rows on which scikit-learn means by it what SciPy and gokern do.
_METRICS: dict[str, Callable[[Array], bool]] = {
    **dict.fromkeys(["euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski"], _any_rows),
    **dict.fromkeys(["canberra", "hamming"], _any_rows),
    **dict.fromkeys(["jaccard", "rogerstanimoto", "russellrao"], _flags),
    **dict.fromkeys(["dice", "sokalsneath"], lambda X: _flags(X) and _no_zero_row(X)),
    "cosine": _no_zero_row,
    "correlation": lambda X: _no_zero_row(X[:, :1] != X),
    "haversine": _places,
    "braycurtis": lambda X: X.min() >= 0 and _no_zero_row(X),
}


def indexed_metric(estimator: Any, X: Any) -> tuple[str, float | None] | None:
    """The metric and the order of an index for `X`, or None if the searches are scikit-learn's."""
    name = estimator.metric if isinstance(estimator.metric, str) else ""
    metric = _ALIASES.get(name, name)
    p = estimator.p if metric == "minkowski" else None
    is_norm = metric != "minkowski" or (p is not None and p >= 1)
    is_dense = not (sparse.issparse(X) or isinstance(X, neighbors.KDTree | neighbors.BallTree))
    is_indexed = metric in _METRICS and is_norm and is_dense and not estimator.metric_params
    return (metric, p) if is_indexed else None


def suits(metric: str, X: Any) -> bool:
    """Whether gokern measures these rows as scikit-learn does."""
    is_real = isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and X.itemsize <= 8
    return is_real and _METRICS[metric](X)


def _working_dtype(*arrays: Array) -> type:
    return np.float32 if all(X.dtype == np.float32 for X in arrays) else np.float64


def _as_measured(X: Array) -> Array:
    """gokern measures float16 and byte-swapped float32 in float32, and scikit-learn in float64."""
    is_narrow = X.dtype.kind == "f" and X.itemsize <= 4
    return X.astype(_working_dtype(X), copy=False) if is_narrow else X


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


# scikit-learn has no annotations, so to a type checker the estimator behind these mixins is Any.


class _Indexed:
    _index: Index | None = None
    _index_metric: tuple[str, float | None]
    _put_off: Any = None  # an unfitted estimator that would build what scikit-learn's `fit` does

    def _fit(self: Any, X: Any, y: Any = None) -> Any:
        self._index = self._put_off = None
        fit = super()._fit  # type: ignore[misc]
        if (indexed := indexed_metric(self, X)) is None:
            return fit(X, y)
        metric, p = indexed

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
        if suits(metric, self._fit_X):
            self._index = Index(_as_measured(self._fit_X), metric, p=p)
        else:
            self._finish_fit()
        return self

    def _finish_fit(self: Any) -> None:
        """Give scikit-learn's own searches the tree, if any, that its `fit` would have built."""
        if (put_off := self._put_off) is not None:
            fitted = clone(put_off).fit(self._fit_X)  # a clone, as threads may meet here
            self._tree, self._fit_method, self._put_off = fitted._tree, fitted._fit_method, None

    def _search_for(self: Any, X: Any) -> tuple[Index, Array | None] | None:
        """The index and the checked queries, or None if the search is scikit-learn's."""
        check_is_fitted(self)
        if self._index is None or sparse.issparse(X):
            return None
        if X is None:
            return self._index, None
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        if not suits(self._index_metric[0], X):
            return None
        return self._index, _as_measured(X)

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


class NearestMixin(_Indexed):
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


class WithinMixin(_Indexed):
    def _within(self: Any, X: Any, radius: Any, where: Array | None = None) -> Any:
        search = self._search_for(X)
        radius = self.radius if radius is None else radius
        if search is None or radius is None or not np.all(np.greater_equal(radius, 0)):
            return None
        index, queries = search
        if _working_dtype(self._fit_X, self._fit_X if queries is None else queries) is np.float64:
            return index.within(queries, radius, where=where)
        radius = np.asarray(radius, np.float64)
        if self._index_metric[0] == "cosine":
            return index.within(queries, self._margins(radius)[0], where=where)
        return self._within_as_float64(index, queries, radius, where)

    def _margins(self: Any, radius: Any) -> tuple[Any, Any]:
        """Radii for queries of the fitted dtype: they find only neighbours, and all of them."""
        if _working_dtype(self._fit_X) is np.float64:
            return radius, radius
        radius = np.asarray(radius, np.float64)
        if self._index_metric[0] == "cosine":  # which stays float32, so the radius must round down
            rounded = np.minimum(radius, np.finfo(np.float32).max).astype(np.float32)
            rounded = np.where(rounded > radius, np.nextafter(rounded, 0), rounded)[()]
            return rounded, rounded
        _, _, is_absolute, error, *_ = describe_metric(*self._index_metric)
        if is_absolute:
            return np.maximum(radius - error, 0), radius + error
        return radius * (1 - error), radius * (1 + error)

    def _within_as_float64(
        self: Any, index: Index, queries: Array | None, radius: Array, where: Array | None
    ) -> Any:
        """Search float32, but decide the pairs near the radius in float64, as scikit-learn does."""
        metric, p = self._index_metric
        low, high = self._margins(radius)
        distances, indices, offsets = index.within(queries, high, where=where)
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
