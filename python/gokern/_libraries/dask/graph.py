"""Naming and building the layers of a task graph."""

import functools
import hashlib
import itertools
import pickle
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from gokern._operations import OPERATIONS
from gokern._types import Arguments, Array, Shape

Lazy: TypeAlias = Any  # a dask.array.Array
Chunks: TypeAlias = tuple[Any, ...]  # the lengths along one axis: ints, or NaN where unknown

# The most results that one task of a tree combines, and so holds at once.
FAN_IN = 8


@dataclass(frozen=True)
class Ref:
    """Stands for a task's result, among the arguments of another."""

    key: tuple[Any, ...]


class Operand(NamedTuple):
    """An array with a label for each axis. Axes with the same label line up."""

    array: Lazy
    labels: Sequence[str]


class Call:
    """One call of a public function: its arguments, with every array lazy, and its keys."""

    def __init__(self, name: str, arguments: Arguments) -> None:
        self.name = name
        self.arguments = dict(arguments)
        self.in_memory: dict[str, Array] = {}
        for key in OPERATIONS[name].arrays(arguments):
            if not isinstance(array := arguments[key], da.Array):
                self.in_memory[key] = array
                self.arguments[key] = _as_one_chunk(f"{name}-operand-{_token(array)}", array)
        for key, value in self.arguments.items():
            if dask.is_dask_collection(value) and not isinstance(value, da.Array):
                raise TypeError(f"{name}: {key} is a lazy {type(value).__name__}: compute it first")
        self._token = tokenize({key: _token(value) for key, value in self.arguments.items()})
        self._steps = itertools.count()

    def key(self, step: str) -> str:
        """Return a new name, which the dashboard shows as the function's and the step's."""
        token = tokenize(self._token, next(self._steps))
        return "-".join(filter(None, (self.name, step, token)))


def _as_one_chunk(name: str, array: Array) -> Lazy:
    """Copy the array that `name` stands for, which `da.from_array` does in later releases only."""
    block = {(name, *[0] * array.ndim): array.copy()}
    return da.Array(block, name, [(n,) for n in array.shape], meta=_meta(array, array.ndim))


def _token(value: Any) -> str:
    """Identify an argument by its contents.

    Dask's own token would not do: it is the same for a square matrix and its transpose, for
    two views of a memmap's bytes, and for two record dtypes of one size. Of a Dask array it is
    the name alone, but `compute_chunk_sizes` changes the chunks, and so our graph, under one name.
    """
    if isinstance(value, da.Array):
        value = value.name, str(value.chunks), repr(value.dtype), type(value._meta).__name__
    if callable(value):
        return str(tokenize(value))
    digest = hashlib.sha256()
    try:
        digest.update(pickle.dumps(value, 5, buffer_callback=lambda b: digest.update(b.raw())))
    except (AttributeError, TypeError, pickle.PicklingError):
        return uuid.uuid4().hex  # it holds an object that has no other identity
    return digest.hexdigest()[:32]


class Layer:
    """The tasks that make an array, for a pattern that `blockwise` cannot express."""

    def __init__(self, call: Call, step: str = "") -> None:
        self._name = call.key(step)
        self._key_of = functools.cache(call.key)
        self._tasks: dict[Any, Any] = {}
        self._inputs: dict[str, Lazy] = {}

    def blocks(self, array: Lazy) -> Array:
        """Return the grid of references to the blocks of an input."""
        self._inputs[array.name] = array
        grid = np.empty(array.numblocks, object)
        for index in np.ndindex(grid.shape):
            grid[index] = Ref((array.name, *index))
        return grid

    def scalar(self, value: Any) -> Any:
        """Return what stands for an option in a task: itself, or a reference if it is lazy."""
        return self.blocks(value)[()] if isinstance(value, da.Array) else value

    def add(self, step: str, function: Callable[..., Any], *arguments: Any) -> Ref:
        """Add a task whose result only other tasks of the layer use."""
        key = (self._key_of(step), len(self._tasks))
        self._tasks[key] = _task(function, arguments)
        return Ref(key)

    def put(self, index: Shape, function: Callable[..., Any], *arguments: Any) -> None:
        """Add the task that makes a block of the array."""
        key = (self._name, *index)
        self._tasks[key] = _task(function, arguments)

    def array(self, chunks: Sequence[Chunks], like: Any) -> Lazy:
        inputs = list(self._inputs.values())
        graph = HighLevelGraph.from_collections(self._name, self._tasks, inputs)
        return da.Array(graph, self._name, tuple(chunks), meta=_meta(like, len(chunks)))


