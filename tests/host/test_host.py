"""Processes as people run them: with other programs' settings, and short of descriptors."""

import pytest
from processes import run_python, run_quietly

FOREIGN = {
    "GOMEMLIMIT": "2G",  # Go aborts on these two
    "GODEBUG": "cgocheck=2",
    "GOGC": "off",
    "GOMAXPROCS": "1",
    "GOTRACEBACK": "crash",
}


def test_gos_variables_reach_neither_runtime_and_stay_in_the_environment():
    script = f"""
        import ctypes, os, subprocess

        def environment():
            entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
            inherited = subprocess.check_output(["env", "-0"]).split(b"\\0")[:-1]
            return entries[: len(inherited) + 1], inherited

        import numpy
        before = environment()
        import gokern
        if (child := os.fork()) != 0:
            assert os.waitpid(child, 0)[1] == 0
        assert gokern.count_nonzero([1]) == 1
        assert environment() == before
        assert {{name: os.environ[name] for name in {list(FOREIGN)}}} == {FOREIGN}
        if child == 0:
            os._exit(0)
    """
    run_quietly(script, **FOREIGN)


def test_gomaxprocs_does_not_choose_the_threads():
    script = "import gokern; print(gokern.get_num_threads())"
    assert run_python(script, GOMAXPROCS="77") == run_python(script)


def test_only_our_own_prefix_reaches_the_runtime():
    assert run_python("import gokern", GODEBUG="inittrace=1") == ""
    assert "init runtime" in run_python("import gokern", GOKERN_GODEBUG="inittrace=1")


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
    script = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import gokern
        print(gokern.get_num_threads())
    """
    assert run_python(script, OMP_NUM_THREADS=value, OPENBLAS_NUM_THREADS="1") == "1\n"


SHORT_OF_DESCRIPTORS = """
    import os, resource
    import numpy as np

    DATA = np.ones(1 << 22, bool)

    def first_call(free):
        '''Whether it works with so many descriptors free. It must once there are more.'''
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        taken = []
        try:
            while True:
                taken.append(os.open("/", os.O_RDONLY))
        except OSError:
            pass
        for _ in range(free):
            os.close(taken.pop())
        try:
            import gokern
            return gokern.count_nonzero(DATA) == DATA.size
        except OSError as error:
            assert not isinstance(error, MemoryError)
            assert "descriptors" in str(error) and "ulimit -n" in str(error), error
        for descriptor in taken:
            os.close(descriptor)
        import gokern
        assert gokern.count_nonzero(DATA) == DATA.size
        return False

    def in_a_child(free):
        if (child := os.fork()) == 0:
            os._exit(10 + first_call(free))
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) - 10
"""


def test_an_import_that_is_short_of_descriptors_is_an_oserror():
    check = "assert [in_a_child(free) for free in range(1, 8)] == [0, 0, 0, 0, 1, 1, 1]"
    run_quietly(SHORT_OF_DESCRIPTORS, check)


def test_a_forked_child_that_is_short_of_descriptors_gets_an_oserror():
    check = "assert [in_a_child(free) for free in range(8)] == [0, 0, 0, 0, 0, 1, 1, 1]"
    run_quietly(SHORT_OF_DESCRIPTORS, "import gokern", check)
