"""Compiled graphs in forked children, fresh processes and caches, and under Ctrl-C.

Each test has processes of its own, since a failure here is a hang or a crash.
"""

import os
import pickle
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from graphs import CACHE, MODES, available, gp, pt, pytensor, values
from processes import SYSTEM

import gokern

natively = pytest.mark.parametrize("linker", available("c", "numba"))

PRELUDE = """
import os, signal, sys
import numpy as np
import pytensor, pytensor.tensor as pt
import gokern, gokern.pytensor as gp

gokern.set_num_threads(2)
a, b = pt.dtensor3s("ab")
f = pytensor.function([a, b], gp.batched_matmul(a, b), pytensor.compile.Mode("{}", "fast_run"))

def works():
    x = np.arange(8 * 200 * 200.0).reshape(8, 200, 200) % 7
    return np.array_equal(f(x, x), x @ x)
"""


def run_python(code, stdin=None, **environment):
    process = subprocess.run(
        [sys.executable, "-c", code],
        input=stdin,
        capture_output=True,
        env=os.environ | environment,
        timeout=300,
    )
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode().splitlines()


def run_with_product(linker, code, **environment):
    return run_python(PRELUDE.format(linker) + textwrap.dedent(code), **environment)


def test_importing_gokern_leaves_pytensor_alone():
    code = "import sys, gokern; print({'pytensor', 'numba', 'gokern.pytensor'} & set(sys.modules))"
    assert run_python(code) == ["set()"]


def test_without_pytensor_the_error_names_the_extra():
    code = """
import sys
sys.modules["pytensor"] = None
try:
    import gokern.pytensor
except ImportError as error:
    print(error)
"""
    assert run_python(code) == ["gokern.pytensor needs PyTensor: pip install pytensor"]


@pytest.mark.parametrize("mode", available("CVM", "NUMBA"))
def test_no_python_runs_for_a_product(mode):
    a = pt.dtensor3()
    once = gp.batched_matmul(a, a)
    x = values(2, 3, 3)

    def python_calls(out):
        f, events = pytensor.function([a], out, mode), []
        f(x)
        sys.setprofile(lambda frame, event, argument: events.append(event))
        try:
            f(x)
        finally:
            sys.setprofile(None)
        return len(events)

    assert python_calls(gp.batched_matmul(once, once)) == python_calls(once)


@natively
@pytest.mark.skipif(SYSTEM != "linux", reason="only Linux runs kernels in a forked child")
def test_forked_children_and_theirs_can_multiply(linker):
    code = """
        def works_in_descendants(generations):
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(not (works() and (generations == 1 or works_in_descendants(1))))
            return os.waitpid(child, 0)[1] == 0

        print(works(), works_in_descendants(2), works())
    """
    assert run_with_product(linker, code) == ["True True True"]


def test_pickled_functions_work_in_a_fresh_process():
    a, b = pt.dtensor3s("ab")
    with gp.enable():
        functions = [pytensor.function([a, b], a @ b, mode) for mode in MODES.values()]
    code = """
import pickle, sys
functions, x = pickle.load(sys.stdin.buffer)
for f in functions:
    print(f.maker.fgraph.toposort(), (f(x, x) == x @ x).all())
"""
    lines = run_python(code, pickle.dumps((functions, values(4, 3, 3))))
    assert lines == ["[BatchedMatmul(a, b)] True"] * len(MODES)


@natively
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_cache_serves_a_new_process_after_gokern_has_moved(linker, tmp_path):
    def compiled():
        files = Path(CACHE).rglob("*.so" if linker == "c" else "*.nbc")
        return {file: file.stat().st_mtime_ns for file in files}

    code = """
        libraries = {line.split()[-1] for line in open("/proc/self/maps") if "/libgokern." in line}
        print(works(), *libraries)
    """
    assert run_with_product(linker, code)[0].startswith("True")
    before = compiled()
    shutil.copytree(gokern.get_library_dir(), tmp_path / "gokern")
    lines = run_with_product(linker, code, PYTHONPATH=str(tmp_path))
    assert lines == [f"True {tmp_path}/gokern/libgokern.so"]
    assert before and compiled() == before


@natively
@pytest.mark.skipif(SYSTEM == "windows", reason="Windows has no setitimer")
def test_ctrl_c_stops_a_product_and_the_next_one_works(linker):
    code = """
        def windows(*shape):  # a huge array whose rows overlap in a small buffer
            return np.lib.stride_tricks.as_strided(np.ones(sum(shape)), shape, (8, 8, 8))

        f(windows(2, 3, 3), windows(2, 3, 3))  # Numba compiles for this layout
        x, y = windows(2, 2**11, 2**22), windows(2, 2**22, 2**11)  # many minutes' work
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            f(x, y)
        except KeyboardInterrupt:
            print(works())
    """
    assert run_with_product(linker, code) == ["True"]


def test_numba_code_can_be_called_without_the_gil():
    """As a sampler with native threads calls it."""
    code = """
        import numba
        graph = f.vm.jit_fn
        released = numba.njit(nogil=True)(lambda x, y: graph(x, y)[0])
        x = np.ones((8, 400, 400))
        print((released(x, x) == 400).all())
        try:
            released(x, x[:, :3].copy())
        except ValueError as error:
            print(error)
    """
    assert run_with_product("numba", code) == [
        "True",
        "batched_matmul: a is (8, 400, 400) and b is (8, 3, 400): 400 != 3",
    ]
