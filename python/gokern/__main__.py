"""Describe this installation and check every operation, for a bug report.

The checks run on each kernel set that the CPU supports, and on each CUDA device. The exit
status is 1 if any of them fails.
"""

import argparse
import importlib.util
import os
import platform
import re
import signal
import subprocess
import sys

import numpy as np

import gokern as gk

# Far beyond what the checks take, even when the driver must first compile the device kernels.
_PATIENCE_SECONDS = 300


def main() -> int:
    argparse.ArgumentParser("python -m gokern", description=__doc__).parse_args()
    info = gk.info()
    facts = {
        **info,
        "supported_isas": " ".join(info["supported_isas"]),
        "library": gk.get_library(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": platform.platform(),
    }
    for key, value in facts.items():
        print(f"{key:16}{value}")

    passed = [_check(isa, "numpy", 0, GOKERN_ISA=isa) for isa in info["supported_isas"]]
    libraries = [name for name in ("torch", "cupy") if importlib.util.find_spec(name)]
    for index in re.findall(r"(?:^|, )cuda:(\d+) ", info["cuda"]):
        passed += [_check(f"cuda:{index} through {name}", name, int(index)) for name in libraries]
        if not libraries:
            print(f"\ncuda:{index}\n  not checked: that takes PyTorch or CuPy")
    print("\nNo check failed." if all(passed) else "\nA check FAILED. Please report this output.")
    return 0 if all(passed) else 1


def _check(title: str, library: str, device: int, **variables: str) -> bool:
    """Run the checks in a process of their own, so that a crash or a hang is reported too."""
    print(f"\n{title}", flush=True)
    command = [sys.executable, "-u", "-m", "gokern._selfcheck", library, str(device)]
    try:
        child = subprocess.run(command, env=os.environ | variables, timeout=_PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        print(f"  FAILED: no answer in {_PATIENCE_SECONDS} s")
        return False
    if child.returncode < 0:
        print(f"  FAILED: {signal.strsignal(-child.returncode)}")
    elif child.returncode > 1:  # a crash on Windows, such as 0xc0000005
        print(f"  FAILED: exit status {child.returncode:#x}")
    return child.returncode == 0


if __name__ == "__main__":
    sys.exit(main())
