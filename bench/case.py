"""What is measured, and what a measurement gives."""

import statistics
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.libraries import GOKERN, Library


@dataclass(frozen=True)
class Contender:
    """One way in which a library solves a problem."""

    library: Library
    code: str
    """Statements joined by "; ", of which the last is the result.

    Source text, because it is compiled into the timing loop: a closure would add a tenth to
    the shortest calls.
    """
    variant: str = ""
    finish: Callable[[Any], Any] = lambda result: result
    """Puts the result in gokern's form for the check. It is not timed."""
    setting: Callable[[], AbstractContextManager[Any]] = nullcontext
    """In force while the code runs. Entering it is not timed."""

    @property
    def name(self) -> str:
        return f"{self.library.name} {self.variant}".strip()


@dataclass(frozen=True)
class Problem:
    """An operation on given data, with the means to judge a result."""

    operands: Mapping[str, Any]
    """The names that the contenders' code may use."""
    contenders: Sequence[Contender]
    error: Callable[[Any], float]
    tolerance: float
    """The largest error allowed to gokern. If 0, the peers too must be exact."""
    traffic: int
    """The bytes that any solution must read and write."""
    flops: int = 0
    lane_bytes: int = 4
    """The width of the numbers that the flops are done on."""

    @property
    def our_code(self) -> str:
        return next(c.code for c in self.contenders if c.library is GOKERN)


@dataclass(frozen=True)
class Floor:
    """The least ratio of a library's time to gokern's; by default, of the fastest peer's."""

    ratio: float
    library: Library | None = None

    def __str__(self) -> str:
        return f"{self.ratio:g}x {self.library.name if self.library else ''}".strip()


@dataclass(frozen=True)
class Case:
    """A named problem whose data is made on demand. The name starts with the operation."""

    name: str
    make: Callable[[np.random.Generator], Problem]
    floors: Sequence[Floor] = (Floor(1),)
    point: tuple[str, int] | None = None
    """The plot that shows this case, and its place along the horizontal axis."""

    @property
    def operation(self) -> str:
        return self.name.split()[0]

    def build(self) -> Problem:
        """Seed the data by the name, so that it is the same whichever other cases run."""
        return self.make(np.random.default_rng(zlib.crc32(self.name.encode())))


@dataclass(frozen=True)
class Timing:
    """A contender's seconds in each of its turns, and the error of its result."""

    turns: Sequence[float]
    error: float
    single_run: bool = False

    @property
    def seconds(self) -> float:
        return statistics.median(self.turns)


@dataclass(frozen=True)
class Failure:
    """Why a contender has no time."""

    reason: str


@dataclass(frozen=True)
class Outcome:
    """Every contender's result on a case. It holds none of the data."""

    case: Case
    traffic: int
    flops: int
    lane_bytes: int
    results: dict[Contender, Timing | Failure]

    def fastest(self, library: Library | None = None) -> tuple[Contender, Timing] | None:
        """The best result of a library; by default, of all the peers."""
        entries = [
            (contender, result)
            for contender, result in self.results.items()
            if isinstance(result, Timing)
            and (contender.library is library if library else contender.library is not GOKERN)
        ]
        return min(entries, key=lambda entry: entry[1].seconds, default=None)

    def timing(self, library: Library | None = None) -> Timing | None:
        entry = self.fastest(library)
        return entry[1] if entry else None

    def ratio(self, library: Library | None = None) -> float | None:
        """How many times faster gokern is, if both have a time.

        Turns are paired, since neighbouring ones see the machine in the same state.
        """
        ours, theirs = self.timing(GOKERN), self.timing(library)
        if ours is None or theirs is None:
            return None
        if len(ours.turns) != len(theirs.turns):
            return theirs.seconds / ours.seconds
        return statistics.median(t / o for t, o in zip(theirs.turns, ours.turns, strict=True))

    def missed_floors(self) -> list[Floor]:
        return [
            floor
            for floor in self.case.floors
            if (ratio := self.ratio(floor.library)) is not None and ratio < floor.ratio
        ]
