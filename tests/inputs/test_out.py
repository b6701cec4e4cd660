"""A bad `out` is refused before anything is written."""

import numpy as np
import pytest

import gokern as gk

A = np.arange(1.0, 10.0).reshape(3, 3)
MASK = np.ones(3, bool)

# Each gives a float64 result of shape (3, 3).
CALLS = {
    "boolean_mask": lambda out: gk.boolean_mask(A, MASK, out=out),
    "boolean_scatter": lambda out: gk.boolean_scatter(A, MASK, out=out),
    "cdist": lambda out: gk.cdist(A, A, out=out),
    "batched_matmul": lambda out: gk.batched_matmul(A, A, out=out),
}

pytestmark = pytest.mark.parametrize("name", CALLS)


def assert_refused(name, out, error):
    with pytest.raises(error, match=rf"{name}.*\bout\b"):
        CALLS[name](out)
    assert not out.any()


@pytest.mark.parametrize("shape", [(), (9,), (2, 3), (4, 3), (3, 4), (3, 3, 1)])
def test_the_wrong_shape(name, shape):
    assert_refused(name, np.zeros(shape), ValueError)


@pytest.mark.parametrize("dtype", ["i8", "f2", "c16"])
def test_the_wrong_dtype(name, dtype):
    assert_refused(name, np.zeros((3, 3), dtype), ValueError if name == "cdist" else TypeError)


def test_read_only(name):
    out = np.zeros((3, 3))
    out.flags.writeable = False
    assert_refused(name, out, ValueError)
