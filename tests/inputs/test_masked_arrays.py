"""What a masked array hides is never used."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import assert_same, optional

import gokern as gk

X = np.ma.array([1.0, 9999, 3, 7], mask=[0, 1, 0, 0])
POINTS = np.ma.array([[0, 0], [1, 0], [3, 4]], mask=[[0, 0], [0, 1], [0, 0]])


def masked(draw, shape):
    return np.ma.array(draw.rng.integers(0, 3, shape), mask=draw.rng.random(shape) < 0.5)


def test_a_masked_element_counts_as_zero_on_every_route(draw):
    da = optional("dask.array")
    assert gk.count_nonzero(np.ma.array([1, 2, 0, 3], mask=[0, 1, 0, 0])) == 2
    for _ in draw.trials(30):
        a = masked(draw, (draw.integer(1, 3), draw.integer(1, 3)))
        options = {"axis": draw.pick(None, 0, 1, (0, 1)), "keepdims": draw.chance(0.5)}
        want = np.count_nonzero(a.filled(0), **options)
        lazy = gk.count_nonzero(da.from_array(a, draw.pick(1, 2, 3)), **options)
        for got in (gk.count_nonzero(a, **options), lazy.compute(scheduler="sync")):
            assert not np.ma.is_masked(got)
            assert_array_equal(got, want)
        assert gk.count_nonzero(a) == len(gk.flatnonzero(a)) == len(gk.argwhere(a))


def test_a_product_of_masked_arrays_leaves_the_masked_terms_out(draw):
    for _ in draw.trials(40):
        m, k, n = (draw.integer(1, 3) for _ in range(3))
        a, b = masked(draw, draw.pick((m, k), (k,))), masked(draw, draw.pick((k, n), (k,)))
        b = draw.pick(b, b, b.data)
        got, want = gk.batched_matmul(a, b), np.ma.dot(a, b)
        assert np.ma.array(got).tolist() == np.ma.array(want).tolist()
    a = masked(draw, (2, 3, 3))
    assert gk.batched_matmul(a, a).tolist() == [np.ma.dot(x, x).tolist() for x in a]


def test_a_product_of_masked_chunks_is_that_in_memory(draw):
    a = masked(draw, (6, 3))
    lazy = optional("dask.array").from_array(a, 2)
    assert gk.batched_matmul(lazy, lazy.T).compute().tolist() == np.ma.dot(a, a.T).tolist()


MASKS = {
    "bools": lambda x: x > 2,
    "numbers": lambda x: x - 1,
    "objects": lambda x: (x > 2).astype(object),
    "condition": lambda x: gk.lazy(x) > 2,
    "negation": lambda x: ~(gk.lazy(x) < 2),
    "right side": lambda x: gk.lazy(np.full(4, 2)) < x,
    "joined": lambda x: (gk.lazy(np.ones(4)) > 0) & (x > 2),
}


@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize("lazily", [False, True])
def test_in_a_mask_it_is_false(kind, lazily):
    mask = MASKS[kind](optional("dask.array").from_array(X, 3) if lazily else X)
    assert gk.count_nonzero(mask) == 2
    assert_array_equal(gk.boolean_mask(np.arange(4), mask), [2, 3])
    assert_array_equal(gk.boolean_mask(np.arange(4).astype(object), mask), [2, 3])
    assert_array_equal(gk.boolean_scatter([5, 6], mask), [0, 0, 5, 6])
    assert_array_equal(gk.boolean_scatter(5, mask), [0, 0, 5, 5])


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "dot", lambda u, v: sum(u - v) ** 2])
@pytest.mark.parametrize("points", [POINTS, POINTS.astype(object), list(POINTS)], ids=range(3))
def test_in_a_distance_it_is_nan(metric, points):
    optional("scipy")
    plain = POINTS.astype(float).filled(np.nan)
    for call in (
        lambda x: gk.cdist(x, [[1, 0]], metric),
        lambda x: gk.pdist(x, metric),
        lambda x: gk.nearest([[1, 0]], x, 3, metric).indices,
        lambda x: gk.within(x, plain, 50, metric).offsets,
        lambda x: gk.count_within(None, x, 50, metric),
    ):
        assert_same(call(points), call(plain))
    assert np.isnan(gk.cdist(points, [[1, 0]], metric)[1, 0])


def test_it_is_nan_in_an_index_and_in_chunks():
    assert gk.Index(POINTS).nearest([1, 0], 3).indices.tolist() == [0, 2, 1]
    assert gk.Index(POINTS.data).count_within(POINTS, 1).tolist() == [2, 0, 1]
    lazy = optional("dask.array").from_array(POINTS, 2)
    assert_same(gk.cdist(lazy, lazy).compute(), gk.cdist(POINTS, POINTS))
    assert gk.nearest([1, 0], lazy, 3).indices.compute().tolist() == [0, 2, 1]
    assert gk.count_within(lazy, POINTS.data, 1).compute().tolist() == [2, 0, 1]
    with pytest.raises(ValueError, match="radius"):
        gk.count_within(POINTS.data, POINTS.data, POINTS[:, 1])


@pytest.mark.parametrize("function", [gk.boolean_mask, gk.boolean_scatter])
def test_it_is_not_written_to_a_plain_out(function):
    out = np.zeros(4)
    with pytest.raises(TypeError, match="out must be a masked array"):
        function(X, [True] * 4, out=out)
    assert not out.any()
    assert function(X, [True] * 4, out=np.ma.array(out)).tolist() == [1, None, 3, 7]
