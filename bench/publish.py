"""Writes the figures into the README, its chart and the benchmarks page.

Each text replaces what stands between `<!-- bench: NAME -->` and `<!-- /bench -->`. It is written
only if every case that it covers has a time.
"""

import re
import statistics
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench import chart, machine, report
from bench.case import Outcome
from bench.groups import ADAPTERS, HUNT, JOBS, LONE_CALLS, PUBLISHED, Comparison
from bench.libraries import GOKERN
from bench.store import Store

_Results = Mapping[Comparison, Sequence[Outcome]]

_WIDTH = 120


def write(root: Path, store: Store) -> list[str]:
    """Return the names of the texts that were written."""
    texts = {}
    if results := _complete(store, PUBLISHED):
        texts["machine"] = _paragraph(f"{store.setting} The machine {machine.limits()}.")
        tables = (f"### {group.title}\n\n{_times(results[group])}" for group in JOBS)
        texts["jobs"] = "\n\n".join([_mean_sentence(_all(results, JOBS)), *tables])
        rows = [_without_floor(report.with_limit(outcome)) for outcome in results[LONE_CALLS]]
        texts["lone"] = f"{_mean_sentence(results[LONE_CALLS])}\n\n{report.table(rows)}"
        _fill(root / "README.md", {"headline": _headline(results, store.setting)})
        panels = {group.title: outcomes for group, outcomes in results.items()}
        chart.draw_speed_ups(panels, store.setting, root / "docs/speedups.svg")
    if results := _complete(store, [HUNT]):
        drawn = results[HUNT]
        lost = report.worst_first(drawn)[: _losses(drawn)]
        texts["hunt"] = f"{_mean_sentence(drawn)} gokern loses {len(lost)}:\n\n{_times(lost)}"
    for group in ADAPTERS:
        if results := _complete(store, [group]):
            texts[group.key] = report.table([_without_floor(group.row(o)) for o in results[group]])
    if not texts:
        raise SystemExit("nothing was written, since each table has a case with no time")
    _fill(root / "docs/benchmarks.md", texts)
    return list(texts)


def _complete(store: Store, groups: Sequence[Comparison]) -> _Results:
    """The groups' outcomes, or nothing if gokern or its peers lack a time that a case needs."""
    results: dict[Comparison, list[Outcome]] = {}
    for group in groups:
        if not store.has(group.key):
            return {}
        for case in group.cases():
            outcome = store.get(group.key, case)
            if not outcome or not outcome.timing(GOKERN) or (case.floors and not outcome.ratio()):
                return {}
            results.setdefault(group, []).append(outcome)
    return results


def _all(results: _Results, groups: Sequence[Comparison]) -> list[Outcome]:
    return [outcome for group in groups for outcome in results[group]]


def _mean(outcomes: Sequence[Outcome]) -> float:
    return statistics.geometric_mean(report.ratios(outcomes))


def _losses(outcomes: Sequence[Outcome]) -> int:
    return sum(ratio < 1 for ratio in report.ratios(outcomes))


def _mean_sentence(outcomes: Sequence[Outcome]) -> str:
    return f"The geometric mean of the {len(outcomes)} speed-ups is {_mean(outcomes):.1f}x."


def _paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)


def _times(outcomes: Sequence[Outcome]) -> str:
    return report.table([report.comparison(outcome) for outcome in outcomes])


def _without_floor(row: report.Row) -> report.Row:
    return {heading: text for heading, text in row.items() if heading != "Floor"}


def _overview(outcomes: Sequence[Outcome]) -> report.Row:
    ratios = report.ratios(outcomes)
    peers = {entry[0].library.name for outcome in outcomes if (entry := outcome.fastest())}
    return {
        "Fastest peers": ", ".join(sorted(peers, key=str.lower)),
        "Speed-up": f"{_mean(outcomes):.1f}x",
        "Range": f"{min(ratios):.2f}x to {max(ratios):.1f}x",
        "Slower on": f"{_losses(outcomes)} of {len(outcomes)}",
    }


def _headline(results: _Results, setting: str) -> str:
    jobs, lone = _all(results, JOBS), results[LONE_CALLS]
    summary = (
        f"gokern is {_mean(jobs):.1f} times as fast as the fastest peer on {len(jobs)} "
        f"jobs, and {_mean(lone):.1f} times on {len(lone)} lone calls (geometric means). "
        f"It is slower on {_losses([*jobs, *lone])} of the {len(jobs) + len(lone)}."
    )
    rows = [{"Group": group.title, **_overview(outcomes)} for group, outcomes in results.items()]
    return "\n\n".join([_paragraph(summary), report.table(rows), _paragraph(setting)])


def _fill(page: Path, texts: Mapping[str, str]) -> None:
    content = page.read_text()
    for name, text in texts.items():
        found = re.search(f"<!-- bench: {name} -->\n(.*?)<!-- /bench -->", content, re.DOTALL)
        if found is None:
            raise SystemExit(f"{page} has no place marked <!-- bench: {name} -->")
        content = f"{content[: found.start(1)]}{text}\n\n{content[found.end(1) :]}"
    page.write_text(content)
