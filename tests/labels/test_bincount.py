"""bincount on the kernels: its values, its errors, its memory, and its threads."""

import math
import threading
import tracemalloc

import labelled
import numpy as np
import pytest
from checks import assert_equal, assert_fresh, assert_same_bits, assert_within
from draws import INTEGERS
from layouts import place

import gokern as gk

pytestmark = pytest.mark.usefixtures("no_way_out")


@pytest.mark.kernels
def test_any_call_in_any_layout(draw):
    for _ in draw.trials(250):
        shape = draw.shape(draw.pick(0, 1, 1, 2, 2, 3, 4), draw.pick(5000, 150_000))
        arrays, options = labelled.call(draw, shape, 100_000)
        if not shape:  # a tuple of scalars is one array
            arrays, options["minlength"] = arrays[:1], options["minlength"][:1]
        want = labelled.table(arrays, **options)
        views = tuple(draw.view(array, "labels") for array in arrays)
        for key in ("weights", "where"):
            if options[key] is not None:
                options[key] = draw.view(options[key], key)
        if options["where"] is not None and draw.chance(0.5):
            options["where"] = gk.lazy(options["where"]) > 0
        got = gk.bincount(views if len(views) > 1 else views[0], **options)
        assert_fresh(got)
        assert_equal(got, want)


@pytest.mark.kernels
@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8"])
def test_it_is_numpys_at_every_length_beside_a_guard_page(draw, dtype, side):
    for n in [*range(140), 255, 256, 257, 4031, 4032, 4033, 4097]:
        values = labelled.labels(draw, (n,), draw.pick(2, 21, 100)).astype(dtype)
        labels, weights, keep = (
            place(array, side=side)[0] for array in (values, values.astype("f4"), values != 1)
        )
        assert_equal(gk.bincount(labels), np.bincount(values))
        assert_equal(gk.bincount(labels, where=keep), np.bincount(values[keep]))
        assert_equal(gk.bincount(labels, weights, 5), np.bincount(values, weights, 5).astype("f8"))


@pytest.mark.kernels
@pytest.mark.parametrize("top", [7, 8, 23, 24, 39, 40, 255, 256, 1023, 1024, 70_000])
def test_one_label_anywhere_sets_the_length(draw, top):
    """The rest are few, so a table that was guessed or a count by comparison falls short."""
    for position in (0, 4031, 4032, 150_000, -33, -1):
        labels = labelled.labels(draw, (300_007,), 5).astype(np.min_scalar_type(top))
        labels[position] = top
        assert_equal(gk.bincount(labels, minlength=draw.pick(0, 5)), np.bincount(labels))


def test_any_byte_but_zero_is_true():
    truth = np.resize(np.arange(4, dtype="u1"), 1000).view(bool)
    assert gk.bincount(truth).tolist() == [250, 750]


def test_rows_wider_than_a_band(rng):
    labels, weights = np.array([2, 0, 2]), rng.integers(0, 9, (3, 50, 101))
    want = np.stack([weights[1], 0 * weights[1], weights[0] + weights[2]]).astype("f8")
    for stored in (weights, weights.astype("f4"), np.asfortranarray(weights, "f8")):
        assert_equal(gk.bincount(labels, stored), want)


@pytest.mark.kernels
def test_sums_are_added_in_float64(draw):
    for _ in draw.trials(10):
        labels = labelled.labels(draw, (200_000,), draw.length(5000))
        weights = draw.rng.normal(1000, 1, len(labels)).astype("f4")
        want = np.bincount(labels.astype(int), weights)
        assert_within(gk.bincount(labels, weights), want, 1e-11 * want)


@pytest.mark.parametrize("run", [1, 50])
def test_a_weight_that_is_not_finite_spoils_only_its_own_cell(run):
    labels = np.tile(np.arange(4).repeat(run), 2000)
    weights = np.array([1, np.nan, np.inf, np.nan])[labels]
    got = gk.bincount(labels, weights, 4, where=labels != 3)
    assert_equal(got, np.array([2000 * run, np.nan, np.inf, 0]))


@pytest.mark.parametrize("run", [1, 50])
@pytest.mark.parametrize("ignored", [-1, 255, 2**40])
def test_what_is_left_out_may_have_any_label(run, ignored):
    labels = np.tile(np.array([1, ignored, 0, 1]).repeat(run), 3000)
    assert gk.bincount(labels, where=gk.lazy(labels) != ignored).tolist() == [
        3000 * run,
        6000 * run,
    ]


def test_a_count_passes_32_bits():
    labels = np.broadcast_to(np.ones(1 << 20, "u1"), (4097, 1 << 20))
    assert gk.bincount(labels).tolist() == [0, 4097 << 20]


# Errors


