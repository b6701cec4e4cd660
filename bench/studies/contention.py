"""Time a call while another process keeps one core busy, against one thread in peace.

A pool that waits for a thread which has lost its core is slower than no pool at all. Such waits
are rare and long, so these times are means over many calls, and not the best of them.
"""

import contextlib
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator

from bench import report
from bench.case import Case
from bench.libraries import GOKERN

_LIMIT = 1.3
_SPELL_SECONDS = 0.12  # some tens of the scheduler's slices
_SPELLS = 9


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


def measure(case: Case) -> report.Row:
    if len(os.sched_getaffinity(0)) < 2:
        raise SystemExit("this takes at least two CPUs")
    gk, problem = GOKERN.load(), case.build()
    timer = timeit.Timer(problem.our_code, globals=GOKERN.namespace(problem.operands))
    threads, pairs = gk.get_num_threads(), []
    for _ in range(_SPELLS):  # in pairs, which see the machine in the same state
        gk.set_num_threads(1)
        alone = _mean_time(timer)
        gk.set_num_threads(threads)
        with _busy_core():
            pairs.append((alone, _mean_time(timer)))
    alone, contended = sorted(pairs, key=lambda pair: pair[1] / pair[0])[_SPELLS // 2]
    return {
        "One thread": report.duration(alone),
        "All, with a core taken": report.duration(contended),
        "Ratio": f"{contended / alone:.2f}x",
        f"Limit {_LIMIT}x": "met" if contended <= _LIMIT * alone else "**missed**",
    }
