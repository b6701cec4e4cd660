"""The C ABI, as a C program sees it."""

import re
import sys

import pytest
from processes import PACKAGE, SYSTEM, run

from tests.c.harness import COMPILER, HERE, cases_of, compile_program

pytestmark = pytest.mark.skipif(SYSTEM == "windows", reason="the programs are cross-built for it")

SOURCE = HERE / "abi.c"
PERFORM = HERE / "perform.c"
HEADER = PACKAGE / "include/gokern.h"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("abi"))


@pytest.mark.parametrize("case", cases_of(SOURCE))
def test_from_c(program, case):
    assert "1 passed" in run([program, case])


@pytest.fixture(scope="module")
def performer(tmp_path_factory):
    return compile_program(PERFORM, tmp_path_factory.mktemp("perform"))


@pytest.mark.parametrize("case", cases_of(PERFORM))
def test_gk_perform(performer, case):
    assert "1 passed" in run([performer, case])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads ELF symbols")
def test_the_library_exports_the_header_and_nothing_else():
    declared = set(re.findall(r"^GK_API \w+ (gk_\w+)\(", HEADER.read_text(), re.MULTILINE))
    symbols = run(["nm", "--dynamic", "--defined-only", PACKAGE / "libgokern.so"])
    assert {line.split()[-1] for line in symbols.splitlines()} == declared


def test_the_header_is_plain_c99():
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-fsyntax-only", "-xc"]
    assert run([*COMPILER, *flags, HEADER]) == ""
