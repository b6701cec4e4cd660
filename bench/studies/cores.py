"""Time a call on 1, 2, 4 and all cores."""

import os

from bench import report, timing
from bench.case import Case
from bench.libraries import GOKERN


def measure(case: Case) -> report.Row:
    gk, problem = GOKERN.load(), case.build()
    namespace = GOKERN.namespace(problem.operands)
    cores, before = len(os.sched_getaffinity(0)), gk.get_num_threads()
    seconds = {}
    try:
        for count in [count for count in (1, 2, 4) if count < cores] + [cores]:
            gk.set_num_threads(count)
            result, _ = timing.run_once(problem.our_code, namespace)
            if not problem.error(result) <= problem.tolerance:
                return {f"On {count}": report.FAILED}
            seconds[count] = timing.best_time(problem.our_code, namespace, timing.CAREFUL)
    finally:
        gk.set_num_threads(before)
    row = {f"On {count}": report.duration(time) for count, time in seconds.items()}
    return row | {"Speed-up": f"{seconds[1] / seconds[cores]:.2f}x"}
