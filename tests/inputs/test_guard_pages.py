"""No byte outside an array is touched, for any length of a vector loop's tail."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal, assert_within
from distances import scipy_cdist
from layouts import place
from processes import SYSTEM

import gokern as gk

LENGTHS = [*range(1, 131), 255, 257, 16_383, 16_385]


@pytest.fixture(params=["start", "end"])
def guard(request):
    """Copies an array so that its first or its last byte touches an inaccessible page."""
    return lambda values: place(values, side=request.param)[0]


@pytest.mark.parametrize(("side", "offset"), [("start", -1), ("end", 10)])
def test_the_guard_pages_are_real(side, offset):
    program = (
        f"x = layouts.guarded_bytes(10, {side!r}); ctypes.string_at(x.ctypes.data + {offset}, 1)"
    )
    if SYSTEM != "windows":
        program = f"import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); {program}"
    command = [sys.executable, "-c", f"import ctypes, layouts; {program}"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1] / "helpers", capture_output=True)
    # On Windows, ctypes turns the fault into an exception.
    assert b"access violation" in done.stderr if SYSTEM == "windows" else done.returncode < 0


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
def test_selection(draw, guard, dtype):
    for n in LENGTHS:
        draw.notes = [f"length {n}"]
        truth = draw.rng.random(n) < draw.pick(0.1, 0.6, 1)
        a, mask, rows = guard(truth.astype(dtype)), guard(truth), guard(np.ones((3, n), dtype))
        assert gk.count_nonzero(a) == truth.sum()
        assert_equal(gk.count_nonzero(rows, 0), np.full(n, 3))
        assert_equal(gk.flatnonzero(a), np.flatnonzero(truth))
        values = gk.boolean_mask(a, mask, out=guard(np.zeros(truth.sum(), dtype)))
        assert_equal(values, a[truth])
        assert_equal(gk.boolean_scatter(values, mask, out=guard(np.zeros(n, dtype))), a)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["i1", "i4", "i8", "f2", "f4", "f8", "c8"])
def test_products(draw, guard, dtype):
    for length in LENGTHS[:70]:
        for m, k, n in [(length, 3, 1), (1, length, 1), (5, length, 2), (7, 3, length)]:
            draw.notes = [f"m={m}, k={k}, n={n}"]
            a, b = (draw.rng.integers(-2, 3, s).astype(dtype) for s in [(2, m, k), (2, k, n)])
            out = guard(np.zeros((2, m, n), dtype))
            assert_equal(gk.batched_matmul(guard(a), guard(b), out=out), a @ b)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("dtype", "metric"), [("f4", "euclidean"), ("f8", "cityblock"), ("?", "hamming")]
)
def test_distances(draw, guard, dtype, metric):
    for length in LENGTHS[:70]:
        for m, n, d in [(1, length, 3), (1, 5, length), (length, 2, 4), (9, length, length)]:
            draw.notes = [f"m={m}, n={n}, d={d}"]
            a, b = (guard(draw.rng.integers(0, 3, (rows, d)).astype(dtype)) for rows in (m, n))
            want = scipy_cdist(a, b, metric)
            out = guard(np.zeros((m, n), "f4" if dtype == "f4" else "f8"))
            assert_within(gk.cdist(a, b, metric, out=out), want, 1e-5 * want)
            least = want.min(1, keepdims=True)
            assert_within(gk.nearest(a, b, 1, metric).distances, least, 1e-5 * least)
