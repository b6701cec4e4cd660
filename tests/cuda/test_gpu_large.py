"""Problems that are large enough to take each method at the default thresholds."""

import numpy as np
import pytest
from checks import assert_within
from distances import bound, hard_rows

import gokern as gk

each_kind = pytest.mark.parametrize("kind", ["normal", "offset", "clusters", "constant_rows"])
each_float = pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")], ids=str)


def assert_close(got, want):
    """The CPU keeps the same bound, from the other side at worst."""
    assert_within(got, want, 2 * bound(want.dtype, "euclidean") * want)


@each_kind
@each_float
@pytest.mark.parametrize(("m", "n", "d"), [(1100, 4100, 256), (520, 520, 4096)])
def test_cdist_of_long_rows(device, draw, kind, dtype, m, n, d):
    a, b = hard_rows(draw, kind, m, n, d, dtype)
    assert_close(device.get(gk.cdist(device.put(a), device.put(b))), gk.cdist(a, b))


@each_kind
@each_float
@pytest.mark.parametrize(
    ("m", "n", "d", "k"), [(4200, 9000, 128, 10), (1, 10**6, 8, 10), (400, 10**5, 8, 1000)]
)
def test_nearest(device, draw, kind, dtype, m, n, d, k):
    a, b = hard_rows(draw, kind, m, n, d, dtype)
    distances, indices = map(device.get, gk.nearest(device.put(a), device.put(b), k))
    assert_close(distances, gk.nearest(a, b, k).distances)
    assert_close(distances, gk.cdist(a[:, None], b[indices])[:, 0])
