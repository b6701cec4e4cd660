"""An Index as an object: its copy, its size, threads, fork and pickle."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from checks import assert_equal
from processes import run_quietly

import gokern as gk


def test_it_keeps_a_copy_and_converts_the_queries(draw):
    points = draw.rng.standard_normal((500, 3), "f4")
    index, queries = gk.Index(points), points.astype("f8")
    points[:] = 0
    found = index.nearest(queries)
    assert len(index) == 500
    assert found.distances.dtype == np.float32
    assert_equal(found.indices[:, 0], np.arange(500))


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


def test_a_stored_pickle_of_format_1_opens():
    index = pickle.loads((Path(__file__).parent / "stored" / "index-1.pickle").read_bytes())
    assert repr(index) == "<gokern.Index of 3 points in 2 dimensions: minkowski with p=3, float32>"
    found = index.nearest([3, 0], 3)
    assert_equal(found.indices, [0, 1, 2])
    np.testing.assert_allclose(found.distances, [3, 4, 539 ** (1 / 3)], rtol=1e-6)


def test_a_later_format_asks_for_an_upgrade():
    state = gk.Index([[0.0]]).__getstate__() | {"version": 99}
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        gk.Index.__new__(gk.Index).__setstate__(state)
