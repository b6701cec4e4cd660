"""Arrays of more than 2**32 elements, which would take the stand-in too long. They need 10 GB."""

import numpy as np
from checks import assert_equal

import gokern as gk

LENGTH = 2**32 + 5
PLACES = [7, 2**31 + 1, 2**32 + 4]


def test_positions_and_counts_beyond_32_bits(device):
    values = np.zeros(LENGTH, np.uint8)
    values[PLACES] = [1, 2, 3]
    a = device.upload(values)
    assert_equal(device.get(gk.flatnonzero(a)), PLACES)
    assert_equal(device.get(gk.boolean_mask(a, a)), values[PLACES])
    spread = gk.boolean_scatter(device.put(np.uint8([4, 0, 6])), a, fill_value=1)
    assert device.get(gk.count_nonzero(spread)) == LENGTH - 1
    assert device.get(spread[LENGTH - 1]) == 6
