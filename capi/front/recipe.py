"""Build gokern's C libraries: ``python capi/front/recipe.py DIRECTORY``.

This is the only compile recipe, for them and for the Python extensions; setup.py and the Makefile
call it. It needs no package beyond the standard library, and honours CC, CFLAGS, LDFLAGS and Go's
own variables. So GOOS and GOARCH, with a CC to match, build for another system.
"""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = (ROOT / "capi/VERSION").read_text().strip()
HEADER = "include/gokern.h"
OLDEST_MACOS = "12.0"  # as for Go itself


class BuildError(Exception):
    """Why the build cannot go on, in one sentence."""


@dataclass(frozen=True)
class System:
    """What the build does differently on each system. Flags are separated by spaces."""

    suffix: str
    """Of a shared library."""
    folders: str
    """Those under capi/front that hold this system's side of the seam."""
    flags: str
    """For all C."""
    front_flags: str
    extension_flags: str
    """{libraries} is the way from the extension's directory to the libraries'."""
    go_link_flags: str = "-E=gokern_start"  # see internal/startup
    go_tags: str = ""
    compilers: str = "cc gcc clang"
    import_library: str = ""

    @property
    def front(self) -> str:
        return f"libgokern.{self.suffix}"

    @property
    def kernels(self) -> str:
        return f"libgokern_go.{self.suffix}"

    @property
    def products(self) -> list[str]:
        return [name for name in (self.kernels, self.front, self.import_library, HEADER) if name]


LINUX = System(
    suffix="so",
    folders="unix linux",
    flags="-fvisibility=hidden -fPIC -pthread",
    # Go cannot be unloaded, so our fork handlers must stay too.
    front_flags="-Wl,-soname,libgokern.so -Wl,-z,nodelete -ldl",
    extension_flags="-Wl,-rpath,$ORIGIN{libraries} -Wl,--as-needed -ldl",
)

MACOS = System(
    suffix="dylib",
    folders="unix posix",
    flags="-fvisibility=hidden -Wl,-headerpad_max_install_names",  # room for a signature
    front_flags="-Wl,-install_name,@rpath/libgokern.dylib",
    # Python's symbols come from whichever interpreter loads the extension.
    extension_flags="-Wl,-rpath,@loader_path{libraries} -Wl,-undefined,dynamic_lookup",
    # On arm64 Go links to CoreFoundation, which it uses only on iOS.
    go_link_flags=f"{LINUX.go_link_flags} -extldflags=-Wl,-dead_strip_dylibs,"
    "-headerpad_max_install_names,-install_name,@rpath/libgokern_go.dylib",
)

WINDOWS = System(
    suffix="dll",
    folders="windows",
    flags="-static",  # or users would need MinGW's libgcc and libwinpthread
    front_flags="",
    extension_flags="-DMS_WIN64",  # Python's header defines it only for Microsoft's compiler
    go_link_flags="",
    compilers="gcc",
    import_library="gokern.lib",
)

# The code of macOS, built for Linux so that it can be tested there: GOKERN_SYSTEM=posix.
POSIX = replace(LINUX, folders=MACOS.folders, go_tags="gokern_posix")

_SYSTEMS = {
    "linux/amd64": LINUX,
    "linux/arm64": LINUX,
    "darwin/amd64": MACOS,
    "darwin/arm64": MACOS,
    "windows/amd64": WINDOWS,
}


@dataclass(frozen=True)
class Target:
    """What to build for, in Go's names."""

    goos: str
    goarch: str
    system: System

    @property
    def apple_cpu(self) -> str:
        return self.goarch.replace("amd64", "x86_64")


def _python_machine() -> str:
    """What this Python was built for, which under emulation is not what the CPU is."""
    if sys.maxsize < 2**32:
        return "32-bit"
    on_windows = platform.system() == "Windows"
    machine = sysconfig.get_platform().removeprefix("win-") if on_windows else platform.machine()
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def find_target() -> Target:
    goos = os.environ.get("GOOS") or platform.system().lower()
    goarch = os.environ.get("GOARCH") or _python_machine()
    system = _SYSTEMS.get(f"{goos}/{goarch}")
    if system is None:
        raise BuildError(
            "gokern runs on Linux and macOS, on x86-64 and arm64, and on Windows, on x86-64. "
            f"It cannot be built for {goos}/{goarch}."
        )
    if system is LINUX and platform.system() == "Linux" and platform.libc_ver()[0] != "glibc":
        raise BuildError("gokern needs glibc, because other C libraries cannot load Go code.")
    if system is LINUX and os.environ.get("GOKERN_SYSTEM") == "posix":
        system = POSIX
    return Target(goos, goarch, system)


def _words(variable: str) -> list[str]:
    """A variable's words. Windows has backslashes in its paths, where shlex sees escapes."""
    return shlex.split(os.environ.get(variable, "").replace(os.sep, "/"))


def find_compiler(target: Target) -> list[str]:
    """Return the command that runs the C compiler."""
    named = _words("CC")
    for command in [named] if named else [[name] for name in target.system.compilers.split()]:
        if shutil.which(command[0]):
            return command
    wanted = "MinGW-w64's gcc" if target.system is WINDOWS else "a C compiler such as gcc or clang"
    missing = f"CC names {named[0]}, which was not found" if named else "none is on PATH"
    raise BuildError(f"Building gokern needs {wanted}, and {missing}.")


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


