"""Areas and bounding boxes for a stack of instance masks, empty ones included."""

import numpy as np
from numpy.typing import NDArray

import gokern as gk


def extent(counts: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where the nonzero entries of each row start and stop. No row may be all zeros."""
    occupied = counts > 0
    return occupied.argmax(axis=1), counts.shape[1] - occupied[:, ::-1].argmax(axis=1)


def measure(masks: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The area and the box (left, top, right, bottom) of each of (n, height, width) masks.

    Right and bottom are exclusive. An empty mask gets a box of zeros.
    """
    per_row = gk.count_nonzero(masks, axis=2)
    per_column = gk.count_nonzero(masks, axis=1)
    areas = per_row.sum(axis=1)
    # Set the empty masks aside, then put the others' boxes back in their places.
    top, bottom = extent(gk.boolean_mask(per_row, areas))
    left, right = extent(gk.boolean_mask(per_column, areas))
    return areas, gk.boolean_scatter(np.stack([left, top, right, bottom], axis=1), areas)


def main() -> None:
    y, x = np.ogrid[:1080, :1920]
    discs = [(400, 300, 120), (1900, 540, 200), (960, 540, 0), (1000, 900, 35)]
    masks = np.stack([(x - cx) ** 2 + (y - cy) ** 2 < radius**2 for cx, cy, radius in discs])
    for index, (area, box) in enumerate(zip(*measure(masks), strict=True)):
        print(f"mask {index}: area {area:6}, box {box.tolist()}")


if __name__ == "__main__":
    main()
