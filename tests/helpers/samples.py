"""One small call of each function, for the tests of what its arguments may be."""

import importlib
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gokern as gk

A = np.array([[0.0, 2.0, 0.0], [4.0, 0.0, 6.0], [0.0, 0.0, 1.0], [3.0, 5.0, 7.0]])
ROWS = np.array([True, False, True, True])


def optional(name):
    """Import a package that a developer may lack, but CI must have."""
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)


def distances(a, b):
    return np.sqrt(((a[..., :, None, :] - b[..., None, :, :]) ** 2).sum(-1))


# For each function: a call on a matrix like A, and what it gives for A.
CALLS = {
    "count_nonzero": (lambda x: gk.count_nonzero(x, axis=0), np.count_nonzero(A, axis=0)),
    "nonzero": (lambda x: gk.nonzero(x)[1], np.nonzero(A)[1]),
    "argwhere": (lambda x: gk.argwhere(x), np.argwhere(A)),
    "flatnonzero": (lambda x: gk.flatnonzero(x), np.flatnonzero(A)),
    "boolean_mask": (lambda x: gk.boolean_mask(x, x), A[A != 0]),
    "boolean_scatter": (
        lambda x: gk.boolean_scatter(x, SPREAD),
        np.insert(A, 1, 0, axis=0),
    ),
    "cdist": (lambda x: gk.cdist(x, x), distances(A, A)),
    "nearest": (lambda x: gk.nearest(x, x, 2).distances, np.sort(distances(A, A))[:, :2]),
    "batched_matmul": (lambda x: gk.batched_matmul(x, ONES), A.sum(1, keepdims=True)),
}
SPREAD = np.array([True, False, True, True, True])
ONES = np.ones((3, 1), bool)
SELECTIONS = list(CALLS)[:6]
every_function = pytest.mark.parametrize("name", CALLS)


def assert_same(got, want):
    assert (type(got), got.dtype, got.shape) == (type(want), want.dtype, want.shape)
    assert_array_equal(got, want)
