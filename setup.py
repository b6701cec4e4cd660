"""Build the extensions and, beside them, the libraries. capi/front/recipe.py does the compiling."""

import sys
import sysconfig
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).resolve().parent / "capi" / "front"))
import recipe

try:
    TARGET = recipe.find_target()
except recipe.BuildError as error:
    sys.exit(str(error))

# Free-threaded Python has no stable ABI before 3.15, so it gets a wheel of its own.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")


class BuildWithLibraries(build_ext):
    """Builds the libraries first, and has them travel wherever the extensions do.

    Python's own compiler is not used. Its flags may name tools and paths that this machine lacks,
    and on Windows it is Microsoft's, which Go cannot work with.
    """

    def build_extensions(self) -> None:
        try:
            recipe.build(TARGET, self._staging())
            for ext in self.extensions:
                output = Path(self.get_ext_fullpath(ext.name))
                sources = [Path(source) for source in ext.sources]
                flags = [*ext.extra_compile_args, *self._python_flags()]
                recipe.build_extension(TARGET, output, sources, flags, self._staging())
        except recipe.BuildError as error:
            sys.exit(str(error))

    def get_ext_filename(self, fullname: str) -> str:
        if TARGET.goos == "windows" and STABLE_ABI:  # even where Linux builds it
            return f"{Path(*fullname.split('.'))}.pyd"
        return super().get_ext_filename(fullname)

    def copy_extensions_to_source(self) -> None:
        for staged, in_place in self.get_output_mapping().items():
            Path(in_place).parent.mkdir(exist_ok=True)
            Path(in_place).unlink(missing_ok=True)  # a running process keeps the old file
            self.copy_file(staged, in_place)

    def get_output_mapping(self) -> dict[str, str]:
        mapping = super().get_output_mapping()
        if self.inplace:
            for name in TARGET.system.products:
                mapping[str(self._staging() / name)] = f"python/gokern/{name}"
        return mapping

    def _python_flags(self) -> list[str]:
        flags = [f"-I{directory}" for directory in (numpy.get_include(), *self.include_dirs)]
        if STABLE_ABI:
            flags += ["-DPy_LIMITED_API=0x030B0000"]
        else:  # before core.h can ask for the stable ABI
            flags += ["-DPy_GIL_DISABLED=1", "-include", "Python.h"]
        if TARGET.goos == "windows":  # where a DLL must say which file its imports come from
            library = "python3" if STABLE_ABI else f"python3{sys.version_info.minor}t"
            flags += [f"-L{Path(sys.base_exec_prefix, 'libs')}", f"-l{library}"]
        return flags

    def _staging(self) -> Path:
        return Path(self.build_lib, "gokern")


def extension(name: str, directory: str, *flags: str) -> Extension:
    sources = sorted(source.as_posix() for source in Path(directory).glob("*.c"))
    return Extension(name, sources, py_limited_api=STABLE_ABI, extra_compile_args=list(flags))


EXTENSIONS = [extension("gokern._core", "python/gokern/ext")]
if TARGET.goos == "linux":  # it throws PyTorch's C++ exceptions, through libstdc++'s ABI
    EXTENSIONS += [extension("gokern.torch._native", "python/gokern/torch/native", "-fexceptions")]

WHEEL_OPTIONS = {"py_limited_api": "cp311"} if STABLE_ABI else {}
if TARGET.goos == "darwin":  # Python's own tag may claim both CPUs, or an older release
    WHEEL_OPTIONS["plat_name"] = f"macosx_{recipe.OLDEST_MACOS}_{TARGET.apple_cpu}"

setup(
    ext_modules=EXTENSIONS,
    cmdclass={"build_ext": BuildWithLibraries},
    options={"bdist_wheel": WHEEL_OPTIONS},
)
