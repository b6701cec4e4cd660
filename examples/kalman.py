"""Track 100,000 targets with Kalman filters, each with a time step of its own."""

import numpy as np
from numpy.typing import NDArray

import gokern as gk

Matrices = NDArray[np.float64]


def predict(means: Matrices, covariances: Matrices, transitions: Matrices, noise: Matrices) -> None:
    """Replace each column x with F x, and each covariance P with F P F' + Q."""
    gk.batched_matmul(transitions, means, out=means)
    left = gk.batched_matmul(transitions, covariances)
    # The transposed view is read where it lies, and the noise is added in the same pass.
    gk.batched_matmul(left, transitions.mT, add=noise, out=covariances)


def update(
    means: Matrices, covariances: Matrices, seen: Matrices, sensor: Matrices, noise: Matrices
) -> None:
    """Take in measurements z of H x, whose errors have the covariance R."""
    cross = gk.batched_matmul(covariances, sensor.T)
    spread = gk.batched_matmul(-sensor, cross, add=-noise)
    # The gain K is P H' (H P H' + R)⁻¹. With the signs turned, each step below is one pass.
    minus_gain = gk.linalg.solve(spread, cross.mT).mT
    gk.batched_matmul(minus_gain, gk.batched_matmul(sensor, means) - seen, add=means, out=means)
    gk.batched_matmul(minus_gain, cross.mT, add=covariances, out=covariances)


def main() -> None:
    tracks, steps, rng = 100_000, 10, np.random.default_rng(0)
    # The state is a position and a velocity in three dimensions. The sensor sees the position.
    transitions = np.eye(6) + rng.uniform(0.05, 0.15, (tracks, 1, 1)) * np.eye(6, k=3)
    sensor, jolt, blur = np.eye(3, 6), 0.1, 0.5
    truth = rng.standard_normal((tracks, 6, 1))
    means, covariances = np.zeros_like(truth), np.tile(np.eye(6), (tracks, 1, 1))
    for _ in range(steps):
        truth = gk.batched_matmul(transitions, truth)
        truth[:, 3:] += rng.normal(0, jolt, (tracks, 3, 1))
        seen = rng.normal(truth[:, :3], blur)
        predict(means, covariances, transitions, np.diag([0, 0, 0, 1, 1, 1]) * jolt**2)
        update(means, covariances, seen, sensor, np.eye(3) * blur**2)
    error, expected = (means - truth)[:, 0].std(), np.sqrt(covariances[:, 0, 0].mean())
    print(f"x is measured to {blur}, and known to {error:.3f}; the filters expect {expected:.3f}")


if __name__ == "__main__":
    main()
