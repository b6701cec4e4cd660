"""Quantise vectors with an 8192-entry codebook, without ever holding the distance matrix."""

import numpy as np
from numpy.typing import NDArray

import gokern as gk

Vectors = NDArray[np.float32]


def encode(vectors: Vectors, codebook: Vectors) -> NDArray[np.uint16]:
    """The index of the codebook entry nearest to each vector."""
    return np.asarray(gk.nearest(vectors, codebook).indices[:, 0], dtype=np.uint16)


def main() -> None:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((50_000, 8), dtype=np.float32)
    codebook = rng.standard_normal((8192, 8), dtype=np.float32)
    codes = encode(vectors, codebook)
    error = np.sqrt(np.mean((codebook[codes] - vectors) ** 2))
    print(f"{vectors.nbytes:,} bytes became {codes.nbytes:,}, with an RMS error of {error:.3f}")


if __name__ == "__main__":
    main()
