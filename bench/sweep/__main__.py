"""Time a family of operations over many shapes, dtypes and layouts, and print the worst first."""

import argparse
import sys
from pathlib import Path

from bench import command, machine, report, timing
from bench.libraries import GOKERN, PEERS
from bench.sweep import distance, embeddings, matmul, plot, selection

_FAMILIES = {
    "selection": selection.cases,
    "matmul": matmul.cases,
    "distance": distance.cases,
    "embeddings": embeddings.cases,
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.sweep", description=__doc__)
    parser.add_argument("family", choices=_FAMILIES)
    parser.add_argument(
        "--huge", action="store_true", help="add the selection cases of 10^9 elements"
    )
    parser.add_argument(
        "--plot",
        type=Path,
        default=Path("build/matmul.png"),
        metavar="FILE",
        help="where the matmul sweep draws GFLOP/s against size (default: %(default)s)",
    )
    options = command.parse(parser)
    cases = list(_FAMILIES[options.family]())
    if options.huge:
        if options.family != "selection":
            parser.error("only the selection sweep has --huge cases")
        cases += selection.huge_cases()

    run = command.run_as_asked(cases, timing.BRISK, options)
    limits = machine.measure_limits()
    columns = [report.NAME, report.RATIO, report.MISSED]
    columns += [report.library_column(library) for library in (GOKERN, *PEERS)]
    columns += [report.limit_column(limits)]
    status = run.finish(report.table(report.worst_first(run.outcomes), columns), limits)
    if not options.once and any(outcome.case.point for outcome in run.outcomes):
        plot.draw(run.outcomes, limits, options.plot)
        print(f"wrote {options.plot}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
