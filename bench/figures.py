"""The figures that the docs show, kept in a file so that a part of them can be timed again."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bench import report
from bench.case import Outcome
from bench.machine import Limits


@dataclass(frozen=True)
class Row:
    """gokern beside the fastest peer, on one case."""

    name: str
    ratio: float
    library: str
    cells: dict[str, str]
    """By the heading of their column."""


@dataclass
class Figures:
    setting: str
    """The machine and the versions, which all rows share."""
    limits: str = ""
    rows: dict[str, Row] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(cls, path: Path | None, setting: str) -> Self:
        if path is None or not path.exists():
            return cls(setting)
        try:
            fields = json.loads(path.read_text())
            rows = {name: Row(**row) for name, row in fields.pop("rows").items()}
            figures = cls(**fields, rows=rows)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise SystemExit(f"{path} is not a file of figures") from None
        if figures.setting != setting:
            raise SystemExit(
                f"{path} was timed under other conditions; delete it or name another file.\n"
                f"then: {figures.setting}\nnow:  {setting}"
            )
        return figures

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(dataclasses.asdict(self), indent=1))

    def record(self, outcome: Outcome, limits: Limits) -> None:
        """A case that gives no speed-up loses its earlier row."""
        name, ratio, peer = outcome.case.name, outcome.ratio(), outcome.fastest()
        self.limits = str(limits)
        if ratio is None or peer is None:
            self.rows.pop(name, None)
            return
        columns = [*report.COMPARISON, *report.details(limits)]
        cells = {column.heading: column.text(outcome) for column in columns}
        self.rows[name] = Row(name, ratio, peer[0].library.name, cells)
