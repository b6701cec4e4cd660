"""Compile the kernels to PTX: ``python pkg/cuda/kernels/compile.py TOOLS [--check]``.

TOOLS is a prefix that holds NVRTC 12.0 and ptxas. With --check, nothing is written: the committed
PTX must be current, and must assemble for an old and a new GPU with nothing in local memory.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PTX = HERE / "kernels.ptx"

# A newer NVRTC writes a PTX version that needs a newer driver, and CUDA 13 drops Pascal.
NVRTC_VERSION = (12, 0)
OPTIONS = ["--gpu-architecture=compute_60", "--std=c++17", f"--include-path={HERE}"]
ARCHITECTURES = ["sm_61", "sm_90"]


def compile_ptx(tools: Path) -> bytes:
    ctypes.CDLL(str(tools / "lib/libnvrtc-builtins.so.12.0"))  # NVRTC asks for it by name alone
    nvrtc = ctypes.CDLL(str(tools / "lib/libnvrtc.so.12"))
    major, minor, program = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    if (major.value, minor.value) != NVRTC_VERSION:
        sys.exit(f"The PTX is made by NVRTC 12.0, and this is {major.value}.{minor.value}.")

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value

    source = (HERE / "kernels.cu").read_bytes()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None)
    options = (ctypes.c_char_p * len(OPTIONS))(*map(os.fsencode, OPTIONS))
    status = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), options)
    if (log := fetch("ProgramLog")) or status:
        sys.exit(f"NVRTC ended with status {status}:\n{log.decode()}")
    return fetch("PTX")


def assemble(tools: Path, architecture: str) -> None:
    command = [str(tools / "bin/ptxas"), "-v", f"-arch={architecture}", str(PTX), "-o", os.devnull]
    done = subprocess.run(command, capture_output=True, text=True)
    frames = re.findall(r"Function properties for (\w+)\n(.*spill.*)", done.stderr)
    if done.returncode or not frames:
        sys.exit(f"ptxas failed for {architecture}:\n{done.stderr}")
    if spilled := [f"{name}:{frame}" for name, frame in frames if re.search("[1-9]", frame)]:
        sys.exit("\n".join([f"On {architecture} these use local memory:", *spilled]))
    print(f"{architecture}: {len(frames)} kernels, no spills")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path)
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    ptx = compile_ptx(options.tools.resolve())
    if not options.check:
        PTX.write_bytes(ptx)
        return
    if ptx != PTX.read_bytes():
        sys.exit("kernels.ptx is out of date: run make ptx.")
    for architecture in ARCHITECTURES:
        assemble(options.tools, architecture)


if __name__ == "__main__":
    main()
