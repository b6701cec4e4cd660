"""Loading the Go runtime leaves the rest of the process as it was."""

import signal
import sys

import pytest
from processes import PACKAGE, SYSTEM, copy_package, run, run_python, run_quietly
from samples import optional
from systems import FRONT, KERNELS, needs_proc, needs_unix

from tests.c.harness import HERE, cases_of, compile_program

SOURCES = [HERE / "loading.c", HERE / "signals.c"]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("loading")
    return {source.stem: compile_program(source, directory) for source in SOURCES}


@needs_unix
@pytest.mark.parametrize(
    ("name", "case"), [(source.stem, case) for source in SOURCES for case in cases_of(source)]
)
def test_from_c(programs, name, case):
    assert "1 passed" in run([programs[name], case])


@pytest.mark.parametrize(
    ("module", "library"),
    [("gokern", "numpy"), ("gokern.sklearn", "sklearn"), ("gokern.pytensor", "pytensor")],
)
def test_the_first_call_starts_the_runtime_and_the_import_does_not(module, library):
    optional(library)
    script = f"""
        import {module}, gokern
        print("imported", gokern.__version__, flush=True)
        gokern.count_nonzero([1])
    """
    before, after = run_python(script, GOKERN_GODEBUG="inittrace=1").split("imported")
    assert "init runtime" not in before and "init runtime" in after


@needs_proc
def test_the_import_takes_no_thread_descriptor_or_address_space():
    run_quietly("""
        import numpy, psutil

        def held():
            process = psutil.Process()
            return process.num_threads(), process.num_fds(), process.memory_info().vms

        before = held()
        import gokern
        after = held()
        assert after[:2] == before[:2] and after[2] - before[2] < 100 << 20, (before, after)
    """)


@needs_unix
def test_gos_symbols_stay_private():
    script = f"""
        import ctypes

        front = ctypes.CDLL("./{FRONT}", ctypes.RTLD_GLOBAL)
        print(front.gk_set_num_threads(ctypes.c_int64(1), None))
        print(hasattr(ctypes.CDLL(None), "gk_perform"), hasattr(ctypes.CDLL(None), "gokern_enter"))
    """
    assert run_python(script, cwd=PACKAGE).split() == ["0", "True", "False"]


@pytest.mark.parametrize("replacement", [None, b"a later release"])
def test_an_upgrade_before_the_first_call_never_mixes_two_releases(tmp_path, replacement):
    library = copy_package(tmp_path) / KERNELS
    script = f"""
        import os, pathlib, gokern

        os.remove({str(library)!r})
        if {replacement!r}:
            pathlib.Path({str(library)!r}).write_bytes({replacement!r})
        try:
            print(gokern.count_nonzero([1]))
        except OSError as error:
            print(error)
    """
    output = run_python(script, PYTHONPATH=str(tmp_path))
    assert output == "1\n" if SYSTEM == "linux" else "restart the program" in output


@pytest.mark.parametrize("contents", [None, b"", b"not a library"])
def test_a_damaged_library_is_named_and_can_be_repaired(tmp_path, contents):
    library = copy_package(tmp_path) / KERNELS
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
    script = f"""
        import _ctypes, ctypes, os

        front = ctypes.CDLL("./{FRONT}")
        os.chdir("/")
        print(front.gk_set_num_threads(ctypes.c_int64(3), None))
        (_ctypes.FreeLibrary if os.name == "nt" else _ctypes.dlclose)(front._handle)
        threads = ctypes.c_int64()
        print(front.gk_get_num_threads(ctypes.byref(threads), None), threads.value)
    """
    assert run_python(script, cwd=PACKAGE).split() == ["0", "0", "3"]


@needs_unix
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


@needs_unix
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


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS can hold one Go runtime")
def test_a_second_go_runtime_may_take_over_the_signals(tmp_path):
    other = copy_package(tmp_path) / KERNELS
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
