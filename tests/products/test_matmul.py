import itertools
import math

import numpy as np
import pytest
from checks import assert_equal, assert_fresh, assert_within
from draws import BFLOAT16, FLOATS, NUMBERS
from layouts import assert_gaps_untouched

import gokern as gk

pytestmark = pytest.mark.kernels

INEXACT = [*FLOATS, np.dtype("c8"), np.dtype("c16")]


def draw_shapes(draw, work):
    """Operand shapes from one of the size classes, with about `work` products at most."""
    kind = draw.pick(
        "any", "any", "tiny", "square", "fat", "dot", "vector", "outer", "deep", "tall"
    )
    count, m, k, n = draw.shape(4, work)
    if kind == "any" and draw.chance(0.5):
        count, (m, k, n) = 1, draw.shape(3, work)
    elif kind == "tiny":
        side = draw.integer(1, 9)
        m, k, n = (draw.pick(side, side, draw.integer(1, 9)) for _ in range(3))
    elif kind == "square":
        m = k = n = draw.length(round(work ** (1 / 3)))
    elif kind == "fat":
        m, k, n = (draw.integer(20, round(1.5 * work ** (1 / 3))) for _ in range(3))
    elif kind == "dot":
        m, k, n = 1, draw.length(300_000), 1
    elif kind == "vector":
        other, k = draw.shape(2, 300_000)
        m, n = draw.pick((1, other), (other, 1))
    elif kind == "outer":
        (m, n), k = draw.shape(2, 300_000), 1
    elif kind == "deep":
        m, n = draw.length(20), draw.length(20)
        k = draw.integer(1, min(work // (m * n), 400_000 // max(m, n)))
    elif kind == "tall":
        k, few = draw.length(40), draw.length(40)
        many = draw.integer(1, min(work // (k * few), 400_000 // max(k, few)))
        m, n = draw.pick((many, few), (few, many))
    while (largest := max(m * k, k * n, m * n, 1)) > 400_000:
        m, k, n = (x // 2 if x == max(m, k, n) else x for x in (m, k, n))
    most = max(1, min(work // max(m * k * n, 1), 400_000 // largest))
    count = min(count, most) if kind == "any" else draw.pick(1, draw.length(most), most)
    batch_a, batch_b = draw.batches(count)
    shape_a = (k,) if m == 1 and not batch_a and draw.chance(0.5) else (*batch_a, m, k)
    shape_b = (k,) if n == 1 and not batch_b and draw.chance(0.5) else (*batch_b, k, n)
    return shape_a, shape_b


def exact_values(draw, shape, dtype, depth, result):
    """Values whose product, as `result`, is the same in any order of summation."""
    if dtype.kind == "b":
        # Sparse enough that about half of the ORs are false.
        density = math.sqrt(0.7 / max(depth, 1))
        return draw.nonzero_where(np.asarray(draw.rng.random(shape) < density), dtype)
    if result.kind in "iu":
        return draw.noise(shape, dtype)
    values = draw.rng.integers(0 if dtype.kind == "u" else -3, 4, shape, np.int8).astype(dtype)
    if dtype.kind == "c":
        values.imag = draw.rng.integers(-3, 4, shape, np.int8)
    return values


def exact_product(a, b, result):
    a, b = (x.view("u1") != 0 if x.dtype.kind == "b" else x for x in (a, b))
    if result.kind in "iu":
        return np.matmul(a.astype(result, order="C"), b.astype(result, order="C"))
    wide = "c16" if result.kind == "c" else "f8"
    with np.errstate(over="ignore"):
        return np.matmul(a.astype(wide, order="C"), b.astype(wide, order="C")).astype(result)


def promoted(a, b):
    return BFLOAT16 if a == b == BFLOAT16 else np.matmul(np.ones(1, a), np.ones(1, b)).dtype


def assert_exact(draw, shapes, dtypes, dtype=None):
    """Multiply random operands in random layouts, sometimes into a random `out`."""
    result = promoted(*dtypes) if dtype is None else dtype
    a, b = (
        draw.view(exact_values(draw, draw.unbroadcast(s), t, shapes[0][-1], result), name, s)
        for name, s, t in zip("ab", shapes, dtypes, strict=True)
    )
    want = exact_product(a, b, result)
    if draw.chance(0.6):
        got = gk.batched_matmul(a, b, dtype=dtype)
        if want.ndim:
            assert_fresh(got)
        else:
            assert isinstance(got, np.generic)
        assert_equal(got, want)
    else:
        out, memory = draw.out(want.shape, result)
        assert gk.batched_matmul(a, b, dtype=dtype, out=out) is out
        assert_equal(out, want)
        assert_gaps_untouched(out, memory)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_products_are_exact_in_every_size_class(draw, dtype):
    common = dtype in (np.float32, np.float64)
    for _ in draw.trials(160 if common else 35):
        assert_exact(draw, draw_shapes(draw, 30_000_000 if common else 4_000_000), (dtype, dtype))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "c8"])
def test_every_tile_edge(draw, dtype):
    dtype = np.dtype(dtype)
    a, b = (exact_values(draw, shape, dtype, 0, dtype) for shape in [(2, 17, 9), (2, 9, 131)])
    for k in (1, 4, 9):
        want = exact_product(a[..., :k], b[:, :k], dtype)
        for m, n in itertools.product(range(1, 18), [*range(1, 67), 127, 128, 129]):
            draw.notes = [f"m={m}, k={k}, n={n}"]
            got = gk.batched_matmul(a[:, :m, :k].copy(), b[:, :k, :n].copy())
            assert_equal(got, want[:, :m, :n])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_tiny_size(draw, dtype):
    dtype = np.dtype(dtype)
    for m, k, n in itertools.product(range(1, 9), repeat=3):
        draw.notes = [f"m={m}, k={k}, n={n}"]
        a, b = (exact_values(draw, s, dtype, k, dtype) for s in [(37, m, k), (37, k, n)])
        assert_equal(gk.batched_matmul(a, b), a @ b)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("n", [128, 135, 70_001])
def test_points_by_a_vector(draw, dtype, n):
    dtype = np.dtype(dtype)
    points, vectors = (exact_values(draw, s, dtype, 3, dtype) for s in [(2, n, 3), (2, 3, 2)])
    assert_equal(gk.batched_matmul(points, vectors[..., :1]), points @ vectors[..., :1])
    assert_equal(gk.batched_matmul(vectors[0, :, 1], points[0].T), points[0] @ vectors[0, :, 1])


@pytest.mark.parametrize("dtype", [np.dtype("?"), np.dtype("i2"), *INEXACT], ids=str)
def test_both_sides_of_every_depth_block(draw, dtype):
    for edge, offset in itertools.product([128, 256, 384, 512, 1024, 2048], [-1, 0, 1]):
        m, k, n = draw.integer(1, 70), edge + offset, draw.integer(1, 140)
        draw.notes = []
        assert_exact(draw, [(m, k), (k, n)], (dtype, dtype))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("size", [(520, 530, 540), (30, 300, 4200), (4200, 300, 30)], ids=str)
def test_large_products(draw, dtype, size):
    m, k, n = size
    assert_exact(draw, [(m, k), (k, n)], [np.dtype(dtype)] * 2)


@pytest.mark.parametrize("first", NUMBERS, ids=str)
def test_mixed_dtypes_promote_as_in_numpy(draw, first):
    for second in NUMBERS:
        draw.notes = []
        assert_exact(draw, draw_shapes(draw, 300_000), (first, second))


@pytest.mark.parametrize("dtype", [d for d in NUMBERS if d != BFLOAT16], ids=str)
def test_dtype_converts_first_or_is_refused_as_in_numpy(draw, dtype):
    for source in NUMBERS:
        draw.notes = [f"from {source}"]
        if np.can_cast(source, dtype, "same_kind"):
            assert_exact(draw, draw_shapes(draw, 100_000), (source, source), dtype)
        else:
            with pytest.raises(TypeError):
                gk.batched_matmul(np.ones((2, 2), source), np.ones((2, 2), source), dtype=dtype)


@pytest.mark.parametrize("dtype", INEXACT, ids=str)
def test_rounding_error_is_that_of_a_plain_sum(draw, dtype):
    """|error| <= (k + 4) eps |a| |b| in the accumulator's precision, and one last rounding."""
    eps = np.finfo("f4" if dtype.itemsize == 2 else dtype).eps
    last = {"float16": 2.0**-11, "bfloat16": 2.0**-8}.get(dtype.name, 0)
    wide = np.result_type(
        "f8" if eps > 1e-10 else np.longdouble, "c8" if dtype.kind == "c" else "f4"
    )
    for _ in draw.trials(15):
        shapes = draw_shapes(draw, 1_000_000)
        a, b = (draw.rng.standard_normal((2, *shape)) for shape in shapes)
        a, b = ((x[0] + 1j * x[1] if dtype.kind == "c" else x[0]).astype(dtype) for x in (a, b))
        got = np.asarray(gk.batched_matmul(draw.view(a, "a"), draw.view(b, "b")))
        a, b = a.astype(wide), b.astype(wide)
        want = np.asarray(a @ b)
        summing = (a.shape[-1] + 4) * eps * (abs(a).astype("f8") @ abs(b).astype("f8"))
        subnormal = 2.0**-25 if dtype == np.float16 else 0
        assert_within(got.astype(wide), want, summing + last * abs(want) + subnormal)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nan_and_inf_reach_just_their_own_rows_and_columns(draw, dtype):
    for _ in draw.trials(25):
        shapes = draw_shapes(draw, 1_000_000)
        a, b = (exact_values(draw, shape, dtype, 0, dtype) for shape in shapes)
        for x in (a, b):
            if x.size:
                x.flat[draw.pick(0, -1, draw.integer(0, x.size - 1))] = draw.pick(np.inf, np.nan)
        with np.errstate(all="ignore"):
            # Long double keeps NumPy away from BLAS, which may skip zeros.
            want = (a.astype(np.longdouble) @ b.astype(np.longdouble)).astype("f8").astype(dtype)
            assert_equal(gk.batched_matmul(draw.view(a, "a"), draw.view(b, "b")), want)


def test_out_may_overlap_either_operand(draw):
    for _ in draw.trials(40):
        side, dtype = draw.length(200), np.dtype(draw.pick("f4", "f8", "i2", "c8"))
        count = draw.length(200_000 // side**2)
        pool = exact_values(draw, (2 * count, side, side), dtype, side, dtype)
        a, b = pool[:count], draw.pick(pool[count:], pool[:count], pool[count])
        start = draw.pick(0, count, draw.integer(0, count))
        out = pool[start : start + count][:: draw.pick(1, -1)].swapaxes(1, draw.pick(1, 2))
        draw.note(dtype=dtype, a=a.shape, b=b.shape, start=start, out_strides=out.strides)
        want = exact_product(a, b, dtype)
        assert_equal(gk.batched_matmul(a, b, out=out), want)


def test_squaring_in_place():
    a = np.array([[[1.0, 2], [3, 4]]])
    gk.batched_matmul(a, a, out=a)
    assert a.tolist() == [[[7, 10], [15, 22]]]


def test_int64_does_not_pass_through_float64():
    assert gk.batched_matmul([[[2**40 + 1]]], [[[2**20 + 1]]]).item() == 1152922604119523329


@pytest.mark.parametrize("depth", [256, 65_536])
def test_bool_sums_do_not_wrap(depth):
    a = np.ones((1, 1, depth), bool)
    assert gk.batched_matmul(a, a.mT).view("u1").item() == 1
    assert gk.batched_matmul(a, a.mT, dtype=np.int32).item() == depth


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
@pytest.mark.parametrize("side", [1, 40])
def test_half_precision_accumulates_in_float32(dtype, side):
    a = np.ones((side, 8192), dtype)
    assert_equal(gk.batched_matmul(a, a.T), np.full((side, side), 8192, dtype))


def test_zero_times_infinity_is_nan():
    assert np.isnan(gk.batched_matmul([[0.0]], [[np.inf]])).all()


def test_an_empty_sum_overwrites_out_with_zeros():
    out = np.full((2, 2, 2), np.nan)
    gk.batched_matmul(np.ones((2, 2, 0)), np.ones((2, 0, 2)), out=out)
    assert_equal(out, np.zeros((2, 2, 2)))


def test_shapes_are_accepted_or_refused_as_in_numpy():
    shapes = [s for ndim in range(4) for s in itertools.product([0, 1, 2], repeat=ndim)]
    for a, b in itertools.product(map(np.ones, shapes), repeat=2):
        try:
            want = np.matmul(a, b)
        except ValueError:
            with pytest.raises(ValueError):
                gk.batched_matmul(a, b)
        else:
            assert_equal(gk.batched_matmul(a, b), want)


def test_a_mismatch_names_both_shapes_and_leaves_out_alone():
    out = np.zeros((8, 3, 2))
    with pytest.raises(ValueError) as caught:
        gk.batched_matmul(np.ones((8, 3, 4)), np.ones((8, 5, 2)), out=out)
    assert str(caught.value) == "batched_matmul: a is (8, 3, 4) and b is (8, 5, 2): 4 != 5"
    assert not out.any()


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]", "U1"])
def test_dtypes_that_numpy_cannot_multiply_are_type_errors(dtype):
    with pytest.raises(TypeError):
        gk.batched_matmul(np.zeros((2, 2), dtype), np.zeros((2, 2), dtype))
