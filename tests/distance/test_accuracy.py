"""cdist's promise: exact zeros, and 1e-5 in float32 or 1e-12 in float64 everywhere else."""

import numpy as np
import pytest
from checks import assert_everywhere, assert_within
from distances import ANGLES, HARD_DATA, bound, draw_sizes, hard_rows, precise, scipy_cdist

import gokern as gk

pytestmark = pytest.mark.kernels

both_precisions = pytest.mark.parametrize("dtype", ["float32", "float64"])


def assert_accurate(draw, a, b, metric="euclidean", **options):
    """Screen every pair with SciPy, and judge the most suspect and a sample in long double."""
    draw.note(metric=metric, **options)
    got = gk.cdist(draw.view(a, "XA"), draw.view(b, "XB"), metric, **options)
    assert got.dtype == a.dtype
    rough = scipy_cdist(a, b, metric, **options)
    with np.errstate(all="ignore"):
        doubt = np.where(got == rough, 0, abs(got - rough) / (1 if metric in ANGLES else rough))
    count = max(8, 10_000 // a.shape[1])
    pairs = np.arange(got.size)
    if got.size > 2 * count:
        suspects = np.argpartition(doubt, -count, axis=None)[-count:]
        pairs = np.concatenate([suspects, draw.rng.integers(0, got.size, count)])
    i, j = np.unravel_index(pairs, got.shape)
    got, want = got[i, j], precise(a[i], b[j], metric, **options)
    if metric in ANGLES:
        promised = ~np.isnan(want)
        assert_everywhere((got >= 0) & (got <= 2) | ~promised, got, want, "are outside [0, 2]")
        error = abs(got - want)
    else:
        squares, limits = precise(a[i], b[j], "sqeuclidean"), np.finfo(a.dtype)
        promised = (squares == 0) | (squares >= limits.smallest_normal) & (squares <= limits.max)
        with np.errstate(all="ignore"):
            error = np.where(got == want, 0, abs(got - want) / want)
    worst = np.argmax(np.where(promised, error, 0))
    assert not promised[worst] or error[worst] <= bound(a.dtype, metric), (
        f"error {error[worst]:.3g} at [{i[worst]}, {j[worst]}]: {got[worst]} for {want[worst]}"
    )


@both_precisions
@pytest.mark.parametrize("kind", HARD_DATA)
def test_euclidean(draw, dtype, kind):
    for _ in draw.trials(16):
        a, b = hard_rows(draw, kind, *draw_sizes(draw, 12_000_000), dtype)
        assert_accurate(draw, a, b, draw.pick("euclidean", "sqeuclidean"))


@both_precisions
@pytest.mark.parametrize("kind", HARD_DATA)
@pytest.mark.parametrize("metric", ["sqeuclidean", "cityblock", "cosine", "correlation"])
def test_long_rows(draw, dtype, kind, metric):
    for m, n, d in [(3, 5, 4096), (40, 70, 4096), (100, 130, 256)]:
        draw.notes = []
        assert_accurate(draw, *hard_rows(draw, kind, m, n, d, dtype), metric)


@pytest.mark.parametrize(
    ("metric", "p"), [("cityblock", 1), ("euclidean", 2), ("sqeuclidean", 2), ("minkowski", 3)]
)
@pytest.mark.parametrize("d", [200, 256, 512, 4096])
@pytest.mark.parametrize("rows", [1, 40])
def test_terms_of_half_an_ulp_after_a_term_of_1(draw, metric, p, d, rows):
    """The worst case for a running sum: each addition errs by all it can, in one direction."""
    for share in (0.999, 1.001):
        a = np.full((rows, d), (share * 2.0**-24) ** (1 / p), "f4")
        a[:, 0] = 1
        a[1::2] *= -1
        options = {"p": p} if metric == "minkowski" else {}
        assert_accurate(draw, a, np.zeros_like(a), metric, **options)
        assert_accurate(draw, a, -a, metric, **options)


@both_precisions
@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", *ANGLES])
def test_other_norms_and_angles(draw, dtype, metric):
    for _ in draw.trials(30):
        a, b = hard_rows(draw, draw.pick(*HARD_DATA), *draw_sizes(draw, 2_000_000), dtype)
        assert_accurate(draw, a, b, metric)


@both_precisions
@pytest.mark.parametrize("p", [1.001, 1.5, 3, 4, 7.3, 40, 600, 1e6])
def test_minkowski_neither_overflows_nor_underflows(draw, dtype, p):
    for _ in draw.trials(8):
        a, b = hard_rows(draw, draw.pick(*HARD_DATA), *draw_sizes(draw, 100_000), dtype)
        scale = draw.pick(1, 1e-8, 1e6)
        assert_accurate(draw, a * scale, b * scale, "minkowski", p=p)


@both_precisions
@pytest.mark.parametrize("size", [(3, 5, 7), (70, 90, 200)], ids=str)
class TestEndsOfTheRange:
    def test_norms_overflow_but_distances_do_not(self, draw, dtype, size):
        a, b = hard_rows(draw, "normal", *size, dtype)
        unit = np.sqrt(np.finfo(dtype).max) / 1000
        sides = [draw.rng.choice([-5000, 5000], (len(x), 1)).astype(dtype) for x in (a, b)]
        assert_accurate(draw, (a + 5000) * unit, (b + 5000) * unit)
        assert_accurate(draw, (a + sides[0]) * unit, (b + sides[1]) * unit)

    def test_squares_underflow_but_their_sums_do_not(self, draw, dtype, size):
        m, n, d = size[0], size[1], size[2] * 20
        unit = np.sqrt(np.finfo(dtype).smallest_normal) / d**0.5
        a, b = hard_rows(draw, "constant_rows", m, n, d, dtype)
        assert_accurate(draw, a * unit, b * unit)

    @pytest.mark.parametrize("metric", ANGLES)
    @pytest.mark.parametrize("end", ["max", "smallest_normal"])
    def test_the_product_of_two_squared_norms_is_out_of_range(self, draw, dtype, size, metric, end):
        a, b = hard_rows(draw, "normal", *size, dtype)
        unit = getattr(np.finfo(dtype), end) ** 0.4
        assert_accurate(draw, a * unit, b * unit, metric)


@both_precisions
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev"])
def test_nan_and_inf_spoil_only_their_own_rows(draw, dtype, metric):
    for _ in draw.trials(20):
        m, n, d = draw_sizes(draw, 4_000_000)
        a, b = hard_rows(draw, draw.pick("offset", "clusters"), m, n, d, dtype)
        for x in (a, b):
            for row in [0, *draw.rng.integers(0, len(x), 2)][draw.integer(0, 3) :]:
                x[row, draw.pick(0, -1, draw.integer(0, d - 1))] = draw.pick(
                    np.nan, np.inf, -np.inf
                )
        want = scipy_cdist(a, b, metric)
        want[np.isnan(scipy_cdist(a, b, "cityblock"))] = np.nan  # SciPy's Chebyshev drops NaN
        got = gk.cdist(draw.view(a, "XA"), draw.view(b, "XB"), metric)
        assert_within(got, want, (bound(got.dtype, metric) + d * 2.0**-53) * want)


@both_precisions
@pytest.mark.parametrize("p", [0.5, 1, 2, 3, 600, np.inf])
@pytest.mark.parametrize("copies", [1, 30])
def test_nan_and_inf_under_every_p(dtype, p, copies):
    a = np.array([[np.nan, 1], [1, np.nan], [np.inf, 1], [np.inf, np.nan], [0, 2]], dtype)
    got = gk.cdist(np.tile(a, (copies, 1)), np.zeros((copies, 2), dtype), p=p)
    want = np.tile([[np.nan], [np.nan], [np.inf], [np.nan], [2]], (copies, copies))
    assert_within(got, want, 2 * bound(got.dtype, "minkowski"))


@pytest.mark.parametrize("rows", [1, 25, 26, 300])
@pytest.mark.parametrize(
    ("dtype", "x", "y"),
    [("f4", 70000, 70003), ("f2", 300, 301), ("f8", 1.7e9, 1.7e9 + 3), ("u1", 0, 255)],
)
def test_neighbours_far_from_the_origin(rows, dtype, x, y):
    got = gk.cdist(np.full((rows, 1), x, dtype), np.full((1, 1), y, dtype))
    assert got.tolist() == [[y - x]] * rows


@pytest.mark.parametrize(
    ("shape", "offset", "metric"),
    [((64, 128), 0, "euclidean"), ((200, 64), 1000, "euclidean"), ((40, 16), 50, "sqeuclidean")],
)
def test_an_array_against_itself(draw, shape, offset, metric):
    x = (draw.rng.standard_normal(shape) + offset).astype("f4")
    want = scipy_cdist(x, x, metric)
    assert not want.diagonal().any()
    assert_within(gk.cdist(x, x, metric), want, bound(x.dtype, metric) * want)


def test_a_large_p_approaches_the_largest_difference():
    assert gk.cdist([[0, 0]], [[3, 4]], p=600).item() == pytest.approx(4, rel=1e-12)


@both_precisions
@pytest.mark.parametrize("metric", ANGLES)
def test_parallel_rows_stay_between_0_and_2(draw, dtype, metric):
    v = draw.rng.standard_normal((300, 37)).astype(dtype)
    for factor, want in [(3, 0), (-3, 2)]:
        got = gk.cdist(v, factor * v, metric).diagonal()
        assert got.min() >= 0 and got.max() <= 2
        assert abs(got - want).max() <= bound(v.dtype, metric)


def test_float64_output_means_float64_arithmetic(draw):
    a, b = hard_rows(draw, "offset", 60, 70, 100, "float32")
    want = precise(a[:, None], b, "euclidean")
    assert_within(gk.cdist(a, b, dtype=np.float64), want, 1e-12 * want)
    assert_within(gk.cdist(a, b, out=np.empty((60, 70))), want, 1e-12 * want)
