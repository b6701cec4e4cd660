"""The lone calls, each with the least speed-up that it should show over any peer.

They are samples of their kinds. Tune against the sweeps, which cover the kinds.
"""

from dataclasses import replace
from typing import NamedTuple

from bench.case import Case, Floor
from bench.libraries import FAISS, PYKDTREE, PYTORCH
from bench.problems.distance import cdist, nearest
from bench.problems.matmul import stacks
from bench.problems.selection import boolean_mask, count_nonzero, nonzero


class _Row(NamedTuple):
    case: Case
    floor: float
    demo: bool = False
    specialist: Floor | None = None
    """A peer that has a floor of its own. The other floor is then against PyTorch."""

    @property
    def floors(self) -> list[Floor]:
        if self.specialist:
            return [Floor(self.floor, PYTORCH), self.specialist]
        return [Floor(self.floor)]


def _rows(s: int) -> list[_Row]:
    """The workloads at `s` times their size."""
    return [
        _Row(count_nonzero("int64", (20 * s, 1080, 1920), axis=(1, 2)), 1.3, demo=True),
        _Row(count_nonzero("uint8", (20 * s, 1080, 1920), axis=(1, 2)), 1.5, demo=True),
        _Row(count_nonzero("float32", (4096 * s, 4096), axis=0), 3.5),
        _Row(count_nonzero("bool", (2**20 * s, 3), axis=1), 4),
        _Row(count_nonzero("float64", (512 * s,), 100), 1.1, demo=True),
        _Row(nonzero("float64", (512 * s,), 100), 2, demo=True),
        _Row(nonzero("float64", (16 * s, 3, 512), 100), 4, demo=True),
        _Row(nonzero("bool", (1080 * s, 1920), 50), 8),
        _Row(nonzero("bool", (2**24 * s,), 1), 4),
        _Row(nonzero("float32", (256 * s, 256, 256), 10), 5),
        _Row(boolean_mask("float32", (256 * s, 64, 28, 28)), 1.1, demo=True),
        _Row(boolean_mask("float32", (2**22 * s,)), 4),
        _Row(boolean_mask("float32", (2**20 * s, 3)), 2.5),
        _Row(boolean_mask("uint8", (1080 * s, 1920, 3), 30, axes=(0, 1)), 6),
        _Row(boolean_mask("float64", (2048 * s, 2048), axes=(1,)), 1.4),
        _Row(cdist("float32", 576 * s, 8192, 4), 4, demo=True),
        _Row(cdist("float32", 2048 * s, 2048, 128), 1.3),
        _Row(cdist("float64", 2000 * s, 2000, 3), 2.5),
        _Row(cdist("float32", 1024 * s, 1024, 64, "cityblock"), 8, specialist=Floor(2.5, FAISS)),
        _Row(cdist("float64", 20 * s, 20, 3), 1.5),
        _Row(nearest("float32", 576, 8192 * s, 4, k=1), 8, specialist=Floor(2.5, PYKDTREE)),
        _Row(nearest("float32", 4096, 8192 * s, 256, k=1), 1.4),
        _Row(nearest("float32", 1000, 50000 * s, 64, k=10), 2.5),
        _Row(stacks("float32", 100000 * s, 4, 4, 4), 4),
        _Row(stacks("float64", 100000 * s, 3, 3, 3), 4),
        _Row(stacks("float32", 4096 * s, 16, 16, 16), 1.5),
        _Row(stacks("float32", 96 * s, 128, 64, 128, layouts=("C", "transposed")), 1),
        _Row(stacks("float64", 64 * s, 128, 128, 128), 1.1, demo=True),
        _Row(stacks("float32", 4 * s, 1024, 1024, 1024), 0.95),
        _Row(stacks("int32", 256 * s, 64, 64, 64), 3.5),
    ]


def enlarged(factor: int) -> list[Case]:
    return [row.case for row in _rows(factor)]


WORKLOADS = [replace(row.case, floors=row.floors) for row in _rows(1)]
DEMO = [replace(row.case, floors=[]) for row in _rows(1) if row.demo]
