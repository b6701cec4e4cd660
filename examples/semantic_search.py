"""Search documents by the cosine of their embeddings.

python examples/semantic_search.py              # made-up embeddings
python examples/semantic_search.py FILE QUERY   # the lines of FILE; needs sentence-transformers
"""

import pickle
import sys

import numpy as np

import gokern as gk

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def search_lines(path: str, query: str) -> None:
    from sentence_transformers import SentenceTransformer

    with open(path) as file:
        lines = file.read().splitlines()
    model = SentenceTransformer(MODEL)
    index = gk.Index(model.encode(lines), "cosine")
    for distance, line in zip(*index.nearest(model.encode(query), k=5), strict=True):
        print(f"{1 - distance:.3f} {lines[line]}")


def search_made_up() -> None:
    rng = np.random.default_rng(0)
    documents = rng.standard_normal((20_000, 384), np.float32) + 0.5  # they share a direction
    wanted = rng.choice(len(documents), 100)
    queries = documents[wanted] + rng.standard_normal((100, 384), np.float32)

    index = gk.Index(documents, "cosine")
    distances, indices = index.nearest(queries, k=10)
    assert np.array_equal(indices[:, 0], wanted)

    # The index filters by 8-bit rows, but its answers are those of a plain search.
    assert np.array_equal(distances, gk.nearest(queries, documents, 10, "cosine").distances)
    stored = pickle.loads(pickle.dumps(index))
    assert np.array_equal(stored.nearest(queries, k=10).indices, indices)
    print(f"{index!r} takes {index.nbytes / documents.nbytes:.2f} times its points")
    print(f"The best matches have a mean cosine of {1 - distances[:, 0].mean():.2f}")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        search_lines(*sys.argv[1:])
    else:
        search_made_up()
