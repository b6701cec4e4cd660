"""What `make dist` builds, and the Git repository, install and work away from the checkout."""

import re
import shutil
import sys

import pytest
from environment import MINUTES, PROJECT, VERSION, Environment, wheel
from processes import ROOT, run


def assert_only_gokern_is_installed_and_works(environment):
    installed = environment.python("-m", "pip", "freeze")
    assert re.findall(r"^\w+", installed, re.MULTILINE) == ["gokern", "numpy"]
    report = environment.python("-m", "gokern")
    assert f"{environment.prefix}/lib" in report and VERSION in report


def test_the_wheel_installs_and_runs_the_demo(tmp_path):
    environment = Environment(tmp_path)
    environment.path = ""  # neither Go nor a compiler
    environment.install(wheel())
    assert_only_gokern_is_installed_and_works(environment)

    environment.install(*PROJECT["optional-dependencies"]["demo"])
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    assert "Failed: 0." in environment.python("-m", "bench", "-g", "demo", "--once")


# pip has built each wheel from the sdist, so that needs no test of its own.
def test_it_installs_from_git(tmp_path):
    environment = Environment(tmp_path)
    environment.install(f"git+file://{ROOT}")
    assert_only_gokern_is_installed_and_works(environment)


@pytest.mark.parametrize(
    ("machine", "conda_platform", "loader", "isa"),
    [
        ("x86_64", "linux-64", "{libc}/ld-linux-x86-64.so.2", "portable"),
        ("aarch64", "linux-aarch64", "qemu-aarch64 {libc}/ld-linux-aarch64.so.1", "neon"),
    ],
    ids=["x86_64", "aarch64"],
)
def test_the_self_check_passes_on_glibc_2_28(machine, conda_platform, loader, isa, tmp_path):
    packages = ["python=3.11", "libstdcxx"]  # NumPy needs the second, and Debian's is too new
    prefix = Environment(tmp_path, "--platform", conda_platform, *packages).prefix
    target = ["--platform", f"manylinux_2_28_{machine}", "--python-version", "3.11"]
    pip = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", *target]
    run([*pip, "--target", tmp_path / "site", wheel(machine=machine)], timeout=10 * MINUTES)

    # The self-check starts sys.executable, so that must go through the loader too.
    libc = ROOT / f"build/manylinux/{machine}-conda-linux-gnu/sysroot/lib64"
    launcher = prefix / "bin/launcher"
    launcher.write_text(
        f"#!/bin/sh\nPYTHONEXECUTABLE=$0 exec {loader.format(libc=libc)} "
        f'--library-path {libc}:{prefix}/lib {prefix}/bin/python "$@"\n'
    )
    launcher.chmod(0o755)
    report = run([launcher, "-m", "gokern"], timeout=10 * MINUTES, PYTHONPATH=f"{tmp_path}/site")
    assert f"{machine}-with-glibc2.28" in report and f"\n{isa}\n" in report
    assert report.endswith("No check failed.\n")


PROGRAM = """
import os
import gokern as gk

def check():
    assert gk.flatnonzero([0, 3, 0, 4]).tolist() == [1, 3]
    assert gk.Index([[0.0], [5.0]]).nearest([[4.0]]).indices.item() == 1

check()
assert os.listdir(gk.get_include()) == ["gokern.h"]
if os.fork() == 0:
    check()
    os._exit(0)
print("the child's status is", os.wait()[1])
"""


def test_a_program_frozen_by_pyinstaller_runs(tmp_path):
    environment = Environment(tmp_path, "python=3.11")
    environment.install(wheel(), "pyinstaller")
    (tmp_path / "program.py").write_text(PROGRAM)
    environment.python("-m", "PyInstaller", "program.py")
    shutil.rmtree(environment.prefix)
    assert run([tmp_path / "dist/program/program"]) == "the child's status is 0\n"
