"""Build the extension and, beside it, the libraries of capi/front/recipe.py."""

import sys
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).resolve().parent / "capi" / "front"))
import recipe


class BuildWithLibraries(build_ext):
    """Builds the libraries first, and has them travel wherever the extension does."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.force = True  # dates say nothing of changed flags or NumPy headers

    def build_extension(self, ext: Extension) -> None:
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
        ext.library_dirs = [str(self._staging())]
        super().build_extension(ext)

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

setup(
    ext_modules=[
        Extension(
            "gokern._core",
            sources=sorted(str(source) for source in Path("python/gokern/ext").glob("*.c")),
            include_dirs=["capi", numpy.get_include()],
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
            libraries=["gokern"],
            extra_compile_args=["-fvisibility=hidden"],
            extra_link_args=["-Wl,-rpath,$ORIGIN"],
        )
    ],
    cmdclass={"build_ext": BuildWithLibraries},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
