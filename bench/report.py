"""Outcomes as Markdown."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from bench.case import Failure, Outcome, Timing
from bench.libraries import GOKERN, Library
from bench.machine import Limits

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Column(Generic[_Row]):
    heading: str
    text: Callable[[_Row], str]
    numeric: bool = True


_Column = Column[Outcome]


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}")
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def _duration(timing: Timing | None) -> str:
    return "~" * timing.single_run + duration(timing.seconds) if timing else ""


def _error(timing: Timing | None) -> str:
    if timing is None:
        return ""
    return f"{timing.error:.0e}" if timing.error else "0"


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _peer_name(outcome: Outcome) -> str:
    entry = outcome.fastest()
    return entry[0].name if entry else ""


def _verdict(outcome: Outcome) -> str:
    if outcome.ratio() is None or not outcome.case.floors:
        return ""
    if outcome.missed_floors():
        return "**missed**"
    judged = all(outcome.ratio(floor.library) for floor in outcome.case.floors)
    return "met" if judged else "**no peer**"


def _agreement(outcome: Outcome) -> str:
    ours = outcome.timing(GOKERN)
    if ours is None:
        return "**no**"
    return f"to {_error(ours)}" if ours.error else "exactly"


NAME = _Column("Workload", lambda o: o.case.name, numeric=False)
OUR_TIME = _Column("gokern", lambda o: _duration(o.timing(GOKERN)) or "**failed**")
OUR_ERROR = _Column("Our error", lambda o: _error(o.timing(GOKERN)))
AGREEMENT = _Column("Agrees", _agreement, numeric=False)
PEER = _Column("Fastest peer", _peer_name, numeric=False)
PEER_TIME = _Column("Its time", lambda o: _duration(o.timing()))
PEER_ERROR = _Column("Its error", lambda o: _error(o.timing()))
RATIO = _Column("Speed-up", lambda o: _times(o.ratio()))
FLOOR = _Column("Floor", lambda o: f"{', '.join(map(str, o.case.floors))} {_verdict(o)}".strip())
MISSED = _Column("Under", lambda o: ", ".join(map(str, o.missed_floors())), numeric=False)

COMPARISON = (NAME, OUR_TIME, PEER, PEER_TIME, RATIO)


def library_column(library: Library) -> _Column:
    """A library's best time, with the error of that result unless it is exact."""

    def text(outcome: Outcome) -> str:
        timing = outcome.timing(library)
        return _duration(timing) + (f" ({_error(timing)})" if timing and timing.error else "")

    return Column(library.name, text)


def limit_column(limits: Limits) -> _Column:
    """How near gokern comes to the limit that binds: memory bandwidth, or the FMA peak."""

    def text(outcome: Outcome) -> str:
        ours = outcome.timing(GOKERN)
        if ours is None:
            return ""
        least, limit = max(
            (outcome.traffic / limits.bandwidth, "memory"),
            (outcome.flops * outcome.lane_bytes / 4 / limits.peak, "FMA"),
        )
        return f"{least / ours.seconds:.0%} {limit}"

    return Column("Share of limit", text)


def details(limits: Limits) -> list[_Column]:
    return [OUR_ERROR, PEER_ERROR, limit_column(limits)]


def table(rows: Sequence[_Row], columns: Sequence[Column[_Row]]) -> str:
    """Padded, to be read in a terminal too. A column with nothing in it is left out."""
    rendered = []
    for column in columns:
        texts = [column.text(row) for row in rows]
        if not any(texts):
            continue
        width = max(map(len, [column.heading, *texts]))
        rule = "-" * (width - 1) + (":" if column.numeric else "-")
        pad = str.rjust if column.numeric else str.ljust
        rendered.append([pad(text, width) for text in (column.heading, rule, *texts)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*rendered, strict=True))


def worst_first(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """gokern's failures, then by ratio, then the cases with no peer."""
    return sorted(outcomes, key=lambda o: (o.timing(GOKERN) is not None, o.ratio() or math.inf))


def summary(outcomes: Sequence[Outcome]) -> str:
    failed = sum(outcome.timing(GOKERN) is None for outcome in outcomes)
    text = f"Cases: {len(outcomes)}. Failed: {failed}."
    if ratios := [ratio for outcome in outcomes if (ratio := outcome.ratio())]:
        text += f" Lost: {sum(ratio < 1 for ratio in ratios)}."
        if any(outcome.case.floors for outcome in outcomes):
            text += f" Under a floor: {sum(bool(o.missed_floors()) for o in outcomes)}."
        text += f" Geometric mean speed-up: {_times(statistics.geometric_mean(ratios))}."
    return text


def missed_floors(outcomes: Sequence[Outcome]) -> str:
    """Each floor that is missed, with the ratio to that floor's own peer."""
    return "\n".join(
        f"- {outcome.case.name}: {_times(outcome.ratio(floor.library))}, under its floor of {floor}"
        for outcome in outcomes
        for floor in outcome.missed_floors()
    )


def failures(outcomes: Sequence[Outcome]) -> str:
    """Each of gokern's failures, then the peers', gathered by reason."""
    ours = []
    theirs = defaultdict(list)
    for outcome in outcomes:
        for contender, result in outcome.results.items():
            if not isinstance(result, Failure):
                continue
            if contender.library is GOKERN:
                ours.append(f"- **gokern failed** on {outcome.case.name}: {result.reason}")
            else:
                theirs[contender.name, result.reason].append(outcome.case.name)
    notes = [
        f"- {peer} sat out {names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: {why:.90}"
        for (peer, why), names in theirs.items()
    ]
    return "\n".join(ours + notes)


LEGEND = """\
Times include allocating the result; ~ marks a single run. Errors are the largest on a sample of the
result: relative for distances (absolute for cosine and correlation), and relative to |a| @ |b| for
products. The limit counts the bytes read and written, or a multiply-add per term; data that stays
in cache can pass 100% of memory."""
