"""A Python number as `add` has no dtype of its own, as in NumPy 2."""

import numpy as np
import pytest
from checks import assert_equal
from samples import optional

import gokern as gk


@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "f4", "c8", "g"])
@pytest.mark.parametrize("number", [True, 3, 0.1, 2j])
def test_a_number_is_weak(dtype, number):
    a = np.eye(2, dtype=dtype)
    want = a @ a + (np.zeros((), dtype) + number)
    assert_equal(gk.batched_matmul(a, a, add=number), want)


def test_with_lists():
    assert gk.batched_matmul([[1, 2]], [3, 4], add=0.5).tolist() == [11.5]


def test_with_dask_arrays():
    da = optional("dask.array")
    want = np.eye(2, dtype="f4") + np.float32(0.1)
    lazy = da.eye(2, dtype="f4")
    assert_equal(gk.batched_matmul(lazy, lazy, add=0.1).compute(), want)
