"""Packed bits give the results of the unpacked rows."""

import pickle

import numpy as np
import pytest
from scipy.spatial import distance

import gokern as gk

pytestmark = pytest.mark.kernels

METRICS = ["hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]


def fingerprints(rng, *shape):
    """Rows of every density, the first with no bit set and the second with all."""
    density = rng.random((*shape[:-1], 1))
    density[..., :1, :], density[..., 1:2, :] = 0, 1
    return np.packbits(rng.random((*shape[:-1], 8 * shape[-1])) < density, axis=-1)


def unpacked(rows):
    return np.unpackbits(rows, axis=-1).view(bool)


def assert_same(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


@pytest.mark.parametrize("metric", METRICS)
def test_every_row_length_agrees_with_scipy(rng, metric):
    for length in [*range(1, 19), 63, 64, 65, 128, 136, 257]:
        a, b = fingerprints(rng, rng.choice([1, 3, 30]), length), fingerprints(rng, 70, length)
        want = distance.cdist(unpacked(a), unpacked(b), metric)
        for x, y in [(a, b), (a[:, ::-1], np.asfortranarray(b[:, ::-1]))]:
            np.testing.assert_allclose(gk.cdist(x, y, metric, packed=True), want, rtol=1e-15)
        want = distance.pdist(unpacked(b), metric)
        np.testing.assert_allclose(gk.pdist(b, metric, packed=True), want, rtol=1e-15)


@pytest.mark.parametrize("length", [0, 32768 + 8, 70001])
def test_empty_and_very_long_rows(rng, length):
    a, b = fingerprints(rng, 2, 5, length), fingerprints(rng, 40, length)
    for queries in (a, a[:, 2:3]):
        want = gk.cdist(unpacked(queries), unpacked(b), "jaccard")
        np.testing.assert_array_equal(gk.cdist(queries, b, "jaccard", packed=True), want)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [None, np.float32])
def test_searches_are_those_of_the_unpacked_rows(rng, metric, dtype):
    for m, n, length in [(1, 5000, 128), (3, 900, 13), (70, 3000, 64), (40, 50, 1)]:
        a, b = fingerprints(rng, m + 2, length)[-m:], fingerprints(rng, n, length)
        x, y = unpacked(a), unpacked(b)
        index = pickle.loads(pickle.dumps(gk.Index(b, metric, dtype=dtype, packed=True)))
        want = gk.nearest(x, y, 7, metric, dtype=dtype)
        assert_same(gk.nearest(a, b, 7, metric, dtype=dtype, packed=True), want)
        assert_same(index.nearest(a, 7), want)
        radius = np.nan_to_num(want.distances[:, -1])
        want = gk.within(x, y, radius, metric, dtype=dtype)
        assert_same(gk.within(a, b, radius, metric, dtype=dtype, packed=True), want)
        assert_same(index.within(a, radius), want)
        counts = gk.count_within(a, b, radius, metric, dtype=dtype, packed=True)
        np.testing.assert_array_equal(counts, np.diff(want.offsets))
    assert_same(index.nearest(None, 3), gk.nearest(None, y, 3, metric, dtype=dtype))


def test_an_index_keeps_the_bits_packed(rng):
    points = fingerprints(rng, 1000, 128)
    index = gk.Index(points, "jaccard", packed=True)
    assert index.nbytes < 1.01 * points.nbytes
    assert repr(index) == "<gokern.Index of 1000 points of 1024 packed bits: jaccard, float64>"
    with pytest.raises(TypeError, match="queries has dtype bool, but packed bits are uint8"):
        index.nearest(np.zeros(128, bool))


@pytest.mark.parametrize("dtype", [None, np.float32])
def test_dask_searches_and_measures(rng, dtype):
    da = pytest.importorskip("dask.array")
    a, b = fingerprints(rng, 9, 20), fingerprints(rng, 200, 20)
    lazy, options = da.from_array(b, (60, 7)), {"dtype": dtype, "packed": True}
    found = gk.nearest(a, lazy, 5, "hamming", **options)
    assert_same([field.compute() for field in found], gk.nearest(a, b, 5, "hamming", **options))
    for function, radius in [(gk.cdist, ()), (gk.count_within, (0.5,))]:
        got, want = (function(a, y, *radius, "jaccard", **options) for y in (lazy, b))
        np.testing.assert_array_equal(got.compute(), want, strict=True)
    with pytest.raises(TypeError, match="packed bits are uint8"):
        gk.nearest(a, lazy.astype(np.int8), 5, "hamming", **options)


@pytest.mark.parametrize(
    ("dtype", "options", "error", "message"),
    [
        (bool, {"metric": "hamming"}, TypeError, "XA has dtype bool, but packed bits are uint8"),
        (object, {"metric": "hamming"}, TypeError, "packed=True takes arrays of uint8"),
        (np.uint8, {}, ValueError, "euclidean metric does not take packed bits; choose from dice"),
        (np.uint8, {"metric": distance.hamming}, TypeError, "the name of 'hamming'"),
        (np.uint8, {"metric": "jaccard", "w": [1, 1]}, ValueError, "take no weights"),
    ],
)
def test_anything_else_is_refused(dtype, options, error, message):
    with pytest.raises(error, match=message):
        gk.cdist(np.zeros((1, 2), dtype), np.zeros((1, 2), np.uint8), packed=True, **options)