def _run(output: Path, command: Sequence[str], **variables: str) -> None:
    environment = os.environ | variables | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    if subprocess.run(command, cwd=ROOT, env=environment).returncode != 0:
        raise BuildError(f"Compiling {output.name} failed with the errors above.")


def _sign(target: Target, library: Path) -> None:
    """Sign ad hoc, which linkers do by themselves only for arm64."""
    if target.system is MACOS:
        _run(library, ["codesign", "--force", "--sign", "-", str(library)])


def _write_overlay(scratch: Path) -> tuple[Path, Path]:
    """Return a GOROOT, and the overlay that puts internal/startup/_runtime in its runtime."""
    # Go allows no overlay in its module cache, which is where it keeps a toolchain that it fetched.
    real = subprocess.check_output(["go", "env", "GOROOT"], cwd=ROOT, text=True).strip()
    goroot, overlay = scratch / "goroot", scratch / "overlay.json"
    goroot.symlink_to(real)
    files = {}
    for source in ROOT.glob("internal/startup/_runtime/*.go"):
        files[f"gokern_{source.name}"] = str(source)
        files |= dict.fromkeys(re.findall(r"^// Replaces (\S+)$", source.read_text(), re.M), "")
    paths = {str(goroot / "src/runtime" / name): source for name, source in files.items()}
    overlay.write_text(json.dumps({"Replace": paths}))
    return goroot, overlay


def _compile_go(target: Target, output: Path) -> None:
    command = ["go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false"]
    variables = {}
    if target.system is not WINDOWS:
        goroot, overlay = _write_overlay(output.parent)
        command = [str(goroot / "bin/go"), *command[1:], f"-overlay={overlay}"]
        variables = {"GOROOT": str(goroot), "GOTOOLCHAIN": "local"}
    # Stripped, since every forked child copies the file.
    command += [f"-tags={target.system.go_tags}", f"-ldflags=-s -w {target.system.go_link_flags}"]
    _run(
        output,
        [*command, "-o", str(output), "./capi"],
        GOOS=target.goos,
        GOARCH=target.goarch,
        CGO_ENABLED="1",
        CC=shlex.join(find_compiler(target)),
        GOWORK="off",
        **variables,
    )
    _sign(target, output)


def _compile_c(target: Target, output: Path, sources: Sequence[Path], flags: Sequence[str]) -> None:
    """Make a shared library. CFLAGS and LDFLAGS come first, and so their directories do."""
    command = [*find_compiler(target), "-shared", "-std=gnu11", "-O2", "-Wall", "-Wextra"]
    if platform.system() == "Darwin":  # Apple's compiler builds for either CPU
        command += ["-arch", target.apple_cpu]
    command += [*target.system.flags.split(), f'-DGK_VERSION="{VERSION}"']
    command += [*_words("CFLAGS"), *_words("LDFLAGS"), *map(str, sorted(sources))]
    _run(output, [*command, *flags, "-o", str(output)])
    _sign(target, output)


def build(target: Target, directory: Path) -> None:
    """Put the system's products in `directory`."""
    check_go()
    system, front = target.system, ROOT / "capi/front"
    sources = [
        file for name in ["", *system.folders.split()] for file in (front / name).glob("*.c")
    ]
    flags = ["-DGK_BUILDING", f'-DGK_KERNELS="{system.kernels}"', *system.front_flags.split()]
    (directory / HEADER).parent.mkdir(parents=True, exist_ok=True)
    if system.import_library:
        flags.append(f"-Wl,--out-implib,{directory.resolve() / system.import_library}")
    # Renaming the new files into place leaves the old ones whole for processes that run them.
    with tempfile.TemporaryDirectory(prefix=".build-", dir=directory.resolve()) as scratch:
        _compile_go(target, Path(scratch, system.kernels))
        _compile_c(target, Path(scratch, system.front), sources, flags)
        for library in (system.kernels, system.front):
            Path(scratch, library).replace(directory / library)
    shutil.copyfile(ROOT / "capi/gokern.h", directory / HEADER)


def build_extension(
    target: Target, output: Path, sources: Sequence[Path], flags: Sequence[str], libraries: Path
) -> None:
    """Make a Python extension that links to what `build` put in `libraries`, at or above it."""
    way_up = "/.." * len(output.parent.relative_to(libraries).parts)
    linking = [f"-L{libraries.resolve()}", "-lgokern"]
    linking += target.system.extension_flags.format(libraries=way_up).split()
    if target.system is MACOS:  # or it would be named by the path that it was built at
        linking.append(f"-Wl,-install_name,@rpath/{output.name}")
    output.parent.mkdir(parents=True, exist_ok=True)
    _compile_c(target, output.resolve(), sources, ["-Icapi", *flags, *linking])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} DIRECTORY")
    try:
        build(find_target(), Path(sys.argv[1]))
    except BuildError as error:
        sys.exit(str(error))
