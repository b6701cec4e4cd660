"""The routing of PyTorch's tensors. Its own cuBLAS takes the place of the stand-in's."""

from standin import child

# DLPack and the eager calls in C would see that tensors which pass for a device's are on the CPU.
HIDE_THE_CPU = """
        import torch
        torch.Tensor.__dlpack_c_exchange_api__ = None
        from gokern.torch._operators import counting as c, distances as d, products, selection as s
        for op in c.count, c.find, s.select, d.distances, d.distances_gradient, products.product:
            op.eager = lambda *args: None
"""


def test_cuda_tensors_reach_the_kernels_by_every_way_in():
    script = """
        import torch, gokern.torch as gt
        from standin.tensors import fetch, provide_cuda_tensors, tensor
        provide_cuda_tensors()
        x, mask = tensor(np.float32([[0, 3], [4, 0]])), tensor(np.array([False, True]))

        with cupy.cuda.Stream():
            for library in gk, gt:
                assert fetch(library.count_nonzero(x)) == 2
                assert fetch(library.argwhere(x)) == [[0, 1], [1, 0]]
                padded = library.boolean_mask(x, mask, size=2, fill_value=7)
                assert fetch(padded) == [[4, 0], [7, 7]]
                assert fetch(library.cdist(x, x)) == [[0, 5], [5, 0]]
                assert fetch(library.nearest(x, x, 2).indices) == [[0, 1], [1, 0]]
                assert fetch(library.batched_matmul(x, x.mT)) == [[9, 0], [0, 16]]
        assert fetch(torch.ops.gokern.distances(x, x, 1.0)) == [[0, 7], [7, 0]]

        with pytest.raises(ValueError, match="XA is on the device cuda:0, but XB is on cpu"):
            gk.cdist(x, torch.ones(2, 2))
        assert gt._operators.route.route(x, torch.ones(2, 2)) == gt._operators.route.NO_KERNEL
        with pytest.raises(TypeError, match="XB is a CuPy array, but XA is not"):
            gk.cdist(x, cupy.asarray(np.ones((2, 2))))
        with pytest.raises(NotImplementedError, match="no CUDA kernel"):
            gk.cdist(x, x, max)

        stack = x.unsqueeze(0)
        calls = [
            (lambda: torch.count_nonzero(x, (0, 1)), 2),
            (lambda: torch.ops.aten.nonzero(x), [[0, 1], [1, 0]]),
            (lambda: torch.ops.aten.index(x, [mask]), [[4, 0]]),
            (lambda: torch.cdist(x, x), [[0, 5], [5, 0]]),
            (lambda: torch.bmm(stack, stack), [[[12, 0], [0, 12]]]),
        ]

        def assert_left_to_pytorch():
            for call, _ in calls:
                with pytest.raises(RuntimeError):  # for want of a runtime
                    call()
            assert standin.events() == []

        standin.events()
        with gt.patch():
            assert_left_to_pytorch()
            with gt.patch(cuda=True, only=gt._patching.patch.OPERATORS):
                for call, want in calls:
                    assert fetch(call()) == want
            with gt.patch(cuda=True, only="bmm") as patched:
                torch.bmm(stack, stack)
                torch.backends.cuda.matmul.fp32_precision = "tf32"
                with pytest.raises(RuntimeError):
                    torch.bmm(stack, stack)
            assert patched.report() == {"bmm": (1, 1)}
            standin.events()
            assert_left_to_pytorch()
    """
    child.succeed(script, blas=False)


def test_only_a_lack_of_device_memory_is_a_memory_error():
    script = """
        from unittest.mock import Mock
        import torch
        from standin.tensors import provide_cuda_tensors, tensor
        provide_cuda_tensors()
        x = tensor(np.ones(3))
        torch.empty_strided = Mock(side_effect=torch.cuda.OutOfMemoryError)
        with pytest.raises(MemoryError, match="unable to allocate"):
            gk.count_nonzero(x)
        torch.empty_strided = Mock(side_effect=RuntimeError("CUDA error: illegal memory access"))
        with pytest.raises(RuntimeError, match="illegal memory access"):
            gk.count_nonzero(x)
    """
    child.succeed(script, blas=False)


def test_gradients_run_on_the_device_kernels():
    script = """
        from gradients import FUNCTIONS, values_and_gradients
        from standin.tensors import pass_cpu_tensors_off

        want = {name: values_and_gradients(name, "cpu") for name in FUNCTIONS}
        assert standin.events() == []
        pass_cpu_tensors_off()
        torch.testing.assert_close({name: values_and_gradients(name, "cpu") for name in want}, want)
        print(*standin.events())
    """
    launched = child.succeed(HIDE_THE_CPU + script, blas=False).split()
    assert {"gradient_thin_squares_float64", "transfer_flat_8", "product_threads_float64"} <= set(
        launched
    )


def test_the_benchmark_checks_and_tabulates_its_cases():
    script = """
        from standin.tensors import pass_cpu_tensors_off
        from bench.studies import gpu

        class Stopwatch(gpu.Gpu):
            def seconds(self, work, loops):
                work()
                return 1e-3

        pass_cpu_tensors_off()
        gpu.CUPY.load().count_nonzero = lambda a: cupy.asarray(np.array(0))
        case = next(case for case in gpu.CASES if case.name.startswith("count_nonzero float64 512"))
        outcome = gpu.run(Stopwatch(torch, "cpu"), case)
        assert [result.error for result in outcome.results.values()] == [0, np.inf, 0]
        assert "count_rows_8" in standin.events()
        gpu.open_gpu = lambda: (Stopwatch(torch, "cpu"), 1e9)
        print(gpu.measure(case))

        for p in 1, 2:
            outcome = gpu.run(Stopwatch(torch, "cpu"), gpu.gradient(30, 300, 20, p))
            assert all(result.error < 1e-5 for result in outcome.results.values()), outcome
            assert "sum_parts_float32" in standin.events()
        assert [len(gpu.measure_first_call(case)) for case in gpu.FIRST_CALLS] == [2] * 6
    """
    assert "1.00x" in child.succeed(HIDE_THE_CPU + script, blas=False)
