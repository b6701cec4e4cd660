"""Build gokern's C libraries: ``python capi/front/recipe.py DIRECTORY``.

This is the only compile recipe for them; setup.py and the Makefile call it. It needs no package
beyond the standard library, and honours CC, CFLAGS, LDFLAGS and Go's own variables.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FRONT = "libgokern.so"
KERNELS = "libgokern_go.so"
HEADER = "include/gokern.h"
PRODUCTS = (KERNELS, FRONT, HEADER)


class BuildError(Exception):
    """Why the build cannot go on, in one sentence."""


def check_platform() -> None:
    if platform.system() != "Linux":
        raise BuildError(f"gokern runs on Linux only, and this is {platform.system()}.")
    if platform.machine() not in ("x86_64", "aarch64"):
        raise BuildError(f"gokern runs on x86-64 and arm64 only, and this is {platform.machine()}.")
    if platform.libc_ver()[0] != "glibc":
        raise BuildError("gokern needs glibc, because other C libraries cannot load Go code.")


def find_compiler() -> list[str]:
    """Return the command that runs the C compiler."""
    named = shlex.split(os.environ.get("CC", ""))
    for command in [named] if named else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CC names {named[0]}, which was not found" if named else "none is on PATH"
    raise BuildError(f"Building gokern needs a C compiler such as gcc or clang, and {missing}.")


def compile_flags() -> list[str]:
    ours = ["-std=gnu11", "-O2", "-Wall", "-Wextra", "-fPIC", "-pthread"]
    return ours + shlex.split(os.environ.get("CFLAGS", ""))


def link_flags() -> list[str]:
    return ["-shared", "-pthread", *shlex.split(os.environ.get("LDFLAGS", ""))]


def _release(text: str) -> tuple[int, ...]:
    """Order Go's versions: 1.26rc1 is (1, 26), which comes before 1.26.0."""
    match = re.search(r"\d+(\.\d+)+", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def check_go() -> None:
    needed = re.findall(r"^go (\S+)", (ROOT / "go.mod").read_text(), re.MULTILINE)[0]
    need = f"Building gokern needs Go {needed} or later"
    if not shutil.which("go"):
        raise BuildError(f"{need}, and there is no go command on PATH.")
    # Inside the module an older Go may switch to a newer toolchain by itself. If it cannot, it
    # fails there, and tells its version only outside.
    for directory in (ROOT, ROOT.anchor):
        answer = subprocess.run(["go", "version"], cwd=directory, capture_output=True, text=True)
        if found := re.search(r"\bgo(\d\S*)", answer.stdout):
            if _release(found[1]) < _release(needed):
                raise BuildError(f"{need}, and the go command on PATH is {found[1]}.")
            return
    raise BuildError(f"{need}, and the go command on PATH does not report a version.")


def _run(what: str, command: list[str], **variables: str) -> None:
    if subprocess.run(command, cwd=ROOT, env=os.environ | variables).returncode != 0:
        raise BuildError(f"Compiling {what} failed with the errors above.")


def build(directory: Path) -> None:
    """Put PRODUCTS in `directory`."""
    check_platform()
    check_go()
    compiler = find_compiler()
    (directory / HEADER).parent.mkdir(parents=True, exist_ok=True)
    # Renaming the new files into place leaves the old ones whole for processes that run them.
    with tempfile.TemporaryDirectory(prefix=".build-", dir=directory.resolve()) as scratch:
        _run(
            KERNELS,
            [
                *("go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false"),
                # Stripped, since every forked child copies the file. capi/internal/startup has -E.
                "-ldflags=-s -w -E=gokern_start",
                *("-o", f"{scratch}/{KERNELS}", "./capi"),
            ],
            CGO_ENABLED="1",
            CC=shlex.join(compiler),
            GOWORK="off",
        )
        _run(
            FRONT,
            [
                *compiler,
                *compile_flags(),
                *link_flags(),
                *sorted(str(source) for source in ROOT.glob("capi/front/*.c")),
                f"-Wl,-soname,{FRONT}",
                "-Wl,--version-script=capi/front/exports.map",
                "-Wl,-z,nodelete",  # Go cannot be unloaded, so our fork handlers must stay too
                *("-ldl", "-o", f"{scratch}/{FRONT}"),
            ],
        )
        for library in (KERNELS, FRONT):
            Path(scratch, library).replace(directory / library)
    shutil.copyfile(ROOT / "capi/gokern.h", directory / HEADER)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} DIRECTORY")
    try:
        build(Path(sys.argv[1]))
    except BuildError as error:
        sys.exit(str(error))
