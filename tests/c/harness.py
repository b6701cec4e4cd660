"""Compile the C test programs."""

import os
import re
import shlex
from pathlib import Path

from processes import PACKAGE, run

HERE = Path(__file__).parent
COMPILER = shlex.split(os.environ.get("CC", "cc"))


def compile_program(source, directory, include=PACKAGE / "include"):
    program = directory / source.stem
    run(
        [
            *(*COMPILER, "-O1", "-Wall", "-Wextra", "-Werror", "-pthread", "-rdynamic"),
            *(f"-I{include}", source, "-o", program),
            *(f"-L{PACKAGE}", f"-Wl,-rpath,{PACKAGE}", "-lgokern", "-lm"),
        ]
    )
    return program


def cases_of(source):
    return re.findall(r"^CASE\((\w+)\)", source.read_text(), re.MULTILINE)
