"""``python -m gokern`` covers everything, passes here, and reports wrong results and crashes."""

import functools
import inspect
import os
import sys

import numpy as np
import pytest
from processes import PACKAGE, SYSTEM, run

import gokern as gk
from gokern import _selfcheck

# What is public and computes nothing.
NO_OPERATIONS = {
    *("Condition", "MaskError", "Neighborhoods", "Neighbors", "linalg"),
    *("EighResult", "LinAlgError", "SlogdetResult"),
    *("get_include", "get_library", "get_library_dir", "get_num_threads", "set_num_threads"),
    "info",
}
# The options that have kernels of their own.
FEATURES = {"box", "packed", "where"}


def report(directory, planted="", status=0):
    """The output, when every process that it starts first runs `planted`."""
    (directory / "sitecustomize.py").write_text(f"import os, sys, gokern as gk\n{planted}")
    path = f"{directory}{os.pathsep}{PACKAGE.parent}"
    return run([sys.executable, "-m", "gokern"], status=status, PYTHONPATH=path)


def operations():
    """The owner and the name of each public function, and of each method of an Index."""
    for module in (gk, gk.linalg):
        yield from ((module, name) for name in set(module.__all__) - NO_OPERATIONS - {"Index"})
    for name, _ in inspect.getmembers(gk.Index, inspect.isroutine):
        if name == "__init__" or not name.startswith("_"):
            yield gk.Index, name


def test_no_public_operation_is_left_out(monkeypatch):
    unused, metrics = set(), set()

    def watch(owner, name):
        function, title = getattr(owner, name), f"{owner.__name__}.{name}"
        features = FEATURES & set(inspect.signature(function).parameters)
        unused.update([title, *(f"{title}({feature}=)" for feature in features)])

        @functools.wraps(function)
        def watched(*args, **options):
            given = (key for key, value in options.items() if value is not None)
            unused.difference_update([title, *(f"{title}({key}=)" for key in given)])
            metrics.add(options.get("metric"))
            return function(*args, **options)

        monkeypatch.setattr(owner, name, watched)

    for owner, name in list(operations()):
        watch(owner, name)
    assert {"gokern.bincount(where=)", "gokern.linalg.eigh", "Index.load"} < unused
    assert _selfcheck.run(_selfcheck.Device(np.asarray, np.asarray, cuda=False))
    assert not unused and "haversine" in metrics


def test_the_report_has_every_check_on_every_isa(tmp_path):
    facts, *sections, verdict = report(tmp_path).split("\n\n")
    assert all(key in facts for key in gk.info()) and gk.__version__ in facts
    names = dict.fromkeys(case.feature or case.function.__name__ for case in _selfcheck.cases())
    lines = " ".join(f"{name} ok" for name in names).split()
    for isa in gk.info()["supported_isas"]:
        assert [isa, *lines] in map(str.split, sections)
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
        (WRONG, "cdist              FAILED 16, first on float32[5, 3]"),
        ("if gk.info()['isa'] == 'portable' in os.environ.values(): os.abort()", ABORTED),
    ],
    ids=["wrong", "crash"],
)
def test_a_failure_is_named_and_the_rest_goes_on(tmp_path, planted, complaint):
    _, portable, *others, verdict = report(tmp_path, planted, status=1).split("\n\n")
    assert portable.startswith("portable") and complaint in portable
    assert len(others) >= len(gk.info()["supported_isas"]) - 1 and "FAILED" not in "".join(others)
    assert "FAILED" in verdict
