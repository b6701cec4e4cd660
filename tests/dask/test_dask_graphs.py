"""What the graphs are like: their keys, their size, and the memory that one task needs."""

import pickle

import numpy as np
import pytest
from chunked import assert_computes_to, da, dask, hide
from samples import CALLS, A, every_function, optional

import gokern as gk
from gokern._libraries.dask import chunking

callbacks = optional("dask.callbacks")


def keys(x):
    return set(x.__dask_graph__())


@every_function
def test_keys_are_deterministic_and_named_after_the_function(name):
    call, _ = CALLS[name]
    x = da.from_array(A, 2)
    assert keys(call(x)) == keys(call(da.from_array(A.copy(), 2)))
    assert dask.utils.key_split(call(x).name).startswith(name)
    assert call(x).name != call(x + 1).name


def test_options_tell_keys_apart():
    x = da.from_array(A, 2)
    results = [
        *(gk.count_nonzero(x, axis, keepdims=keep) for axis in (0, 1) for keep in (False, True)),
        *(gk.boolean_mask(x, x, size=20, fill_value=value) for value in (0, 1, -0.0)),
        *(gk.cdist(x, x, p=p, dtype=dtype) for p in (1, 2) for dtype in (np.float32, np.float64)),
        *(gk.cdist(x, x, lambda u, v, n=n: n) for n in (1, 2)),
        *(field for k in (1, 2) for field in gk.nearest(x, x, k)),
        *gk.nonzero(x),
    ]
    assert len({result.name for result in results}) == len(results)


def test_numpy_operands_with_the_same_bytes_do_not_collide():
    square = np.arange(9.0).reshape(3, 3)
    records = [square.view([(field, "f8")]) for field in "xy"]
    operands = [square, square.T, square.view("i8"), np.ma.masked_equal(square, 4), *records]
    rows = np.array([True, False, True])
    got = dask.compute(*(gk.boolean_mask(a, da.from_array(rows, 2)) for a in operands))
    for result, a in zip(got, operands, strict=True):
        assert (result.dtype, result.tolist()) == (a.dtype, a[rows].tolist())


def test_a_numpy_operand_is_read_at_the_call():
    b = np.ones((3, 2))
    product = gk.batched_matmul(da.from_array(A, 2), b)
    b[:] = 0
    assert_computes_to(product, A @ np.ones((3, 2)))


@pytest.mark.parametrize(
    "call",
    [
        gk.cdist,
        lambda x, b: gk.nearest(b, x, 2).indices,
        lambda x, b: gk.batched_matmul(x, b.T),
        lambda x, b: gk.batched_matmul(x.T, b),
        gk.boolean_mask,
    ],
)
def test_a_numpy_operand_is_in_the_graph_once(call, draw):
    b = draw.rng.random((10_000, 16))
    (result,) = dask.optimize(call(da.ones(b.shape, chunks=(500, -1)), b))
    assert b.nbytes < len(pickle.dumps(dict(result.dask))) < 1.2 * b.nbytes


@pytest.mark.parametrize(
    ("call", "tasks_per_chunk"),
    [
        (gk.count_nonzero, 1.2),
        (lambda x: gk.count_nonzero(x, 1), 1),
        (gk.argwhere, 1),
        (lambda x: gk.flatnonzero(x, size=10), 4.1),
        (lambda x: gk.boolean_mask(x, x), 1),
        (lambda x: gk.boolean_scatter(x, np.ones(len(x))), 4),
        (lambda x: gk.cdist(x, A), 1.1),
        (lambda x: gk.cdist(x, A, "seuclidean"), 2.3),
        (lambda x: gk.nearest(A, x).indices, 1.2),
        (lambda x: gk.batched_matmul(np.ones(len(x)), x), 3.2),
    ],
)
def test_graphs_grow_with_the_number_of_chunks(call, tasks_per_chunk):
    x = da.ones((200 * 30_000, 3), chunks=(30_000, 3))
    assert len(keys(call(x)) - keys(x)) <= 200 * tasks_per_chunk


def test_a_scatter_of_many_chunks_does_not_pair_them_all():
    mask = da.ones(1000 << 16, dtype=bool, chunks=1 << 16)
    assert len(keys(gk.boolean_scatter(hide(mask, 0), mask))) < 20_000


