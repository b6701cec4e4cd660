"""Time the jobs and the lone calls beside their best peers, and say which floors are met."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench import command, machine, publish, report, timing
from bench.case import Outcome
from bench.figures import Figures
from bench.jobs import GROUPS, JOBS, LONE_CALLS, Group
from bench.libraries import PEERS, Library

_ROOT = Path(__file__).parent.parent


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument(
        "-g",
        "--group",
        action="append",
        choices=[group.key for group in GROUPS],
        help="run this group alone; may be repeated",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FILE",
        help="add the figures to FILE, from which --write takes those of the cases not run",
    )
    parser.add_argument(
        "--write",
        action="store_true",
        help="put the figures in README.md, docs/benchmarks.md and docs/speedups.svg",
    )
    options = command.parse(parser)
    if (options.write or options.keep) and (options.once or options.alone):
        parser.error("--write and --keep need speed-ups, which --once and --alone do not give")
    if options.write and (options.filters or options.group) and not options.keep:
        parser.error("--write needs every case: run them all, or take the others from --keep")
    return options


def _chosen(options: argparse.Namespace) -> list[Group]:
    groups = [group for group in GROUPS if not options.group or group.key in options.group]
    wanted = command.select([case for group in groups for case in group.cases], options)
    groups = [replace(g, cases=[case for case in g.cases if case in wanted]) for g in groups]
    return [group for group in groups if group.cases]


def _peers(groups: Sequence[Group]) -> list[Library]:
    """The general libraries, after any specialist that a floor names."""
    floors = [floor for group in groups for case in group.cases for floor in case.floors]
    specialists = [f.library for f in floors if f.library and f.library not in PEERS]
    return [*dict.fromkeys(specialists), *PEERS]


def _sections(figures: Figures, groups: Sequence[Group]) -> publish.Sections:
    names = [case.name for group in groups for case in group.cases]
    if missing := [name for name in names if name not in figures.rows]:
        raise SystemExit("nothing was written, since these have no figure:\n" + "\n".join(missing))
    return {group.title: [figures.rows[case.name] for case in group.cases] for group in groups}


def _run(group: Group, peers: Sequence[Library], options: argparse.Namespace) -> Sequence[Outcome]:
    effort = timing.ONCE if options.once else group.effort
    return command.run(group.cases, peers, effort, options.reuse).outcomes


def main() -> int:
    options = _parse()
    groups = _chosen(options)
    if options.list:
        print("\n".join(f"{group.key}: {case.name}" for group in groups for case in group.cases))
        return 0

    machine.restart_without_handicaps()
    peers = [] if options.alone else _peers(GROUPS)
    command.require(peers)
    setting = f"Measured with {machine.describe_gokern()} on {machine.describe_conditions(peers)}."
    figures = Figures.load(options.keep, setting)
    limits = machine.measure_limits()

    jobs: list[Outcome] = []
    lone: list[Outcome] = []
    for group in groups:
        outcomes = _run(group, peers, options)
        columns = [*report.COMPARISON, report.FLOOR]
        if group.key == LONE_CALLS.key:
            lone += outcomes
            columns += report.details(limits)
        else:
            jobs += outcomes
        print(f"## {group.title}\n\n{report.table(outcomes, columns)}\n", flush=True)
        for outcome in outcomes:
            figures.record(outcome, limits)
        if options.keep:
            figures.save(options.keep)

    everything = [*jobs, *lone]
    parts = [report.failures(everything), report.missed_floors(everything)]
    parts += [f"Jobs. {report.summary(jobs)}" if jobs else ""]
    parts += [f"Lone calls. {report.summary(lone)}" if lone else ""]
    parts += [f"{setting}\nThe machine {limits}.", report.LEGEND]
    print("\n\n".join(filter(None, parts)), flush=True)
    if options.write:
        publish.write(_ROOT, figures, _sections(figures, JOBS), _sections(figures, [LONE_CALLS]))
    return command.status(everything)


if __name__ == "__main__":
    sys.exit(main())
