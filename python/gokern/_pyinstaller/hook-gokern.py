"""What PyInstaller cannot learn from gokern's import statements."""

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs

# libgokern opens libgokern_go from its own directory.
binaries = collect_dynamic_libs("gokern")

# gokern.get_include() names the header, and gokern.pytensor reads the other two.
datas = collect_data_files(
    "gokern", include_py_files=True, includes=["include/*.h", "pytensor/*.c", "pytensor/_numba.py"]
)
