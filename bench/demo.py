"""Run the five main operations beside NumPy and SciPy, and print agreement and speed-up."""

import argparse
import sys

from bench import command, report, timing
from bench.libraries import NUMPY, SCIPY
from bench.workloads import DEMO


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.demo", description=__doc__)
    command.add_once(parser)
    effort = timing.ONCE if parser.parse_args().once else timing.CAREFUL
    run = command.run(DEMO, (NUMPY, SCIPY), effort)
    columns = [report.NAME, report.AGREEMENT, report.OUR_TIME]
    columns += [report.PEER, report.PEER_TIME, report.RATIO]
    return run.finish(report.table(run.outcomes, columns))


if __name__ == "__main__":
    sys.exit(main())
