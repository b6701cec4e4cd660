"""Repeat the tests marked `kernels` on each kernel set that this process is not using."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gokern as gk

INFO = gk.info()
TESTS = Path(__file__).parents[1]
# Two shares, which take about as long as each other.
SUBJECTS = ["distance", "selection products labels linalg inputs host"]


@pytest.mark.parametrize("subjects", SUBJECTS)
@pytest.mark.parametrize("isa", [isa for isa in INFO["supported_isas"] if isa != INFO["isa"]])
def test_kernel_tests_pass_on(isa, subjects, pytestconfig):
    # GOKERN_ISA is read when the library loads, so each set needs a process of its own.
    def python(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments],
            env={**os.environ, "GOKERN_ISA": isa},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            pytest.fail(f"with GOKERN_ISA={isa}:\n{done.stdout}", pytrace=False)
        return done.stdout

    assert python("-c", "import gokern; print(gokern.info()['isa'])").strip() == isa
    # Go's tests compare every kernel with plain Go, so fewer cases will do here. Plain Go itself is
    # many times slower, and has no edges of vectors for more cases to find.
    effort = pytestconfig.getoption("effort") / (8 if isa == "portable" else 2)
    python(
        *("-m", "pytest", "-m", "kernels", "-q", "--tb=short", "-p", "no:cacheprovider"),
        *(f"--seed={pytestconfig.getoption('seed')}", f"--effort={effort}"),
        *(TESTS / subject for subject in subjects.split()),
    )
