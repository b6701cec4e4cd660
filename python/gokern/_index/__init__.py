"""Points that are prepared once, searched many times, changed, and stored."""

import importlib
import json
import os
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Self, SupportsFloat, SupportsIndex, final

import numpy as np

from gokern._index import files
from gokern._inputs import labels
from gokern._inputs.arrays import as_ndarray
from gokern._inputs.libraries import library_of
from gokern._operations import index as kernels
from gokern._operations.index import Parts
from gokern._types import Array, ArrayInput, Neighborhoods, Neighbors

# The version of what a pickle holds. Every later release must read it, and the earlier ones.
_PICKLE_VERSION = 2


class _State(NamedTuple):
    """An index between two changes."""

    parts: Parts
    length: int
    next_id: int


def _state_after(old: Parts, part: Any) -> _State:
    """Return the state in which a new part follows those of the old ones that it needs."""
    part = np.asarray(part)  # which is a tensor, if the points are
    part.flags.writeable = False
    count, length, next_id, *_ = kernels.index_info(part)[0].tolist()
    return _State((*old[: count - 1], part), length, next_id)


@final
class Index:
    """Prepare points for any number of exact searches, while others come and go.

    It keeps a copy of the points, which have the ids 0, 1, 2... in the order in which they came.
    A search gives what the function of the same name does on the live points, to the bit, with
    their ids as the indices. Threads may share it: a search sees all of a change, or none.

    The results are tensors if the first points or the queries are. The labels of a table's columns
    are compared with those of queries and of later points.

    Parameters
    ----------
    points : (n, d) array_like
        There may be none.
    metric : str, default 'euclidean'
        Any name that `nearest` takes.
    p : float, optional
        As for `cdist`.
    dtype : float32 or float64, optional
        That of the distances, to which points and queries are rounded. By default it follows from
        both, as in `cdist`.
    packed : bool, default False
        As for `cdist`. The queries are then packed too.
    box : float or (d,) array_like, optional
        As for `cdist`.

    Examples
    --------
    >>> import gokern as gk
    >>> index = gk.Index([[0, 0], [3, 4], [6, 8]])
    >>> index
    <gokern.Index of 3 points in 2 dimensions: euclidean, float64>
    >>> index.nearest([3, 3], k=2).indices
    array([1, 0])
    >>> index.add([[3, 2]])
    array([3])
    >>> index.remove(1)
    >>> index.nearest([3, 3], k=2).indices
    array([3, 0])
    """

    __module__ = "gokern"
    __slots__ = ("__weakref__", "_columns", "_gives_tensors", "_locks", "_rows", "_state")

    def __init__(
        self,
        points: ArrayInput,
        metric: str = "euclidean",
        *,
        p: SupportsFloat | None = None,
        dtype: object = None,
        packed: bool = False,
        box: ArrayInput | None = None,
    ) -> None:
        if not isinstance(metric, str):
            raise TypeError(f"Index: metric must be a name, not {type(metric).__name__}")
        part = kernels.index(points, metric, p=p, dtype=dtype, packed=packed, box=box)
        self._start(_state_after((), part), labels.axes_of("points", points))
        self._gives_tensors = library_of(points) == "torch"

    def _start(self, state: _State, axes: labels.Axes) -> None:
        self._state, self._gives_tensors = state, False
        self._columns = labels.columns_of("points", axes)
        self._rows = [*axes[:-1], *self._columns[-1:]]  # their labels hold until the first change
        # One for each process, since a fork may come while another thread holds the parent's.
        self._locks: dict[int, threading.RLock] = {}

    def nearest(
        self,
        queries: ArrayInput | None,
        k: SupportsIndex = 1,
        *,
        radius: SupportsFloat | None = None,
        where: ArrayInput | None = None,
    ) -> Neighbors[Any]:
        """Find the `k` nearest points to each query, as `gokern.nearest` does.

        `where` has an element for each id below `next_id`. With `queries=None` there is a row for
        each of `ids`.
        """
        if self._columns:
            self._check_labels("nearest", queries, where=where)
        found = kernels.index_nearest(queries, self._state.parts, k, radius=radius, where=where)
        return Neighbors(*map(_as_tensor, found)) if self._gives_tensors else found

    def within(
        self, queries: ArrayInput | None, radius: ArrayInput, *, where: ArrayInput | None = None
    ) -> Neighborhoods[Any]:
        """Find the points within `radius` of each query, as `gokern.within` does."""
        if self._columns:
            self._check_labels("within", queries, radius=radius, where=where)
        found = kernels.index_within(queries, self._state.parts, radius, where=where)
        return Neighborhoods(*map(_as_tensor, found)) if self._gives_tensors else found

    def count_within(
        self, queries: ArrayInput | None, radius: ArrayInput, *, where: ArrayInput | None = None
    ) -> Any:
        """Count the points within `radius` of each query, as `gokern.count_within` does."""
        if self._columns:
            self._check_labels("count_within", queries, radius=radius, where=where)
        counts = kernels.index_count_within(queries, self._state.parts, radius, where=where)
        return _as_tensor(counts) if self._gives_tensors else counts

    def _check_labels(self, method: str, queries: Any, **others: Any) -> None:
        labelled = {key: axes for key, x in others.items() if (axes := labels.axes_of(key, x))}
        if axes := labels.axes_of("queries", queries):
            labelled["queries"] = labels.columns_of("queries", axes)
        if labelled:
            labels.check(f"Index.{method}", {"queries": queries}, labelled | {"points": self._rows})

    def add(self, points: ArrayInput) -> Any:
        """Add a copy of (n, d) points, or of one, and return their ids.

        Unless the index was given a `dtype`, wider points widen it, as `numpy.concatenate` would.
        """
        if self._columns and (axes := labels.axes_of("points", points)):
            added = labels.columns_of("the new points", axes)
            labels.check("Index.add", {}, {"queries": added, "points": self._columns})
        before, after = self._change(kernels.index_add, points)
        ids = np.arange(before.next_id, after.next_id, dtype=np.int64)
        if not before.next_id and not self._columns:
            self._rows = self._columns = labels.columns_of("points", labels.axes_of("", points))
        return _as_tensor(ids) if self._gives_tensors or library_of(points) == "torch" else ids

    def remove(self, ids: ArrayInput) -> None:
        """Remove the points of one id, or of an array of them.

        Raises
        ------
        KeyError
            If one is unknown, already removed, or named twice. None is removed then.
        """
        listed: Any = ids if library_of(ids) else _plain_ids(ids)
        self._change(kernels.index_remove, listed.reshape(-1))

    def _change(self, make_part: Callable[[Parts, Any], Any], items: Any) -> tuple[_State, _State]:
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            while True:
                before = self._state
                after = _state_after(before.parts, make_part(before.parts, items))
                if self._state is before:  # or else a signal's handler has changed it meanwhile
                    self._state, self._rows = after, self._columns
                    return before, after

    @property
    def ids(self) -> Any:
        """The ids of the live points, in order."""
        ids = kernels.index_ids(self._state.parts)
        return _as_tensor(ids) if self._gives_tensors else ids

    @property
    def next_id(self) -> int:
        """The id of the next point to come, which is the length of a `where`."""
        return self._state.next_id

    @property
    def nbytes(self) -> int:
        """The memory that it holds or maps, its copy of the points included."""
        return sum(part.nbytes for part in self._state.parts)

    def __len__(self) -> int:
        return self._state.length

    def __repr__(self) -> str:
        return f"<gokern.Index of {bytes(kernels.index_info(self._state.parts[-1])[1]).decode()}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, which opens on any CPU and in every later release.

        An old file at `path` is replaced at once, and only when the new one is whole.
        """
        files.replace(path, self._file(bare=False))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a file of `save`. It is mapped, so processes share its memory, and never written to.

        Raises
        ------
        ValueError
            If the file is truncated, altered, or no index.
        """
        index = cls.__new__(cls)
        index._open(files.mapped(path))
        return index

    def _file(self, *, bare: bool) -> Array:
        notes = json.dumps({"axes": self._columns}).encode() if self._columns else b""
        return kernels.index_save(self._state.parts, np.frombuffer(notes, np.uint8), bare)

    def _open(self, file: Array) -> None:
        part, notes = kernels.index_load(file)
        try:
            axes = labels.from_lists(json.loads(bytes(notes))["axes"])
        except (KeyError, TypeError, ValueError):  # there are none, or a C program has its own
            axes = []
        self._start(_state_after((file,), part), axes)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin._start(self._state, self._columns)
        twin._rows, twin._gives_tensors = self._rows, self._gives_tensors
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()  # nothing writes to a part

    def __getstate__(self) -> dict[str, Any]:
        state = {"version": _PICKLE_VERSION, "file": self._file(bare=True)}
        return state | {"rows": [list(axis) for axis in self._rows], "tensors": self._gives_tensors}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError(
                f"Index: this pickle has format {state['version']}, and this gokern reads up to "
                f"{_PICKLE_VERSION}: upgrade gokern"
            )
        if state["version"] == 1:
            Index.__init__(self, **_arguments_of_format_1(state))
        else:  # a buffer that came out of band may lie anywhere
            self._open(np.require(state["file"].view(np.uint64), None, ["A", "C"]).view(np.uint8))
            self._rows, self._gives_tensors = labels.from_lists(state["rows"]), state["tensors"]


def _plain_ids(ids: ArrayInput) -> Array:
    array = as_ndarray("Index.remove", "ids", ids, None)
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise ValueError("Index.remove: ids has masked elements: pass ids.compressed()")
    return np.asarray(array)


def _arguments_of_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """It has the dtype even if none was given. One that the points imply is taken as not given."""
    arguments = {key: state[key] for key in ("points", "metric", "p", "dtype")}
    if state["dtype"] == ("float32" if state["points"].dtype.char in "ef" else "float64"):
        del arguments["dtype"]
    return arguments | {"packed": state.get("packed", False)}


def _as_tensor(array: Any) -> Any:
    return importlib.import_module("torch").as_tensor(array, device="cpu")
