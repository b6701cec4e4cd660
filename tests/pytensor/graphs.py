"""PyTensor with caches of its own, and what its tests share. Import it from here."""

import atexit
import os
import shutil
import tempfile

import numpy as np
import pytest
from processes import SYSTEM
from samples import optional

CACHE = tempfile.mkdtemp(prefix="gokern-pytensor-")
atexit.register(shutil.rmtree, CACHE, ignore_errors=True)


def flags(cache):
    """Looking for a BLAS, and optimising the C code, would take most of the tests' time."""
    return f"base_compiledir={cache},blas__ldflags=,gcc__cxxflags=-O0,on_opt_error=raise"


os.environ["PYTENSOR_FLAGS"] = flags(CACHE) + ",on_shape_error=raise"

pt = optional("pytensor.tensor")  # "pytensor" alone would find this directory
pytensor = optional("pytensor")
gp = optional("gokern.pytensor")


def available(*names):
    """Leave out the C back ends where, as is usual on Windows, there is no compiler."""
    has_c = pytensor.config.cxx or SYSTEM != "windows"
    return [name for name in names if has_c or name not in ("c", "cvm", "CVM")]


Mode = pytensor.compile.Mode
PYTHON = Mode("py", "fast_run")
# The "c" linker makes one module of a graph, where "cvm" would run the compiler for each node.
MODES = {"python": PYTHON} | {name: Mode(name, "fast_run") for name in available("c", "numba")}
every_back_end = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def values(*shape, dtype="float64"):
    """Small integers, whose products are exact in any order."""
    rng = np.random.default_rng([*shape, len(shape)])
    x = rng.integers(-3, 4, shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * rng.integers(-3, 4, shape)
    return x > 1 if dtype == "bool" else x.astype(dtype)


def symbol(x):
    """A variable for an array, in whose type only the lengths of 1 are known."""
    return pt.tensor(dtype=x.dtype.name, shape=[1 if n == 1 else None for n in x.shape])


def nodes(graph):
    """Those of a graph and of the graphs inside it."""
    for node in graph.toposort():
        yield node
        if isinstance(node.op, pytensor.graph.op.HasInnerGraph):
            yield from nodes(node.op.fgraph)


def op_names(graph):
    """A Blockwise goes by its core's name."""
    return [type(getattr(node.op, "core_op", node.op)).__name__ for node in nodes(graph)]


def rewritten(outputs, mode):
    """The graph that a mode would compile."""
    graph = pytensor.graph.FunctionGraph(outputs=outputs, clone=True)
    pytensor.compile.get_mode(mode).excluding("inplace").optimizer.rewrite(graph)
    return graph
