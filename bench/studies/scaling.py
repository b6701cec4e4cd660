"""Check that time and memory grow no faster than the work, at ten times each workload's size.

A workload that fits the caches, tenfold, does not, and its result comes on fresh pages. So the
large call is judged against the same work done as ten calls on ten copies of the small one.
"""

import ctypes
import multiprocessing
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from bench import report, timing
from bench.case import Case, Problem
from bench.cases.lone import enlarged
from bench.libraries import GOKERN, to_numpy
from bench.problems import distance, geometry, labels, linalg, search

_FACTOR = 10

# What two measurements of the same thing may differ by: a share of the time, and two huge pages.
_TIME_NOISE = 1.15
_MEMORY_NOISE = 4 << 20


def _cases(s: int) -> list[Case]:
    """The lone calls and the other operations, at `s` times their size."""
    return [
        *enlarged(s),
        distance.nearest("float32", 50_000 * s, 50_000 * s, 3, k=8),
        geometry.periodic(50_000 * s, 30),
        geometry.globe(50_000 * s, 50_000 * s),
        geometry.directions(50_000 * s, 50_000 * s, 3, 5),
        geometry.whole_ball(500_000 * s, 3),
        geometry.farthest((100_000 * s, 3), 1024),
        search.graph(20_000 * s, 3, 0.07 / s ** (1 / 3), uniform=True),
        labels.areas("uint8", (4 * s, 1080, 1920), 21),
        labels.confusion("uint8", (4 * s, 1080, 1920), 21, "patches"),
        labels.sums("float32", 500_000 * s, 3, 25_000 * s),
        linalg.matrices("solve", "float64", 100_000 * s, 4),
        linalg.matrices("eigh", "float32", 100_000 * s, 3),
    ]


CASES = _cases(1)


def _status(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def _peak_bytes(problem: Problem) -> int:
    """How far one call, its result included, raises the resident size of a fresh runtime."""
    context = multiprocessing.get_context("fork")
    answer = context.SimpleQueue()

    def measure() -> None:
        namespace = GOKERN.namespace(problem.operands)
        GOKERN.load().get_num_threads()  # starts this process's runtime
        ctypes.CDLL(None).malloc_trim(0)  # or the result could reuse resident pages
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        before = _status("VmRSS")
        _result = timing.run_once(problem.our_code, namespace)
        answer.put(_status("VmHWM") - before)

    child = context.Process(target=measure)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join()
    if child.exitcode:
        raise SystemExit(f"the measurement of memory ended with status {child.exitcode}")
    return int(answer.get())


def _copies(problem: Problem) -> dict[str, Any]:
    """The globals for `_each`."""

    def copy(value: Any) -> Any:
        return value.copy("K") if isinstance(value, np.ndarray) else value

    copies = [[*map(copy, problem.operands.values())] for _ in range(_FACTOR)]
    return GOKERN.namespace({"copies": copies})


def _each(problem: Problem) -> str:
    return f"[{problem.our_code} for {', '.join(problem.operands)}, in copies]"


def measure(case: Case) -> report.Row:
    larger = _cases(_FACTOR)[CASES.index(case)]
    small, large = case.build(), larger.build()
    runs = [
        (small.our_code, GOKERN.namespace(small.operands)),
        (_each(small), _copies(small)),
        (large.our_code, GOKERN.namespace(large.operands)),
    ]
    if not large.error(to_numpy(timing.run_once(*runs[-1])[0])) <= large.tolerance:
        return {"Tenfold": report.FAILED}
    # In turns, so that a slow spell of the machine does not fall on one of them alone.
    turns = [[timing.best_time(*run, timing.BRISK) for run in runs] for _ in range(5)]
    once, repeated, tenfold = map(min, *turns)
    small_bytes, large_bytes = _peak_bytes(small), _peak_bytes(large)
    outgrown = ["**time**"] * (tenfold > _TIME_NOISE * repeated)
    outgrown += ["**memory**"] * (large_bytes > _FACTOR * small_bytes + _MEMORY_NOISE)
    return {
        "Time": report.duration(once),
        "Ten copies": report.duration(repeated),
        "Tenfold": report.duration(tenfold),
        "Against the copies": f"{tenfold / repeated:.2f}x",
        "Memory": f"{small_bytes / 1e6:.1f} MB",
        "Tenfold memory": f"{large_bytes / 1e6:.1f} MB",
        "Outgrows the work": " ".join(outgrown) or "no",
    }
