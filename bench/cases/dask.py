"""Dask arrays: a count beside Dask's own, and a search that outgrows memory."""

import contextlib
import functools
import weakref
from collections.abc import Iterator
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from numpy.random import Generator

from bench import arrays
from bench.arrays import Array
from bench.case import Case, Contender, Floor, Problem
from bench.libraries import DASK, GOKERN

_WORKERS = 2
_WORKER_BYTES = 512 << 20
_POINT_BYTES = 4 * _WORKERS * _WORKER_BYTES
_CHUNK_BYTES = 32 << 20

# The oracle follows this many of the queries through all the points.
_CHECKED_QUERIES = 8


def _count(dtype: str, shape: tuple[int, int, int], per_chunk: int) -> Case:
    """The areas of a stack of masks that is in memory, on the threaded scheduler."""

    def make(rng: Generator) -> Problem:
        masks = arrays.sparse(rng, shape, dtype, 30)
        areas = np.array([np.count_nonzero(mask) for mask in masks])
        contenders = [
            Contender(library, f"{library.alias}.count_nonzero(masks, axis=(1, 2)).compute()")
            for library in (GOKERN, DASK)
        ]
        operands = {"masks": da.from_array(masks, (per_chunk, -1, -1), name=False)}
        return Problem(operands, contenders, lambda got: abs(got - areas).max(), 0, masks.nbytes)

    name = f"count_nonzero {dtype} {arrays.label(shape)} in chunks of {per_chunk}"
    return Case(name, make, [Floor(3)])


def _points(seed: int, shape: tuple[int, int], block_id: tuple[int, int]) -> Array:
    return np.random.default_rng([seed, *block_id]).random(shape, np.float32)


def _start_cluster(cleanup: contextlib.ExitStack) -> Any:
    """A worker that is killed for its memory fails the computation: nothing is tried again."""
    cleanup.enter_context(dask.config.set({"distributed.scheduler.allowed-failures": 0}))
    cluster = LocalCluster(
        n_workers=_WORKERS,
        threads_per_worker=1,
        memory_limit=_WORKER_BYTES,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    return cleanup.enter_context(Client(cleanup.enter_context(cluster), set_as_default=False))


def _nearest(m: int, d: int, k: int) -> Case:
    """The workers draw the points as they need them, and the time includes that."""
    rows, blocks = _CHUNK_BYTES // (4 * d), _POINT_BYTES // _CHUNK_BYTES

    def make(rng: Generator) -> Problem:
        draw = functools.partial(_points, int(rng.integers(1 << 32)), (rows, d))
        points = da.map_blocks(draw, chunks=((rows,) * blocks, (d,)), meta=np.empty((0, 0), "f4"))
        queries = rng.random((m, d), np.float32)
        checked = arrays.spread(m, _CHECKED_QUERIES)

        def error(result: Any) -> float:
            """Of the distances, from the k least and from those of the points that are named."""
            found, indices = (field[checked] for field in result)
            asked = queries[checked].astype(float)
            least, named = np.empty((len(asked), 0)), np.full(found.shape, np.nan)
            for i in range(blocks):
                block = draw((i, 0)).astype(float)
                squares = np.vecdot(block, block) - 2 * asked @ block.T
                exact = np.sqrt(squares + np.vecdot(asked, asked)[:, None])
                least = np.sort(np.hstack([least, np.partition(exact, k)[:, :k]]))[:, :k]
                here = np.take_along_axis(exact, indices % rows, axis=1)
                named = np.where(indices // rows == i, here, named)
            return float(np.max(abs(found / [least, named] - 1)))

        cleanup = contextlib.ExitStack()
        operands = {"queries": queries, "points": points, "client": _start_cluster(cleanup)}
        code = f"client.compute(list(gk.nearest(queries, points, {k})), sync=True)"
        problem = Problem(operands, [Contender(GOKERN, code)], error, 1e-5, points.nbytes)
        weakref.finalize(problem, cleanup.close)
        return problem

    setting = f"{_POINT_BYTES >> 20} MiB on {_WORKERS} workers of {_WORKER_BYTES >> 20} MiB"
    return Case(f"nearest float32 {m}x{rows * blocks}x{d} k={k}, {setting}", make, [])


def cases() -> Iterator[Case]:
    yield _count("bool", (128, 1080, 1920), per_chunk=8)
    yield _count("uint8", (128, 1080, 1920), per_chunk=8)
    yield _nearest(m=128, d=32, k=10)
