"""An Index as an object: its copy, its size, threads, fork and pickle."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_equal
from processes import SYSTEM, run_quietly

import gokern as gk


def test_it_keeps_a_copy(draw):
    points = draw.rng.standard_normal((500, 3), "f4")
    index, queries = gk.Index(points), points.copy()
    points[:] = 0
    assert len(index) == 500
    assert_equal(index.nearest(queries).indices[:, 0], np.arange(500))


def test_a_wider_query_is_not_rounded():
    points = np.float32([[5e6], [5e6 + 0.5]])
    assert_equal(gk.Index(points).count_within([[5e6 + 0.2]], 0.1), [0])
    assert_equal(gk.Index(points, dtype="f4").count_within([[5e6 + 0.2]], 0.1), [1])


@pytest.mark.kernels
@pytest.mark.parametrize("options", [{}, {"p": 1}, {"p": 3}, {"metric": "cosine"}], ids=str)
@pytest.mark.parametrize(("m", "d", "dtype"), [(1, 2, "f4"), (900, 3, "f2"), (60, 40, "f4")])
def test_it_gives_what_the_functions_do_for_any_query(draw, m, d, dtype, options):
    offset = 5e6 if dtype == "f4" else 0
    points = (offset + 99 * draw.rng.random((3000, d))).astype(dtype)
    index = gk.Index(points, **options)
    for kind in ("f8", "f4", "i8"):
        queries = (offset + 99 * draw.rng.random((m, d))).astype(kind)
        want = gk.nearest(queries, points, 3, **options)
        found, radii = index.nearest(queries, 3), want.distances[:, 1]
        assert found.distances.dtype == want.distances.dtype
        np.testing.assert_equal(found, want)
        want = gk.within(queries, points, radii, **options)
        np.testing.assert_equal(index.within(queries, radii), want)


@pytest.mark.parametrize("dtype", ["i1", "u1", "?", "f2", "f8"])
@pytest.mark.parametrize("shape", [(0, 32), (0, 0), (5, 0), (2000, 0)])
def test_it_may_be_empty(shape, dtype):
    index = pickle.loads(pickle.dumps(gk.Index(np.zeros(shape, dtype))))
    assert_equal(index.count_within(np.zeros((1, shape[1])), 1), [shape[0]])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("d", [1, 3, 16, 100])
def test_its_size_is_bounded(d, dtype):
    points = np.zeros((20_000, d), dtype)
    assert points.nbytes <= gk.Index(points).nbytes <= 1.25 * points.nbytes + 16 * len(points)


def test_threads_share_it(draw):
    points, scans = draw.rng.random((20_000, 3)), draw.rng.random((16, 2000, 3))
    index = gk.Index(points)
    with ThreadPoolExecutor(8) as pool:
        found = [neighbors.indices for neighbors in pool.map(index.nearest, scans)]
    assert_equal(np.stack(found), gk.nearest(scans, points).indices)


@pytest.mark.skipif(SYSTEM != "linux", reason="only there can a child of a caller call gokern")
def test_a_forked_child_searches_it():
    run_quietly("""
        import os, numpy as np, gokern as gk
        points = np.random.default_rng(0).random((50_000, 3))
        index = gk.Index(points)
        want = index.nearest(None).indices
        if (child := os.fork()) == 0:
            os._exit(0 if (index.nearest(None).indices == want).all() else 1)
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.parametrize("options", [{}, {"p": 3}, {"metric": "cosine"}, {"dtype": "f4"}])
def test_a_pickle_gives_the_same_results(draw, options):
    points = draw.rng.standard_normal((300, 4))
    points[7] = np.nan
    index = gk.Index(points, **options)
    loaded = pickle.loads(pickle.dumps(index))
    assert repr(loaded) == repr(index)
    np.testing.assert_equal(loaded.nearest(None, 5), index.nearest(None, 5))
