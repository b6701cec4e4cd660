"""The public operations, under one name for the adapters and fallbacks that call them."""

from gokern._operations.counting import argwhere, count_nonzero, flatnonzero, nonzero
from gokern._operations.distances import cdist, pdist
from gokern._operations.labels import bincount
from gokern._operations.neighbors import count_within, nearest, within
from gokern._operations.products import batched_matmul
from gokern._operations.sampling import farthest_points
from gokern._operations.selection import boolean_mask, boolean_scatter

__all__ = [
    "argwhere",
    "batched_matmul",
    "bincount",
    "boolean_mask",
    "boolean_scatter",
    "cdist",
    "count_nonzero",
    "count_within",
    "farthest_points",
    "flatnonzero",
    "nearest",
    "nonzero",
    "pdist",
    "within",
]
