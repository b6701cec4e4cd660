"""Check and time gokern on this machine's GPU, in under ten minutes.

It needs NumPy, SciPy, pytest, ml_dtypes, and PyTorch or CuPy, but no compiler and no network,
and installs nothing. Each step has its own process, since one CUDA error spoils all that follows
in a process. A step that fails or runs out of time does not stop the others.
"""

import argparse
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

KIT = Path(__file__).resolve().parent
PYTHON = [sys.executable, "-u"]
PYTEST = [*PYTHON, "-m", "pytest", "-v", "--tb=short", "--no-header", "-p", "no:cacheprovider"]

# Few and small, since every access is checked.
SANITIZED = "float32 and not hard or merged"

_printing = threading.Lock()


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Phase:
    steps: list[Step]
    seconds: float
    """Its share of the time. What it leaves goes to the phases after it."""
    together: bool = False
    """Whether its steps run at once. Those that are timed must not."""


def say(text):
    with _printing:
        print(text, flush=True)


def installed(package):
    return importlib.util.find_spec(package) is not None


def pytest_steps(site, hidden):
    files = sorted(KIT.glob("tests/cuda/test_cuda_*.py"))
    on_gpu = sorted(KIT.glob("tests/cuda/test_gpu_*.py"))
    for file in files + on_gpu:
        yield Step(file.stem, [*PYTEST, str(file)])
    if installed("cupy") and installed("torch"):
        # PyTorch loads cuBLAS, which would hide a failure of CuPy's arrays to find it.
        (hidden / "torch.py").write_text("raise ModuleNotFoundError(name='torch')\n")
        chosen = [str(file) for file in files if re.search("first_use|products|calls", file.name)]
        path = {"PYTHONPATH": os.pathsep.join([str(hidden), site])}
        yield Step("CuPy alone", [*PYTEST, *chosen, "-k", "not torch"], path)


def sanitizer_steps():
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    sanitizer = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    if not sanitizer:
        say("There is no compute-sanitizer, so its steps are left out.")
        return
    other = "cupy" if installed("torch") else "torch"
    for tool in ("memcheck", "racecheck"):
        for topic in ("distances", "selection"):
            command = [sanitizer, "--tool", tool, "--error-exitcode", "1"]
            command += ["--report-api-errors", "no", *PYTEST, "--effort=0.2"]
            command += [f"tests/cuda/test_cuda_{topic}.py", "-k", f"not {other} and ({SANITIZED})"]
            # Inside a cached block, an overrun would go unseen.
            yield Step(f"{tool} {topic}", command, {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})


def phases(site, hidden):
    """Their seconds add up to 570."""
    checks = [*pytest_steps(site, hidden), *sanitizer_steps()]
    topics = {
        "first calls": "^first",
        "distances": "^(cdist|nearest|gradient)",
        "selection": "^(count|nonzero|boolean)",
        "products": "^batched_matmul",
    }
    on_gpu = [
        Step(f"GPU benchmark, {topic}", [*PYTHON, "-m", "bench", "-g", "gpu", pattern])
        for topic, pattern in topics.items()
    ]
    return [
        Phase([Step("self-check", [*PYTHON, "-m", "gokern"])], 60),
        Phase(checks, 180, together=True),
        *(Phase([step], share) for step, share in zip(on_gpu, (25, 100, 90, 45), strict=True)),
        Phase([Step("CPU benchmark", [*PYTHON, "-m", "bench", "-g", "cores"])], 70),
    ]


def run(step, environment, deadline):
    """Print a step's lines as they come, and return its verdict."""
    start = time.monotonic()
    with subprocess.Popen(
        step.command,
        cwd=KIT,
        env=environment | step.variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:

        def relay():
            for line in process.stdout:
                say(f"[{step.name}] {line.rstrip()}")

        reader = threading.Thread(target=relay)
        reader.start()
        try:
            status = process.wait(max(deadline - start, 0))
            verdict = f"FAILED with status {status}" if status else "ok"
        except subprocess.TimeoutExpired:
            verdict = "OUT OF TIME"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        reader.join()
    say(f"[{step.name}] {verdict}, after {time.monotonic() - start:.0f} s")
    return verdict


def run_phases(chosen, environment):
    verdicts, deadline = {}, time.monotonic()
    for phase in chosen:
        deadline += phase.seconds
        with ThreadPoolExecutor(max(len(phase.steps), 1) if phase.together else 1) as pool:
            running = {s.name: pool.submit(run, s, environment, deadline) for s in phase.steps}
        verdicts |= {name: future.result() for name, future in running.items()}
    return verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", type=re.compile, help="of steps' names")
    pattern = parser.parse_args().filter
    with tempfile.TemporaryDirectory() as site, tempfile.TemporaryDirectory() as hidden:
        with zipfile.ZipFile(next(KIT.glob("gokern-*.whl"))) as wheel:
            wheel.extractall(site)
        path = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
        environment = {"GOKERN_TEST_CUDA": "gpu", **os.environ, "PYTHONPATH": path}
        chosen = phases(path, Path(hidden))
        for phase in chosen:
            phase.steps[:] = [step for step in phase.steps if pattern.search(step.name)]
        verdicts = run_phases(chosen, environment)
    if not verdicts:
        parser.error("no step matches")
    say("\n".join(["", *(f"{name:32}{verdict}" for name, verdict in verdicts.items())]))
    return int(any(verdict != "ok" for verdict in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
