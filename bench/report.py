"""Outcomes as Markdown."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from bench import machine
from bench.case import Failure, Outcome, Timing
from bench.libraries import GOKERN, PEERS

Row = dict[str, str]
"""A table's cells, by the headings of their columns."""

FAILED = "**failed**"

_WORDS = {"Workload", "Group", "Fastest peer", "Fastest peers", "Agrees", "Note"}  # set flush left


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


def _verdict(outcome: Outcome) -> str:
    if outcome.ratio() is None or not outcome.case.floors:
        return ""
    if outcome.missed_floors():
        return "**missed**"
    judged = all(outcome.ratio(floor.library) for floor in outcome.case.floors)
    return "met" if judged else "**no peer**"


def _share_of_limit(outcome: Outcome) -> str:
    """How near gokern comes to the limit that binds: memory bandwidth, or the FMA peak."""
    ours, limits = outcome.timing(GOKERN), machine.limits()
    least, limit = max(
        (outcome.traffic / limits.bandwidth, "memory"),
        (outcome.flops * outcome.lane_bytes / 4 / limits.peak, "FMA"),
    )
    return f"{least / ours.seconds:.0%} {limit}" if ours else ""


def comparison(outcome: Outcome) -> Row:
    peer = outcome.fastest()
    return {
        "Workload": outcome.case.name,
        "gokern": _duration(outcome.timing(GOKERN)) or FAILED,
        "Fastest peer": peer[0].name if peer else "",
        "Its time": _duration(outcome.timing()),
        "Speed-up": _times(outcome.ratio()),
    }


def with_agreement(outcome: Outcome) -> Row:
    ours = outcome.timing(GOKERN)
    agreement = "**no**" if ours is None else f"to {_error(ours)}" if ours.error else "exactly"
    return {"Workload": outcome.case.name, "Agrees": agreement} | comparison(outcome)


def with_floor(outcome: Outcome) -> Row:
    return comparison(outcome) | {
        "Floor": f"{', '.join(map(str, outcome.case.floors))} {_verdict(outcome)}".strip(),
        "Our error": _error(outcome.timing(GOKERN)),
        "Its error": _error(outcome.timing()),
    }


def with_limit(outcome: Outcome) -> Row:
    return with_floor(outcome) | {"Share of limit": _share_of_limit(outcome)}


def by_library(outcome: Outcome) -> Row:
    """Each library's best time, with the error of that result unless it is exact."""
    row = {"Workload": outcome.case.name, "Speed-up": _times(outcome.ratio())}
    for library in (GOKERN, *PEERS):
        best = outcome.timing(library)
        row[library.name] = _duration(best) + (f" ({_error(best)})" if best and best.error else "")
    return row | {"Share of limit": _share_of_limit(outcome)}


def _slowdown(outcome: Outcome, before: Outcome | None) -> float | None:
    now, then = outcome.timing(GOKERN), before.timing(GOKERN) if before else None
    return now.seconds / then.seconds if now and then else None


def change(outcome: Outcome, before: Outcome | None) -> Row:
    then = _duration(before.timing(GOKERN) if before else None)
    return {"Before": then, "Now / before": _times(_slowdown(outcome, before))}


def table(rows: Sequence[Row]) -> str:
    """Padded, to be read in a terminal too. A column with nothing in it is left out."""
    columns = []
    for heading in dict.fromkeys(heading for row in rows for heading in row):
        texts = [row.get(heading, "") for row in rows]
        if not any(texts):
            continue
        width = max(map(len, [heading, *texts]))
        pad, mark = (str.ljust, "-") if heading in _WORDS else (str.rjust, ":")
        columns.append([pad(text, width) for text in (heading, mark.rjust(width, "-"), *texts)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def line(row: Row) -> str:
    return "; ".join(f"{heading}: {text}" for heading, text in row.items() if text)


def worst_first(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """gokern's failures, then by ratio, then the cases with no peer."""
    return sorted(outcomes, key=lambda o: (o.timing(GOKERN) is not None, o.ratio() or math.inf))


def ratios(outcomes: Sequence[Outcome]) -> list[float]:
    return [ratio for outcome in outcomes if (ratio := outcome.ratio())]


def summary(outcomes: Sequence[Outcome], before: Mapping[str, Outcome]) -> str:
    failed = sum(outcome.timing(GOKERN) is None for outcome in outcomes)
    text = f"Cases: {len(outcomes)}. Failed: {failed}."
    if speed_ups := ratios(outcomes):
        text += f" Lost: {sum(ratio < 1 for ratio in speed_ups)}."
        if any(outcome.case.floors for outcome in outcomes):
            text += f" Under a floor: {sum(bool(o.missed_floors()) for o in outcomes)}."
        text += f" Geometric mean speed-up: {_times(statistics.geometric_mean(speed_ups))}."
    if changes := [ratio for o in outcomes if (ratio := _slowdown(o, before.get(o.case.name)))]:
        text += f" Now / before: {_times(statistics.geometric_mean(changes))}"
        text += f", from {_times(min(changes))} to {_times(max(changes))}."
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
