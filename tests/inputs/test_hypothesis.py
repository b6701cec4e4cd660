"""Small arrays of any values, which Hypothesis finds and shrinks, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance

import gokern as gk

pytestmark = pytest.mark.kernels

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
exact_dtypes = hnp.boolean_dtypes() | hnp.integer_dtypes() | hnp.unsigned_integer_dtypes()
dtypes = exact_dtypes | hnp.floating_dtypes() | hnp.complex_number_dtypes()


@st.composite
def views(draw):
    """An array, transposed and then sliced in any way that leaves it an axis."""
    a = draw(hnp.arrays(dtypes, hnp.array_shapes(max_dims=4, min_side=0, max_side=9)))
    a = a.transpose(draw(st.permutations(range(a.ndim))))
    return a[tuple(draw(st.just(slice(None)) | st.slices(n)) for n in a.shape)]


@seeded
@given(views(), st.booleans(), st.data())
def test_count_nonzero(a, keepdims, data):
    axis = data.draw(st.none() | hnp.valid_tuple_axes(a.ndim))
    want = (a != 0).sum(axis, keepdims=keepdims)
    assert_array_equal(gk.count_nonzero(a, axis, keepdims=keepdims), want, strict=True)


@seeded
@given(views())
def test_nonzero(a):
    assert_array_equal(gk.nonzero(a), np.nonzero(a != 0), strict=True)


@seeded
@given(views(), st.data())
def test_boolean_mask(a, data):
    axis = data.draw(st.integers(0, a.ndim - 1))
    end = data.draw(st.integers(axis + 1, a.ndim))
    mask = data.draw(hnp.arrays(bool, a.shape[axis:end]))
    got, want = gk.boolean_mask(a, mask, axis), a[(slice(None),) * axis + (mask,)]
    assert (got.shape, got.dtype, got.tobytes()) == (want.shape, want.dtype, want.tobytes())


@seeded
@given(hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=9), st.data())
def test_batched_matmul(shapes, data):
    a, b = (data.draw(hnp.arrays(exact_dtypes, shape)) for shape in shapes.input_shapes)
    if np.result_type(a, b).kind == "f":  # uint64 beside a signed integer
        a, b = a % 16, b % 16
    assert_array_equal(gk.batched_matmul(a, b), np.matmul(a, b), strict=True)


@seeded
@given(st.sampled_from(["euclidean", "cityblock", "chebyshev"]), st.integers(1, 40), st.data())
def test_cdist(metric, d, data):
    values = st.floats(allow_nan=False, allow_infinity=False, width=32)
    shapes = st.tuples(st.integers(0, 20), st.just(d))
    a, b = (data.draw(hnp.arrays("f8", shapes, elements=values)) for _ in range(2))
    assert_allclose(gk.cdist(a, b, metric), distance.cdist(a, b, metric), rtol=1e-12)
