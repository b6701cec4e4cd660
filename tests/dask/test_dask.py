"""What all functions do with Dask input: stay lazy, fall back, and refuse."""

import numpy as np
import pytest
from chunked import (
    assert_computes_to,
    da,
    hide,
)
from numpy.testing import assert_allclose
from processes import run_python
from samples import CALLS, ROWS, SELECTIONS, A, every_function

import gokern as gk
from gokern._libraries.dask import counting

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("miniature_chunks")]


@every_function
def test_nothing_is_computed_until_asked(name, no_way_out):
    reads = []
    x = da.from_array(A, (3, 2)).map_blocks(lambda b: reads.append(b.size) or b, meta=A[:0, :0])
    call, want = CALLS[name]
    got = call(x)
    assert not reads
    assert_allclose(got.compute(scheduler="sync"), want, rtol=1e-12, strict=True)
    assert reads


# What has no kernel


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, "g") for name in CALLS] + [(name, object) for name in [*SELECTIONS, "batched_matmul"]],
)
def test_other_dtypes_get_the_result_of_numpy_or_scipy(name, dtype):
    call, _ = CALLS[name]
    a = A.astype(dtype)
    assert_computes_to(call(da.from_array(a, ((1, 0, 3), 2))), call(a))


def test_scipy_gets_a_callable_and_all_the_rows_for_an_estimate():
    def metric(u, v):
        return abs(u - v).sum()

    x = da.from_array(A, ((1, 0, 3), 2))
    assert_computes_to(gk.cdist(x, x, metric), gk.cdist(A, A, metric))
    assert_computes_to(gk.nearest(x, x, 3, metric).indices, gk.nearest(A, A, 3, metric).indices)
    assert_computes_to(gk.cdist(x.astype("g"), A, "se"), gk.cdist(A.astype("g"), A, "se"))


def test_masked_chunks_stay_masked():
    a = np.ma.masked_equal(A, 6)
    x = da.from_array(a, 2)
    got = gk.boolean_mask(x, ROWS, size=4)
    assert type(got._meta) is np.ma.MaskedArray
    assert got.compute().tolist() == gk.boolean_mask(a, ROWS, size=4).tolist()
    assert_computes_to(gk.argwhere(x), gk.argwhere(a))
    assert_computes_to(gk.count_nonzero(x.rechunk(1), 0), gk.count_nonzero(a, 0))


# Errors


@pytest.mark.parametrize(
    "call",
    [
        lambda x: gk.count_nonzero(x, 2),
        lambda x: gk.count_nonzero(x, (0, 0)),
        lambda x: gk.nonzero(x[0, 0]),
        lambda x: gk.argwhere(x, size=-1),
        lambda x: gk.argwhere(x, size=9, fill_value=0.5),
        lambda x: gk.flatnonzero(x, fill_value=2**63),
        lambda x: gk.boolean_mask(x, ROWS[:3]),
        lambda x: gk.boolean_mask(x, ROWS, -3),
        lambda x: gk.boolean_mask(x, A[None]),
        lambda x: gk.boolean_mask(x.astype("u1"), ROWS, size=9, fill_value=-1),
        lambda x: gk.boolean_scatter(x, ROWS),
        lambda x: gk.boolean_scatter(x, ROWS, 2),
        lambda x: gk.cdist(x, A.T),
        lambda x: gk.cdist(x[0], A),
        lambda x: gk.cdist(x[0, 0], A),
        lambda x: gk.cdist(x, A * 1j),
        lambda x: gk.cdist(x, A, "nearness"),
        lambda x: gk.cdist(x, A, dtype=int),
        lambda x: gk.cdist(x, A, w=[1, 2]),
        lambda x: gk.cdist(x, A, w=[1, -2, 3]),
        lambda x: gk.cdist(x, A, V=[1, 2, 3]),
        lambda x: gk.cdist(x[:1], A[:1], "mahalanobis"),
        lambda x: gk.nearest(A, x, 0),
        lambda x: gk.nearest(A, x, 5),
        lambda x: gk.nearest(A * 1j, x),
        lambda x: gk.nearest(A, x, 1, "seuclidean"),
        lambda x: gk.nearest(None, x, 4),
        lambda x: gk.nearest(None, x[0]),
        lambda x: gk.nearest(A, x, radius=-1),
        lambda x: gk.nearest(A, x, dtype=int),
        lambda x: gk.count_within(A, x, -1),
        lambda x: gk.count_within(A, x, [1, 1, np.nan, 1]),
        lambda x: gk.count_within(None, x, [1, 2]),
        lambda x: gk.count_within(A[None], x, 1),
        lambda x: gk.count_within(A, x, 1j),
        lambda x: gk.batched_matmul(x, A),
        lambda x: gk.batched_matmul(x, 2),
        lambda x: gk.batched_matmul(x, A.T, dtype=int),
    ],
)
def test_the_kernels_errors_come_before_the_computation(call):
    with pytest.raises((ValueError, TypeError, OverflowError)) as in_memory:
        call(A)
    with pytest.raises(in_memory.type) as lazily:
        call(da.from_array(A, 2))
    assert str(lazily.value) == str(in_memory.value)


