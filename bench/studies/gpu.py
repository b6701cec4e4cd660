"""Time gokern on a GPU beside PyTorch and CuPy, with CUDA events."""

import functools
import importlib
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench import arrays, report, timing
from bench.case import Case, Contender, Failure, Floor, Outcome, Problem, Timing
from bench.cases.lone import WORKLOADS
from bench.libraries import GOKERN, NUMPY, PYTORCH, Library, to_numpy
from bench.problems.distance import cdist, nearest
from bench.problems.matmul import stacks
from bench.problems.selection import boolean_mask, count_nonzero, nonzero


def gradient(m: int, n: int, d: int, p: int = 2) -> Case:
    """The backward pass of cdist by x, in float32."""

    def make(rng: np.random.Generator) -> Problem:
        x, y, weights = (rng.standard_normal(s, np.float32) for s in [(m, d), (n, d), (m, n)])
        rows = arrays.spread(m, 8)
        gaps = x[rows, None].astype(np.float64) - y
        lengths = np.linalg.norm(gaps, p, axis=-1, keepdims=True)
        terms = weights[rows, :, None] * np.sign(gaps) * (abs(gaps) / lengths) ** (p - 1)
        expected, scale = terms.sum(1), abs(terms).sum(1)

        @functools.cache  # so that only the first run, which is not timed, goes forward
        def forward(module: str, x: Any, y: Any) -> Any:
            return importlib.import_module(module).cdist(x.requires_grad_(), y, p)

        def backward(module: str, x: Any, y: Any, weights: Any) -> Any:
            result = forward(module, x, y)
            return PYTORCH.load().autograd.grad(result, x, weights, retain_graph=True)[0]

        return Problem(
            {"x": x, "y": y, "weights": weights, "backward": backward},
            [
                Contender(GOKERN, "backward('gokern.torch', x, y, weights)"),
                Contender(PYTORCH, "backward('torch', x, y, weights)"),
            ],
            lambda result: float(np.max(abs(result[rows] - expected) / scale)),
            tolerance=1e-5,
            traffic=2 * x.nbytes + y.nbytes + 2 * weights.nbytes,
        )

    return Case(f"gradient p={p} float32 {arrays.label((m, n, d))}", make)


# Estimates for an H100, from the bytes moved, on data well beyond its 50 MB cache.
_TARGETS = [
    (count_nonzero("float32", (2**28,)), 2.5),
    (count_nonzero("int64", (40, 1080, 1920), axis=(1, 2)), 2.5),
    (nonzero("float32", (512, 512, 512), 10), 1.2),
    (boolean_mask("float32", (2**27,)), 1.5),
    (boolean_mask("float32", (2048, 64, 28, 28)), 1),
    (cdist("float32", 8192, 16384, 8), 2),
    (cdist("float32", 8192, 8192, 64, "cityblock"), 10),
    (cdist("float32", 8192, 8192, 256), 1),
    (gradient(4096, 4096, 128), 1),
    (gradient(8192, 8192, 3), 1),
    (gradient(1024, 1024, 64, p=1), 1),
    (nearest("float32", 16384, 16384, 8, k=1), 5),
    (nearest("float32", 8192, 32768, 256, k=10), 1),
    (nearest("float32", 1, 2**21, 64, k=10), 1.5),
    (nearest("float32", 1024, 100_000, 16, k=1000), 1),
    (stacks("float32", 64, 1024, 1024, 1024), 0.95),
    (stacks("float32", 2**22, 4, 4, 4), 1.5),
]
CASES = [replace(case, floors=[Floor(ratio, PYTORCH)]) for case, ratio in _TARGETS]
CASES += [replace(case, floors=[]) for case in WORKLOADS]


def _first_call(code: str) -> Case:
    def make(rng: np.random.Generator) -> Problem:
        x = np.ones((256, 256), np.float32)
        return Problem({"x": x}, [Contender(GOKERN, code)], lambda _: math.nan, 0, x.nbytes)

    return Case(f"first {code}", make, [])


# The first of each in a process waits for the driver to compile its kernels.
FIRST_CALLS = [
    _first_call("gk.count_nonzero(x)"),
    _first_call("gk.nonzero(x)"),
    _first_call("gk.boolean_mask(x, x)"),
    _first_call("gk.cdist(x, x)"),
    _first_call("gk.nearest(x, x, 4)"),
    _first_call("gk.batched_matmul(x, x)"),
]

