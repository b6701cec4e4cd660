"""Register one scan of a surface to another, by iterating closest points (ICP)."""

import numpy as np
from numpy.typing import NDArray

import gokern as gk

Floats = NDArray[np.float64]


def fit(moving: Floats, fixed: Floats) -> tuple[Floats, Floats]:
    """The rotation and shift that bring rows of `moving` closest to the same rows of `fixed`."""
    centre, target = moving.mean(axis=0), fixed.mean(axis=0)
    u, _, vt = np.linalg.svd((moving - centre).T @ (fixed - target))
    u[:, -1] *= np.linalg.det(u @ vt)  # never a reflection
    return u @ vt, target - centre @ u @ vt


def register(scan: Floats, model: Floats, reach: float, steps: int = 60) -> tuple[Floats, Floats]:
    """The rotation and shift for which `scan @ rotation + shift` lies on `model`.

    Points with no partner within `reach` are taken for outliers.
    """
    index = gk.Index(model)
    rotation, shift = np.eye(3), np.zeros(3)
    for _ in range(steps):
        partners = index.nearest(scan @ rotation + shift, radius=reach).indices[:, 0]
        matched = partners >= 0
        rotation, shift = fit(gk.boolean_mask(scan, matched), model[partners[matched]])
    return rotation, shift


def terrain(rng: np.random.Generator, count: int) -> Floats:
    x, y = rng.uniform(-1, 1, (2, count))
    return np.stack([x, y, 0.4 * np.sin(4 * x) * np.cos(5 * y)], axis=1)


def main() -> None:
    rng = np.random.default_rng(0)
    cos, sin = np.cos(0.1), np.sin(0.1)
    scan = terrain(rng, 5000) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + 0.05
    rotation, shift = register(scan, terrain(rng, 200_000), reach=0.2)
    print(f"turned by {np.arctan2(*rotation[1, :2]):.3f} radians, shifted by {shift.round(3)}")


if __name__ == "__main__":
    main()
