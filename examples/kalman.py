"""Propagate the covariances of 100,000 Kalman filters, each with a time step of its own."""

import numpy as np
from numpy.typing import NDArray

import gokern as gk

Matrices = NDArray[np.float64]


def predict(covariances: Matrices, transitions: Matrices, noise: Matrices) -> None:
    """Replace each covariance P with F P F' + Q."""
    left = gk.batched_matmul(transitions, covariances)
    # The transposed view is read where it lies, and the noise is added in the same pass.
    gk.batched_matmul(left, transitions.swapaxes(-1, -2), add=noise, out=covariances)


def main() -> None:
    tracks, steps = 100_000, 10
    # The state is a position and a velocity in three dimensions.
    seconds = np.random.default_rng(0).uniform(0.05, 0.15, (tracks, 1, 1))
    transitions = np.eye(6) + seconds * np.eye(6, k=3)
    noise = np.diag([0.0, 0.0, 0.0, 0.01, 0.01, 0.01])
    covariances = np.tile(np.eye(6), (tracks, 1, 1))
    for _ in range(steps):
        predict(covariances, transitions, noise)
    spread = np.sqrt(covariances[:, 0, 0])
    print(f"after {steps} steps, x is known to between {spread.min():.2f} and {spread.max():.2f}")


if __name__ == "__main__":
    main()
