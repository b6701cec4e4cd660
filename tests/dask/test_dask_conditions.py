"""Conditions on Dask arrays."""

import numpy as np
import pytest
from chunked import assert_computes_to, awkward, da
from draws import INTEGERS
from expressions import Expressions

import gokern as gk
from gokern._libraries.dask import conditions

DTYPES = [*INTEGERS, np.dtype("f4"), np.dtype("f8"), np.dtype("M8[s]")]
A = np.arange(24.0).reshape(6, 4) % 7


def test_random_conditions(draw):
    for _ in draw.trials(15):
        shape = draw.shape(draw.integer(1, 3), 300)
        trees = Expressions(draw, shape, DTYPES, lambda a: awkward(draw, a, unknown=0))
        condition, truth = trees.condition()
        a, axis = draw.rng.random(shape), draw.pick(None, 0, -1)
        assert_computes_to(gk.count_nonzero(condition, axis), np.count_nonzero(truth, axis))
        assert_computes_to(gk.argwhere(condition), np.argwhere(truth))
        assert_computes_to(gk.boolean_mask(a, condition), a[truth])
        assert_computes_to(gk.boolean_scatter(a[truth], condition), a * truth)


def test_chunks_are_fused(monkeypatch):
    def refuse(condition):
        raise AssertionError("a chunk of bools was made")

    monkeypatch.setattr(conditions, "_evaluate", refuse)
    x = da.from_array(A, (2, 4))
    big, truth = (gk.lazy(x) > 2) & (gk.lazy(x) != A[0]), (A > 2) & (A[0] != A)
    assert_computes_to(gk.count_nonzero(big, axis=0), truth.sum(axis=0))
    assert_computes_to(gk.flatnonzero(big), np.flatnonzero(truth))
    assert_computes_to(gk.boolean_mask(x, big), A[truth])
    assert_computes_to(gk.boolean_scatter(2.0, big, fill_value=-1), np.where(truth, 2.0, -1))


def test_conditions_that_differ_have_different_names():
    x = gk.lazy(da.from_array(A, 2))
    tests = [x > 1, x > 2, x >= 2, ~(x > 2), x > np.float32(3), x > np.float32(4), x > A[0]]
    assert len({gk.count_nonzero(test).name for test in tests}) == len(tests)


def test_unknown_lengths_and_lazy_scalars():
    x = da.from_array(A.ravel(), 5)
    y, want = x[x > 1], A[A > 1]
    assert_computes_to(gk.flatnonzero(gk.lazy(y) > 3), np.flatnonzero(want > 3))
    assert_computes_to(gk.boolean_mask(y, gk.lazy(y) > x.mean()), want[want > A.mean()])


def test_a_condition_in_memory_masks_a_dask_array():
    assert_computes_to(gk.boolean_mask(da.from_array(A, 2), gk.lazy(A) > 2), A[A > 2])


def test_a_wrong_shape_fails_at_the_call():
    x = da.from_array(A, 2)
    with pytest.raises(gk.MaskError):
        gk.boolean_mask(x, gk.lazy(x[:5]) > 2)
