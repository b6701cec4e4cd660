"""The wheels on the oldest and the newest Python and NumPy, and on free-threaded Python."""

import re

import pytest
from environment import PROJECT, Environment, wheel

PYTHONS = re.findall(r"Python :: (3\.\d+)", " ".join(PROJECT["classifiers"]))
(OLDEST_NUMPY,) = (requirement.replace(">=", "==") for requirement in PROJECT["dependencies"])

# The tests of what depends on Python's or NumPy's version, with few random cases.
SUBJECTS = ["selection", "distance", "products", "labels", "linalg", "inputs", "host"]
INTEGRATIONS = [
    *(f"dask/test_dask{part}.py" for part in ("", "_selection", "_distances", "_products")),
    "pytensor/test_pytensor_op.py",
]

# These are slow, and concern only the C library or Numba. `make test` runs them.
LEFT_OUT = [
    *("test_accuracy", "test_huge", "test_limits", "test_loading", "test_memory.py"),
    *("500_forks", "second_go_runtime", "numba", "agree_to_the_bit", "keep_the_bound"),
    *("test_variables", "test_linalg_accuracy", "in_every_size_class"),
]


def run_tests(environment, subjects):
    paths = [f"tests/{subject}" for subject in subjects]
    environment.pytest(*paths, "--effort=0.1", "-k", f"not ({' or '.join(LEFT_OUT)})")


@pytest.mark.parametrize(
    ("python", "numpy"), [(PYTHONS[0], OLDEST_NUMPY), (PYTHONS[-1], "numpy")], ids=["old", "new"]
)
def test_the_wheel_passes_the_tests(python, numpy, tmp_path):
    environment = Environment(tmp_path, f"python={python}")
    environment.hide_go()
    environment.install(f"{wheel()}[test]", numpy)
    run_tests(environment, SUBJECTS + INTEGRATIONS)


def test_the_free_threaded_wheel_works_without_the_gil(tmp_path):
    environment = Environment(tmp_path, "python=3.14", "python-freethreading")
    environment.hide_go()
    environment.install(wheel("cp314t"), "pytest", "scipy", "ml_dtypes")

    # Any extension that needs the GIL turns it on. gokern.torch's is loaded here without PyTorch.
    imports = """if True:
        import sys, ml_dtypes, scipy.spatial, gokern
        sys.path.append(gokern.get_library_dir() + "/torch")
        import _native
        print(sys._is_gil_enabled())
    """
    assert environment.python("-c", imports) == "False\n"

    # The other tests of interrupts count on the GIL to order their threads.
    interrupts = "test_interrupt.py::test_ctrl_c_is_prompt_on_every_path"
    host = ["test_caches.py", "test_threads.py", "test_fork.py", interrupts]
    run_tests(environment, ["selection", *(f"host/{name}" for name in host)])
