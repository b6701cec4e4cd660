"""Time the reference workloads beside every peer, and print a Markdown table."""

import argparse
import sys
from pathlib import Path

from bench import chart, command, machine, report, timing
from bench.workloads import WORKLOADS


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the speed-ups")
    options = command.parse(parser)
    if options.chart and options.alone:
        parser.error("a chart of speed-ups needs the peers, so it does not go with --alone")
    run = command.run_as_asked(WORKLOADS, timing.CAREFUL, options)
    if options.chart:
        chart.draw(run.outcomes, options.chart)
    limits = machine.measure_limits()
    columns = [report.NAME, report.OUR_TIME, report.PEER, report.PEER_TIME, report.RATIO]
    columns += [report.FLOOR, report.OUR_ERROR, report.PEER_ERROR, report.limit_column(limits)]
    return run.finish(report.table(run.outcomes, columns), limits)


if __name__ == "__main__":
    sys.exit(main())
