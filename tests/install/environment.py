"""What `make dist` has built, and new Python installations to try it in."""

import os
import shutil
import sys
import tomllib

from processes import ROOT, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSION = (ROOT / "capi/VERSION").read_text().strip()

MINUTES = 60


def built(pattern):
    found = list((ROOT / "dist").glob(pattern))
    assert len(found) == 1, f"dist/ has {len(found)} files like {pattern}: run make dist"
    return found[0]


def wheel(abi="abi3", machine="x86_64"):
    return built(f"*-{abi}-manylinux_*_{machine}.whl")


class Environment:
    """A new Python installation, which knows nothing of the checkout.

    It is conda-forge's if `conda` gives arguments for micromamba, and otherwise a venv.
    """

    def __init__(self, directory, *conda):
        self.directory, self.prefix = directory, directory / "env"
        if conda:
            in_turn = ["flock", shutil.which("micromamba")]  # runs share a package cache
            create = ["micromamba", "create", "--yes", "--override-channels", "-c", "conda-forge"]
            run([*in_turn, *create, "--prefix", self.prefix, *conda, "pip"], timeout=10 * MINUTES)
        else:
            run([sys.executable, "-m", "venv", self.prefix])
        self.path = os.environ["PATH"]

    def hide_go(self):
        directories = self.path.split(os.pathsep)
        self.path = os.pathsep.join(d for d in directories if not shutil.which("go", path=d))

    def python(self, *arguments, cwd=None):
        variables = {
            "PATH": f"{self.prefix}/bin{os.pathsep}{self.path}",
            "PYTHONPATH": "",
            "PYTENSOR_FLAGS": f"base_compiledir={self.directory}/pytensor-cache",
        }
        command = [self.prefix / "bin/python", *arguments]
        return run(command, cwd=cwd or self.directory, timeout=15 * MINUTES, **variables)

    def install(self, *requirements):
        self.python("-m", "pip", "install", "--no-compile", *requirements)

    def pytest(self, *arguments):
        """Run some of the sdist's tests on what is installed."""
        run(["tar", "-xf", built("*.tar.gz")], cwd=self.directory)
        source = self.directory / f"gokern-{VERSION}"
        assert " passed" in self.python("-m", "pytest", "-q", "--tb=short", *arguments, cwd=source)
