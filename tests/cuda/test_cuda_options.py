"""The metric dot, and the options of nearest, on a device."""

import numpy as np
import pytest
from checks import assert_equal, assert_within
from distances import bound

import gokern as gk

each_float = pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")], ids=str)


@each_float
@pytest.mark.parametrize(("m", "d"), [(3, 0), (3, 7), (70, 16), (20, 1000)])
def test_dot_is_within_the_bound_of_the_lengths(device, draw, dtype, m, d):
    a, b = (draw.rng.standard_normal((rows, d)).astype(dtype) for rows in (m, 130))
    got = device.get(gk.cdist(draw.view(a, "XA"), draw.view(b, "XB"), "dot"))
    lengths = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    assert_within(got, -a.astype(np.longdouble) @ b.T, bound(dtype, "dot") * lengths)


@each_float
@pytest.mark.parametrize(("m", "k"), [(1, 5), (20, 5), (20, 32), (20, 600)])
def test_dot_ranks_negative_zero_and_positive_products(device, draw, dtype, m, k):
    a, b = (draw.rng.integers(-2, 3, (rows, 3)).astype(dtype) for rows in (m, 600))
    a[0] = 0
    found = gk.nearest(device.put(a), device.put(b), k, "dot")
    assert_equal(device.get(found.indices), np.argsort(-a @ b.T, kind="stable")[:, :k])
    assert (device.get(found.distances) == np.sort(-a @ b.T)[:, :k]).all()


@pytest.mark.parametrize("batch", [(), (3,)])
def test_one_query_gives_results_without_its_axis(device, draw, batch):
    query, points = (draw.rng.integers(0, 9, s).astype("f4") for s in [(5,), (*batch, 300, 5)])
    found = gk.nearest(draw.view(query, "queries"), device.put(points), 4)
    for got, want in zip(found, gk.nearest(query[None], points, 4), strict=True):
        assert_equal(device.get(got), want[..., 0, :])


@each_float
@pytest.mark.parametrize("given", ["u1", "f2", "f8"])
@pytest.mark.parametrize("m", [2, 20])
def test_the_dtype_of_a_search(device, draw, dtype, given, m):
    a, b = (draw.rng.integers(0, 9, (rows, 5)).astype(given) for rows in (m, 300))
    found = gk.nearest(device.put(a), device.put(b), 4, dtype=dtype)
    for got, want in zip(found, gk.nearest(a, b, 4, dtype=dtype), strict=True):
        assert_equal(device.get(got), want)


def test_the_other_options_name_the_way_round(device):
    a = device.put(np.eye(3))
    with pytest.raises(NotImplementedError, match="pass the points as the queries"):
        gk.nearest(None, a)
    with pytest.raises(NotImplementedError, match="radius has no CUDA kernel"):
        gk.nearest(a, a, radius=1)
