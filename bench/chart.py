"""The README's chart of speed-ups, and the matmul sweep's of rates."""

import importlib
import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench import machine, report
from bench.case import Outcome
from bench.libraries import GOKERN, NUMPY, PYTORCH

_TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
_ROW_INCHES = 0.17
_FASTER, _SLOWER = "tab:blue", "tab:red"
_COLOURS = {GOKERN: "tab:blue", NUMPY: "tab:green", PYTORCH: "tab:orange"}


def _figure(*inches: float) -> Any:
    return importlib.import_module("matplotlib.figure").Figure(inches, layout="constrained")


def draw_speed_ups(sections: Mapping[str, Sequence[Outcome]], setting: str, path: Path) -> None:
    """A panel for each group, and a bar for each case, from 1x to its speed-up."""
    counts = [len(rows) for rows in sections.values()]
    figure = _figure(10, 1 + _ROW_INCHES * (sum(counts) + 2 * len(counts)))
    panels = figure.subplots(len(counts), sharex=True, height_ratios=counts, squeeze=False)[:, 0]
    for axes, (title, rows) in zip(panels, sections.items(), strict=True):
        _draw_panel(axes, title, rows)

    ratios = [ratio for rows in sections.values() for ratio in report.ratios(rows)]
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


def _draw_panel(axes: Any, title: str, rows: Sequence[Outcome]) -> None:
    for place, (row, ratio) in enumerate(zip(rows, report.ratios(rows), strict=True)):
        axes.barh(row.case.name, ratio - 1, left=1, color=_SLOWER if ratio < 1 else _FASTER)
        peer = row.fastest()
        label = f"{ratio:.2f}x {peer[0].library.name if peer else ''}"
        axes.text(max(ratio, 1) * 1.04, place, label, va="center", size=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(title, loc="left", size=9, weight="bold")
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.spines[["left", "top", "right"]].set_visible(False)


def draw_rates(outcomes: Sequence[Outcome], path: Path) -> None:
    """GFLOP/s against size, with a panel for each series of cases."""
    panels: dict[str, dict[int, Outcome]] = defaultdict(dict)
    for outcome in outcomes:
        if outcome.case.point:
            title, size = outcome.case.point
            panels[title][size] = outcome

    columns = min(2, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = _figure(6.5 * columns, 4 * rows)
    for place, (title, by_size) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        for library, colour in _COLOURS.items():
            rates = {
                size: outcome.flops / timing.seconds / 1e9
                for size, outcome in sorted(by_size.items())
                if (timing := outcome.timing(library))
            }
            if rates:
                axes.plot(list(rates), list(rates.values()), ".-", color=colour, label=library.name)
        lane_bytes = next(iter(by_size.values())).lane_bytes
        peak = machine.limits().peak * 4 / lane_bytes / 1e9
        axes.axhline(peak, color="grey", ls=":", label="FMA peak")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(title=title, xlabel="m = k = n", ylabel="GFLOP/s", ylim=(0, None))
        axes.legend(loc="upper left")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
