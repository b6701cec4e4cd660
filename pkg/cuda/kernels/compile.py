"""Compile the kernels to PTX: ``python pkg/cuda/kernels/compile.py TOOLS [SOURCE...] [--check]``.

TOOLS is a prefix that holds NVRTC 12.0. Each kernel becomes a module of its own, ptx/NAME.ptx.gz,
so that a call has the driver compile only what it launches. With --check nothing is written, and
the committed modules must be current.
"""

import argparse
import ctypes
import gzip
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODULES = HERE / "ptx"

# A newer NVRTC writes a PTX version that needs a newer driver, and CUDA 13 drops Pascal.
NVRTC_VERSION = (12, 0)
OPTIONS = ["--gpu-architecture=compute_60", "--std=c++17", f"--include-path={HERE}"]


def load_nvrtc(tools: Path) -> ctypes.CDLL:
    ctypes.CDLL(str(tools / "lib/libnvrtc-builtins.so.12.0"))  # NVRTC asks for it by name alone
    nvrtc = ctypes.CDLL(str(tools / "lib/libnvrtc.so.12"))
    major, minor = ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    if (major.value, minor.value) != NVRTC_VERSION:
        sys.exit(f"The PTX is made by NVRTC 12.0, and this is {major.value}.{minor.value}.")
    return nvrtc


def compile_ptx(nvrtc: ctypes.CDLL, source: Path) -> str:
    program = ctypes.c_void_p()

    def fetch(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), name, 0, None, None)
    options = (ctypes.c_char_p * len(OPTIONS))(*map(os.fsencode, OPTIONS))
    status = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), options)
    if (log := fetch("ProgramLog")) or status:
        sys.exit(f"NVRTC ended with status {status}:\n{log}")
    return fetch("PTX")


def split(ptx: str) -> Iterator[tuple[str, bytes]]:
    """Each kernel's name and module. Everything is inlined, so kernels share only the header."""
    ptx = re.sub(r"//.*", "", ptx)
    ptx = re.sub(r"\$L__BB\d+_", "$L", ptx)  # a label must not depend on the kernels before it
    ptx = "".join(" ".join(words) + "\n" for line in ptx.splitlines() if (words := line.split()))
    header, *entries = ptx.split(".visible .entry ")
    for entry in entries:
        yield entry.partition("(")[0], f"{header}.visible .entry {entry}".encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path)
    parser.add_argument("sources", nargs="*", help="such as count.cu; by default, all")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    nvrtc = load_nvrtc(options.tools.resolve())
    sources = [HERE / name for name in options.sources] or sorted(HERE.glob("*.cu"))
    wanted = {
        MODULES / f"{name}.ptx.gz": module
        for source in sources
        for name, module in split(compile_ptx(nvrtc, source))
    }
    # The texts are compared, since two versions of zlib may compress them differently.
    present = {path: gzip.decompress(path.read_bytes()) for path in MODULES.glob("*.ptx.gz")}
    changed = [path for path, module in wanted.items() if present.get(path) != module]
    needless = [] if options.sources else sorted(present.keys() - wanted.keys())
    if options.check and (changed or needless):
        names = ", ".join(path.name for path in changed + needless)
        sys.exit(f"Run make ptx. These are out of date: {names}")
    for path in changed:
        path.write_bytes(gzip.compress(wanted[path], mtime=0))
    for path in needless:
        path.unlink()


if __name__ == "__main__":
    main()
