"""Loading the Go runtime leaves the rest of the process as it was."""

import signal

import pytest
from processes import PACKAGE, copy_package, run, run_python

from tests.c.harness import HERE, cases_of, compile_program

SOURCE = HERE / "loading.c"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("loading"))


@pytest.mark.parametrize("case", cases_of(SOURCE))
def test_from_c(program, case):
    assert "1 passed" in run([program, case])


def test_go_is_loaded_at_first_use_and_privately():
    script = """
        import ctypes

        def loaded():
            return "libgokern_go.so" in open("/proc/self/maps").read()

        front = ctypes.CDLL("./libgokern.so", ctypes.RTLD_GLOBAL)
        print(loaded(), front.gk_set_num_threads(ctypes.c_int64(1), None), loaded())
        print(hasattr(ctypes.CDLL(None), "gokern_enter"))
    """
    assert run_python(script, cwd=PACKAGE).split() == ["False", "0", "True", "False"]


@pytest.mark.parametrize("contents", [None, b"", b"not a library"])
def test_a_damaged_library_is_named_and_can_be_repaired(tmp_path, contents):
    library = copy_package(tmp_path) / "libgokern_go.so"
    library.rename(tmp_path / "whole")
    if contents is not None:
        library.write_bytes(contents)
    script = f"""
        import os

        def count():
            import gokern
            return gokern.count_nonzero([1])

        try:
            count()
        except OSError as error:
            print(error)
        os.replace("whole", {str(library)!r})
        print(count())
    """
    message, count = run_python(script, cwd=tmp_path, PYTHONPATH=str(tmp_path)).splitlines()
    assert "cannot load gokern's kernels" in message and str(library) in message
    assert count == "1"


def test_a_relative_path_survives_chdir_and_the_library_survives_dlclose():
    script = """
        import _ctypes, ctypes, os

        front = ctypes.CDLL("./libgokern.so")
        os.chdir("/")
        print(front.gk_set_num_threads(ctypes.c_int64(3), None))
        _ctypes.dlclose(front._handle)
        threads = ctypes.c_int64()
        print(front.gk_get_num_threads(ctypes.byref(threads), None), threads.value)
    """
    assert run_python(script, cwd=PACKAGE).split() == ["0", "0", "3"]


@pytest.mark.parametrize(
    "order", ["faulthandler.enable(); call()", "call(); faulthandler.enable()"]
)
def test_faulthandler_still_reports_a_crash_elsewhere(order):
    script = f"""
        import ctypes, faulthandler, resource

        def call():
            import gokern
            gokern.count_nonzero([1])

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        {order}
        ctypes.string_at(8, 8)
    """
    assert "in string_at" in run_python(script, status=-signal.SIGSEGV)


def test_a_fault_in_a_kernel_is_an_exception_under_faulthandler(tmp_path):
    script = """
        import os, numpy, gokern

        mapped = numpy.memmap("data", mode="w+", shape=1 << 23)
        os.truncate("data", 0)
        try:
            gokern.count_nonzero(mapped)
        except OSError:
            print("raised")
    """
    assert run_python(script, cwd=tmp_path, PYTHONFAULTHANDLER="1") == "raised\n"


def test_a_second_go_runtime_may_take_over_the_signals(tmp_path):
    other = copy_package(tmp_path) / "libgokern_go.so"
    script = f"""
        import ctypes, numpy, gokern

        data = numpy.ones(1 << 22, bool)
        gokern.set_num_threads(4)
        assert gokern.count_nonzero(data) == data.size
        other = ctypes.CDLL({str(other)!r})
        for _ in range(300):
            assert gokern.count_nonzero(data) == data.size
        print("end")
    """
    # So low a limit keeps the collector running, and it must stop every worker each time.
    assert run_python(script, GOKERN_GOMEMLIMIT="1") == "end\n"
