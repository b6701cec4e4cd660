"""Compile the stand-in libraries. It takes g++ 12 on x86-64, and cuda.h under $CUDA_TOOLS."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
KERNELS = ROOT / "pkg/cuda/kernels"
DRIVER, BLAS = "libcuda.so.1", "libcublas.so.13"

FLAGS = ["-std=c++17", "-fPIC", "-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas"]
# A misaligned access, which x86 would let pass, becomes an illegal instruction.
STRICT = ["-fno-strict-aliasing", "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]


def _compile(*arguments):
    tools = Path(os.environ.get("CUDA_TOOLS", ROOT / "build/cuda-tools"))
    headers = tools / "targets/x86_64-linux/include"
    if not (headers / "cuda.h").exists():
        raise FileNotFoundError(f"There is no cuda.h in {headers}: run make test-cuda.")
    subprocess.run(["g++", *FLAGS, "-isystem", headers, *arguments], check=True)


def link_driver(directory, driver_object, kernels, *flags, prelude=""):
    includes = "".join(f'#include "{source}"\n' for source in sorted(kernels.glob("*.cu")))
    (directory / "kernels.inc").write_text(prelude + includes)
    _compile(
        *(*flags, *STRICT, f"-I{directory}", HERE / "device.cpp", driver_object),
        *("-shared", f"-Wl,-soname,{DRIVER}", "-o", directory / DRIVER),
    )


def build():
    """Return a directory with both libraries and driver.o, which is kept until a source changes."""
    if given := os.environ.get("STANDIN_LIBRARIES"):  # as for the kit, which has no kernel source
        return Path(given)
    sources = sorted(
        [*HERE.glob("*.cpp"), *HERE.glob("*.h"), *KERNELS.glob("*.cu*"), Path(__file__)]
    )
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    directory = ROOT / "build/standin" / digest[:16]
    if not (directory / BLAS).exists():
        shutil.rmtree(directory.parent, ignore_errors=True)
        directory.mkdir(parents=True)
        _compile("-O1", "-c", HERE / "driver.cpp", "-o", directory / "driver.o")
        link_driver(directory, directory / "driver.o", KERNELS, "-O1")
        _compile(
            *("-O1", HERE / "cublas.cpp", directory / DRIVER),
            *("-shared", f"-Wl,-soname,{BLAS}", "-o", directory / BLAS),
        )
    return directory