def _task(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, ...]:
    """Write a task as a tuple, which every release of Dask reads.

    The constants go inside the function, where Dask cannot mistake them for keys.
    """
    constants = {i: value for i, value in enumerate(arguments) if not isinstance(value, Ref)}
    keys = (value.key for value in arguments if isinstance(value, Ref))
    return (functools.partial(_with_constants, function, constants), *keys)


def _with_constants(function: Callable[..., Any], constants: dict[int, Any], *results: Any) -> Any:
    arguments = list(results)
    for place, value in constants.items():
        arguments.insert(place, value)
    return function(*arguments)


def blockwise(
    call: Call,
    step: str,
    function: Callable[..., Any],
    operands: Sequence[Operand],
    chunks: Mapping[str, Chunks],
    like: Any,
) -> Lazy:
    """Apply `function` to each combination of blocks of operands that are already aligned.

    `chunks` has the result's axes by label, in order. Any other axis must be in one chunk.
    """
    present = {label for operand in operands for label in operand.labels}
    return da.blockwise(
        functools.partial(_apply, function),
        tuple(chunks),
        *(item for array, labels in operands for item in (array, tuple(labels))),
        name=call.key(step),
        align_arrays=False,
        new_axes={label: chunks[label] for label in chunks if label not in present},
        adjust_chunks=dict(chunks),
        meta=_meta(like, len(chunks)),
    )


def _apply(function: Callable[..., Any], *blocks: Any) -> Any:
    return function(*map(_unwrap, blocks))


def _unwrap(block: Any) -> Any:
    """Undo the list that Dask makes for each axis that the result lacks.

    Its own way, ``concatenate=True``, would copy the block.
    """
    while isinstance(block, list):
        (block,) = block
    return block


def reduce(
    call: Call,
    parts: Lazy,
    merge: Callable[..., Any],
    like: Any,
    finish: Callable[[Any], Any] | None = None,
) -> Lazy:
    """Merge the blocks along the last axis in a tree that keeps their order, and finish each root.

    The blocks may be any objects but lists. Dask's `reduction` takes one array, so after a
    `blockwise` of two it would add a task for each block.
    """
    layer = Layer(call)
    grid = layer.blocks(parts)
    root = functools.partial(_merge_and_finish, merge, finish) if finish else merge
    for index in np.ndindex(grid.shape[:-1]):
        level = list(grid[index])
        while len(level) > FAN_IN:
            groups = (level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN))
            level = [layer.add("merge", merge, *group) for group in groups]
        layer.put(index, root, *level)
    return layer.array(parts.chunks[:-1], like)


def _merge_and_finish(merge: Callable[..., Any], finish: Callable[[Any], Any], *parts: Any) -> Any:
    return finish(merge(*parts))


def sample(array: Lazy, shape: Shape = (1, 1)) -> Array:
    """Return zeros like the blocks of `array`. A kernel that is run on them raises what it has
    against the dtypes and options, and shows the dtype and the class of its results."""
    zeros: Array = np.zeros_like(array._meta, shape=shape)
    return zeros


def plain_sample(array: Lazy, dtype: Any, shape: Shape = (1, 1)) -> Array:
    """Return zeros on the device of the blocks of `array`, but of no subclass of ndarray."""
    on_host = isinstance(array._meta, np.ndarray | np.generic)
    return np.zeros(shape, dtype) if on_host else np.zeros_like(array._meta, dtype, shape=shape)


def _meta(like: Any, ndim: int) -> Any:
    if isinstance(like, np.matrix):  # which cannot have other than two axes
        like = np.asarray(like)
    return np.zeros_like(like, shape=(0,) * ndim)
