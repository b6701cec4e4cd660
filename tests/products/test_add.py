"""batched_matmul's `add`. Small integers make float products exact in any order."""

import itertools

import numpy as np
import pytest
from checks import assert_equal
from draws import BFLOAT16, NUMBERS
from layouts import assert_gaps_untouched

import gokern as gk

SIDES = [0, 1, 1, 2, 3, 4, 7, 16, 17, 25, 65, 130]


def small(draw, shape, dtype):
    values = draw.rng.integers(0, 4, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * draw.rng.integers(-3, 4, shape)
    if np.dtype(dtype).kind == "b":
        values = draw.rng.random(shape) < 0.1
    return np.asarray(values).astype(dtype)


def expected(a, b, add):
    """Halves are rounded once."""
    wide = "f4" if a.dtype in (BFLOAT16, np.float16) else a.dtype
    with np.errstate(over="ignore"):
        return np.asarray(a.astype(wide) @ b.astype(wide) + add.astype(wide)).astype(a.dtype)


def operands(draw, dtype):
    m, k, n = (draw.pick(*SIDES) for _ in "mkn")
    left, right = draw.batches(draw.pick(1, 3, 6))
    a = small(draw, (*left, m, k) if draw.chance(0.85) else (k,), dtype)
    b = small(draw, (*right, k, n) if draw.chance(0.85) else (k,), dtype)
    shape = np.shape(a.astype(bool) @ b.astype(bool))[draw.pick(0, 0, 1, 2) :]
    return a, b, small(draw, [draw.pick(n, n, 1) for n in shape], dtype)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_any_shape_and_layout(draw, dtype):
    for _ in draw.trials(30):
        a, b, add = operands(draw, dtype)
        want = expected(a, b, add)
        a, b = draw.view(a, "a"), draw.view(b, "b")
        assert_equal(np.asarray(gk.batched_matmul(a, b, add=draw.view(add, "add"))), want)
        out, memory = draw.out(want.shape, dtype)
        out[...] = add
        gk.batched_matmul(a, b, add=out, out=out)
        assert_equal(out, want)
        assert_gaps_untouched(out, memory)


@pytest.mark.parametrize("dtype", ["f4", "f2", "c16", "i1", "?"])
@pytest.mark.parametrize("shape", [(1, 9001, 3), (3, 9001, 1), (2, 200_000, 2), (30, 900, 70)])
def test_a_long_sum_takes_the_addend_once(draw, dtype, shape):
    m, k, n = shape
    a, b, add = (small(draw, s, dtype) for s in [(m, k), (k, n), (m, n)])
    a[:, 20:-20] = 0
    want = expected(a, b, add)
    assert_equal(gk.batched_matmul(a, b, add=add, out=add), want)


@pytest.mark.parametrize(("dtype", "kind"), [("f8", "f8"), ("f2", "f2"), ("c8", "f4")])
def test_threads_that_share_an_operand_change_no_bit(draw, set_threads, dtype, kind):
    a, b = (draw.rng.standard_normal(shape).astype(dtype) for shape in [(410, 700), (530, 700)])
    add = draw.rng.standard_normal(530).astype(kind)
    set_threads(1)
    alone = gk.batched_matmul(a, b.T, add=add)
    exact = a.real.astype("f8") @ b.real.astype("f8").T + add
    np.testing.assert_allclose(alone, exact, rtol=1e-3, atol=1e-3)
    set_threads(3)
    assert_equal(gk.batched_matmul(a, b.T, add=add), alone)


@pytest.mark.parametrize("side", [3, 70])
def test_any_overlap_reads_the_old_values(draw, side):
    values = small(draw, (side + 1, side), "f4")
    views = [lambda x: x[1:], lambda x: x[:-1], lambda x: x[1:].T, lambda x: x[:0:-1]]
    adds = [*views, lambda x: x[1], lambda x: x[1:, :1]]
    for out, add, aliased in itertools.product(views, adds, [False, True]):
        memory = values.copy()
        a = (memory if aliased else values)[1:]
        want = a @ a + add(memory)
        assert_equal(gk.batched_matmul(a, a, add=add(memory), out=out(memory)), want)


def test_a_half_is_rounded_once():
    a, b = np.array([2048, 1], "f2"), np.ones(2, "f2")
    assert gk.batched_matmul(a, b, add=np.float16(1)) == 2050
    assert a @ b + np.float16(1) == 2048


def test_the_addend_promotes_the_operands_before_they_are_multiplied():
    a = np.full((40, 40), 100, "i1")
    assert_equal(gk.batched_matmul(a, a, add=np.int32(1)), np.full((40, 40), 400_001, "i4"))
    assert_equal(gk.batched_matmul(a > 0, a > 0, add=a), np.full((40, 40), -116, "i1"))
    assert gk.batched_matmul(a, a, add=np.zeros(40, "f2")).dtype == np.float16


@pytest.mark.parametrize("shape", [(3,), (2, 2, 4), (1, 1, 4), (3, 1)])
@pytest.mark.parametrize("dtype", [float, object])
def test_the_addend_may_not_enlarge_the_result(shape, dtype):
    with pytest.raises(ValueError, match=r"add is .* does not broadcast to the product's \(2, 4\)"):
        gk.batched_matmul(np.ones((2, 3), dtype), np.ones((3, 4)), add=np.ones(shape))


@pytest.mark.parametrize("dtype", ["f8", "g"])
def test_the_addend_may_not_lose_its_kind(dtype):
    a = np.ones((2, 2), "i4")
    with pytest.raises(TypeError, match="same_kind"):
        gk.batched_matmul(a, a, add=np.ones(2, dtype), dtype="i4")


@pytest.mark.parametrize("dtype", [object, np.longdouble])
def test_dtypes_without_a_kernel(draw, dtype):
    for _ in draw.trials(5):
        a, b, add = operands(draw, "i8")
        want = expected(a, b, add)
        out = np.empty(want.shape, dtype)
        gk.batched_matmul(a, b, add=add.astype(dtype), out=out)
        assert np.array_equal(out, want)


def test_a_masked_addend_masks_the_result():
    result = gk.batched_matmul(np.eye(2), np.eye(2), add=np.ma.array([1, 2], mask=[False, True]))
    assert result.tolist() == [[2, None], [1, None]]


def test_labels_in_another_order_are_refused():
    pd = pytest.importorskip("pandas")
    a = pd.DataFrame(np.eye(2), index=["r", "s"])
    b = pd.DataFrame(np.eye(2), columns=["x", "y"])
    assert gk.batched_matmul(a, b, add=pd.Series({"x": 1, "y": 2})).tolist() == [[2, 2], [1, 3]]
    with pytest.raises(ValueError, match="axis 1 of b and axis 0 of add"):
        gk.batched_matmul(a, b, add=pd.Series({"y": 2, "x": 1}))
    with pytest.raises(ValueError, match="axis 0 of a and axis 0 of add"):
        gk.batched_matmul(a, np.ones(2), add=pd.Series({"s": 2, "r": 1}))


@pytest.mark.parametrize("dtype", ["f8", "f2", "i1", "?", object])
@pytest.mark.parametrize("split", [False, True])
def test_dask(draw, dtype, split, monkeypatch):
    da = pytest.importorskip("dask.array")
    if split:
        monkeypatch.setattr("gokern._libraries.dask.chunking.SMALL", 1)
    for _ in draw.trials(8):
        arrays = operands(draw, dtype)
        a, b, add = (
            da.from_array(x, [n // draw.pick(1, 2, 3) + 1 for n in x.shape]) for x in arrays
        )
        result = gk.batched_matmul(a, b, add=draw.pick(add, add, arrays[2]))
        want = expected(*arrays)
        assert (result.shape, result.dtype) == (want.shape, want.dtype)
        assert np.array_equal(result.compute(scheduler="sync"), want)