@pytest.mark.parametrize("dtype", [d for d in INTEGERS if d.kind == "i"] + [">i4"])
@pytest.mark.parametrize("count", [3, 100_000])
def test_a_negative_label_is_named(draw, dtype, count):
    labels, least = labelled.labels(draw, (count,), 9).astype(dtype), np.iinfo(dtype).min
    for value in (-1, least):
        labels[count // 2] = value
        with pytest.raises(
            ValueError, match=f"^bincount: labels holds the negative label {value}:"
        ):
            gk.bincount(labels, minlength=draw.pick(0, 300))


A, B = np.array([[0, 1, 2], [2, 2, 0]]), np.array([70_000])


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: gk.bincount((A, -A)), ValueError, r"labels\[1\] holds the negative label -1"),
        (lambda: gk.bincount(B << 30), MemoryError, f"the label {70_000 << 30}, .* 2147483648"),
        (lambda: gk.bincount((B, B)), MemoryError, r"a table of \(70001, 70001\)"),
        (lambda: gk.bincount(A, minlength=2**40), MemoryError, rf"minlength .* \({2**40},\)"),
        (lambda: gk.bincount(A, minlength=-2), ValueError, "minlength .* negative, but is -2"),
        (lambda: gk.bincount(A, minlength=2.0), TypeError, "minlength must be an integer"),
        (lambda: gk.bincount(A, minlength=(2, 2)), ValueError, r"is \(2, 2\), but there is 1 "),
        (lambda: gk.bincount((A, A), minlength=(2,)), ValueError, "there are 2 arrays"),
        (lambda: gk.bincount((A,) * 5), ValueError, "tuple of 5 arrays, and the limit is 4"),
        (lambda: gk.bincount((A, None)), TypeError, "holds None"),
        (lambda: gk.bincount((A, A.T)), ValueError, r"\(2, 3\) but labels\[1\] is \(3, 2\)"),
        (lambda: gk.bincount(A / 1), TypeError, "integers or bools, not float64"),
        (lambda: gk.bincount(A, A[0]), ValueError, r"weights is \(3,\), .* \(2, 3\)"),
        (lambda: gk.bincount(A, A * 1j), TypeError, "weights must be real"),
        (lambda: gk.bincount(A, where=A.T), gk.MaskError, r"where is \(3, 2\), .* \(2, 3\)"),
        (lambda: gk.bincount(A[0], where=A), gk.MaskError, r"where is \(2, 3\), .* \(3,\)"),
        (lambda: gk.bincount(A, axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda: gk.bincount(A, axis=(1, -1)), ValueError, "duplicate"),
    ],
)
def test_errors_name_the_value(call, kind, message):
    with pytest.raises(kind, match=f"^bincount: .*{message}"):
        call()


def test_a_result_that_no_memory_holds_is_refused():
    labels = np.broadcast_to(np.int32(2**31 - 1), (10**5, 1))
    with pytest.raises(MemoryError, match="2147483648"):
        gk.bincount(labels, axis=1)


# Memory


@pytest.mark.parametrize(("dtype", "classes"), [("u1", 21), ("i8", 21), ("i4", 50_000)])
def test_no_temporary_is_the_size_of_the_input(rng, dtype, classes):
    labels = rng.integers(0, classes, (2000, 1000)).astype(dtype).T[::-1]
    tracemalloc.start()
    try:
        result = gk.bincount(labels, where=gk.lazy(labels) != 3)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= result.nbytes + labels.nbytes / 8 + 20_000


# Threads


@pytest.mark.kernels
def test_the_same_bits_for_any_number_of_threads(draw, set_threads):
    for _ in draw.trials(25):
        arrays, options = labelled.call(draw, draw.shape(draw.pick(1, 1, 2), 500_000), 300_000)
        like = arrays[0] if options["weights"] is None else options["weights"]
        options["weights"] = draw.rng.standard_normal(like.shape, draw.pick("f4", "f8")) ** 9
        set_threads(1)
        want = gk.bincount(arrays, **options)
        for threads in (2, 7):
            set_threads(threads)
            assert_same_bits(gk.bincount(arrays, **options), want)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("dtype", "other", "shape"),
    [("u1", 200, (300_000,)), ("i1", -5, (3000, 100)), ("i8", 9000, (300_000,))],
)
def test_labels_that_are_rewritten_give_a_table_or_an_error(draw, dtype, other, shape):
    states = [labelled.labels(draw, shape, 3).astype(dtype), np.full(shape, other, dtype)]
    labels, weights, stop = states[0].copy(), np.ones(shape), threading.Event()

    def rewrite():  # NumPy copies without the GIL
        while not stop.is_set():
            for state in states:
                np.copyto(labels, state)

    thread = threading.Thread(target=rewrite)
    thread.start()
    try:
        for _ in range(40):
            try:
                table = gk.bincount(labels, draw.pick(None, weights), axis=-1)
            except ValueError as error:
                assert "changed during the call" in str(error) or "label -5" in str(error)
            else:
                assert table.min() >= 0 and table.sum() == math.prod(shape)
    finally:
        stop.set()
        thread.join()
