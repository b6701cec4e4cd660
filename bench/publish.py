"""Writes the figures into the README, its chart and the benchmarks page.

Each text replaces what stands between `<!-- bench: NAME -->` and `<!-- /bench -->`.
"""

import re
import statistics
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench import chart, report
from bench.figures import Figures, Row
from bench.report import Column

Sections = Mapping[str, Sequence[Row]]

_WIDTH = 120


def write(root: Path, figures: Figures, jobs: Sections, lone: Sections) -> None:
    """`jobs` and `lone` hold the rows under the title of each group."""
    write_pages(root, figures, jobs, lone)
    chart.draw({**jobs, **lone}, figures.setting, root / "docs/speedups.svg")


def write_pages(root: Path, figures: Figures, jobs: Sections, lone: Sections) -> None:
    headings = [column.heading for column in report.COMPARISON]
    tables = (f"### {title}\n\n{_table(rows, headings)}" for title, rows in jobs.items())
    lone_rows = _all(lone)
    _fill(
        root / "docs/benchmarks.md",
        machine=_paragraph(f"{figures.setting} The machine {figures.limits}."),
        jobs="\n\n".join([_mean_sentence(_all(jobs)), *tables]),
        lone=f"{_mean_sentence(lone_rows)}\n\n{_table(lone_rows, list(lone_rows[0].cells))}",
    )
    _fill(root / "README.md", headline=_headline(figures, jobs, lone))


def _all(sections: Sections) -> list[Row]:
    return [row for rows in sections.values() for row in rows]


def _mean(rows: Sequence[Row]) -> float:
    return statistics.geometric_mean(row.ratio for row in rows)


def _mean_sentence(rows: Sequence[Row]) -> str:
    return f"The geometric mean of the {len(rows)} speed-ups is {_mean(rows):.1f}x."


def _paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)


def _table(rows: Sequence[Row], headings: Sequence[str]) -> str:
    words = {report.NAME.heading, report.PEER.heading}

    def column(heading: str) -> Column[Row]:
        return Column(heading, lambda row: row.cells[heading], numeric=heading not in words)

    return report.table(rows, [column(heading) for heading in headings])


def _span(rows: Sequence[Row]) -> str:
    ratios = [row.ratio for row in rows]
    return f"{min(ratios):.2f}x to {max(ratios):.1f}x"


def _peers(rows: Sequence[Row]) -> str:
    return ", ".join(sorted({row.library for row in rows}, key=str.lower))


def _losses(rows: Sequence[Row]) -> int:
    return sum(row.ratio < 1 for row in rows)


def _headline(figures: Figures, jobs: Sections, lone: Sections) -> str:
    job_rows, lone_rows = _all(jobs), _all(lone)
    everything = [*job_rows, *lone_rows]
    summary = (
        f"gokern is {_mean(job_rows):.1f} times as fast as the fastest peer on {len(job_rows)} "
        f"jobs, and {_mean(lone_rows):.1f} times on {len(lone_rows)} lone calls (geometric means). "
        f"It is slower on {_losses(everything)} of the {len(everything)}."
    )
    columns: list[Column[tuple[str, Sequence[Row]]]] = [
        Column("Group", lambda group: group[0], numeric=False),
        Column("Fastest peers", lambda group: _peers(group[1]), numeric=False),
        Column("Speed-up", lambda group: f"{_mean(group[1]):.1f}x"),
        Column("Range", lambda group: _span(group[1])),
        Column("Slower on", lambda group: f"{_losses(group[1])} of {len(group[1])}"),
    ]
    table = report.table([*jobs.items(), *lone.items()], columns)
    return "\n\n".join([_paragraph(summary), table, _paragraph(figures.setting)])


def _fill(page: Path, **texts: str) -> None:
    content = page.read_text()
    for name, text in texts.items():
        found = re.search(f"<!-- bench: {name} -->\n(.*?)<!-- /bench -->", content, re.DOTALL)
        if found is None:
            raise SystemExit(f"{page} has no place marked <!-- bench: {name} -->")
        content = f"{content[: found.start(1)]}{text}\n\n{content[found.end(1) :]}"
    page.write_text(content)
