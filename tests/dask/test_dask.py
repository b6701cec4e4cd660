"""Dask input gives, lazily, what NumPy input gives, however it is chunked."""

import numpy as np
import pytest
from checks import assert_equal
from chunked import assert_computes_to, awkward, awkward_operands, computed, da, hide
from draws import BFLOAT16, NUMBERS
from numpy.testing import assert_allclose
from processes import run_python
from samples import CALLS, ROWS, SELECTIONS, A, every_function

import gokern as gk
from gokern import _dask
from gokern._dask import chunking, cutting, graph

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def miniature(monkeypatch):
    """Make small arrays take the ways of large ones."""
    monkeypatch.setattr(chunking, "SMALL", 1)
    monkeypatch.setattr(cutting, "_MAX_GROUPS", 2)
    monkeypatch.setattr(graph, "FAN_IN", 2)


def small_shape(draw, ndim):
    return tuple(0 if draw.chance(0.04) else draw.integer(1, 6) for _ in range(ndim))


def small_numbers(draw, shape, dtype="f8"):
    return draw.rng.integers(0, 3, shape).astype(dtype)


def batch_shapes(draw):
    batch = small_shape(draw, draw.pick(0, 0, 1, 2))
    return [tuple(draw.pick(n, n, 1) for n in batch[draw.pick(0, 0, 1) :]) for _ in range(2)]


def sizing(draw):
    return {"size": draw.integer(0, 30), "fill_value": 7} if draw.chance(0.4) else {}


@every_function
def test_nothing_is_computed_until_asked(name, no_way_out):
    reads = []
    x = da.from_array(A, (3, 2)).map_blocks(lambda b: reads.append(b.size) or b, meta=A[:0, :0])
    call, want = CALLS[name]
    got = call(x)
    assert not reads
    assert_allclose(got.compute(scheduler="sync"), want, rtol=1e-12, strict=True)
    assert reads


# Counting and selecting


def test_counts(draw, no_way_out):
    for _ in draw.trials(80):
        a = small_numbers(draw, small_shape(draw, draw.integer(0, 3)), draw.pick(*NUMBERS))
        axes = tuple(axis - draw.pick(0, a.ndim) for axis in range(a.ndim) if draw.chance(0.5))
        options = {"axis": draw.pick(None, axes, *axes), "keepdims": draw.chance(0.5)}
        draw.note(**options)
        got = gk.count_nonzero(awkward(draw, a), **options)
        assert_computes_to(got, gk.count_nonzero(a, **options))


@pytest.mark.parametrize("function", [gk.nonzero, gk.argwhere, gk.flatnonzero])
def test_indices_come_in_c_order(function, draw, no_way_out):
    for _ in draw.trials(40):
        a = small_numbers(draw, small_shape(draw, draw.integer(function is gk.nonzero, 3)))
        options = sizing(draw)
        got, want = function(awkward(draw, a), **options), function(a, **options)
        if function is not gk.nonzero:
            got, want = [got], [want]
        assert_equal([computed(x) for x in got], want)


def masked_case(draw):
    shape = small_shape(draw, draw.integer(1, 4))
    axis = draw.integer(0, len(shape) - 1)
    mask = small_numbers(draw, shape[axis : axis + draw.integer(0, 3)], draw.pick(bool, "f4"))
    a = draw.rng.integers(1, 100, shape).astype(draw.pick("u1", ">f4", "U2", "M8[s]", BFLOAT16))
    axis -= draw.pick(0, len(shape))
    draw.note(axis=axis)
    return a, mask, axis


def test_masks_select_in_c_order(draw, no_way_out):
    for _ in draw.trials(70):
        a, mask, axis = masked_case(draw)
        options = sizing(draw)
        got = gk.boolean_mask(*awkward_operands(draw, a, mask), axis, **options)
        assert_computes_to(got, gk.boolean_mask(a, mask, axis, **options))


