"""batched_matmul on a device. Small integers make float products exact in any order."""

import numpy as np
import pytest
from checks import assert_equal
from draws import BFLOAT16, NUMBERS

import gokern as gk

SIDES = [0, 1, 1, 2, 4, 8, 9, 11, 12, 17, 63, 64, 65, 70]


def operand(draw, shape, dtype):
    if dtype.kind in "iu":
        return draw.noise(shape, dtype)
    if dtype.kind == "b":
        return draw.rng.random(shape) < 0.15
    values = draw.rng.integers(-3, 4, shape)
    return (values + 1j * draw.rng.integers(-3, 4, shape) if dtype.kind == "c" else values).astype(
        dtype
    )


def product(a, b):
    if a.dtype == BFLOAT16:
        return np.matmul(a.astype("f4"), b.astype("f4")).astype(BFLOAT16)
    return np.matmul(a, b)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_any_shape_and_layout(device, draw, dtype):
    for _ in draw.trials(40):
        m, k, n = (draw.pick(*SIDES) for _ in "mkn")
        left, right = draw.batches(draw.pick(1, 3, 6))
        a = operand(draw, (*left, m, k) if draw.chance(0.9) else (k,), dtype)
        b = operand(draw, (*right, k, n) if draw.chance(0.9) else (k,), dtype)
        want = np.asarray(product(a, b))
        out, _, check_gaps = draw.out(want.shape, dtype) if draw.chance(0.4) else (None,) * 3
        got = gk.batched_matmul(draw.view(a, "a"), draw.view(b, "b"), out=out)
        assert_equal(device.get(got), want)
        if out is not None:
            check_gaps()


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 100, 3), (20, 19, 66)])
def test_promotion_is_that_of_the_cpu(device, draw, dtype, shape):
    m, k, n = shape
    for other in map(np.dtype, ["?", "i1", "u4", "f2", "f8", "c8"]):
        a = draw.rng.integers(0, 3, (m, k)).astype(dtype)
        b = draw.rng.integers(-2, 3, (k, n)).clip(0 if other.kind == "u" else -2).astype(other)
        got = gk.batched_matmul(draw.view(a, "a"), draw.view(b, "b"))
        assert_equal(device.get(got), gk.batched_matmul(a, b))


@pytest.mark.parametrize(
    ("given", "value", "dtype"),
    [("i1", 100, "i4"), ("?", 1, "i4"), ("f4", 1.0004, "f2"), ("f8", 1 + 1e-9, "f4")],
)
def test_operands_are_converted_to_dtype_first(device, given, value, dtype):
    a = np.full((16, 300), value, given)
    got = gk.batched_matmul(device.put(a), device.put(a.T), dtype=dtype)
    assert_equal(device.get(got), a.astype(dtype) @ a.T.astype(dtype))


def test_float32_keeps_all_its_digits(device):
    a = np.full((2, 64, 64), 1 + 2.0**-15, "f4")  # which TF32 would round to 1
    got = gk.batched_matmul(device.put(a), device.put(np.eye(64, dtype="f4")))
    assert_equal(device.get(got), a)


def test_zero_times_infinity_is_nan(device):
    got = gk.batched_matmul(device.put(np.zeros((1, 1))), device.put(np.full((1, 1), np.inf)))
    assert np.isnan(device.get(got)).all()


@pytest.mark.parametrize("side", [2, 70])
@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_out_may_be_an_operand(device, draw, side, dtype):
    values = operand(draw, (3, side, side), np.dtype(dtype))
    a = device.put(values)
    assert_equal(device.get(gk.batched_matmul(a, a, out=a)), values @ values)


def test_more_matrices_than_a_grid_has_layers(device, draw):
    a, b = (operand(draw, (70_000, *shape), np.dtype("f4")) for shape in [(2, 9), (9, 2)])
    assert_equal(device.get(gk.batched_matmul(device.put(a), device.put(b))), a @ b)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_an_addend_of_any_shape(device, draw, dtype):
    for _ in draw.trials(20):
        m, k, n = (draw.pick(*SIDES) for _ in "mkn")
        left, right = draw.batches(draw.pick(1, 3, 6))
        a = operand(draw, (*left, m, k) if draw.chance(0.9) else (k,), dtype)
        b = operand(draw, (*right, k, n) if draw.chance(0.9) else (k,), dtype)
        shape = np.shape(product(a, b))[draw.pick(0, 0, 1, 2) :]
        kind = draw.pick(dtype, dtype, np.dtype("?"))
        add = np.asarray(operand(draw, tuple(draw.pick(n, n, 1) for n in shape), kind))
        got = gk.batched_matmul(draw.view(a, "a"), draw.view(b, "b"), add=draw.view(add, "add"))
        assert_equal(device.get(got), np.asarray(gk.batched_matmul(a, b, add=add)))


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 70, 3), (70, 70, 70)])
@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_the_addend_may_be_out_and_an_operand(device, draw, shape, dtype):
    m, k, n = shape
    a, b, c = (operand(draw, (3, *s), np.dtype(dtype)) for s in [(m, k), (k, n), (m, n)])
    out = device.put(c)
    gk.batched_matmul(device.put(a), device.put(b), add=out, out=out)
    assert_equal(device.get(out), a @ b + c)
    out = device.put(c)
    assert_equal(device.get(gk.batched_matmul(out, out, add=out, out=out)), c @ c + c)
