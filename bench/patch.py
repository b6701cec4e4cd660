"""Time unmodified PyTorch code with and without gokern.torch.patch()."""

import argparse
import contextlib
import importlib.util
import math
import statistics
import sys
import timeit
from collections.abc import Iterator, Sequence
from typing import Any

import torch

import gokern.torch as gt
from bench import command, machine, timing
from bench.libraries import PYTORCH
from bench.steps import JOBS, Job, Step
from gokern.torch._patch import _OPERATORS

# Both sides run on PyTorch's threads, so turns need no pause, and can be short and many.
_TURN_SECONDS = 0.03
_TURNS = 21

# Between float32 results, relative to the largest entry of each. PyTorch's error is most of it.
_TOLERANCE = 2e-3


def _tensors(result: Any) -> Iterator[Any]:
    if isinstance(result, torch.Tensor):
        yield result.detach().double()
    else:
        for part in result:
            yield from _tensors(part)


def _difference(got: Any, want: Any) -> float:
    """The largest relative difference. A gradient that is all rounding is judged by the others."""
    pairs = [pair for pair in zip(_tensors(got), _tensors(want), strict=True) if pair[1].numel()]
    sizes = [theirs.abs().max() for _, theirs in pairs]
    least = _TOLERANCE * statistics.median(sizes)
    errors = [(a - b).abs().max() / max(n, least) for (a, b), n in zip(pairs, sizes, strict=True)]
    return float(torch.stack(errors).max())


def _speed_up(step: Step, only: str | None) -> float:
    """The median ratio of turns that alternate, in alternating order."""
    loops = math.ceil(_TURN_SECONDS / timeit.timeit(step, number=3) * 3)
    ratios = []
    for turn in range(_TURNS):
        seconds = {}
        for patched in (True, False) if turn % 2 else (False, True):
            with gt.patch(only=only) if patched else contextlib.nullcontext():
                seconds[patched] = timeit.timeit(step, number=loops)
        ratios.append(seconds[False] / seconds[True])
    return statistics.median(ratios)


def _row(job: Job, timed: bool) -> tuple[Sequence[str], bool]:
    """A row of the table, and whether the results agree."""
    torch.manual_seed(0)
    step = job.make()
    want = step()
    with gt.patch():
        difference = _difference(step(), want)
    ratio = _speed_up(step, None) if timed else math.nan
    alone = []
    for name in _OPERATORS:
        with gt.patch(only=name) as patched:
            step()
        taken, handed_back = patched.report()[name]
        if taken or handed_back:
            speed_up = f" {_speed_up(step, name):.2f}x" if timed else ""
            alone.append(f"{name}{speed_up} ({taken} of {taken + handed_back})")
    floor = f"{job.floor:g}x {'met' if ratio >= job.floor else 'missed'}"
    speed = (f"{ratio:.2f}x", floor) if timed else ("", "")
    cells = job.name, *speed, f"{difference:.0e}", ", ".join(alone)
    return cells, difference <= _TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.patch", description=__doc__)
    command.add_filters(parser)
    command.add_once(parser)
    options = parser.parse_args()
    machine.restart_without_handicaps()
    timing.settle_allocator()

    print("| Step | Speed-up | Floor | Difference | Each operator alone (calls taken) |")
    print("| -- | --: | --: | --: | -- |")
    failed = False
    for job in JOBS:
        if options.filters and not any(pattern.search(job.name) for pattern in options.filters):
            continue
        if job.package and not importlib.util.find_spec(job.package):
            print(f"| {job.name} | | | | needs {job.package} |")
            continue
        cells, agrees = _row(job, timed=not options.once)
        print(f"| {' | '.join(cells)} |", flush=True)
        failed |= not agrees
    print(f"\n{machine.describe_gokern()}.\n{machine.describe_conditions([PYTORCH])}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
