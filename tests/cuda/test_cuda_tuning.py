"""The tests of distances again, with thresholds that send small problems where large ones go."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from devices import ALWAYS_EXPAND

WINDOWS = "-euclidean or bits or beyond or (merged and 17 and random)"


@pytest.mark.parametrize(
    ("tuning", "tests"),
    [
        (ALWAYS_EXPAND, "sqeuclidean or hard or subnormal or beyond"),
        (f"{ALWAYS_EXPAND},slab_bytes=40000", WINDOWS),
        ("slab_bytes=6000", "(nearest_points and float32) or ties"),
    ],
    ids=["the product form", "the product form in windows", "small slabs"],
)
def test_distances(device, request, tuning, tests):
    library = request.node.callspec.params["device"]
    file = Path(__file__).with_name("test_cuda_distances.py")
    options = [f"--{name}={request.config.getoption(name)}" for name in ("seed", "effort")]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", file, "-k", f"{library} and ({tests})", *options],
        env=os.environ | {"GOKERN_CUDA_TUNING": tuning},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