def test_values_are_scattered_in_c_order(draw, no_way_out):
    for _ in draw.trials(70):
        a, mask, axis = masked_case(draw)
        values = gk.boolean_mask(a, mask, axis)
        got = gk.boolean_scatter(*awkward_operands(draw, values, mask), axis, fill_value=7)
        assert_computes_to(got, gk.boolean_scatter(values, mask, axis, fill_value=7))


def test_a_selection_feeds_every_function():
    a = np.arange(60.0).reshape(20, 3) % 7
    keep = a[:, 0] > 1
    x, want = gk.boolean_mask(da.from_array(a, (6, 2)), keep), a[keep]
    assert np.isnan(x.shape[0])
    assert_computes_to(gk.count_nonzero(x, 1), gk.count_nonzero(want, 1))
    assert_computes_to(gk.argwhere(x), gk.argwhere(want))
    assert_computes_to(gk.boolean_mask(x, x > 2), want[want > 2])
    assert_computes_to(gk.boolean_scatter(x, keep), a * keep[:, None])
    assert_computes_to(gk.cdist(x, x), gk.cdist(want, want))
    assert_computes_to(gk.nearest(x, x, 3).indices, gk.nearest(want, want, 3).indices)
    assert_computes_to(gk.batched_matmul(x.T, x), want.T @ want)


def test_values_of_unknown_size_reach_a_mask_that_they_do_not_line_up_with(draw):
    for _ in draw.trials(30):
        n = draw.integer(1, 40)
        mask = draw.rng.random(n) < np.linspace(*draw.pick((0, 1), (1, 0), (0.5, 0.5)), n)
        values = np.arange(1, mask.sum() + 1)
        lazy = hide(da.from_array(values, draw.integer(1, 4), name=False), 0)
        got = gk.boolean_scatter(lazy, da.from_array(mask, draw.integer(1, 8)))
        assert_computes_to(got, gk.boolean_scatter(values, mask))


def test_unknown_chunks_are_recut_to_line_up():
    a = np.arange(12)
    got = gk.boolean_mask(hide(da.from_array(a, 5), 0), hide(da.from_array(a % 3, 3), 0))
    assert_computes_to(got, a[a % 3 != 0])


# Distances


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cosine"},
        {"p": 3, "dtype": np.float32},
        {"metric": "cityblock", "w": [1, 2, 3]},
        {"metric": "seuclidean", "V": [1, 2, 3]},
        {"metric": "mahalanobis", "VI": np.diag([1, 2, 3])},
    ],
    ids=str,
)
def test_distances(options, draw, no_way_out):
    for _ in draw.trials(12):
        xa, xb = (draw.rng.random(b + small_shape(draw, 1) + (3,)) for b in batch_shapes(draw))
        lazy = {
            key: awkward(draw, np.array(value))
            if key in ("w", "V", "VI") and draw.chance(0.5)
            else value
            for key, value in options.items()
        }
        got = computed(gk.cdist(*awkward_operands(draw, xa, xb), **lazy))
        want = gk.cdist(xa, xb, **options)
        assert_allclose(got, want, rtol=0, atol=20 * np.finfo(want.dtype).eps, strict=True)


@pytest.mark.parametrize("metric", ["seuclidean", "MAHAL"])
def test_parameters_are_estimated_from_all_rows(metric, draw, no_way_out):
    for _ in draw.trials(12):
        xa, xb = (
            1e6 + draw.rng.random((*batch, draw.integer(6, 12), 3)) * [1, 30, 900]
            for batch in batch_shapes(draw)
        )
        dtype = draw.pick("f4", "f8")
        got = computed(gk.cdist(*awkward_operands(draw, xa, xb), metric, dtype=dtype))
        want = gk.cdist(xa, xb, metric, dtype=dtype)
        assert_allclose(got, want, rtol=1e-5 if dtype == "f4" else 1e-11, strict=True)


