"""Estimating V and VI from rows that are never all in one place."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gokern._libraries.dask import chunking, graph
from gokern._libraries.dask.graph import Call, Chunks, Operand
from gokern._libraries.dask.kernels import Kernels
from gokern._types import Array


class _Moments(NamedTuple):
    """What some rows add to a covariance, for each matrix of a batch."""

    rows: int
    origin: Array  # (..., 1, d): one of the rows, so that their distance from 0 costs no digits
    mean: Array  # (..., 1, d), from the origin
    squares: Array  # about the mean: (..., 1, d) for V, and (..., d, d) for VI


def estimate(
    call: Call, key: str, operands: Sequence[Operand], chunks: Mapping[str, Chunks], like: Array
) -> Operand:
    """Return a V or a VI, as `key` says, for each pair of matrices of two aligned inputs."""
    merge = functools.partial(_merge, key)
    totals = []
    for array, labels in operands:
        measure = functools.partial(_measure, Kernels(array.npartitions), key, like.dtype)
        own = dict(zip(labels[:-1], array.chunks[:-1], strict=True))
        parts = graph.blockwise(call, "moments", measure, [Operand(array, labels)], own, like)
        totals.append(Operand(graph.reduce(call, parts, merge, like), labels[:-2]))
    batch = chunking.batch_of(chunks)
    finish = functools.partial(_finish, key)
    return Operand(graph.blockwise(call, "estimate", finish, totals, batch, like), [*batch])


# Tasks


@np.errstate(all="ignore")
def _measure(kernels: Kernels, key: str, dtype: np.dtype[Any], block: Array) -> _Moments:
    count = block.shape[-2]
    rows = block.astype(dtype, copy=False).astype(np.float64)
    origin = rows[..., :1, :].sum(-2, keepdims=True)  # which is zero if there are no rows
    rows -= origin
    mean = rows.sum(-2, keepdims=True) / max(count, 1)
    rows -= mean
    if key == "V":
        squares = np.square(rows, out=rows).sum(-2, keepdims=True)
    else:
        squares = kernels.run("batched_matmul", rows.swapaxes(-1, -2), rows)
    return _Moments(count, origin, mean, squares)


def _merge(key: str, *parts: _Moments) -> _Moments:
    return functools.reduce(functools.partial(_pool, key), parts)


@np.errstate(all="ignore")
def _pool(key: str, a: _Moments, b: _Moments) -> _Moments:
    """Combine two sets of rows, by the update of Chan, Golub and LeVeque."""
    if a.rows < b.rows:
        a, b = b, a  # so that the origin is a row, if there is any
    rows = a.rows + b.rows
    share = b.rows / max(rows, 1)
    step = (b.origin - a.origin) + (b.mean - a.mean)
    between = (step * (a.rows * share)) * (step if key == "V" else step.swapaxes(-1, -2))
    return _Moments(rows, a.origin, a.mean + step * share, a.squares + b.squares + between)


@np.errstate(all="ignore")
def _finish(key: str, a: _Moments, b: _Moments) -> Array:
    total = _pool(key, a, b)
    covariances = total.squares / (total.rows - 1)
    if key == "V":
        return covariances[..., 0, :]
    for i in np.ndindex(covariances.shape[:-2]):
        covariances[i] = _invert(covariances[i])
    return covariances


def _invert(covariance: Array) -> Array:
    if not np.isfinite(covariance).all():
        return np.full_like(covariance, np.nan)
    # As a correlation, the matrix has a rank that does not depend on the coordinates' units.
    deviations = np.sqrt(covariance.diagonal())
    scale = np.outer(deviations, deviations)
    if not scale.all() or np.linalg.matrix_rank(covariance / scale) < len(covariance):
        raise np.linalg.LinAlgError(
            "cdist: the covariance of the rows is singular, so mahalanobis needs VI"
        )
    inverse: Array = np.linalg.inv(covariance / scale) / scale
    return inverse
