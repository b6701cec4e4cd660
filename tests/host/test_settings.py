"""The thread count, the environment, and what the package says about itself."""

import doctest
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from processes import run_python
from samples import optional
from systems import FRONT, needs_proc

import gokern as gk


def fresh_info(key, before="", **variables):
    return run_python(
        f"{before}\nimport gokern; print(gokern.info()[{key!r}])", **variables
    ).strip()


def first_error(**variables):
    script = "import gokern; print('imported'); gokern.count_nonzero([1])"
    output = run_python(script, status=1, PYTHONUNBUFFERED="1", **variables).splitlines()
    assert output[0] == "imported"
    return output[-1]


def test_info_describes_the_library():
    info = gk.info()
    assert list(info) == ["version", "isa", "supported_isas", "threads", "cuda"]
    assert {"portable", info["isa"]} <= set(info["supported_isas"])
    assert info["threads"] == gk.get_num_threads()
    assert info["cuda"]


def test_the_version_is_that_of_the_sources():
    version = (Path(__file__).parents[2] / "capi/VERSION").read_text().strip()
    assert gk.__version__ == gk.info()["version"] == version


def test_c_clients_are_shown_the_header_and_the_library():
    assert "GK_ABI_VERSION" in Path(gk.get_include(), "gokern.h").read_text()
    assert Path(gk.get_library_dir(), FRONT).samefile(gk.get_library())


def test_everything_public_can_be_pickled():
    for module in (gk, gk.linalg):
        for name in set(module.__all__) - {"linalg"}:
            assert pickle.loads(pickle.dumps(getattr(module, name))) is getattr(module, name)
    assert type(pickle.loads(pickle.dumps(gk.nearest([[0]], [[1]])))) is gk.Neighbors


@pytest.mark.parametrize("name", sorted(set(gk.__all__) - {"MaskError", "Neighbors", "linalg"}))
def test_the_examples_in_the_docstring_are_true(name):
    test = doctest.DocTestParser().get_doctest(getattr(gk, name).__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted > 0 and failed == 0


@pytest.mark.parametrize("n", [1, np.int8(3), 1024])
def test_the_thread_count_can_be_set(n, set_threads):
    set_threads(n=n)
    assert gk.get_num_threads() == gk.info()["threads"] == n


@pytest.mark.parametrize(
    ("n", "error"),
    [
        (0, ValueError),
        (-1, ValueError),
        (1025, ValueError),
        (2**70, ValueError),
        (2.0, TypeError),
        ("2", TypeError),
        (None, TypeError),
    ],
)
def test_a_bad_thread_count_changes_nothing(n, error, set_threads):
    set_threads(3)
    with pytest.raises(error, match="threads"):
        set_threads(n)
    assert gk.get_num_threads() == 3


def test_our_variable_outranks_openmps():
    assert fresh_info("threads", OMP_NUM_THREADS="5") == "5"
    assert fresh_info("threads", OMP_NUM_THREADS="5", GOKERN_NUM_THREADS="3") == "3"


def test_a_variable_set_before_the_first_call_counts():
    assert fresh_info("threads", "import gokern, os; os.environ['GOKERN_NUM_THREADS'] = '7'") == "7"


@needs_proc
def test_the_default_follows_the_affinity_mask():
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert fresh_info("threads", pin) == "1"


@pytest.mark.parametrize("isa", gk.info()["supported_isas"])
def test_each_supported_isa_can_be_chosen(isa):
    assert fresh_info("isa", GOKERN_ISA=isa) == isa


@pytest.mark.parametrize("isa", ["sse9", "\udcff", "neon", "avx2"])
def test_a_bad_isa_fails_the_first_call_with_the_choices(isa):
    supported = gk.info()["supported_isas"]
    if isa in supported:
        isa += "!"
    message = first_error(GOKERN_ISA=isa)
    assert message.startswith("ValueError") and "GOKERN_ISA" in message
    assert all(choice in message for choice in supported)


@pytest.mark.parametrize("threads", ["0", "many", "1025"])
def test_a_bad_thread_variable_fails_the_first_call_with_the_range(threads):
    message = first_error(GOKERN_NUM_THREADS=threads)
    assert message.startswith("ValueError") and "GOKERN_NUM_THREADS" in message
    assert "1024" in message


def test_threadpoolctl_sees_and_limits_the_pool(set_threads):
    threadpoolctl = optional("threadpoolctl")
    set_threads(5)
    (pool,) = (p for p in threadpoolctl.threadpool_info() if p["user_api"] == "gokern")
    assert (pool["num_threads"], pool["version"]) == (5, gk.__version__)
    assert os.path.samefile(pool["filepath"], gk.get_library())
    for limit, api, want in [(1, None, 1), (3, "gokern", 3), (1, "blas", 5), (-1, "gokern", 5)]:
        with threadpoolctl.threadpool_limits(limit, api):
            assert gk.get_num_threads() == want
        assert gk.get_num_threads() == 5


def test_the_import_does_without_threadpoolctl():
    assert fresh_info("version", "import sys; sys.modules['threadpoolctl'] = None")
