"""Dask input gives a lazy Dask result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import CALLS, ROWS, A, every_function, optional

import gokern as gk


@pytest.fixture
def lazy():
    """Makes a Dask array in small, uneven chunks."""
    da = optional("dask.array")
    return lambda a: da.from_array(np.asarray(a), chunks=(3, 2, 2, 2)[: np.ndim(a)])


def assert_computes_to(got, want):
    assert got.dtype == want.dtype
    assert all(np.isnan(n) or n == m for n, m in zip(got.shape, want.shape, strict=True))
    computed = got.compute(scheduler="sync")
    assert (computed.dtype, computed.shape) == (want.dtype, want.shape)
    assert_allclose(computed, want, rtol=1e-12)


@every_function
def test_dask_input_is_not_computed_until_asked(name, lazy, no_way_out):
    reads = []
    x = lazy(A).map_blocks(lambda block: reads.append(block.size) or block, meta=A[:0, :0])
    call, want = CALLS[name]
    got = call(x)
    assert type(got) is type(x) and not any(reads)
    assert_computes_to(got, want)
    assert any(reads)


CUBE = np.random.default_rng(0).integers(0, 3, (4, 5, 3)).astype(float)
DASK_CASES = [
    (gk.count_nonzero, [CUBE], {}),
    (gk.count_nonzero, [CUBE], {"axis": (0, -1), "keepdims": True}),
    (gk.count_nonzero, [CUBE], {"axis": ()}),
    (gk.flatnonzero, [CUBE], {"size": 70, "fill_value": 5}),
    (gk.flatnonzero, [CUBE[:0]], {}),
    (gk.argwhere, [CUBE], {"size": 7}),
    (gk.argwhere, [np.array(1)], {}),
    (gk.boolean_mask, [CUBE, CUBE[0]], {"axis": -2}),
    (gk.boolean_mask, [CUBE, CUBE[0, :, 0]], {"axis": 1, "size": 6, "fill_value": 8}),
    (gk.boolean_mask, [CUBE, np.array(True)], {"axis": 1}),
    (gk.boolean_scatter, [CUBE, np.arange(6).reshape(2, 3)], {"axis": -3, "fill_value": 8}),
    (gk.cdist, [CUBE, CUBE[:1, :4]], {"p": 1, "w": [1, 2, 3], "dtype": np.float32}),
    (gk.cdist, [CUBE, CUBE[0]], {"metric": "seuclidean"}),
    (gk.cdist, [CUBE[0], CUBE[1]], {"metric": "mahalanobis", "VI": np.eye(3)}),
    (gk.batched_matmul, [CUBE[:, None], CUBE.transpose(0, 2, 1)], {"dtype": np.complex128}),
    (gk.batched_matmul, [CUBE[0, :, 0], CUBE], {}),
    (gk.batched_matmul, [CUBE[0, 0], CUBE[1, 0]], {}),
]


@pytest.mark.parametrize(("function", "arrays", "options"), DASK_CASES)
def test_dask_gives_what_numpy_input_gives(function, arrays, options, lazy):
    want = np.asarray(function(*arrays, **options))
    assert_computes_to(function(*map(lazy, arrays), **options), want)
    assert_computes_to(function(*arrays[:-1], lazy(arrays[-1]), **options), want)


def test_dask_neighbours_are_numbered_across_chunks(lazy):
    points = np.arange(21.0).reshape(7, 3)
    got = gk.nearest(lazy(CUBE * 9.1), lazy(points), 3)
    assert_computes_to(got.indices, gk.nearest(CUBE * 9.1, points, 3).indices)


def test_a_lazy_selection_can_be_counted_and_put_back(lazy):
    selection = gk.boolean_mask(lazy(A), ROWS)
    assert_computes_to(gk.count_nonzero(selection, 0), np.count_nonzero(A[ROWS], 0))
    assert_computes_to(gk.boolean_scatter(selection, ROWS), A * ROWS[:, None])
    with pytest.raises(ValueError, match=r"cdist: XA .*compute_chunk_sizes"):
        gk.cdist(selection, A)


def test_dask_errors_come_before_the_computation(lazy):
    with pytest.raises(gk.MaskError):
        gk.boolean_mask(lazy(A), ROWS[:3])
    with pytest.raises(ValueError, match="batched_matmul"):
        gk.batched_matmul(lazy(A), A)
    with pytest.raises(TypeError, match="out cannot be used with Dask"):
        gk.cdist(lazy(A), A, out=np.zeros((4, 4)))
