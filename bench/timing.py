"""The stopwatch."""

import math
import resource
import time
import timeit
from dataclasses import dataclass
from typing import Any

import numpy as np

# A round loops for at least this long, so that reading the clock is 0.01% of it.
_ROUND_SECONDS = 1e-3


@dataclass(frozen=True)
class Effort:
    """How much time goes into a measurement."""

    seconds: float
    """Rounds go on for this long,"""
    rounds: int
    """and until this many have been free of page faults,"""
    patience: float
    """but no new one starts after this many seconds."""
    batch: int
    """How many cases a library runs in a turn."""
    turns: int
    """How many turns it gets. On a shared machine, one may fall wholly in a slow spell."""
    pause: float = 0.25
    """The wait before a turn: BLAS and OpenMP workers go on spinning after a call."""


CAREFUL = Effort(seconds=0.1, rounds=3, patience=0.3, batch=1, turns=5)
# For contenders that share one pool of threads, and so need no pause.
INTERLEAVED = Effort(seconds=0.03, rounds=1, patience=0.03, batch=1, turns=21, pause=0)
BRISK = Effort(seconds=0.025, rounds=3, patience=0.125, batch=40, turns=3)
ONCE = Effort(seconds=0, rounds=0, patience=0, batch=1, turns=1, pause=0)


def settle_allocator() -> None:
    """Put malloc in the state that a long-running process reaches.

    glibc maps each large block afresh, and so pays its page faults, until one as large has
    been freed (up to 32 MB). Left to chance, a time would depend on the cases before it.
    """
    np.empty(31 << 20, np.uint8)


def run_once(code: str, namespace: dict[str, Any]) -> tuple[Any, float]:
    """The result of a contender's code, and the seconds that it took."""
    *statements, expression = code.split("; ")
    steps = compile("\n".join(statements), "<contender>", "exec")
    last = compile(expression, "<contender>", "eval")
    scope = dict(namespace)
    start = time.perf_counter()
    exec(steps, scope)
    result = eval(last, scope)
    return result, time.perf_counter() - start


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def best_time(code: str, namespace: dict[str, Any], effort: Effort) -> float:
    """The seconds per call in the best round, allocating and freeing the result included."""
    timer = timeit.Timer(code, globals=namespace)
    best, spent, rounds, loops = math.inf, 0.0, 0, 1
    while spent < (effort.patience if rounds < effort.rounds else effort.seconds):
        faults = _page_faults()
        elapsed = timer.timeit(loops)
        best = min(best, elapsed / loops)
        spent += elapsed
        # PyTorch's aligned results land on fresh pages for several calls before the heap settles.
        rounds += _page_faults() == faults
        loops = math.ceil(_ROUND_SECONDS / best)
    return best
