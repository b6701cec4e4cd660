"""Points that are prepared once and searched many times."""

from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsIndex, final

import numpy as np

from gokern import _core, _labels
from gokern._types import Neighborhoods, Neighbors

if TYPE_CHECKING:
    from gokern._core import _Input

# The version of what a pickle holds. Every later release must go on reading it.
_PICKLE_VERSION = 1


@final
class Index:
    """Prepare points for any number of exact searches.

    It keeps a copy of the points and cannot be changed, so it serves many threads and forked
    children. Its searches give what the functions of the same names do, to the bit. A pickle holds
    the points and the options only, and opens on any CPU and in every later release.

    The results are tensors if the points or the queries are. The labels of a table's columns are
    compared with those of the queries, but are not pickled.

    Parameters
    ----------
    points : (n, d) array_like
    metric : str, default 'euclidean'
        Any name that `nearest` takes.
    p : float, optional
        As for `cdist`.
    dtype : float32 or float64, optional
        That of the distances, to which queries are converted. By default float32 if the points
        are floats of at most 32 bits, else float64.
    packed : bool, default False
        As for `cdist`. The queries are then packed too.

    Examples
    --------
    >>> import gokern as gk
    >>> index = gk.Index([[0, 0], [3, 4], [6, 8]])
    >>> index
    <gokern.Index of 3 points in 2 dimensions: euclidean, float64>
    >>> index.nearest([3, 3], k=2).indices
    array([1, 0])
    >>> index.count_within(None, 5)
    array([1, 2, 1])
    """

    __module__ = "gokern"
    __slots__ = ("__weakref__", "_axes", "_buffer", "_dtype", "_metric", "_p", "_packed", "_shape")

    def __init__(
        self,
        points: "_Input",
        metric: str = "euclidean",
        *,
        p: SupportsFloat | None = None,
        dtype: object = None,
        packed: bool = False,
    ) -> None:
        if not isinstance(metric, str):
            raise TypeError(f"Index: metric must be a name, not {type(metric).__name__}")
        self._buffer = _core.index(points, metric, p=p, dtype=dtype, packed=packed)
        self._packed = bool(packed)
        view = np.asarray(self._buffer)  # which is a tensor, if points is
        view.flags.writeable = False
        self._shape = _core.plan("index_points", None, view)
        self._axes = _labels.axes_of("points", points)
        self._metric, order, *_ = _core.describe_metric(metric, p)
        self._p = order if self._metric == "minkowski" else None
        no_queries = np.empty((0, self._shape[1]), np.uint8)
        self._dtype = _core.index_nearest(no_queries, view, radius=0).distances.dtype.name

    def _check_labels(self, method: str, **given: Any) -> None:
        labelled = {key: axes for key, x in given.items() if (axes := _labels.axes_of(key, x))}
        if labelled:
            _labels.check(f"Index.{method}", given, labelled | {"points": self._axes})

    def nearest(
        self, queries: "_Input | None", k: SupportsIndex = 1, *, radius: SupportsFloat | None = None
    ) -> Neighbors[Any]:
        """Find the `k` nearest points to each query, as `gokern.nearest` does."""
        if self._axes:
            self._check_labels("nearest", queries=queries)
        return _core.index_nearest(queries, self._buffer, k, radius=radius)

    def within(self, queries: "_Input | None", radius: "_Input") -> Neighborhoods[Any]:
        """Find the points within `radius` of each query, as `gokern.within` does."""
        if self._axes:
            self._check_labels("within", queries=queries, radius=radius)
        return _core.index_within(queries, self._buffer, radius)

    def count_within(self, queries: "_Input | None", radius: "_Input") -> Any:
        """Count the points within `radius` of each query, as `gokern.count_within` does."""
        if self._axes:
            self._check_labels("count_within", queries=queries, radius=radius)
        return _core.index_count_within(queries, self._buffer, radius)

    @property
    def nbytes(self) -> int:
        """The memory that it holds, its copy of the points included."""
        return int(self._buffer.nbytes)

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        metric = self._metric if self._p is None else f"{self._metric} with p={self._p:g}"
        n, d = self._shape
        size = f"of {8 * d} packed bits" if self._packed else f"in {d} dimensions"
        return f"<gokern.Index of {n} points {size}: {metric}, {self._dtype}>"

    def __getstate__(self) -> dict[str, Any]:
        options = {
            "metric": self._metric,
            "p": self._p,
            "dtype": self._dtype,
            "packed": self._packed,
        }
        return {"version": _PICKLE_VERSION, "points": _core.index_points(self._buffer), **options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError(
                f"Index: this pickle has format {state['version']}, and this gokern reads up to "
                f"{_PICKLE_VERSION}: upgrade gokern"
            )
        options = {key: state[key] for key in ("metric", "p", "dtype")}
        Index.__init__(self, state["points"], **options, packed=state.get("packed", False))
