"""Marks for the tests that need what only some systems have."""

import sys

import pytest
from processes import SYSTEM

needs_unix = pytest.mark.skipif(SYSTEM == "windows", reason="needs fork, rlimits or signals")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or an affinity mask")


def only_on(system, reason):
    return pytest.mark.skipif(system != SYSTEM, reason=reason)


needs_second_runtime = only_on("linux", "only on Linux does a forked child start a second runtime")
needs_reserve = only_on("linux", "only on Linux does gokern watch over Go's threads and memory")

_SUFFIX = {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")
FRONT, KERNELS = f"libgokern.{_SUFFIX}", f"libgokern_go.{_SUFFIX}"
