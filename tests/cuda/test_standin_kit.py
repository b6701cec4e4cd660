"""The GPU kit, rehearsed against the stand-in."""

import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from kit import run
from kit.pack import pack
from standin.build import build

import gokern as gk


def test_the_kit_runs_its_own_wheel_and_goes_on_after_a_failure(tmp_path):
    package, wheel = Path(gk.__file__).parent, tmp_path / "gokern-0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for file in package.rglob("*"):
            archive.write(file, file.relative_to(package.parent))
    pack(wheel, tmp_path / "kit")
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text('#!/bin/sh\necho "an invalid read, says $2"; exit 1\n')
    sanitizer.chmod(0o755)

    steps = "self-check|first_use|memcheck selection"
    done = subprocess.run(
        [sys.executable, tmp_path / "kit/run.py", steps],
        env=os.environ | {"STANDIN_LIBRARIES": str(build()), "PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert str(package) not in done.stdout
    assert "[memcheck selection] an invalid read, says memcheck" in done.stdout
    assert [line.split() for line in done.stdout.splitlines()[-3:]] == [
        ["self-check", "ok"],
        ["test_cuda_first_use", "ok"],
        ["memcheck", "selection", "FAILED", "with", "status", "1"],
    ], done.stdout


def test_a_step_that_hangs_is_ended_with_its_children(capsys):
    hung = run.Step("hung", ["sh", "-c", "sleep 1000 & wait"])
    assert run.run(hung, dict(os.environ), time.monotonic() + 0.2) == "OUT OF TIME"
    assert "[hung] OUT OF TIME" in capsys.readouterr().out


def test_the_phases_fit_ten_minutes(tmp_path):
    assert sum(phase.seconds for phase in run.phases("", tmp_path)) < 600