# A round loops for at least this long, so that the events' resolution does not matter.
_ROUND_SECONDS = 5e-3
_ROUNDS = 5


@dataclass(frozen=True)
class Gpu:
    """PyTorch's view of the device. CuPy shares its default stream, and so its clock."""

    torch: Any
    device: str = "cuda"

    def adopt(self, array: Any) -> Any:
        return PYTORCH.adopt(array).to(self.device)

    def seconds(self, work: Callable[[], object], loops: int) -> float:
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(loops):
            work()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / loops

    def best_time(self, work: Callable[[], object]) -> float:
        loops = math.ceil(_ROUND_SECONDS / max(self.seconds(work, 1), 1e-6))
        return min(self.seconds(work, loops) for _ in range(_ROUNDS))

    def copy_bandwidth(self) -> float:
        """The bytes that a copy reads and writes in a second."""
        source = self.torch.zeros(2**29, dtype=self.torch.uint8, device=self.device)
        target = self.torch.empty_like(source)
        return float(2 * source.nbytes / self.best_time(lambda: target.copy_(source)))


# It runs NumPy's code, under NumPy's name.
CUPY: Library = Library("CuPy", "cupy", "cupy", "np", lambda array: CUPY.load().asarray(array))


def _contenders(problem: Problem) -> Iterator[Contender]:
    for contender in problem.contenders:
        if contender.library in (GOKERN, PYTORCH):
            yield contender
        elif contender.library is NUMPY and not contender.variant and CUPY.installed():
            yield replace(contender, library=CUPY)


def _fetch(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_fetch, result))
    return result.get() if hasattr(result, "get") else to_numpy(result.cpu())


def _measure(gpu: Gpu, problem: Problem, contender: Contender) -> Timing | Failure:
    library = contender.library
    try:
        on_device = library if library is CUPY else replace(library, adopt=gpu.adopt)
        namespace = on_device.namespace(problem.operands)
        result, _ = timing.run_once(contender.code, namespace)
        error = problem.error(contender.finish(_fetch(result)))
        del result
        if library is GOKERN and not error <= problem.tolerance:
            return Failure(f"wrong result: an error of {error:.2g}, over {problem.tolerance:.2g}")
        code = compile(contender.code, "<contender>", "exec")
        return Timing([gpu.best_time(lambda: exec(code, namespace))], error)
    except Exception as refusal:  # whatever it is, the other rows are still wanted
        first_line = str(refusal).partition("\n")[0]
        return Failure(f"{type(refusal).__name__}: {first_line}")


def run(gpu: Gpu, case: Case) -> Outcome:
    problem = case.build()
    results = {entry: _measure(gpu, problem, entry) for entry in _contenders(problem)}
    return Outcome(case, problem.traffic, problem.flops, problem.lane_bytes, results)


@functools.cache
def open_gpu() -> tuple[Gpu, float]:
    """The device, and its copy bandwidth."""
    if not PYTORCH.installed() or not PYTORCH.load().cuda.is_available():
        reason = GOKERN.load().info()["cuda"]
        raise SystemExit(f"this needs PyTorch and a GPU. gokern says: {reason}")
    gpu = Gpu(PYTORCH.load())
    bandwidth = gpu.copy_bandwidth()
    print(f"{gpu.torch.cuda.get_device_name()} copies {bandwidth / 1e9:.0f} GB/s.", flush=True)
    return gpu, bandwidth


def measure_first_call(case: Case) -> report.Row:
    """What the host waits for in a first call, and in the next."""
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # or an earlier run's kernels would be reused
    (gpu, _), problem = open_gpu(), case.build()
    namespace = replace(GOKERN, adopt=gpu.adopt).namespace(problem.operands)
    seconds = {
        call: timing.run_once(problem.our_code, namespace)[1] for call in ("First", "Second")
    }
    return {call: report.duration(time) for call, time in seconds.items()}


def measure(case: Case) -> report.Row:
    gpu, bandwidth = open_gpu()
    outcome = run(gpu, case)
    ours = outcome.timing(GOKERN)
    return report.with_floor(outcome) | {
        "Of copy bandwidth": f"{outcome.traffic / ours.seconds / bandwidth:.0%}" if ours else "",
        "Note": report.failures([outcome]).replace("\n", " "),
    }
