"""The build: what it says when it cannot go on, and what it makes when it can."""

import os
import re
import shutil
import sys
import tarfile
import zipfile

import pytest

from tests.c.harness import ROOT, run, run_python

GO_NEEDED = re.findall(r"^go (\S+)", (ROOT / "go.mod").read_text(), re.MULTILINE)[0]
NEEDS_GO = f"Building gokern needs Go {GO_NEEDED} or later, and "
NEEDS_CC = "Building gokern needs a C compiler such as gcc or clang, and "


def refusal(directory, *, go=None, pretend="", **variables):
    """What setup.py says with nothing on PATH but, if given, a shell script named go."""
    if go:
        (directory / "go").write_text(f"#!/bin/sh\n{go}\n")
        (directory / "go").chmod(0o755)
    script = f"""
        import platform, runpy, sys, setuptools, numpy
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


@pytest.mark.parametrize(
    ("function", "answer", "sentence"),
    [
        ("system", "Darwin", "gokern runs on Linux only, and this is Darwin."),
        ("machine", "s390x", "gokern runs on x86-64 and arm64 only, and this is s390x."),
        (
            "libc_ver",
            ("", ""),
            "gokern needs glibc, because other C libraries cannot load Go code.",
        ),
    ],
)
def test_another_platform(tmp_path, function, answer, sentence):
    assert refusal(tmp_path, pretend=f"platform.{function} = lambda: {answer!r}") == sentence


def build(kind, source, destination):
    script = f"from setuptools import build_meta; build_meta.build_{kind}({str(destination)!r})"
    run([sys.executable, "-c", script], cwd=source, timeout=600)
    (product,) = destination.iterdir()
    return product


def test_the_sdist_builds_one_self_contained_abi3_wheel(tmp_path):
    clutter = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    checkout = shutil.copytree(ROOT, tmp_path / "checkout", ignore=clutter)
    with tarfile.open(build("sdist", checkout, tmp_path / "sdist")) as sdist:
        assert not [name for name in sdist.getnames() if name.endswith(".so")]
    run(["tar", "-xf", sdist.name], cwd=tmp_path)
    version = (ROOT / "capi/VERSION").read_text().strip()
    wheel = build("wheel", tmp_path / f"gokern-{version}", tmp_path / "wheel")
    assert wheel.name == f"gokern-{version}-cp311-abi3-linux_{os.uname().machine}.whl"

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        files = {
            name.removeprefix("gokern/") for name in archive.namelist() if "-info/" not in name
        }
    assert {name for name in files if not name.endswith((".py", ".pyi"))} == {
        "_core.abi3.so",
        "libgokern.so",
        "libgokern_go.so",
        "include/gokern.h",
        "py.typed",
    }
    linkage = run(["readelf", "--dynamic", tmp_path / "site/gokern/_core.abi3.so"])
    assert "[$ORIGIN]" in linkage and "libpython" not in linkage

    script = "import gokern as gk; print(gk.__file__, gk.info()['version'], gk.count_nonzero([3]))"
    said = run_python(script, PYTHONPATH=str(tmp_path / "site"))
    assert said.split() == [str(tmp_path / "site/gokern/__init__.py"), version, "1"]
