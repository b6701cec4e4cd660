"""From a segmentation model's probability maps to each instance's area, box and overlaps."""

import numpy as np
from numpy.typing import NDArray

import gokern as gk


def extent(counts: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where the nonzero entries of each row start and stop. No row may be all zeros."""
    occupied = counts > 0
    return occupied.argmax(axis=1), counts.shape[1] - occupied[:, ::-1].argmax(axis=1)


def measure(
    probabilities: NDArray[np.float32], threshold: float = 0.5
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The area and the box (left, top, right, bottom) of each of (n, height, width) maps.

    A mask is the pixels above the threshold. Right and bottom are exclusive, and an empty mask
    gets a box of zeros.
    """
    masks = gk.lazy(probabilities) > threshold  # each count compares as it reads
    per_row = gk.count_nonzero(masks, axis=2)
    per_column = gk.count_nonzero(masks, axis=1)
    areas = per_row.sum(axis=1)
    # Set the empty masks aside, then put the others' boxes back in their places.
    top, bottom = extent(gk.boolean_mask(per_row, areas))
    left, right = extent(gk.boolean_mask(per_column, areas))
    return areas, gk.boolean_scatter(np.stack([left, top, right, bottom], axis=1), areas)


def iou(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The intersection over union of each of the first masks with each of the second.

    Two empty masks have no union, and get 0.
    """
    rows, columns = first.reshape(len(first), -1), second.reshape(len(second), -1)
    # With an integer dtype, a product of bools counts the pixels that two masks share.
    shared = gk.batched_matmul(rows, columns.T, dtype=np.int64)
    union = gk.count_nonzero(rows, axis=1)[:, None] + gk.count_nonzero(columns, axis=1) - shared
    ratios: NDArray[np.float64] = shared / np.maximum(union, 1)
    return ratios


def main() -> None:
    y, x = np.ogrid[:1080, :1920]
    discs = [(400, 300, 120), (1900, 540, 200), (960, 540, 0), (1000, 900, 35)]
    depths = np.array([radius - np.hypot(x - cx, y - cy) for cx, cy, radius in discs], np.float32)
    probabilities = np.clip(0.5 + depths / 20, 0, 1)  # discs with soft edges
    for index, (area, box) in enumerate(zip(*measure(probabilities), strict=True)):
        print(f"mask {index}: area {area:6}, box {box.tolist()}")
    masks = np.asarray(gk.lazy(probabilities) > 0.5)  # a product needs the bools
    moved = np.roll(masks, 20, axis=1)
    print("IoU with itself, 20 pixels lower:", iou(masks, moved).diagonal().round(2).tolist())


if __name__ == "__main__":
    main()
