"""A retrieval service: documents come and go, searches are filtered, and workers share one file.

python examples/semantic_search.py              # 20,000 made-up embeddings
python examples/semantic_search.py 1000000      # as many as you like
python examples/semantic_search.py FILE QUERY   # the lines of FILE; needs sentence-transformers
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gokern as gk

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEPTH = 384


class Library:
    """Embeddings, each with the year of its document."""

    def __init__(self, index: gk.Index, years: NDArray[np.int16]) -> None:
        self.index, self.years = index, years  # a year for each id, live or not

    def add(self, embeddings: NDArray[np.float32], years: NDArray[np.int16]) -> NDArray[np.int64]:
        self.years = np.concatenate([self.years, years])
        return self.index.add(embeddings)

    def search(self, queries: NDArray[np.float32], since: int | None = None) -> gk.Neighbors:
        recent = None if since is None else gk.lazy(self.years) >= since
        return self.index.nearest(queries, k=10, where=recent)

    def save(self, folder: Path) -> None:
        np.save(folder / "years.npy", self.years)
        self.index.save(folder / "embeddings.gokern")

    @classmethod
    def load(cls, folder: Path) -> "Library":
        """Any number of processes may do this, and they then share the index's memory."""
        return cls(gk.Index.load(folder / "embeddings.gokern"), np.load(folder / "years.npy"))


@contextmanager
def timed(step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{step:<40}{1000 * (time.perf_counter() - start):9.1f} ms")


def serve_made_up(count: int) -> None:
    rng = np.random.default_rng(0)
    documents = rng.standard_normal((count + 100, DEPTH), np.float32)
    documents += 0.5  # they share a direction, as real ones do
    years = rng.integers(2000, 2020, len(documents), np.int16)
    wanted = rng.choice(count, 100, replace=False)
    queries = documents[wanted] + rng.standard_normal((100, DEPTH), np.float32)

    with timed(f"Index {count} documents"):
        library = Library(gk.Index(documents[:count], "cosine"), years[:count])
    with timed("Answer 100 queries"):
        assert np.array_equal(library.search(queries).indices[:, 0], wanted)
    for since, share in ((None, "all"), (2002, "90%"), (2019, "5%")):
        with timed(f"Answer one, among {share}"):
            found = library.search(queries[0], since)
        assert (years[found.indices] >= (since or 0)).all()
    with timed("Add 100"):
        library.add(documents[count:], years[count:])
    with timed("Remove 100"):
        library.index.remove(wanted)

    with tempfile.TemporaryDirectory() as folder:
        with timed("Save"):
            library.save(Path(folder))
        with timed("Load, and answer one"):
            found = Library.load(Path(folder)).search(queries[0])

    # The index goes by 8-bit rows, but its answers are those of a plain search of the live points.
    live = ~np.isin(np.arange(len(documents)), wanted)
    np.testing.assert_equal(found, gk.nearest(queries[0], documents, 10, "cosine", where=live))


def search_lines(path: str, query: str) -> None:
    from sentence_transformers import SentenceTransformer

    lines = Path(path).read_text().splitlines()
    model = SentenceTransformer(MODEL)
    index = gk.Index(model.encode(lines), "cosine")
    for distance, line in zip(*index.nearest(model.encode(query), k=5), strict=True):
        print(f"{1 - distance:.3f} {lines[line]}")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        search_lines(*sys.argv[1:])
    else:
        serve_made_up(int(sys.argv[1]) if sys.argv[1:] else 20_000)
