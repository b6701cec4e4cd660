"""Check and time gokern beside its best peers, and say which floors are met."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import chart, machine, publish, report, timing
from bench.case import Case, Outcome
from bench.groups import GROUPS, HUNT, PUBLISHED, Comparison, Group, Study, hunt_with
from bench.libraries import GOKERN
from bench.runner import Runner
from bench.store import Store

_ROOT = Path(__file__).parent.parent


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def _parse() -> argparse.Namespace:
    groups = (f"  {g.key:18}{g.title}{' (default)' * (g in PUBLISHED)}" for g in GROUPS)
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        epilog="\n".join(["groups:", *groups]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("filter", nargs="*", type=_pattern, help="run the cases that match any of these patterns")
    add("-g", "--group", action="append", help="run the groups whose names begin so; repeatable")
    add("--seed", type=int, default=0, help="of the cases that the group `hunt` draws")
    add("--list", action="store_true", help="print the cases' names and stop")
    add("--once", action="store_true", help="check the results, with one call each and no pauses")
    add("--alone", action="store_true", help="time no peer; with --keep, use their kept times")
    add("--keep", type=Path, metavar="FILE", help="add the times to those in FILE")
    add("--against", type=Path, metavar="FILE", help="show how the times differ from those in FILE")
    add("--write", action="store_true", help="rewrite the docs' tables whose cases all have times")
    options = parser.parse_intermixed_args()
    if options.once and (options.keep or options.write):
        parser.error("--once gives no times worth keeping")
    if options.seed and options.write:
        parser.error("the docs show the hunt of seed 0")
    for prefix in options.group or ():
        if not any(group.key.startswith(prefix) for group in GROUPS):
            parser.error(f"no group begins with {prefix!r}: --help lists them")
    return options


def _choose(options: argparse.Namespace) -> dict[Group, list[Case]]:
    def wanted(case: Case) -> bool:
        return not options.filter or any(pattern.search(case.name) for pattern in options.filter)

    groups: Sequence[Group] = PUBLISHED
    if options.group:
        seeded = (hunt_with(options.seed) if group is HUNT else group for group in GROUPS)
        groups = [group for group in seeded if group.key.startswith(tuple(options.group))]
    chosen = {group: cases for group in groups if (cases := list(filter(wanted, group.cases())))}
    if not chosen:
        raise SystemExit("no case matches: --list names them")
    return chosen


def _study(study: Study, cases: Sequence[Case]) -> bool:
    """Print the study's table, and return whether every result was right."""
    rows = []
    for case in cases:
        rows.append({"Workload": case.name, **study.measure(case)})
        print(report.line(rows[-1]), file=sys.stderr)  # a run that is cut short leaves these
    print(f"## {study.title}\n\n{report.table(rows)}\n", flush=True)
    return not any(report.FAILED in row.values() for row in rows)


def _compare(
    group: Comparison,
    cases: Sequence[Case],
    options: argparse.Namespace,
    store: Store,
    earlier: Store,
) -> list[Outcome]:
    runner = Runner(
        () if options.alone else group.peers, timing.ONCE if options.once else group.effort
    )
    outcomes = [store.add(group.key, outcome) for outcome in runner.run(cases)]
    before = {o.case.name: o for case in cases if (o := earlier.get(group.key, case))}
    ordered = report.worst_first(outcomes) if group.worst_first else outcomes
    rows = [group.row(o) | report.change(o, before.get(o.case.name)) for o in ordered]
    parts = [f"## {group.title}", report.table(rows), report.failures(outcomes)]
    parts += [report.missed_floors(outcomes), report.summary(outcomes, before)]
    print("\n\n".join(filter(None, parts)), end="\n\n", flush=True)
    return outcomes


def main() -> int:
    machine.restart_without_handicaps()
    options = _parse()
    chosen = _choose(options)
    if options.list:
        print(*(f"{g.key}: {case.name}" for g in chosen for case in chosen[g]), sep="\n")
        return 0
    peers = {peer for g in chosen if isinstance(g, Comparison) for peer in g.peers}
    if not options.alone and (missing := sorted(p.name for p in peers if not p.installed())):
        raise SystemExit(f"not installed: {', '.join(missing)}. Run: pip install '.[bench]'")

    setting = machine.describe()
    store = Store.resume(options.keep, setting) if options.keep else Store(setting)
    earlier = Store.read(options.against) if options.against else Store(setting)
    timing.settle_allocator()
    outcomes: list[Outcome] = []
    right = True
    try:
        for group, cases in chosen.items():
            if isinstance(group, Study):
                right &= _study(group, cases)
            elif isinstance(group, Comparison):
                outcomes += _compare(group, cases, options, store, earlier)
    finally:  # Ctrl-C loses no finished case
        if options.keep:
            store.save(options.keep)

    print(setting)
    if machine.limits.cache_info().currsize:
        print(f"The machine {machine.limits()}.\n\n{report.LEGEND}")
    if not options.once and any(outcome.case.point for outcome in outcomes):
        chart.draw_rates(outcomes, _ROOT / "build/matmul.png")
        print("Drew build/matmul.png.")
    if options.write:
        print(f"Wrote {', '.join(publish.write(_ROOT, store))}.")
    return int(not right or any(outcome.timing(GOKERN) is None for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
