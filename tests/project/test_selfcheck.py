"""``python -m gokern`` passes here, and reports wrong results and crashes."""

import os
import sys

import pytest
from processes import PACKAGE, SYSTEM, run

import gokern as gk

OPERATIONS = [
    *("count_nonzero", "nonzero", "argwhere", "flatnonzero", "boolean_mask", "boolean_scatter"),
    *("condition", "bincount"),
    *("cdist", "pdist", "nearest", "within", "count_within", "Index", "farthest_points"),
    "batched_matmul",
    *("eigh", "cholesky", "eigvalsh", "inv", "det", "slogdet", "solve"),
]


def report(directory, planted="", status=0):
    """The output, when every process that it starts first runs `planted`."""
    (directory / "sitecustomize.py").write_text(f"import os, sys, gokern as gk\n{planted}")
    path = f"{directory}{os.pathsep}{PACKAGE.parent}"
    return run([sys.executable, "-m", "gokern"], status=status, PYTHONPATH=path)


def test_every_operation_is_checked_on_every_isa(tmp_path):
    facts, *sections, verdict = report(tmp_path).split("\n\n")
    assert all(key in facts for key in gk.info()) and gk.__version__ in facts
    for isa in gk.info()["supported_isas"]:
        assert [isa, *(w for name in OPERATIONS for w in (name, "ok"))] in map(str.split, sections)
    assert verdict == "No check failed.\n"


ABORTED = "FAILED: exit status 0x" if SYSTEM == "windows" else "FAILED: Abort"
WRONG = """
right = gk.cdist
def cdist(*args, **options):
    return right(*args, **options) * (1 + 2e-5 * (gk.info()["isa"] == "portable"))
gk.cdist = cdist
"""


@pytest.mark.parametrize(
    ("planted", "complaint"),
    [
        (WRONG, "cdist            FAILED 16, first on float32[5, 3]"),
        ("if gk.info()['isa'] == 'portable' in os.environ.values(): os.abort()", ABORTED),
    ],
    ids=["wrong", "crash"],
)
def test_a_failure_is_named_and_the_rest_goes_on(tmp_path, planted, complaint):
    _, portable, *others, verdict = report(tmp_path, planted, status=1).split("\n\n")
    assert portable.startswith("portable") and complaint in portable
    assert len(others) >= len(gk.info()["supported_isas"]) - 1 and "FAILED" not in "".join(others)
    assert "FAILED" in verdict
