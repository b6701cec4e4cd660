"""What happens once in a process. The GPU kit gives this file a process of its own."""

from pathlib import Path

import numpy as np
from checks import assert_equal

import gokern as gk


def test_a_kernel_may_first_be_loaded_during_a_capture(device):
    values = np.arange(60.0).reshape(20, 3)
    with device.side_stream():
        x = device.put(values)
        result, replay = device.capture(lambda: gk.cdist(x, x, "chebyshev"))
        replay()
        assert_equal(device.get(result), gk.cdist(values, values, "chebyshev"))


def test_a_product_finds_cublas(device):
    a = device.put(np.eye(20))
    assert_equal(device.get(gk.batched_matmul(a, a)), np.eye(20))
    assert "libcublas.so" in Path("/proc/self/maps").read_text()
