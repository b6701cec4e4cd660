"""Time gokern on a GPU beside PyTorch and CuPy, with CUDA events, and print a Markdown table."""

import argparse
import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from bench import report, timing
from bench.case import Case, Contender, Failure, Floor, Outcome, Problem, Timing
from bench.libraries import GOKERN, NUMPY, PYTORCH, Library, to_numpy
from bench.problems.distance import cdist, nearest
from bench.problems.matmul import stacks
from bench.problems.selection import boolean_mask, count_nonzero, nonzero
from bench.workloads import WORKLOADS

# Estimates for an H100, from the bytes moved, on data well beyond its 50 MB cache.
_TARGETS = [
    (count_nonzero("float32", (2**28,)), 2.5),
    (count_nonzero("int64", (40, 1080, 1920), axis=(1, 2)), 2.5),
    (nonzero("float32", (512, 512, 512), 10), 1.2),
    (boolean_mask("float32", (2**27,)), 1.5),
    (boolean_mask("float32", (2048, 64, 28, 28)), 1),
    (cdist("float32", 8192, 16384, 8), 2),
    (cdist("float32", 8192, 8192, 64, "cityblock"), 10),
    (nearest("float32", 16384, 16384, 8, k=1), 5),
    (stacks("float32", 64, 1024, 1024, 1024), 0.95),
    (stacks("float32", 2**22, 4, 4, 4), 1.5),
]
CASES = [replace(case, floors=[Floor(ratio, PYTORCH)]) for case, ratio in _TARGETS]
CASES += [replace(case, floors=[]) for case in WORKLOADS]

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
    except (MemoryError, RuntimeError, TypeError, ValueError) as refusal:
        first_line = str(refusal).partition("\n")[0]
        return Failure(f"{type(refusal).__name__}: {first_line}")
    error = problem.error(contender.finish(_fetch(result)))
    del result
    if library is GOKERN and not error <= problem.tolerance:
        return Failure(f"wrong result: an error of {error:.2g}, over {problem.tolerance:.2g}")
    code = compile(contender.code, "<contender>", "exec")
    return Timing(gpu.best_time(lambda: exec(code, namespace)), error)


def run(gpu: Gpu, case: Case) -> Outcome:
    print(case.name, file=sys.stderr)
    problem = case.build()
    results = {entry: _measure(gpu, problem, entry) for entry in _contenders(problem)}
    return Outcome(case, problem.traffic, problem.flops, problem.lane_bytes, results)


def table(outcomes: list[Outcome], bandwidth: float) -> str:
    def share(outcome: Outcome) -> str:
        ours = outcome.timing(GOKERN)
        return f"{outcome.traffic / ours.seconds / bandwidth:.0%}" if ours else ""

    columns = [report.NAME, report.OUR_TIME, report.PEER, report.PEER_TIME, report.RATIO]
    columns += [report.FLOOR, report.OUR_ERROR, report.Column("Of copy bandwidth", share)]
    return report.table(outcomes, columns)


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.gpu", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", type=re.compile, help="of the names")
    options = parser.parse_args()
    cases = [case for case in CASES if options.filter.search(case.name)]
    if not cases:
        raise SystemExit("no case matches")
    if not PYTORCH.installed() or not PYTORCH.load().cuda.is_available():
        raise SystemExit(
            f"this needs PyTorch and a GPU. gokern says: {GOKERN.load().info()['cuda']}"
        )
    gpu = Gpu(PYTORCH.load())
    bandwidth = gpu.copy_bandwidth()
    outcomes = [run(gpu, case) for case in cases]
    setting = (
        f"{gpu.torch.cuda.get_device_name()}, which copies {bandwidth / 1e9:.0f} GB/s; "
        f"gokern {GOKERN.version()}, PyTorch {PYTORCH.version()}."
    )
    print(
        "\n\n".join(filter(None, [table(outcomes, bandwidth), report.failures(outcomes), setting]))
    )
    return int(any(outcome.timing(GOKERN) is None for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
