"""Build the extensions and, beside them, the libraries of capi/front/recipe.py."""

import sys
import sysconfig
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).resolve().parent / "capi" / "front"))
import recipe

# Free-threaded Python has no stable ABI before 3.15, so it gets a wheel of its own.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")


class BuildWithLibraries(build_ext):
    """Builds the libraries first, and has them travel wherever the extensions do."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.force = True  # dates say nothing of changed flags or NumPy headers

    def build_extensions(self) -> None:
        try:
            recipe.build(self._staging())
        except recipe.BuildError as error:
            sys.exit(str(error))
        # Python's own compiler and flags may name tools and paths that this machine lacks.
        compiler = recipe.find_compiler()
        self.compiler.set_executables(
            compiler_so=[*compiler, *recipe.compile_flags()],
            linker_so=[*compiler, *recipe.link_flags()],
        )
        for ext in self.extensions:
            ext.library_dirs = [str(self._staging())]
        super().build_extensions()

    def copy_extensions_to_source(self) -> None:
        for staged, in_place in self.get_output_mapping().items():
            Path(in_place).parent.mkdir(exist_ok=True)
            Path(in_place).unlink(missing_ok=True)  # a running process keeps the old file
            self.copy_file(staged, in_place)

    def get_output_mapping(self) -> dict[str, str]:
        mapping = super().get_output_mapping()
        if self.inplace:
            for name in recipe.PRODUCTS:
                mapping[str(self._staging() / name)] = f"python/gokern/{name}"
        return mapping

    def _staging(self) -> Path:
        return Path(self.build_lib, "gokern")


try:
    recipe.check_platform()
except recipe.BuildError as error:
    sys.exit(str(error))


def extension(name: str, directory: str, libraries_at: str, *flags: str) -> Extension:
    if not STABLE_ABI:
        flags += ("-include", "Python.h")  # before core.h can ask for the stable ABI
    return Extension(
        name,
        sources=sorted(str(source) for source in Path(directory).glob("*.c")),
        include_dirs=["capi", numpy.get_include()],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
        libraries=["gokern"],
        extra_compile_args=["-fvisibility=hidden", *flags],
        extra_link_args=[f"-Wl,-rpath,{libraries_at}", "-Wl,--as-needed", "-ldl"],
    )


setup(
    ext_modules=[
        extension("gokern._core", "python/gokern/ext", "$ORIGIN"),
        # PyTorch's C++ exceptions pass through this one.
        extension(
            "gokern.torch._native", "python/gokern/torch/native", "$ORIGIN/..", "-fexceptions"
        ),
    ],
    cmdclass={"build_ext": BuildWithLibraries},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
