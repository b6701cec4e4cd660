"""Variables that are meant for other programs."""

import pytest
from processes import SYSTEM, run_python, run_quietly

FOREIGN = {
    "GOMEMLIMIT": "2G",  # Go aborts on these two
    "GODEBUG": "cgocheck=2",
    "GOGC": "off",
    "GOMAXPROCS": "1",
    "GOTRACEBACK": "crash",
}


def test_gos_variables_reach_no_runtime_and_stay_in_the_environment():
    script = f"""
        import os, subprocess, sys
        import gokern

        def inherited():
            listing = "import os; print(dict(os.environ))"
            return eval(subprocess.check_output([sys.executable, "-c", listing]))

        before = inherited()
        assert gokern.count_nonzero([1]) == 1
        assert inherited() == before and before.items() >= {FOREIGN}.items()
        if {SYSTEM == "linux"}:
            if os.fork() == 0:
                os._exit(0 if gokern.count_nonzero([1]) == 1 and inherited() == before else 1)
            assert os.wait()[1] == 0
    """
    run_quietly(script, **FOREIGN)


def test_gomaxprocs_does_not_choose_the_threads():
    script = "import gokern; print(gokern.get_num_threads())"
    assert run_python(script, GOMAXPROCS="77") == run_python(script)


def test_only_our_own_prefix_reaches_the_runtime():
    script = "import gokern; gokern.get_num_threads()"
    assert run_python(script, GODEBUG="inittrace=1") == ""
    assert "init runtime" in run_python(script, GOKERN_GODEBUG="inittrace=1")


@pytest.mark.parametrize(("variable", "collects"), [("GOGC", True), ("GOKERN_GOGC", False)])
def test_the_collector_is_not_turned_off_by_anothers_variable(variable, collects):
    script = """
        import numpy as np, gokern as gk

        deep = np.ones((1,) * 64)
        for _ in range(20_000):  # each error's message is garbage in Go's heap
            try:
                gk.boolean_mask(deep, deep, 1)
            except gk.MaskError:
                pass
    """
    trace = run_python(script, GOKERN_GODEBUG="gctrace=1", **{variable: "off"})
    assert ("gc 1 @" in trace) == collects


@pytest.mark.parametrize("value", ["0", "-1", "auto", "2048", "", ",4", "9" * 30])
def test_an_openmp_count_that_we_cannot_use_is_ignored(value):
    script = "import gokern; print(gokern.get_num_threads())"
    output = run_python(script, OMP_NUM_THREADS=value, OPENBLAS_NUM_THREADS="1")
    assert output == run_python(script)
