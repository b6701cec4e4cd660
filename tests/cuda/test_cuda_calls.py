"""Streams, graphs, threads and refusals on a device."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_equal

import gokern as gk
from gokern import _selfcheck


def everything(x, mask):
    """Every operation that waits for nothing while it is captured."""
    return [
        gk.count_nonzero(x, 1),
        gk.argwhere(x, size=50),
        gk.boolean_mask(x, mask, size=20),
        gk.cdist(x, x, p=1),
        *gk.nearest(x, x, 3, p=1),
        gk.batched_matmul(x, x),
    ]


def inputs(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 3, (40, 40)).astype("f4"), rng.permutation(40) < 20


def check(device, results, seed):
    for got, want in zip(results, everything(*inputs(seed)), strict=True):
        assert_equal(device.get(got), want)


def test_work_goes_on_the_current_stream(device):
    with device.side_stream():
        check(device, everything(*map(device.put, inputs(1))), 1)


def test_a_captured_graph_follows_new_inputs(device):
    with device.side_stream():
        arrays = [device.put(a) for a in inputs(0)]
        results, replay = device.capture(lambda: everything(*arrays))
        for seed in (1, 2):
            for array, values in zip(arrays, inputs(seed), strict=True):
                device.overwrite(array, values)
            replay()
            check(device, results, seed)


def test_a_replay_leaves_later_arrays_alone(device):
    values, ones = inputs(0)[0], np.ones(256, np.uint8)
    with device.side_stream():
        x = device.put(values)
        found, replay = device.capture(lambda: gk.argwhere(x, size=50))
        later = [device.put(ones) for _ in range(64)]
        replay()
        assert_equal(device.get(found), np.argwhere(values)[:50])
        for array in later:
            assert_equal(device.get(array), ones)


def test_a_size_that_depends_on_the_data_cannot_be_captured(device):
    with device.side_stream():
        a = device.put(np.ones(5))

        def refused():
            with pytest.raises(RuntimeError, match="CUDA graph is captured; give size="):
                gk.nonzero(a)
            with pytest.raises(RuntimeError, match="values cannot be checked against the mask"):
                gk.boolean_scatter(a, a)
            return gk.count_nonzero(a)

        count, replay = device.capture(refused)
        replay()
        assert device.get(count) == 5


def test_threads_on_streams_of_their_own(device):
    def work(seed):
        with device.side_stream():
            check(device, everything(*map(device.put, inputs(seed))), seed)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))


def test_info_lists_the_devices(device):
    assert gk.info()["cuda"].startswith("cuda:0 ")


def test_mixed_devices_are_refused(device):
    a = np.ones((2, 2))
    for arguments in [(device.put(a), a), (a, device.put(a))]:
        with pytest.raises(ValueError, match=r"batched_matmul: .*cuda:0"):
            gk.batched_matmul(*arguments)
    with pytest.raises(ValueError, match="out is on"):
        gk.cdist(device.put(a), device.put(a), out=a)


def test_bad_arguments_get_the_errors_of_the_cpu(device):
    calls = [
        lambda a: gk.count_nonzero(a, 2),
        lambda a: gk.boolean_mask(a, a, 1),
        lambda a: gk.cdist(a, a, p=-1),
        lambda a: gk.nearest(a, a, 3),
        lambda a: gk.batched_matmul(a, a),
    ]
    for call in calls:
        with pytest.raises(ValueError) as on_cpu:
            call(np.ones((2, 3)))
        with pytest.raises(type(on_cpu.value)) as on_device:
            call(device.put(np.ones((2, 3))))
        assert str(on_device.value) == str(on_cpu.value)


def test_what_has_no_kernel_is_a_clear_error(device):
    a = device.put(np.ones((2, 3)))
    with pytest.raises(NotImplementedError, match="the canberra metric has no CUDA kernel"):
        gk.cdist(a, a, "canberra")
    with pytest.raises(NotImplementedError, match="weighted distances have no CUDA kernel"):
        gk.cdist(a, a, w=device.put(np.ones(3)))
    with pytest.raises(NotImplementedError, match="no CUDA kernel for this metric"):
        gk.nearest(a, a, metric=max)
    with pytest.raises(NotImplementedError, match="at most 16 axes that cannot be merged, not 17"):
        gk.flatnonzero(device.put(np.ones((2,) * 17, bool).T))


def test_the_self_check_passes(device):
    assert _selfcheck.run(_selfcheck.Device(device.put, device.get))
