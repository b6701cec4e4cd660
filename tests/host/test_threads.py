"""Results depend neither on the number of threads nor on what other threads are doing."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import labelled
import numpy as np
import pytest
from checks import assert_same_bits
from distances import HARD_DATA, METRICS, draw_sizes, hard_rows
from draws import BFLOAT16, NUMBERS
from layouts import assert_gaps_untouched, place

import gokern as gk
from gokern._operations.distances import cdist_gradient

pytestmark = pytest.mark.kernels


def counting(draw):
    a, _ = draw.condition(draw.shape(3, 1_500_000), draw.pick(*NUMBERS))
    return partial(gk.count_nonzero, a, draw.pick(None, 0, 1, 2, (0, 1), (0, 2), (1, 2)))


def finding(draw):
    a, truth = draw.condition(draw.shape(draw.integer(1, 3), 600_000), draw.pick(*NUMBERS))
    find = draw.pick(gk.nonzero, gk.argwhere, gk.flatnonzero)
    return partial(find, a, size=draw.pick(None, int(truth.sum()) // 2))


def masking(draw):
    shape, axis = draw.shape(2, 1_000_000), draw.integer(0, 1)
    a = draw.view(draw.noise(shape, draw.pick(*NUMBERS)), "a")
    return partial(gk.boolean_mask, a, draw.pattern((shape[axis],)), axis)


def scattering(draw):
    select = masking(draw)
    return partial(gk.boolean_scatter, select(), *select.args[1:])


def summing(draw):
    n, columns = draw.shape(2, 1_000_000)
    labels = draw.view(labelled.labels(draw, (n,), draw.length(n + 1)), "labels")
    return partial(gk.bincount, labels, draw.view(draw.rng.random((n, columns)), "weights"))


def multiplying(draw):
    count, m, k, n = draw.pick(
        draw.shape(4, 2_000_000),
        (1, draw.integer(50, 300), draw.integer(50, 1200), draw.integer(50, 200)),
        (draw.length(3), draw.length(12), draw.integer(10_000, 60_000), draw.length(12)),
        (1, 1, draw.integer(100_000, 1_000_000), 1),
    )
    dtype = draw.pick("f4", "f4", "f8", "c8", "f2", BFLOAT16)
    a, b = (draw.rng.random(s, "f4") - 0.5 for s in [(count, m, k), (draw.pick(1, count), k, n)])
    return partial(
        gk.batched_matmul, draw.view(a.astype(dtype), "a"), draw.view(b.astype(dtype), "b")
    )


def hard_views(draw, work):
    sizes = draw_sizes(draw, work, most_columns=1000)
    a, b = hard_rows(draw, draw.pick(*HARD_DATA), *sizes, draw.pick("f4", "f8"))
    return draw.view(a, "first"), draw.view(b, "second")


def measuring(draw):
    metric = draw.pick("euclidean", "euclidean", "sqeuclidean", "cosine", "correlation")
    draw.note(metric=metric)
    return partial(gk.cdist, *hard_views(draw, 20_000_000), metric)


def searching(draw):
    queries, points = hard_views(draw, 20_000_000)
    k = draw.pick(1, draw.length(len(points)))
    metric = draw.pick("euclidean", "euclidean", "cosine", "chebyshev", "hamming")
    draw.note(k=k, metric=metric)
    return partial(gk.nearest, queries, points, k, metric)


def factoring(draw):
    n, name = draw.length(12), draw.pick("solve", "inv", "slogdet", "eigh")
    a = draw.rng.standard_normal((draw.length(200_000 // n**2), n, n)).astype(draw.pick("f4", "f8"))
    draw.note(name=name)
    arrays = [draw.view(a, "a"), a[..., : draw.length(n)]][: 1 + (name == "solve")]
    return partial(getattr(gk.linalg, name), *arrays)


OPERATIONS = [
    counting,
    finding,
    masking,
    scattering,
    summing,
    multiplying,
    measuring,
    searching,
    factoring,
]


def arrays(result):
    return result if isinstance(result, tuple) else (result,)


def assert_same_results(got, want):
    for x, y in zip(arrays(got), arrays(want), strict=True):
        assert_same_bits(x, y)


def assert_same_for_any_thread_count(draw, set_threads, call):
    set_threads(1)
    want = call()
    for threads in (2, 7):
        draw.note(threads=threads)
        set_threads(threads)
        assert_same_results(call(), want)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_the_same_bits_for_1_2_and_7_threads(draw, set_threads, operation):
    for _ in draw.trials(25):
        assert_same_for_any_thread_count(draw, set_threads, operation(draw))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("m", [49, 65, 265])
def test_a_gradient_has_the_same_bits_when_a_task_has_one_row(draw, set_threads, m, order):
    x, y, weights = (draw.rng.random(shape, "f4") for shape in [(m, 130), (513, 130), (m, 513)])
    call = partial(cdist_gradient, x, y, weights, np.asarray(gk.cdist(x, y), order=order), 2)
    assert_same_for_any_thread_count(draw, set_threads, call)


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_gives_the_same_bits_for_1_2_and_7_threads(draw, set_threads, metric):
    for m, n, dtype in [(100, 150, "f4"), (2, 10_000, "f8")]:
        x = np.maximum(draw.rng.standard_normal((m + n, 23)), 0).astype(dtype)
        assert_same_for_any_thread_count(draw, set_threads, partial(gk.cdist, x[:m], x[m:], metric))


def test_python_threads_may_call_at_once(draw, set_threads):
    set_threads(3)
    calls = [operation(draw) for operation in OPERATIONS * 3]
    wanted = [call() for call in calls]
    order = draw.rng.permutation(len(calls) * 6) % len(calls)
    with ThreadPoolExecutor(6) as pool:
        for index, got in zip(order, pool.map(lambda i: calls[i](), order), strict=True):
            assert_same_results(got, wanted[index])


@contextlib.contextmanager
def rewriting(mask):
    """While inside, another thread sets and clears all of `mask`, without holding the GIL."""
    stop = threading.Event()

    def rewrite():
        while not stop.is_set():
            np.logical_not(mask, out=mask)

    thread = threading.Thread(target=rewrite)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_indices_stay_valid_while_the_input_is_rewritten():
    a = np.zeros((500, 1000), bool)
    with rewriting(a):
        for _ in range(30):
            assert 0 <= gk.count_nonzero(a) <= a.size
            for flat in (gk.flatnonzero(a), np.ravel_multi_index(gk.nonzero(a), a.shape)):
                assert (np.diff(flat, prepend=-1, append=a.size) > 0).all()


def test_a_selection_stays_inside_out_while_the_mask_is_rewritten():
    a = np.arange(1, 500_001, dtype="i4")
    mask = np.zeros(a.size, bool)
    out, memory = place(np.zeros(a.size // 2, "i4"), misalign=256)
    with rewriting(mask):
        for _ in range(30):
            assert (np.diff(gk.boolean_mask(a, mask), prepend=0, append=a.size + 1) > 0).all()
            gk.boolean_mask(a, mask, size=out.size, fill_value=a.size + 1, out=out)
            assert (np.diff(out, prepend=1, append=a.size + 1) >= 0).all()
    assert_gaps_untouched(out, memory)
