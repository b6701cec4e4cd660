import numpy as np
import pytest
from checks import assert_equal
from draws import NUMBERS, TIMES

import gokern as gk

pytestmark = pytest.mark.kernels

FINDERS = [gk.nonzero, gk.argwhere, gk.flatnonzero]


def resized(indices, size=None, fill_value=-1):
    """Cut or pad the first axis to `size`."""
    if size is None:
        return indices
    result = np.full((size, *indices.shape[1:]), fill_value)
    result[: len(indices)] = indices[:size]
    return result


def assert_finds(a, truth, **options):
    rows = resized(np.argwhere(truth), **options)
    columns = gk.nonzero(a, **options)
    assert type(columns) is tuple
    assert_equal(np.stack(columns, axis=1), rows)
    assert_equal(gk.argwhere(a, **options), rows)
    assert_equal(gk.flatnonzero(a, **options), resized(np.flatnonzero(truth), **options))


@pytest.mark.parametrize("dtype", NUMBERS + TIMES, ids=str)
def test_indices_match_numpy_on_any_view(draw, dtype):
    for _ in draw.trials(60 if dtype.kind == "b" else 14):
        assert_finds(*draw.condition(draw.shape(draw.pick(1, 2, 2, 3, 3, 4, 7), 300_000), dtype))


def test_size_cuts_or_pads(draw):
    for _ in draw.trials(100):
        a, truth = draw.condition(draw.shape(draw.integer(1, 4), 200_000), draw.pick(*NUMBERS))
        count = int(truth.sum())
        size = draw.pick(0, max(count - 1, 0), count, count + 1, draw.integer(0, 2 * count + 70))
        options = draw.pick({}, {"fill_value": 0}, {"fill_value": -(2**40)})
        draw.note(count=count, size=size, **options)
        assert_finds(a, truth, size=size, **options)


@pytest.mark.parametrize("width", [*range(1, 10), 31, 63, 64, 65])
def test_short_rows(draw, width):
    for _ in draw.trials(4):
        shape = (*draw.shape(draw.integer(1, 2), 100_000 // width), width)
        assert_finds(*draw.condition(shape, np.dtype(bool)))


def test_any_bool_byte_but_zero_is_true():
    assert_equal(gk.flatnonzero(np.uint8([2, 0, 255, 128, 1]).view(bool)), [0, 2, 3, 4])


def test_unaligned_integers():
    a = np.frombuffer(b"\0" + np.int64([0, 7, 0, 9]).tobytes(), np.int64, offset=1)
    assert_equal(gk.nonzero(a)[0], [1, 3])


def test_64_dimensions():
    a = np.arange(24).reshape((2, 3) + (1,) * 61 + (4,)) % 3
    assert_finds(a.T, a.T != 0)


@pytest.mark.parametrize("value", [0, 3])
def test_a_scalar_is_treated_as_numpy_treats_it(value):
    a = np.array(value)
    assert_equal(gk.argwhere(a), np.argwhere(a))
    assert_equal(gk.flatnonzero(a), np.flatnonzero(a))
    with pytest.raises(ValueError):
        gk.nonzero(a)


def test_indices_are_writable_and_independent():
    rows, columns = gk.nonzero(np.eye(3))
    rows += 10
    assert_equal(columns, [0, 1, 2])


@pytest.mark.parametrize("find", FINDERS)
@pytest.mark.parametrize(("size", "error"), [(-1, ValueError), (-5, ValueError), (2.0, TypeError)])
def test_a_bad_size_is_an_error(find, size, error):
    with pytest.raises(error, match="size"):
        find(np.ones(3), size=size)
