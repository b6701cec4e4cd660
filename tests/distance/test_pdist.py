"""pdist against SciPy's."""

import numpy as np
import pytest
from distances import BOOLEAN, METRICS
from scipy.spatial import distance

import gokern as gk


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n", "d"), [(9, 3), (330, 40)])
def test_it_is_scipys_condensed_vector(draw, metric, n, d):
    x = draw.rng.random((n, d))
    if metric in BOOLEAN:
        x = x < 0.5
        x[:, :2] = True, False
    np.testing.assert_allclose(gk.pdist(x, metric), distance.pdist(x, metric), 1e-9, 1e-12)


def test_batches_weights_and_a_strided_out(draw):
    x, w = draw.rng.standard_normal((2, 3, 70, 5), "f4") + 1000, draw.rng.random(5)
    out = np.zeros((2, 3, 2 * 2415), "f4")
    gk.pdist(x, p=3, w=w, out=out[..., ::2])
    want = [[distance.pdist(matrix, "minkowski", p=3, w=w) for matrix in row] for row in x]
    np.testing.assert_allclose(out[..., ::2], want, rtol=1e-5)
    assert not out[..., 1::2].any()


@pytest.mark.parametrize("n", [0, 1])
def test_fewer_than_two_rows_have_no_pairs(n):
    assert gk.pdist(np.ones((n, 4))).shape == (0,)
