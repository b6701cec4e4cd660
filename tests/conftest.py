"""Options and fixtures that the whole suite shares."""

import sys
import zlib

import pytest
from draws import Draw

import gokern as gk
from gokern import _fallbacks

# The benchmarks, the mock CUDA driver and the tests of the build are written for Linux.
if sys.platform != "linux":
    collect_ignore = ["cuda", "project/test_bench.py", "project/test_build.py"]


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="draw other random cases")
    parser.addoption("--effort", type=float, default=1, help="scale the number of random cases")


def pytest_configure(config):
    config.addinivalue_line("markers", "kernels: test_isas.py repeats the test on every ISA")


@pytest.fixture
def draw(request):
    """Random cases that depend only on the test's name and on --seed."""
    seed = (request.config.getoption("seed"), zlib.crc32(request.node.name.encode()))
    return Draw(seed, request.config.getoption("effort"))


@pytest.fixture
def set_threads():
    """gk.set_num_threads, undone after the test."""
    before = gk.get_num_threads()
    yield gk.set_num_threads
    gk.set_num_threads(before)


@pytest.fixture
def no_way_out(monkeypatch):
    def refuse(name, arguments):
        raise AssertionError(f"{name} took the way out")

    monkeypatch.setattr(_fallbacks, "run", refuse)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Add a description of the case that was drawn last to any failure."""
    try:
        return (yield)
    except BaseException as error:
        if draw := getattr(item, "funcargs", {}).get("draw"):
            error.add_note("\n".join([f"on {gk.info()['isa']}", *draw.notes]))
        raise


@pytest.fixture
def rng(draw):
    return draw.rng


@pytest.fixture
def miniature_chunks(monkeypatch):
    """Make small Dask arrays take the ways of large ones."""
    monkeypatch.setattr("gokern._libraries.dask.chunking.SMALL", 1)
    monkeypatch.setattr("gokern._libraries.dask.cutting._MAX_GROUPS", 2)
    monkeypatch.setattr("gokern._libraries.dask.graph.FAN_IN", 2)
