"""The estimators of `sklearn.neighbors`."""

from typing import Any

import numpy as np
from sklearn import neighbors

from gokern._types import Array
from gokern.sklearn._search import NearestMixin, WithinMixin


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


class NearestNeighbors(NearestMixin, WithinMixin, neighbors.NearestNeighbors):  # type: ignore[misc]
    """`sklearn.neighbors.NearestNeighbors`, on a `gokern.Index`."""


class KNeighborsClassifier(NearestMixin, neighbors.KNeighborsClassifier):  # type: ignore[misc]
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


class KNeighborsRegressor(NearestMixin, neighbors.KNeighborsRegressor):  # type: ignore[misc]
    """`sklearn.neighbors.KNeighborsRegressor`, on a `gokern.Index`."""


class KNeighborsTransformer(NearestMixin, neighbors.KNeighborsTransformer):  # type: ignore[misc]
    """`sklearn.neighbors.KNeighborsTransformer`, on a `gokern.Index`."""


class RadiusNeighborsTransformer(WithinMixin, neighbors.RadiusNeighborsTransformer):  # type: ignore[misc]
    """`sklearn.neighbors.RadiusNeighborsTransformer`, on a `gokern.Index`."""


class LocalOutlierFactor(NearestMixin, neighbors.LocalOutlierFactor):  # type: ignore[misc]
    """`sklearn.neighbors.LocalOutlierFactor`, on a `gokern.Index`."""