def test_out_is_refused():
    with pytest.raises(TypeError, match="cdist: out cannot be used with Dask"):
        gk.cdist(da.from_array(A), A, out=np.zeros((4, 4)))


def test_a_lazy_mask_holds_bools_or_numbers():
    with pytest.raises(TypeError, match="mask holds bools or numbers"):
        gk.boolean_mask(A, da.from_array(ROWS.astype(str), 2))
    gaps = da.from_array(np.array([True, None, True, True]), 2)
    for result in (gk.boolean_mask(A, gaps), gk.boolean_scatter(A, gaps)):
        with pytest.raises(TypeError, match="mask holds bools or numbers, not None"):
            result.compute(scheduler="sync")


def test_query_planning_is_named():
    script = """
        import dask.array as da, gokern as gk
        try:
            print(gk.count_nonzero(da.ones(4)).compute())
        except NotImplementedError as error:
            print(error)
    """
    said = run_python(script, DASK_ARRAY__QUERY_PLANNING="True")
    assert "array.query-planning" in said if hasattr(da, "array_expr_enabled") else said == "4\n"


def test_an_operation_or_option_that_the_adapter_lacks_names_the_way_round(monkeypatch):
    x = da.from_array(A, 2)
    monkeypatch.setattr(counting, "count_nonzero", lambda call, a: a)
    assert gk.count_nonzero(x, keepdims=False) is x
    with pytest.raises(NotImplementedError, match=r"keepdims= cannot .* Dask arrays: compute"):
        gk.count_nonzero(x, keepdims=True)
    monkeypatch.delattr(counting, "count_nonzero")
    with pytest.raises(NotImplementedError, match="does not take Dask arrays: compute"):
        gk.count_nonzero(x)


def unknown(a, rows):
    return hide(da.from_array(a, (rows, *a.shape[1:])), 0)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: gk.nearest(A, x, 5).indices, ValueError, "number of points, 4, but is 5"),
        (lambda x: gk.nearest(None, x, 4).indices, ValueError, "other points, 3, but is 4"),
        (lambda x: gk.count_within(None, x, [1, 2, 3]), ValueError, "radius"),
        (lambda x: gk.boolean_mask(x, ROWS[:3]), gk.MaskError, "mask has 3 entries .* 4 are"),
        (lambda x: gk.boolean_mask(x, unknown(ROWS, 3)), gk.MaskError, "compute_chunk_sizes"),
        (lambda x: gk.boolean_scatter(x, ROWS), gk.MaskError, "3 true elements: 4 != 3"),
        (lambda x: gk.batched_matmul(np.ones(5), x), ValueError, "a has 5 entries .* 4 are"),
    ],
)
def test_an_unknown_length_is_checked_once_it_is_known(call, kind, message):
    result = call(unknown(A, 2))
    with pytest.raises(kind, match=message):
        result.compute(scheduler="sync")
