"""Every scheduler gives the same results, and its tasks share the cores."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from chunked import da, dask
from draws import BFLOAT16
from numpy.testing import assert_allclose
from samples import optional

import gokern as gk
from gokern._libraries.dask import kernels, threads

distributed = optional("distributed")

CORES = 12


@pytest.fixture(scope="module", autouse=True)
def environment():
    """Dask sets variables for its children in this process, OMP_NUM_THREADS among them."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="module")
def cluster():
    """Three worker processes of two threads, whose kernels are not held to one thread."""
    with distributed.LocalCluster(
        n_workers=3,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        env={"GOKERN_NUM_THREADS": str(CORES)},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


def every_result(a, mask):
    selection = gk.boolean_mask(a, mask)
    rows = gk.boolean_mask(a, mask[:, 0])
    return [
        gk.count_nonzero(mask),
        *gk.nonzero(mask),
        gk.argwhere(rows > 0.99),
        gk.flatnonzero(mask, size=1000),
        selection,
        gk.boolean_scatter(selection, mask),
        gk.cdist(a, np.eye(300)[:5]),
        gk.cdist(a[:, :9], rows[:, :9], "mahalanobis"),
        *gk.nearest(a[:20], rows, 4),
        gk.batched_matmul(a.T, a),
        gk.batched_matmul(mask.T.astype(BFLOAT16), mask[:, 0].astype(BFLOAT16)).astype("f4"),
    ]


def assert_scheduler_agrees(draw, **options):
    a = draw.rng.random((900, 300))
    x = da.from_array(a, ((300, 0, 350, 250), (100, 200)))
    got = dask.compute(*every_result(x, x > 0.5), **options)
    for result, want in zip(got, every_result(a, a > 0.5), strict=True):
        assert_allclose(result, want, rtol=1e-11, strict=True)


@pytest.mark.parametrize("scheduler", ["sync", "threads", "processes"])
def test_local_schedulers_give_the_results_of_memory(scheduler, draw):
    assert_scheduler_agrees(draw, scheduler=scheduler, num_workers=2)


def test_worker_processes_give_the_results_of_memory(client, draw):
    assert_scheduler_agrees(draw)


def test_an_error_on_a_worker_keeps_its_type(client):
    with pytest.raises(gk.MaskError, match="4 != 5"):
        gk.boolean_scatter(da.ones(4, chunks=2), da.ones(5, chunks=2)).compute()


# Threads


def distances(tasks):
    """Each task is long enough for the extension to ask for its limit."""
    return gk.cdist(da.ones((300 * tasks, 16), chunks=(300, 16)), np.ones((300, 16)))


@pytest.fixture
def limits(monkeypatch, set_threads):
    """The limits that the extension is given, on a machine with CORES cores. 0 is none."""
    given, ask = set(), kernels.Kernels.max_threads

    def spy(self):
        given.add(limit := ask(self))
        assert gk.get_num_threads() == CORES
        return limit

    set_threads(CORES)
    monkeypatch.setattr(dask.system, "CPU_COUNT", CORES)
    monkeypatch.setattr(kernels.Kernels, "max_threads", spy)
    return given


def start_every_thread(count, **options):
    """A pool starts them as tasks arrive, and until then the first tasks get larger shares."""
    together = threading.Barrier(count, timeout=60)
    waits = [dask.delayed(together.wait)() for _ in range(count)]
    dask.compute(waits, scheduler="threads", **options)


@pytest.mark.parametrize(
    ("tasks", "workers", "limit"), [(8, 4, 3), (2, 4, 6), (30, 24, 1), (1, 4, 0), (8, 1, 0)]
)
def test_threads_divide_the_cores(tasks, workers, limit, limits):
    start_every_thread(workers, num_workers=workers)
    distances(tasks).compute(scheduler="threads", num_workers=workers)
    assert limits == {limit}
    assert gk.get_num_threads() == CORES


def test_a_configured_pool_divides_the_cores(limits):
    with ThreadPoolExecutor(3) as pool, dask.config.set(pool=pool):
        start_every_thread(3)
        distances(8).compute(scheduler="threads")
    assert limits == {4}


def test_the_synchronous_scheduler_gets_every_core_on_any_thread(limits):
    distances(8).compute(scheduler="sync")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(distances(8).compute, scheduler="sync").result()
    assert limits == {0}


def test_a_task_needs_no_lock_of_the_scheduler(limits):
    """Dask holds this one while it waits for the tasks of a thread that has ended."""

    def with_the_lock_held(block):
        with dask.threaded.pools_lock:
            return kernels.Kernels(2).run("cdist", block, block)

    blocks = da.ones((300, 16)).map_blocks(with_the_lock_held, meta=np.empty((0, 0)))
    assert not blocks.compute(scheduler="threads").any()
    assert limits


def test_single_tasks_of_several_graphs_divide_the_cores(limits, monkeypatch):
    together, ask = threading.Barrier(3, timeout=60), kernels.Kernels.max_threads

    def ask_together(self):
        together.wait()
        limit = ask(self)
        together.wait()
        return limit

    monkeypatch.setattr(kernels.Kernels, "max_threads", ask_together)
    x = da.ones((300, 16))
    dask.compute([gk.cdist(x, x + i) for i in range(3)], scheduler="threads", num_workers=3)
    assert limits == {4}


def test_a_pool_of_processes_is_taken_to_fill_the_cores():
    assert dask.delayed(threads.share)(1000).compute(scheduler="processes", num_workers=1) == (
        1 if dask.system.CPU_COUNT > 1 else 0
    )


def test_workers_on_one_host_divide_its_cores(client):
    def limits(cores=CORES):
        import dask.system

        dask.system.CPU_COUNT = cores
        return [kernels.Kernels(n).max_threads() for n in (1, 3, 100)], gk.get_num_threads()

    for worker in client.nthreads():
        answer = client.submit(limits, workers=[worker], pure=False).result()
        assert answer == ([0, 4, 2], CORES)
