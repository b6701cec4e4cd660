"""Time unmodified PyTorch code under gokern.torch.patch(): the default, and each operator alone."""

import argparse
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import replace

import gokern.torch as gt
from bench import command, report, timing
from bench.case import Case
from bench.libraries import PYTORCH
from bench.steps import MODELS, PROGRAMS, Program
from gokern.torch._patch import _OPERATORS


def _cases(program: Program) -> Iterator[Case]:
    """The default patch, and then each operator that the step reaches."""
    yield program.case()
    step = program.make()
    for name in _OPERATORS:
        with gt.patch(only=name) as patched:
            step()
        taken, handed_back = patched.report()[name]
        if taken or handed_back:
            title = f"{program.name}: {name} alone takes {taken} of {taken + handed_back} calls"
            yield replace(program.case(name), name=title, floors=[])


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.patch", description=__doc__)
    command.add_filters(parser)
    command.add_once(parser)
    options = parser.parse_args()
    cases: list[Case] = []
    for program in (*PROGRAMS, *MODELS):
        if not command.wanted(program.case(), options):
            continue
        if program.package and not importlib.util.find_spec(program.package):
            print(f"{program.name} needs {program.package}", file=sys.stderr)
        else:
            cases += _cases(program)
    run = command.run(cases, [PYTORCH], timing.ONCE if options.once else timing.INTERLEAVED)
    columns = [report.NAME, report.OUR_TIME, report.RATIO, report.FLOOR, report.OUR_ERROR]
    return run.finish(report.table(run.outcomes, columns))


if __name__ == "__main__":
    sys.exit(main())
