"""Checks and times cases, a library at a time."""

import itertools
import sys
import time
from collections.abc import Iterator, Sequence

from bench import timing
from bench.case import Case, Contender, Failure, Outcome, Problem, Timing
from bench.libraries import GOKERN, Library, to_numpy

# A batch is closed once its problems move this many bytes, since all are in memory together.
_BATCH_BYTES = 1 << 30

# A peer this many times slower than the best one gets one run. Page faults and cold caches can
# slow a first run several times over, so a smaller factor might drop the winner.
_HOPELESS = 10

# A peer within this factor of the best gets every turn, since a slow spell can double a time.
_CONTENDING = 2.5

_Entry = tuple[Problem, Outcome, Contender]


class Runner:
    def __init__(self, peers: Sequence[Library], effort: timing.Effort) -> None:
        self._libraries = (GOKERN, *peers)
        self._effort = effort
        self._warm: set[tuple[Library, str]] = set()
        """The code that has run before, and so has paid for its library's lazy set-up."""

    def run(self, cases: Sequence[Case]) -> Iterator[Outcome]:
        start, done = time.monotonic(), 0
        for batch in self._batches(cases):
            elapsed = time.monotonic() - start
            more = f" and {len(batch) - 1} more" if len(batch) > 1 else ""
            name = batch[0][1].case.name
            print(f"[{done + 1}/{len(cases)}, {elapsed:.0f} s] {name}{more}", file=sys.stderr)
            timed = {library: self._take_turn(library, batch) for library in self._libraries}
            for turn in range(1, self._effort.turns):
                for entries in reversed(timed.values()) if turn % 2 else timed.values():
                    self._time_again(entries)
            del timed
            done += len(batch)
            yield from (outcome for _, outcome in batch)
            batch.clear()  # Frees its data before the next batch's is made.

    def _batches(self, cases: Sequence[Case]) -> Iterator[list[tuple[Problem, Outcome]]]:
        """Never mixes operations, for which one library may use different thread pools."""
        for _, alike in itertools.groupby(cases, lambda case: case.operation):
            batch = []
            for case in alike:
                batch.append(_prepare(case))
                traffic = sum(outcome.traffic for _, outcome in batch)
                if len(batch) == self._effort.batch or traffic > _BATCH_BYTES:
                    yield batch
                    batch = []
            if batch:
                yield batch

    def _take_turn(
        self, library: Library, batch: Sequence[tuple[Problem, Outcome]]
    ) -> list[_Entry]:
        """Check and time a library's contenders, and return them."""
        pending = [
            (problem, outcome, contender)
            for problem, outcome in batch
            for contender in problem.contenders
            if contender.library is library
        ]
        if pending:
            library.load()
            time.sleep(self._effort.pause)
        for problem, outcome, contender in pending:
            with contender.setting():
                outcome.results[contender] = self._measure(problem, contender, outcome.timing())
        return pending

    def _time_again(self, entries: Sequence[_Entry]) -> None:
        paused = False
        for problem, outcome, contender in entries:
            before, best_peer = outcome.results[contender], outcome.timing()
            if not isinstance(before, Timing) or before.single_run:
                continue
            is_peer = contender.library is not GOKERN
            if is_peer and best_peer and before.seconds > _CONTENDING * best_peer.seconds:
                continue
            time.sleep(0 if paused else self._effort.pause)
            paused = True
            namespace = contender.library.namespace(problem.operands)
            with contender.setting():
                seconds = timing.best_time(contender.code, namespace, self._effort)
            outcome.results[contender] = Timing([*before.turns, seconds], before.error)

    def _measure(
        self, problem: Problem, contender: Contender, best_peer: Timing | None
    ) -> Timing | Failure:
        library, code = contender.library, contender.code
        try:
            namespace = library.namespace(problem.operands)
            result, first = timing.run_once(code, namespace)
        except (MemoryError, RuntimeError, TypeError, ValueError) as refusal:
            first_line = str(refusal).partition("\n")[0]
            return Failure(f"{type(refusal).__name__}: {first_line}")

        # An inaccurate peer stays in the race, and the report shows its error.
        error = problem.error(contender.finish(to_numpy(result)))
        del result
        if (library is GOKERN or problem.tolerance == 0) and not error <= problem.tolerance:
            return Failure(f"wrong result: an error of {error:.2g}, over {problem.tolerance:.2g}")

        warm = (library, code) in self._warm
        self._warm.add((library, code))
        slow = best_peer and first > max(_HOPELESS * best_peer.seconds, self._effort.seconds)
        if (warm and slow) or not self._effort.rounds:
            return Timing([first], error, single_run=True)
        return Timing([timing.best_time(code, namespace, self._effort)], error)


def _prepare(case: Case) -> tuple[Problem, Outcome]:
    problem = case.build()
    return problem, Outcome(case, problem.traffic, problem.flops, problem.lane_bytes, {})
