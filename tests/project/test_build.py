"""What the build says when it cannot go on. tests/install checks what it makes when it can."""

import re

import pytest
from processes import ROOT, run_python

GO_NEEDED = re.findall(r"^go (\S+)", (ROOT / "go.mod").read_text(), re.MULTILINE)[0]
NEEDS_GO = f"Building gokern needs Go {GO_NEEDED} or later, and "
NEEDS_CC = "Building gokern needs a C compiler such as gcc or clang, and "


def refusal(directory, *, go=None, pretend="", **variables):
    """What setup.py says with nothing on PATH but, if given, a shell script named go."""
    if go:
        (directory / "go").write_text(f"#!/bin/sh\n{go}\n")
        (directory / "go").chmod(0o755)
    script = f"""
        import platform, runpy, sys, sysconfig, setuptools, numpy
        {pretend}
        sys.argv[1:] = ["--quiet", "build_ext", "--build-lib", {str(directory)!r}]
        runpy.run_path("setup.py", run_name="__main__")
    """
    variables = {"PATH": str(directory), "CC": ""} | variables
    return run_python(script, cwd=ROOT, status=1, **variables).strip()


def test_no_go(tmp_path):
    assert refusal(tmp_path) == NEEDS_GO + "there is no go command on PATH."


@pytest.mark.parametrize("version", ["1.9.7", "1.22.12", GO_NEEDED.rpartition(".")[0] + "rc1"])
def test_an_old_go(tmp_path, version):
    said = refusal(tmp_path, go=f"echo go version go{version} linux/amd64")
    assert said == NEEDS_GO + f"the go command on PATH is {version}."


def test_an_old_go_that_cannot_fetch_a_newer_toolchain(tmp_path):
    said = refusal(tmp_path, go="test -f go.mod && exit 1; echo go version go1.22.0 linux/amd64")
    assert said == NEEDS_GO + "the go command on PATH is 1.22.0."


@pytest.mark.parametrize(
    ("cc", "ending"), [("", "none is on PATH."), ("tcc -g", "CC names tcc, which was not found.")]
)
def test_no_c_compiler(tmp_path, cc, ending):
    assert refusal(tmp_path, go="echo go version go1.100.0", CC=cc) == NEEDS_CC + ending


def test_no_compiler_for_windows(tmp_path):
    said = refusal(tmp_path, go="echo go version go1.100.0", GOOS="windows", GOARCH="amd64")
    assert said == "Building gokern needs MinGW-w64's gcc, and none is on PATH."


@pytest.mark.parametrize(
    ("pretend", "target"),
    [
        (
            "platform.system = lambda: 'FreeBSD'; platform.machine = lambda: 'amd64'",
            "freebsd/amd64",
        ),
        ("platform.machine = lambda: 's390x'", "linux/s390x"),
        ("sys.maxsize = 2**31 - 1", "linux/32-bit"),
        (
            "platform.system = lambda: 'Windows'; sysconfig.get_platform = lambda: 'win-arm64'",
            "windows/arm64",
        ),
    ],
)
def test_another_platform(tmp_path, pretend, target):
    assert refusal(tmp_path, pretend=pretend) == (
        "gokern runs on Linux and macOS, on x86-64 and arm64, and on Windows, on x86-64. "
        f"It cannot be built for {target}."
    )


def test_another_c_library(tmp_path):
    said = refusal(tmp_path, pretend="platform.libc_ver = lambda: ('', '')")
    assert said == "gokern needs glibc, because other C libraries cannot load Go code."
