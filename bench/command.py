"""What the commands have in common: options, the run, and the report's frame."""

import argparse
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import machine, report, timing
from bench.case import Case, Outcome
from bench.libraries import GOKERN, PEERS, Library
from bench.runner import Runner
from bench.store import Store


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "filters",
        nargs="*",
        default=[],
        type=_pattern,
        metavar="FILTER",
        help="run the cases whose names match any of these regular expressions",
    )


def add_once(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--once", action="store_true", help="check the results, with one call each and no pauses"
    )


def wanted(case: Case, options: argparse.Namespace) -> bool:
    return not options.filters or any(pattern.search(case.name) for pattern in options.filters)


def select(cases: Sequence[Case], options: argparse.Namespace) -> list[Case]:
    """The cases that pass the filters."""
    chosen = [case for case in cases if wanted(case, options)]
    if not chosen:
        raise SystemExit("no case matches. There are:\n" + "\n".join(case.name for case in cases))
    return chosen


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Add the options that the table and the sweeps share, and read the command line."""
    add_filters(parser)
    parser.add_argument("--list", action="store_true", help="print the cases' names and stop")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--alone", action="store_true", help="time gokern and no peer")
    mode.add_argument(
        "--reuse",
        type=Path,
        metavar="FILE",
        help="take the peers' times and errors from FILE, and add those that it lacks",
    )
    add_once(parser)
    options = parser.parse_intermixed_args()
    if options.once and options.reuse:
        parser.error("--once gives no times worth keeping, so it does not go with --reuse")
    return options


@dataclass(frozen=True)
class Run:
    outcomes: Sequence[Outcome]
    conditions: str

    def finish(self, table: str, limits: machine.Limits | None = None) -> int:
        """Print the report, and return the exit status."""
        setting = f"{machine.describe_gokern()}.\n{self.conditions}."
        if limits:
            setting += f"\nThis machine {limits}.\n\n{report.LEGEND}"
        parts = [table, report.failures(self.outcomes), report.summary(self.outcomes), setting]
        print("\n\n".join(filter(None, parts)))
        return status(self.outcomes)


def status(outcomes: Sequence[Outcome]) -> int:
    """1 if gokern failed on any case, whatever its speed."""
    return int(any(outcome.timing(GOKERN) is None for outcome in outcomes))


def require(peers: Sequence[Library]) -> None:
    if missing := [library.name for library in (GOKERN, *peers) if not library.installed()]:
        raise SystemExit(f"not installed: {', '.join(missing)}. Run: pip install '.[bench]'")


def run(
    cases: Sequence[Case],
    peers: Sequence[Library],
    effort: timing.Effort,
    reuse: Path | None = None,
) -> Run:
    machine.restart_without_handicaps()
    require(peers)
    conditions = machine.describe_conditions(peers)
    return Run(Runner(peers, effort, Store(reuse, conditions)).run(cases), conditions)


def run_as_asked(
    cases: Sequence[Case],
    effort: timing.Effort,
    options: argparse.Namespace,
    peers: Sequence[Library] = PEERS,
) -> Run:
    """Run the cases under the options of `parse`."""
    cases = select(cases, options)
    if options.list:
        print("\n".join(case.name for case in cases))
        sys.exit()
    peers = () if options.alone else peers
    return run(cases, peers, timing.ONCE if options.once else effort, options.reuse)
