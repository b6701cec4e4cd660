"""Time the reference workloads beside every peer, and print a Markdown table."""

import argparse
import sys

from bench import command, machine, report, timing
from bench.workloads import WORKLOADS


def main() -> int:
    options = command.parse(argparse.ArgumentParser("python -m bench", description=__doc__))
    run = command.run_as_asked(WORKLOADS, timing.CAREFUL, options)
    limits = machine.measure_limits()
    columns = [report.NAME, report.OUR_TIME, report.PEER, report.PEER_TIME, report.RATIO]
    columns += [report.FLOOR, report.OUR_ERROR, report.PEER_ERROR, report.limit_column(limits)]
    return run.finish(report.table(run.outcomes, columns), limits)


if __name__ == "__main__":
    sys.exit(main())
