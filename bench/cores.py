"""Time the reference workloads on 1, 2, 4 and all cores, and print each row as it comes."""

import argparse
import os
import sys

from bench import command, machine, report, timing
from bench.case import Case
from bench.libraries import GOKERN
from bench.workloads import WORKLOADS


def _time(case: Case, threads: list[int]) -> list[float] | None:
    """The seconds with each number of threads, or None after a wrong result."""
    problem = case.build()
    namespace = GOKERN.namespace(problem.operands)
    seconds = []
    for count in threads:
        GOKERN.load().set_num_threads(count)
        result, _ = timing.run_once(problem.our_code, namespace)
        if not problem.error(result) <= problem.tolerance:
            return None
        seconds.append(timing.best_time(problem.our_code, namespace, timing.CAREFUL))
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.cores", description=__doc__)
    command.add_filters(parser)
    cases = command.select(WORKLOADS, parser.parse_args())
    cores = len(os.sched_getaffinity(0))
    threads = [count for count in (1, 2, 4) if count < cores] + [cores]
    print(f"{machine.describe_gokern()}. {machine.describe_conditions([])}.\n")
    print("| Workload | " + " | ".join(f"On {count}" for count in threads) + " | Speed-up |")
    print("|---" + "|--:" * (len(threads) + 1) + "|")
    timing.settle_allocator()
    failed = False
    for case in cases:
        if seconds := _time(case, threads):
            cells = [*map(report.duration, seconds), f"{seconds[0] / seconds[-1]:.2f}x"]
        else:
            cells, failed = ["**wrong result**"], True
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
