"""The C ABI with device arrays."""

import subprocess
from pathlib import Path

from standin.build import DRIVER, ROOT, build

import gokern as gk


def test_a_c_program_selects_on_a_stream(tmp_path):
    source, program = Path(__file__).with_name("client.c"), tmp_path / "client"
    includes = [f"-I{gk.get_include()}", f"-I{ROOT / 'tests/c'}"]
    libraries = [build() / DRIVER, f"-L{gk.get_library_dir()}", "-lgokern"]
    paths = f"-Wl,-rpath,{gk.get_library_dir()}:{build()}"
    command = ["cc", "-Wall", "-Wextra", "-Werror", *includes, source, *libraries, paths]
    subprocess.run([*command, "-o", program], check=True)
    subprocess.run([program], check=True, timeout=60)
