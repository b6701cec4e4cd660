"""What only the stand-in can show: which calls reach the driver, and what happens if they fail."""

import sys

import numpy as np
import pytest
import standin
from checks import assert_equal
from devices import ALWAYS_EXPAND
from standin import child

import gokern as gk

cupy = sys.modules["cupy"]


def events_of(function):
    standin.events()
    result = function()
    return standin.events(), result


@pytest.mark.parametrize(
    ("call", "waits"),
    [
        (lambda x, mask: gk.nonzero(x), 1),
        (lambda x, mask: gk.boolean_mask(x, mask), 1),
        (lambda x, mask: gk.boolean_mask(x, mask, out=x), 1),
        (lambda x, mask: gk.boolean_scatter(x, mask), 1),
        (lambda x, mask: gk.nonzero(x, size=3), 0),
        (lambda x, mask: gk.boolean_mask(x, mask, size=3), 0),
        (lambda x, mask: gk.count_nonzero(x), 0),
        (lambda x, mask: gk.cdist(x, x, "cosine"), 0),
        (lambda x, mask: gk.nearest(x, x), 0),
        (lambda x, mask: gk.batched_matmul(x, x), 0),
    ],
)
def test_only_a_length_that_depends_on_the_data_is_waited_for(device, call, waits):
    x, mask = device.put(np.ones((20, 20))), device.put(np.ones(20, bool))
    events, _ = events_of(lambda: call(x, mask))
    assert events and events.count("synchronize") == events.count("download") == waits


def ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("a", "b", "launches"),
    [
        (ones(5, 20, 30), ones(5, 30, 40), ["gemm"]),
        (ones(5, 30, 20).mT, ones(5, 40, 30).mT, ["gemm"]),
        (ones(5, 20, 50)[..., :30], ones(30, 40), ["gemm"]),
        (ones(2, 3, 20, 30), ones(30, 40), ["gemm"]),
        (ones(2, 1, 20, 30), ones(3, 30, 40), ["gemm", "gemm"]),
        (ones(30), ones(30, 40), ["gemm"]),
        (ones(20, 30), ones(30), ["gemm"]),
        (ones(20, 1), ones(1, 40), ["gemm"]),
        (ones(20, 20, dtype="f2"), ones(20, 20, dtype="f2"), ["gemm"]),
        (ones(20, 20, dtype="c16"), ones(20, 20, dtype="c16"), ["gemm"]),
        (ones(100, 4, 4), ones(100, 4, 4), ["product_threads_float32"]),
        (ones(20, 60)[:, ::2], ones(30, 40), ["product_tiles_float32"]),
        (ones(20, 30, dtype="i4"), ones(30, 40, dtype="i4"), ["product_tiles_int32"]),
        (ones(20, 300, dtype="i8"), ones(300, dtype="i8"), ["product_warps_int64"]),
    ],
)
def test_which_products_go_to_cublas(device, a, b, launches):
    events, got = events_of(lambda: gk.batched_matmul(device.put(a), device.put(b)))
    assert events == launches
    assert_equal(device.get(got), a @ b)


def test_the_result_is_on_the_device_of_the_inputs(device):
    with cupy.cuda.Device(1):
        a = device.put(np.eye(20))
    product = gk.batched_matmul(a, a)
    assert product.device.id == gk.argwhere(a).device.id == 1
    assert_equal(product.get(), np.eye(20))
    with pytest.raises(ValueError, match="b is on cuda:0, but the arrays before it are on cuda:1"):
        gk.batched_matmul(a, device.put(np.eye(20)))
    with cupy.cuda.Device(2), pytest.raises(ValueError, match="there is no device cuda:2"):
        gk.count_nonzero(device.put(np.eye(2)))


