"""GFLOP/s against size, a panel for each series of cases."""

import importlib
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from bench.case import Outcome
from bench.libraries import GOKERN, NUMPY, PYTORCH
from bench.machine import Limits, describe_gokern

_COLOURS = {GOKERN: "tab:blue", NUMPY: "tab:green", PYTORCH: "tab:orange"}


def draw(outcomes: Sequence[Outcome], limits: Limits, path: Path) -> None:
    panels: dict[str, dict[int, Outcome]] = defaultdict(dict)
    for outcome in outcomes:
        if outcome.case.point:
            title, size = outcome.case.point
            panels[title][size] = outcome

    columns = min(2, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = importlib.import_module("matplotlib.figure").Figure(
        figsize=(6.5 * columns, 4 * rows), layout="constrained"
    )
    figure.suptitle(describe_gokern())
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
        axes.axhline(limits.peak * 4 / lane_bytes / 1e9, color="grey", ls=":", label="FMA peak")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(title=title, xlabel="m = k = n", ylabel="GFLOP/s", ylim=(0, None))
        axes.legend(loc="upper left")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
