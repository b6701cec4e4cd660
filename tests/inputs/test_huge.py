"""More than 2**32 elements, and results that no memory could hold."""

import mmap

import numpy as np
import pytest
from checks import assert_equal
from layouts import PRIVATE

import gokern as gk

LAST = 2**32 + 4


@pytest.fixture(scope="module")
def huge():
    """Bools of which only the last is set. Pages that are never written take no memory."""
    memory = mmap.mmap(-1, LAST + 1, **PRIVATE)
    a = np.frombuffer(memory, bool)
    a[LAST] = True
    return a


@pytest.mark.kernels
def test_an_index_beyond_32_bits(huge):
    assert gk.count_nonzero(huge) == 1
    assert_equal(gk.nonzero(huge)[0], [LAST])


def test_coordinates_and_counts_along_an_axis(huge):
    rows = huge[5:].reshape(2**16, 2**16)
    assert_equal(gk.argwhere(rows), [[2**16 - 1, 2**16 - 1]])
    assert_equal(gk.count_nonzero(rows, 1), np.arange(2**16) // (2**16 - 1))


def test_a_mask_beyond_32_bits(huge):
    assert_equal(gk.boolean_mask(huge.view("u1"), huge), np.uint8([1]))


@pytest.mark.kernels
def test_a_count_beyond_32_bits():
    a = np.broadcast_to(np.ones(2**16, bool), (2**16 + 1, 2**16))
    assert gk.count_nonzero(a) == 2**32 + 2**16


@pytest.mark.kernels
def test_strides_beyond_32_bits(huge):
    x = np.ndarray((2, 3), "u1", huge, strides=(LAST - 2, 1))
    assert x.tolist() == [[0, 0, 0], [0, 0, 1]]
    assert_equal(gk.boolean_mask(x, [False, True]), x[1:])
    assert_equal(gk.batched_matmul(x, x.T), np.uint8([[0, 0], [0, 1]]))
    assert_equal(gk.cdist(x, x), 1 - np.eye(2))


def ones(*shape):
    return np.broadcast_to(1.0, shape)


SQUARE = ones(2**28, 2**28)

TOO_LARGE = {
    "count_nonzero": lambda: gk.count_nonzero(ones(2**55, 2), 1),
    "nonzero": lambda: gk.nonzero(ones(2**58)),
    "argwhere": lambda: gk.argwhere(ones(2), size=2**55),
    "boolean_mask": lambda: gk.boolean_mask(ones(2, 2**55), [True, False]),
    "boolean_scatter": lambda: gk.boolean_scatter(ones(1, 2**55), [True, False]),
    "cdist": lambda: gk.cdist(ones(2**28, 1), ones(2**28, 1)),
    "cdist beyond int64": lambda: gk.cdist(ones(2**40, 1), ones(2**40, 1)),
    "cdist of 10**9 rows": lambda: gk.cdist(ones(10**9, 3), ones(10**9, 3)),
    "cdist with a huge VI": lambda: gk.cdist(ones(1, 2**28), ones(1, 2**28), "mahal", VI=SQUARE),
    "flatnonzero": lambda: gk.flatnonzero(ones(2**58)),
    "nearest": lambda: gk.nearest(ones(2**50, 1), ones(64, 1), 64),
    "batched_matmul": lambda: gk.batched_matmul(ones(2**28, 1), ones(1, 2**28)),
    "batched_matmul beyond int64": lambda: gk.batched_matmul(ones(2**40, 1), ones(1, 2**40)),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_result_too_large_to_allocate_is_a_memory_error(name):
    with pytest.raises(MemoryError):
        TOO_LARGE[name]()
    assert gk.count_nonzero([1, 0, 1]) == 2


@pytest.mark.parametrize("find", [gk.nonzero, gk.argwhere, gk.flatnonzero])
def test_the_error_names_the_function_that_was_called(find):
    with pytest.raises(MemoryError, match=f"^{find.__name__}: a result of shape"):
        find([1], size=2**55)