def test_what_a_kernel_could_not_read_never_reaches_one(device):
    memory = device.upload(np.zeros(64, np.uint8))
    standin.events()
    with pytest.raises(NotImplementedError, match="a is not aligned to 4 bytes"):
        gk.count_nonzero(device.view(memory, 2, (3,), (4,), "f4"))
    with pytest.raises(NotImplementedError, match="not multiples of the item size"):
        gk.count_nonzero(device.view(memory, 0, (3,), (6,), "f4"))
    with pytest.raises(NotImplementedError, match="a has items of 3 bytes"):
        gk.boolean_mask(device.view(memory, 0, (64 // 3,), (3,), "S3"), device.put(ones(21)))
    assert standin.events() == []


def test_complex128_needs_only_the_alignment_of_its_parts(device):
    values = np.arange(2001.0) % 3
    a = device.view(device.upload(values.view(np.uint8)), 8, (1000,), (16,), "c16")
    want = values[1:].view("c16")
    assert device.get(gk.count_nonzero(a)) == 1000
    assert_equal(device.get(gk.boolean_mask(a, a)), want)
    assert_equal(device.get(gk.batched_matmul(a, a)), want @ want)


@pytest.mark.parametrize(
    ("call", "status", "error", "message"),
    [
        ("cuLaunchKernel", 700, RuntimeError, r"launching mark_8: CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("cuLaunchKernel", 2, MemoryError, "CUDA_ERROR_OUT_OF_MEMORY"),
        ("cuMemcpyDtoHAsync_v2", 700, RuntimeError, "waiting for the stream: CUDA_ERROR_ILLEGAL"),
    ],
)
def test_a_failure_has_the_name_that_the_driver_gives_it(device, call, status, error, message):
    a = device.put(np.ones(3))
    standin.driver.standin_fail_once(call.encode(), status)
    with pytest.raises(error, match=message):
        gk.nonzero(a)
    assert_equal(device.get(gk.flatnonzero(a)), np.arange(3))


def test_a_failure_to_load_quotes_the_log_and_is_not_final():
    child.succeed("""
        a = cupy.asarray(np.ones(3))
        standin.driver.standin_fail_once(b"cuModuleLoadDataEx", 218)
        with pytest.raises(RuntimeError, match="INVALID_PTX .218.: the log of the JIT"):
            gk.count_nonzero(a)
        assert gk.count_nonzero(a).get() == 3
    """)


@pytest.mark.parametrize(("status", "name"), [("34", "STUB_LIBRARY"), ("100", "NO_DEVICE")])
def test_info_says_why_there_is_no_device(status, name):
    said = child.succeed("print(gk.info()['cuda'])", STANDIN_INIT_STATUS=status)
    assert said == f"no CUDA device: CUDA_ERROR_{name} ({status})\n"


def test_the_cpu_leaves_the_driver_alone():
    child.succeed("""
        gk.cdist(np.ones((3, 3)), np.ones((3, 3)))
        assert not standin.driver.standin_started()
        assert gk.info()["cuda"] == "cuda:0 Stand-in, cuda:1 Stand-in"
    """)


def test_a_forked_child_is_told_why_it_cannot_use_cuda():
    child.succeed("""
        a = cupy.asarray(np.ones(3))
        gk.count_nonzero(a)
        if os.fork() == 0:
            with pytest.raises(RuntimeError, match="forked child.*'spawn'"):
                gk.count_nonzero(a)
            os._exit(int(gk.count_nonzero(np.ones(7))))
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        assert gk.count_nonzero(a).get() == 3
    """)


def test_the_bools_of_a_condition_stay_with_a_graph(device, monkeypatch):
    # The stand-in compares on the host, which a capture forbids.
    monkeypatch.setattr(cupy.ndarray, "__gt__", lambda a, _: cupy.empty(a.shape, bool))
    with device.side_stream() as stream:
        a = device.put(np.ones(5))
        _kept, _ = device.capture(lambda: gk.count_nonzero(gk.lazy(a) > 0))
        assert stream.pooled == []


def test_the_first_call_may_be_captured():
    child.succeed("""
        with cupy.cuda.Stream() as stream:
            a = cupy.asarray(np.eye(20))
            stream.begin_capture()
            product = gk.batched_matmul(a, a)
            stream.end_capture().launch()
            assert (product.get() == np.eye(20)).all()
    """)


@pytest.mark.parametrize(
    "options",
    [
        {"blas": False},
        {"STANDIN_BLAS_STATUS": "1"},
        {"STANDIN_BLAS_STATUS": "3"},
        {"STANDIN_GEMM_STATUS": "3"},
    ],
    ids=["missing", "cannot start", "no memory to start", "no memory to multiply"],
)
def test_products_need_no_cublas(options):
    script = """
        for dtype in "f4", "f8", "c8", "c16":
            for m, k, n in (70, 20, 65), (3, 100, 2), (3, 20, 2):
                a, b = np.arange(m * k).reshape(m, k) % 5, np.arange(k * n).reshape(k, n) % 3
                got = gk.batched_matmul(*(cupy.asarray(x.astype(dtype)) for x in (a, b)))
                assert (got.get() == a @ b).all()
        print(*standin.events())
    """
    launched = set(child.succeed(script, **options).split())
    assert len(launched) == 12 and "gemm" not in launched


@pytest.mark.parametrize("options", [{"blas": False}, {"STANDIN_GEMM_STATUS": "3"}], ids=str)
def test_long_rows_need_no_cublas(options):
    script = """
        x = np.random.default_rng(0).integers(0, 9, (150, 20)).astype("f4")
        on_device = cupy.asarray(x)
        assert (gk.cdist(on_device, on_device).get() == gk.cdist(x, x)).all()
        assert (gk.nearest(on_device, on_device, 3).indices.get() == gk.nearest(x, x, 3)[1]).all()
    """
    child.succeed(script, GOKERN_CUDA_TUNING=ALWAYS_EXPAND, **options)


def test_a_cublas_that_is_loaded_late_is_used():
    child.succeed("""
        path, cupy.cuda.blas_path = cupy.cuda.blas_path, None
        a = cupy.asarray(np.eye(20))
        gk.batched_matmul(a, a)
        assert standin.events() == ["product_tiles_float64"]
        __import__("ctypes").CDLL(path)
        gk.batched_matmul(a, a)
        assert standin.events() == ["gemm"]
    """)


def test_cublas_starts_without_spoiling_the_capture_of_another_stream():
    child.succeed("""
        a, other = cupy.asarray(np.eye(20)), cupy.cuda.Stream()
        other.begin_capture()
        gk.batched_matmul(a, a)
        other.end_capture()
        assert standin.events() == ["gemm"]
    """)


def test_a_call_compiles_only_the_kernels_that_it_launches():
    child.succeed("""
        a = cupy.asarray(np.ones(5))
        for _ in range(2):
            gk.nonzero(a)
            assert standin.driver.standin_modules() == 3
    """)


def test_a_bad_tuning_is_named():
    script = """
        with pytest.raises(ValueError, match='GOKERN_CUDA_TUNING has "rows=4"'):
            gk.cdist(cupy.asarray(np.eye(2)), cupy.asarray(np.eye(2)))
    """
    child.succeed(script, GOKERN_CUDA_TUNING="rows=4")


def test_the_product_form_leaves_only_hard_data_to_direct_differences():
    """With the direct kernels switched off, easy data must still come out right."""
    script = """
        rng = np.random.default_rng(0)
        easy = (1000 + rng.standard_normal((200, 256))).astype("f4")
        hard = easy + 1000 * (np.arange(200, dtype="f4") % 2)[:, None]
        standin.driver.standin_skip(b"cdist_wide_squares_float32 search_squares_float32")
        for x, right in (easy, True), (hard, False):
            a = cupy.asarray(x)
            assert np.allclose(gk.cdist(a, a).get(), gk.cdist(x, x), rtol=2e-5, atol=0) == right
        a = cupy.asarray(easy)
        assert (gk.nearest(a, a, 5).indices.get() == gk.nearest(easy, easy, 5).indices).all()
    """
    child.succeed(script, GOKERN_CUDA_TUNING=ALWAYS_EXPAND)


def test_the_environment_cannot_lower_the_precision_of_cublas():
    script = """
        x = np.random.default_rng(0).standard_normal((150, 40)).astype("f4")
        a, wide = cupy.asarray(x), x.astype("f8")
        got = gk.cdist(a, a).get(), gk.batched_matmul(a, cupy.asarray(x.T)).get()
        assert standin.events().count("gemm") == 2
        np.testing.assert_allclose(got[0], gk.cdist(wide, wide), rtol=1e-5)
        np.testing.assert_allclose(got[1], wide @ wide.T, atol=1e-4)
    """
    child.succeed(script, GOKERN_CUDA_TUNING=ALWAYS_EXPAND, NVIDIA_TF32_OVERRIDE="1")


def test_other_failures_of_cublas_are_named():
    script = """
        a = cupy.asarray(np.eye(20))
        with pytest.raises(RuntimeError, match="calling cuBLAS: CUBLAS_STATUS_INVALID_VALUE"):
            gk.batched_matmul(a, a)
    """
    child.succeed(script, STANDIN_BLAS_STATUS="7")
