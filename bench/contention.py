"""Time the workloads while another process keeps one core busy, against one thread in peace.

A pool that waits for a thread which has lost its core is slower than no pool at all. Such waits
are rare and long, so these times are means over many calls, and not the best of them.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from dataclasses import dataclass

from bench import command, machine, report, timing
from bench.case import Case
from bench.libraries import GOKERN
from bench.report import Column
from bench.workloads import WORKLOADS

_LIMIT = 1.3
_SPELL_SECONDS = 0.12  # some tens of the scheduler's slices
_SPELLS = 9


@dataclass(frozen=True)
class Slowdown:
    name: str
    one_thread: float
    contended: float

    @property
    def ratio(self) -> float:
        return self.contended / self.one_thread


_COLUMNS: list[Column[Slowdown]] = [
    Column("Workload", lambda s: s.name, numeric=False),
    Column("One thread", lambda s: report.duration(s.one_thread)),
    Column("All, with a core taken", lambda s: report.duration(s.contended)),
    Column("Ratio", lambda s: f"{s.ratio:.2f}x"),
    Column(f"Limit {_LIMIT}x", lambda s: "met" if s.ratio <= _LIMIT else "**missed**", False),
]


@contextlib.contextmanager
def _busy_core() -> Iterator[None]:
    script = "print(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as rival:
        try:
            os.sched_setaffinity(rival.pid, [max(os.sched_getaffinity(0))])
            assert rival.stdout
            rival.stdout.readline()
            yield
        finally:
            rival.kill()


def _mean_time(timer: timeit.Timer) -> float:
    loops = max(1, int(1e-3 / timer.timeit(1)))
    start, calls = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < _SPELL_SECONDS:
        timer.timeit(loops)
        calls += loops
    return spent / calls


def _measure(case: Case) -> Slowdown:
    print(case.name, file=sys.stderr)
    gk, problem = GOKERN.load(), case.build()
    timer = timeit.Timer(problem.our_code, globals=GOKERN.namespace(problem.operands))
    threads, pairs = gk.get_num_threads(), []
    for _ in range(_SPELLS):  # in pairs, which see the machine in the same state
        gk.set_num_threads(1)
        alone = _mean_time(timer)
        gk.set_num_threads(threads)
        with _busy_core():
            pairs.append(Slowdown(case.name, alone, _mean_time(timer)))
    return sorted(pairs, key=lambda pair: pair.ratio)[_SPELLS // 2]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.contention", description=__doc__)
    command.add_filters(parser)
    cases = command.select(WORKLOADS, parser.parse_args())
    if len(os.sched_getaffinity(0)) < 2:
        raise SystemExit("this takes at least two CPUs")
    timing.settle_allocator()
    print(report.table([_measure(case) for case in cases], _COLUMNS))
    print(f"\n{machine.describe_gokern()}.\n{machine.describe_conditions(())}.")


if __name__ == "__main__":
    main()
