"""The chart of speed-ups that the README shows."""

import importlib
from collections.abc import Sequence
from pathlib import Path

from bench import machine
from bench.case import Outcome

_TICKS = (0.5, 1, 2, 4, 8, 16, 32, 64)


def draw(outcomes: Sequence[Outcome], path: Path) -> None:
    """A bar for each workload, from 1x to its speed-up, coloured by operation."""
    bars = [
        (o.case, ratio, peer[0]) for o in outcomes if (ratio := o.ratio()) and (peer := o.fastest())
    ]
    operations = list(dict.fromkeys(case.operation for case, _, _ in bars))
    ratios = [ratio for _, ratio, _ in bars]

    figure = importlib.import_module("matplotlib.figure").Figure(
        figsize=(10, 1 + 0.23 * len(bars)), layout="constrained"
    )
    axes = figure.add_subplot()
    drawn = axes.barh(
        [case.name for case, _, _ in bars],
        [ratio - 1 for ratio in ratios],
        left=1,
        color=[f"C{operations.index(case.operation)}" for case, _, _ in bars],
    )
    labels = [f"{ratio:.1f}x {peer.library.name}" for _, ratio, peer in bars]
    for bar, label, ratio in zip(drawn, labels, ratios, strict=True):
        place = max(ratio, 1) * 1.04, bar.get_center()[1]
        axes.text(*place, label, va="center", size=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.set_xticks(_TICKS, [f"{tick:g}x" for tick in _TICKS])
    axes.set(xlim=(min(1, *ratios) / 1.1, max(ratios) * 2.5), ylim=(len(bars) - 0.4, -0.6))
    axes.set_xlabel(f"Speed-up over the fastest peer\n{machine.describe_gokern()}")
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.spines[["left", "top", "right"]].set_visible(False)

    # As text, with no date and no random identifiers, an SVG file is small and diffs well.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "gokern"}
    path.parent.mkdir(parents=True, exist_ok=True)
    with importlib.import_module("matplotlib").rc_context(settings):
        figure.savefig(path, metadata={"Date": None})
