"""bincount of Dask arrays, however they are chunked."""

import labelled
import numpy as np
import pytest
from chunked import assert_computes_to, awkward_operands, da, hide, small_shape

import gokern as gk

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("miniature_chunks")]

LABELS = np.array([[0, 1, 2, 9], [2, 2, 0, 9]])


def test_any_call(draw, no_way_out):
    for _ in draw.trials(80):
        arrays, options = labelled.call(draw, small_shape(draw, draw.integer(1, 3)), 300)
        options["minlength"] = tuple(int(a.max(initial=0)) + draw.integer(1, 2) for a in arrays)
        want = labelled.table(arrays, **options)
        where = options["where"]
        if where is not None and (where.shape != arrays[0].shape or draw.chance(0.5)):
            options["where"] = da.from_array(where, 2) if where.size else where
        keys = [key for key in ("weights", "where") if isinstance(options[key], np.ndarray)]
        keys = [key for key in keys if options[key].shape[: arrays[0].ndim] == arrays[0].shape]
        lazy = awkward_operands(draw, *arrays, *(options[key] for key in keys))
        options |= zip(keys, lazy[len(arrays) :], strict=True)
        assert_computes_to(gk.bincount(tuple(lazy[: len(arrays)]), **options), want)


def test_a_condition_reaches_the_kernels(monkeypatch):
    monkeypatch.setattr("gokern._libraries.dask.conditions._evaluate", lambda condition: 1 / 0)
    labels = da.from_array(LABELS, (1, 2))
    counts = gk.bincount(labels, minlength=3, axis=1, where=gk.lazy(labels) != 9)
    assert counts.compute().tolist() == [[1, 1, 1], [1, 0, 2]]


def test_only_where_broadcasts():
    labels = hide(da.from_array(np.array([1]), ((1, 0),)), 0)
    assert_computes_to(gk.bincount(labels, [[2, 3]], 2), np.array([[0.0, 0], [2, 3]]))
    rows = da.from_array(np.array([[False], [True]]), 1)
    counts = gk.bincount(da.from_array(LABELS % 9, (1, 2)), minlength=3, where=gk.lazy(rows) != 0)
    assert_computes_to(counts, np.array([2, 0, 2]))


def test_masked_chunks():
    labels = da.ma.masked_equal(da.from_array(LABELS, 2), 9)
    assert_computes_to(gk.bincount(labels, minlength=4), np.array([2, 1, 3, 0]))


def test_the_shape_must_be_known_and_hold_every_label():
    labels = da.from_array(LABELS, 2)
    with pytest.raises(ValueError, match="Dask arrays need a minlength"):
        gk.bincount((labels, labels), minlength=(10, 0))
    short = gk.bincount(labels, minlength=3)
    with pytest.raises(ValueError, match="the label 9, but minlength is 3"):
        short.compute()


def test_mistakes_are_found_before_anything_is_computed():
    labels = da.from_array(LABELS, 2)
    with pytest.raises(TypeError, match="not float64"):
        gk.bincount(labels / 2, minlength=10)
    with pytest.raises(ValueError, match=r"weights is \(4,\)"):
        gk.bincount(labels, labels[0], 10)
    with pytest.raises(gk.MaskError, match=r"where is \(4, 2\)"):
        gk.bincount(labels, minlength=10, where=labels.T > 0)
