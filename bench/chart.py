"""The chart of speed-ups that the README shows."""

import importlib
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.figures import Row

_TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
_ROW_INCHES = 0.17
_FASTER, _SLOWER = "tab:blue", "tab:red"


def draw(sections: Mapping[str, Sequence[Row]], setting: str, path: Path) -> None:
    """A panel for each group, and a bar for each case, from 1x to its speed-up."""
    counts = [len(rows) for rows in sections.values()]
    figure = importlib.import_module("matplotlib.figure").Figure(
        figsize=(10, 1 + _ROW_INCHES * (sum(counts) + 2 * len(counts))), layout="constrained"
    )
    panels = figure.subplots(len(counts), sharex=True, height_ratios=counts, squeeze=False)[:, 0]
    for axes, (title, rows) in zip(panels, sections.items(), strict=True):
        _draw_panel(axes, title, rows)

    ratios = [row.ratio for rows in sections.values() for row in rows]
    bottom = panels[-1]
    bottom.set_xscale("log", base=2)
    bottom.set_xticks(_TICKS, [f"{tick:g}x" for tick in _TICKS])
    bottom.set_xlim(min(1, *ratios) / 1.1, max(1, *ratios) * 2.5)
    bottom.set_xlabel("Speed-up over the fastest peer")
    figure.supxlabel(textwrap.fill(setting, 150), size=7)

    # As text, with no date and no random identifiers, an SVG file is small and diffs well.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "gokern"}
    with importlib.import_module("matplotlib").rc_context(settings):
        figure.savefig(path, metadata={"Date": None})


def _draw_panel(axes: Any, title: str, rows: Sequence[Row]) -> None:
    axes.barh(
        [row.name for row in rows],
        [row.ratio - 1 for row in rows],
        left=1,
        color=[_SLOWER if row.ratio < 1 else _FASTER for row in rows],
    )
    for place, row in enumerate(rows):
        label = f"{row.ratio:.2f}x {row.library}"
        axes.text(max(row.ratio, 1) * 1.04, place, label, va="center", size=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(title, loc="left", size=9, weight="bold")
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.spines[["left", "top", "right"]].set_visible(False)
