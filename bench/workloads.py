"""The reference workloads, each with the least speed-up that it should show over any peer.

They are samples of their kinds. Tune against the sweeps, which cover the kinds.
"""

from dataclasses import replace
from typing import NamedTuple

from bench.case import Case, Floor
from bench.problems.distance import cdist, nearest
from bench.problems.matmul import stacks
from bench.problems.selection import boolean_mask, count_nonzero, nonzero


class _Row(NamedTuple):
    case: Case
    floor: float
    demo: bool = False


_ROWS = [
    _Row(count_nonzero("int64", (20, 1080, 1920), axis=(1, 2)), 1.3, demo=True),
    _Row(count_nonzero("uint8", (20, 1080, 1920), axis=(1, 2)), 1.5, demo=True),
    _Row(count_nonzero("float32", (4096, 4096), axis=0), 3.5),
    _Row(count_nonzero("bool", (2**20, 3), axis=1), 4),
    _Row(count_nonzero("float64", (512,), 100), 1.1, demo=True),
    _Row(nonzero("float64", (512,), 100), 2, demo=True),
    _Row(nonzero("float64", (16, 3, 512), 100), 4, demo=True),
    _Row(nonzero("bool", (1080, 1920), 50), 8),
    _Row(nonzero("bool", (2**24,), 1), 4),
    _Row(nonzero("float32", (256, 256, 256), 10), 5),
    _Row(boolean_mask("float32", (256, 64, 28, 28)), 1.1, demo=True),
    _Row(boolean_mask("float32", (2**22,)), 4),
    _Row(boolean_mask("float32", (2**20, 3)), 2.5),
    _Row(boolean_mask("uint8", (1080, 1920, 3), 30, axes=(0, 1)), 6),
    _Row(boolean_mask("float64", (2048, 2048), axes=(1,)), 1.4),
    _Row(cdist("float32", 576, 8192, 4), 4, demo=True),
    _Row(cdist("float32", 2048, 2048, 128), 1.3),
    _Row(cdist("float64", 2000, 2000, 3), 2.5),
    _Row(cdist("float32", 1024, 1024, 64, "cityblock"), 8),
    _Row(cdist("float64", 20, 20, 3), 1.5),
    _Row(nearest("float32", 576, 8192, 4, k=1), 8),
    _Row(nearest("float32", 4096, 8192, 256, k=1), 1.4),
    _Row(nearest("float32", 1000, 50000, 64, k=10), 2.5),
    _Row(stacks("float32", 100000, 4, 4, 4), 4),
    _Row(stacks("float64", 100000, 3, 3, 3), 4),
    _Row(stacks("float32", 4096, 16, 16, 16), 1.5),
    _Row(stacks("float32", 96, 128, 64, 128, layouts=("C", "transposed")), 1),
    _Row(stacks("float64", 64, 128, 128, 128), 1.1, demo=True),
    _Row(stacks("float32", 4, 1024, 1024, 1024), 0.95),
    _Row(stacks("int32", 256, 64, 64, 64), 3.5),
]

WORKLOADS = [replace(row.case, floors=[Floor(row.floor)]) for row in _ROWS]
DEMO = [replace(row.case, floors=[]) for row in _ROWS if row.demo]