def test_degenerate_rows_give_the_estimates_that_they_give_in_memory(draw):
    x = draw.rng.random((12, 3))
    for column, metric in [(0.1, "seuclidean"), (np.nan, "seuclidean"), (np.inf, "mahalanobis")]:
        x[:, 2] = column
        assert_computes_to(gk.cdist(da.from_array(x, 5), x, metric), gk.cdist(x, x, metric))
    for column in (0.1, x[:, 0] - x[:, 1]):
        x[:, 2] = column
        with pytest.raises(np.linalg.LinAlgError, match="singular, so mahalanobis needs VI"):
            computed(gk.cdist(da.from_array(x, 5), x, "mahalanobis"))


def test_neighbours_have_the_ties_and_nans_that_they_have_in_memory(draw, no_way_out):
    for _ in draw.trials(50):
        n, d, dtype = draw.integer(1, 30), draw.integer(1, 4), draw.pick("f4", "f8")
        first, second = batch_shapes(draw)
        queries = small_numbers(draw, (*first, *small_shape(draw, 1), d), dtype)
        points = small_numbers(draw, (*second, n, d), dtype)
        points[draw.rng.random(points.shape) < 0.1] = draw.pick(0, np.nan, np.inf)
        options = {"k": draw.integer(1, n)} | draw.pick({}, {"p": 1}, {"metric": "chebyshev"})
        draw.note(**options)
        got = gk.nearest(*awkward_operands(draw, queries, points), **options)
        want = gk.nearest(queries, points, **options)
        assert type(got) is gk.Neighbors
        assert_computes_to(got.indices, want.indices)
        assert_computes_to(got.distances, want.distances)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_equal_points_tie_across_chunks_of_other_shapes(metric, dtype, draw):
    chunks = (1, 3, 20, 3000, 2, 300)
    copies = np.cumsum(chunks) - 1
    points = draw.rng.random((sum(chunks), 96)).astype(dtype)
    points[copies] = points[0]
    queries = points[0] + draw.rng.random((203, 96)).astype(dtype) / 10
    lazy = da.from_array(queries, ((1, 2, 200), -1)), da.from_array(points, (chunks, -1))
    distances, indices = map(computed, gk.nearest(*lazy, len(copies), metric))
    assert (indices == copies).all() and (distances == distances[:, :1]).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_no_point_is_passed_over_for_a_later_copy_among_near_ties(metric, draw):
    # On this lattice many distances are equal but for their rounding.
    queries, distinct = (draw.rng.choice(np.float32([0.3, 0.4]), (n, 96)) for n in (300, 30))
    kinds = draw.rng.integers(0, len(distinct), 4000)
    points = da.from_array(distinct[kinds], ((20, 300, 3000, 5, 675), -1))
    for row in computed(gk.nearest(queries, points, 10, metric).indices):
        for kind in set(kinds[row]):
            copies = row[kinds[row] == kind]
            assert_equal(copies, np.flatnonzero(kinds == kind)[: len(copies)])


def assert_finds(got, want):
    assert_computes_to(got.indices, want.indices)
    assert_computes_to(got.distances, want.distances)


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([[4090, 1, 1], [4090, 1, 0]], {"metric": "l2"}),
        ([[4090, 1, 1], [4090, 1, 0]], {"metric": "minkowski", "p": 2}),
        ([[1, 1e-18, 0], [1, 0, 0]], {"p": 0.5}),
    ],
)
def test_scores_that_round_to_one_distance_choose_but_do_not_order(rows, options, k):
    points, origin = np.array(rows, "f4"), np.zeros((1, 3), "f4")
    want = gk.nearest(origin, points, k, **options)
    assert want.indices.tolist() == [[1] if k == 1 else [0, 1]]
    assert_finds(gk.nearest(origin, da.from_array(points, 1), k, **options), want)


METRICS = [
    *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "dice", "dot"),
    *("euclidean", "hamming", "jaccard", "jensenshannon", "rogerstanimoto", "russellrao"),
    *("sokalsneath", "sqeuclidean", "yule"),
]


