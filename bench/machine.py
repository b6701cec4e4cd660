"""What the benchmark runs on, and the most that it can do."""

import functools
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.libraries import GOKERN, LIBRARIES

# These can hold OpenBLAS to an older CPU's kernels and block sizes, which would flatter gokern.
_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_VECTOR_BYTES = {"portable": 4, "neon": 16, "avx2": 32, "avx512": 64}


@dataclass(frozen=True)
class Limits:
    bandwidth: float
    """Bytes read from memory per second."""
    peak: float
    """float32 flops per second."""

    def __str__(self) -> str:
        return (
            f"reads {self.bandwidth / 1e9:.1f} GB/s from memory, "
            f"peaks at {self.peak / 1e9:.0f} float32 GFLOP/s"
        )


def restart_without_handicaps() -> None:
    """Replace the process, since OpenBLAS read its settings when NumPy was imported."""
    environment = {name: value for name, value in os.environ.items() if name not in _HANDICAPS}
    if len(environment) < len(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


@functools.cache
def limits() -> Limits:
    """Run limits.c with as many threads, and as wide vectors, as gokern uses."""
    info = GOKERN.load().info()
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fno-tree-vectorize", "-pthread"]
    flags += ["-Wall", "-Wextra", f"-DVECTOR_BYTES={_VECTOR_BYTES[info['isa']]}"]
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "limits")
        source = Path(__file__).with_name("limits.c")
        try:
            subprocess.run([*compiler, *flags, source, "-o", program], check=True)
            output = subprocess.check_output([program, str(info["threads"])], text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"cannot measure the machine's limits: {error}") from None
    bandwidth, peak = map(float, output.split())
    return Limits(bandwidth, peak)


def _cpu() -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    fields = {name.strip(): value.strip() for name, _, value in lines}
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:  # A virtual machine may give no more of a name than "AMD EPYC".
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return name


def describe() -> str:
    """All that the times depend on."""
    info = GOKERN.load().info()
    ours = f"gokern {info['version']}, {info['isa']} kernels, {info['threads']} threads"
    parts = [_cpu(), f"{len(os.sched_getaffinity(0))} CPUs"]
    parts += [f"{name}={os.environ[name]}" for name in _THREAD_SETTINGS if name in os.environ]
    parts += [f"Python {platform.python_version()}"]
    parts += [f"{peer.name} {peer.version()}" for peer in LIBRARIES if peer.installed()]
    return f"Measured with {ours} on {', '.join(parts)}."
