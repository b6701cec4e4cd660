"""Gather what a machine with a GPU needs: ``python tests/cuda/kit/pack.py WHEEL FOLDER``."""

import shutil
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]


def pack(wheel, folder):
    folder.mkdir(parents=True)
    for tree in ("tests", "bench"):
        shutil.copytree(ROOT / tree, folder / tree, ignore=shutil.ignore_patterns("__pycache__"))
    for file in (wheel, ROOT / "pyproject.toml", HERE / "run.py"):
        shutil.copy(file, folder)


if __name__ == "__main__":
    pack(*map(Path, sys.argv[1:]))