@pytest.mark.parametrize(
    "options", [*({"metric": m} for m in METRICS), {"p": 3}, {"p": 0.5}], ids=str
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_near_ties_fall_as_they_do_in_memory(options, dtype, draw, monkeypatch):
    monkeypatch.setattr(graph, "FAN_IN", 3)
    queries, points = (draw.rng.choice([0, 0.3, 0.4], (n, 12)) for n in (41, 900))
    lazy = da.from_array(queries, ((1, 40), -1)), da.from_array(points, ((1, 20, 800, 79), -1))
    want = gk.nearest(queries, points, 9, dtype=dtype, **options)
    assert_finds(gk.nearest(*lazy, 9, dtype=dtype, **options), want)


def draw_search(draw, n, first=(), second=()):
    """Queries (some, one or None), points and options."""
    d, dtype = draw.integer(1, 4), draw.pick("f4", "f8")
    points = small_numbers(draw, (*second, n, d), dtype)
    points[draw.rng.random(points.shape) < 0.1] = draw.pick(0, np.nan, np.inf)
    shape = draw.pick(None, (d,), (*first, *small_shape(draw, 1), d))
    options = {"metric": draw.pick("l2", "l1", "dot"), "dtype": draw.pick(None, "f4", "f8")}
    draw.note(queries=shape, **options)
    return shape and small_numbers(draw, shape, dtype), points, options


def lazily(draw, *arrays):
    lazy = iter(awkward_operands(draw, *(a for a in arrays if a is not None)))
    return [None if a is None else next(lazy) for a in arrays]


def test_the_options_of_nearest(draw, no_way_out):
    for _ in draw.trials(80):
        radius = draw.pick(None, 0, 2, np.inf)
        n = draw.integer(2 if radius is None else 0, 12)
        queries, points, options = draw_search(draw, n, *batch_shapes(draw))
        k = draw.integer(1, n - 1 if radius is None else n + 2)
        draw.note(k=k, radius=radius)
        got = gk.nearest(*lazily(draw, queries, points), k, radius=radius, **options)
        assert_finds(got, gk.nearest(queries, points, k, radius=radius, **options))


def test_count_within(draw, no_way_out):
    for _ in draw.trials(80):
        queries, points, options = draw_search(draw, draw.integer(0, 12))
        each = (points if queries is None else queries).shape[:-1]
        radius = np.asarray(draw.rng.integers(0, 9, draw.pick((), each)) / 2)
        got = gk.count_within(*lazily(draw, queries, points, radius), **options)
        assert_computes_to(got, np.asarray(gk.count_within(queries, points, radius, **options)))


def test_a_callable_searches_the_points_themselves():
    def metric(u, v):
        return abs(u - v).sum()

    x = da.from_array(A, ((1, 0, 3), 2))
    assert_finds(gk.nearest(None, x, 5, metric, radius=9), gk.nearest(None, A, 5, "l1", radius=9))
    assert_computes_to(gk.count_within(None, x, 9, metric), gk.count_within(None, A, 9, "l1"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (gk.pdist, "pdist .* cdist"),
        (lambda x: gk.within(A, x, 1), "within .* count_within"),
        (gk.Index, "Index .* nearest"),
        (lambda x: gk.Index(A).nearest(x), r"Index\.nearest .* map_blocks"),
        (lambda x: gk.Index(A).within(x, 1), r"Index\.within .* compute"),
        (lambda x: gk.Index(A).count_within(x, 1), r"Index\.count_within .* map_blocks"),
    ],
)
def test_what_is_not_lazy_names_the_way_round(call, message):
    with pytest.raises(NotImplementedError, match=message):
        call(da.from_array(A, 2))


# Products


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
    monkeypatch.setitem(_dask._OPERATIONS, "count_nonzero", lambda call, a: a)
    assert gk.count_nonzero(x, keepdims=False) is x
    with pytest.raises(NotImplementedError, match=r"keepdims= cannot .* Dask arrays: compute"):
        gk.count_nonzero(x, keepdims=True)
    monkeypatch.delitem(_dask._OPERATIONS, "count_nonzero")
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