def test_a_result_may_be_larger_than_any_memory():
    x = da.ones((10**9, 2), chunks=(10**7, 2))
    assert gk.cdist(x, x).shape == (10**9, 10**9)


def largest_task(result):
    """The most elements that any one task takes, or gives."""
    sizes, largest = {}, []

    def elements(value):
        return sum(map(elements, value)) if isinstance(value, tuple) else np.size(value)

    def record(key, value, graph, state, worker):
        sizes[key] = elements(value)
        largest.append(max(sizes[key], sum(sizes.get(k, 0) for k in state["dependencies"][key])))

    with callbacks.Callback(posttask=record):
        dask.get(result.dask, result.__dask_keys__())
    return max(largest)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: gk.count_nonzero(x, 0),
        gk.flatnonzero,
        lambda x: gk.flatnonzero(x.reshape(2, 200, 400)),
        lambda x: gk.flatnonzero(x, size=x.size),
        lambda x: gk.boolean_mask(x, x),
        lambda x: gk.flatnonzero(hide(x, 0)),
        lambda x: gk.flatnonzero(hide(x, 1)),
        lambda x: gk.nearest(np.ones((2, 400)), hide(x, 0)).indices,
        lambda x: gk.boolean_scatter(gk.boolean_mask(x, x), x),
        lambda x: gk.cdist(x, np.ones((2, 400))),
        lambda x: gk.cdist(x, np.ones((2, 400)), "seuclidean"),
        lambda x: gk.nearest(np.ones((2, 400)), x, 3).indices,
        lambda x: gk.batched_matmul(x, np.ones(400)),
    ],
)
def test_no_task_holds_much_of_an_array_that_is_chunked_by_columns(call, monkeypatch):
    monkeypatch.setattr(chunking, "SMALL", 1)
    x = da.ones((400, 400), chunks=(-1, 20))
    with dask.config.set({"array.chunk-size": x.blocks[0, 0].nbytes}):
        assert largest_task(call(x)) <= x.size / 4


def test_keys_cover_chunks_that_become_known_under_the_same_name():
    v = da.from_array(np.array([0, 0, 3, 0, 5, 6]), 2)
    for call in (gk.flatnonzero, gk.argwhere, lambda y: gk.boolean_mask(y, y > 3)):
        y = v[v > 0]
        before = call(y)
        both = da.concatenate([before, call(y.compute_chunk_sizes())])
        assert_computes_to(both, np.concatenate([call(np.array([3, 5, 6]))] * 2))


@pytest.mark.parametrize(
    "select", [gk.boolean_mask, lambda x, mask: np.sqrt(x[mask])], ids=["ours", "Dask's"]
)
@pytest.mark.parametrize("lazy_mask", [True, False])
def test_a_scatter_after_a_mask_takes_tasks_in_proportion_to_the_chunks(select, lazy_mask):
    def tasks(chunks):
        x = da.ones(chunks << 16, chunks=1 << 16)
        mask = x > 0 if lazy_mask else np.ones(x.shape, bool)
        values = select(x, mask if lazy_mask else da.from_array(mask, x.chunks, name=False))
        return len(keys(gk.boolean_scatter(values, mask)) - keys(values))

    assert tasks(100) <= 100 * 10


def test_a_lazy_fill_value_stays_lazy():
    reads = []
    v = da.from_array(A, 2).map_blocks(lambda b: reads.append(b.size) or b, meta=A[:0, :0])
    calls = [
        lambda x: gk.boolean_mask(x, x > 2, size=9, fill_value=x.mean()),
        lambda x: gk.boolean_scatter(x[0], np.arange(5) % 2 == 0, fill_value=x.max()),
        lambda x: gk.flatnonzero(x, size=9, fill_value=x.argmax()),
        lambda x: gk.argwhere(x, size=9, fill_value=x.argmax()),
    ]
    results = [call(v) for call in calls]
    assert not reads
    for result, call in zip(results, calls, strict=True):
        assert_computes_to(result, call(A))
    with pytest.raises(ValueError, match=r"fill_value is \(3,\), not one element"):
        gk.boolean_mask(v, v, size=9, fill_value=v[0])
    with pytest.raises(TypeError, match="fill_value must be an integer"):
        gk.nonzero(v, size=9, fill_value=v.mean())
    with pytest.raises(TypeError, match="fill_value is a lazy Delayed"):
        gk.boolean_mask(v, v, size=9, fill_value=dask.delayed(1))
