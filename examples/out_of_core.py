"""Search the wanted rows of a table on disk, which Dask reads a chunk at a time."""

import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
from numpy.typing import NDArray

import gokern as gk


def search(
    queries: NDArray[np.float32], vectors: da.Array, wanted: da.Array, k: int
) -> gk.Neighbors[np.ndarray]:
    """Each query's k nearest among the wanted vectors, numbered as in the whole table."""
    found = gk.nearest(queries, gk.boolean_mask(vectors, wanted), k)
    distances, places, rows = da.compute(*found, gk.flatnonzero(wanted))
    return gk.Neighbors(distances, rows[places])


def main() -> None:
    rng = np.random.default_rng(0)
    vectors = da.random.default_rng(0).random((200_000, 16), np.float32, chunks=(25_000, 16))
    with tempfile.TemporaryDirectory() as directory:
        da.to_npy_stack(Path(directory), vectors)
        stored = da.from_npy_stack(directory)
        found = search(rng.random((3, 16), np.float32), stored, stored[:, 0] > 0.5, k=2)
    for query, (distances, rows) in enumerate(zip(*found, strict=True)):
        print(f"query {query}: rows {rows} of {len(vectors):,}, at {distances.round(3)}")


if __name__ == "__main__":
    main()
