"""Products of Dask arrays, however they are chunked."""

import numpy as np
import pytest
from chunked import (
    assert_computes_to,
    awkward_operands,
    batch_shapes,
    da,
    small_numbers,
    small_shape,
)
from draws import BFLOAT16, NUMBERS

import gokern as gk

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("miniature_chunks")]


def test_products(draw, no_way_out):
    for _ in draw.trials(90):
        m, k, n = small_shape(draw, 3)
        first, second = batch_shapes(draw)
        a = small_numbers(draw, draw.pick((k,), *[(*first, m, k)] * 3), draw.pick(*NUMBERS))
        b = small_numbers(draw, draw.pick((k,), *[(*second, k, n)] * 3), draw.pick(*NUMBERS))
        dtype = draw.pick(None, None, "c16")
        got = gk.batched_matmul(*awkward_operands(draw, a, b), dtype=dtype)
        assert_computes_to(got, gk.batched_matmul(a, b, dtype=dtype))


@pytest.mark.parametrize(
    ("terms", "dtype", "total"),
    [
        (np.array([2048, 1, 1, 1, 1], "f2"), None, 2052),
        (np.array([60000, 60000, -60000], "f2"), None, 60000),
        (np.array([60000, 60000], "f2"), None, np.inf),
        (np.array([256, 1, 1, 1, 1], BFLOAT16), None, 260),
        (np.array([2049, -2048], "f8"), "f2", 0),
        (np.array([np.inf, -np.inf]), None, np.nan),
        (np.array([100, 100, 100], "i1"), None, 44),
        (np.array([100, 100, 100], "i1"), "i4", 300),
        (np.array([True, False, True]), None, True),
    ],
    ids=str,
)
def test_a_split_sum_has_the_arithmetic_of_a_whole_one(terms, dtype, total):
    got = gk.batched_matmul(da.from_array(terms, 1), np.ones_like(terms), dtype=dtype)
    assert_computes_to(got, np.array(total, dtype or terms.dtype))


def test_a_small_problem_has_the_very_bits_that_it_has_in_memory(draw, monkeypatch):
    monkeypatch.undo()
    a = draw.rng.random((40, 30))
    x = da.from_array(a, (-1, 7))
    assert_computes_to(gk.batched_matmul(x, x.T), gk.batched_matmul(a, a.T))
    x = da.from_array(a, 7)
    assert_computes_to(gk.cdist(x, x, "mahalanobis"), gk.cdist(a, a, "mahalanobis"))
