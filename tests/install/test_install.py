"""What `make dist` builds, and the Git repository, install and work away from the checkout."""

import os
import re
import shutil
import sys
import tomllib
import zipfile

import pytest
from processes import ROOT, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
VERSION = (ROOT / "capi/VERSION").read_text().strip()
PYTHONS = re.findall(r"Python :: (3\.\d+)", " ".join(PROJECT["classifiers"]))
(OLDEST_NUMPY,) = (requirement.replace(">=", "==") for requirement in PROJECT["dependencies"])

MINUTES = 60


def built(pattern):
    found = list((ROOT / "dist").glob(pattern))
    assert len(found) == 1, f"dist/ has {len(found)} files like {pattern}: run make dist"
    return found[0]


class Environment:
    """A new Python installation, which knows nothing of the checkout."""

    def __init__(self, directory, python=None):
        self.directory, self.bin = directory, directory / "env/bin"
        if python:
            channel = ["--override-channels", "--channel", "conda-forge"]
            create = ["micromamba", "create", "--yes", *channel, f"python={python}", "pip"]
            run([*create, "--prefix", self.bin.parent], timeout=10 * MINUTES)
        else:
            run([sys.executable, "-m", "venv", self.bin.parent])
        self.path = os.environ["PATH"]

    def hide_go(self):
        directories = self.path.split(os.pathsep)
        self.path = os.pathsep.join(d for d in directories if not shutil.which("go", path=d))

    def python(self, *arguments, cwd=None):
        variables = {"PATH": f"{self.bin}{os.pathsep}{self.path}", "PYTHONPATH": ""}
        command = [self.bin / "python", *arguments]
        return run(command, cwd=cwd or self.directory, timeout=15 * MINUTES, **variables)

    def install(self, *requirements):
        self.python("-m", "pip", "install", "--no-compile", *requirements)


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_it_installs_and_runs_the_demo(source, tmp_path):
    environment = Environment(tmp_path)
    if source == "wheel":
        environment.path = ""  # neither Go nor a compiler
    requirement = {"wheel": built("*.whl"), "sdist": built("*.tar.gz"), "git": f"git+file://{ROOT}"}
    environment.install(requirement[source])

    installed = environment.python("-m", "pip", "freeze")
    assert re.findall(r"^\w+", installed, re.MULTILINE) == ["gokern", "numpy"]
    report = environment.python("-m", "gokern")
    assert f"{tmp_path}/env/lib" in report and VERSION in report

    environment.install(*EXTRAS["demo"])
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    assert "Failed: 0." in environment.python("-m", "bench.demo", "--once")


def test_the_wheel_is_self_contained(tmp_path):
    wheel = built("*.whl")
    assert re.fullmatch(rf"gokern-{VERSION}-cp311-abi3-manylinux_\w+\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    files = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    sources = {str(path.relative_to(ROOT / "python")) for path in ROOT.glob("python/**/*.py")}
    products = ["_core.abi3.so", "_core.pyi", "libgokern.so", "libgokern_go.so", "include/gokern.h"]
    data = ["py.typed", "pytensor/multiply.c"]
    assert files >= sources | {f"gokern/{name}" for name in [*products, *data]}
    assert {name.split("/")[0] for name in files} == {"gokern", f"gokern-{VERSION}.dist-info"}
    assert f"gokern-{VERSION}.dist-info/licenses/LICENSE" in files
    linkage = run(["readelf", "--dynamic", tmp_path / "gokern/_core.abi3.so"])
    assert "[$ORIGIN]" in linkage and "libpython" not in linkage


def test_the_sdist_has_no_binaries():
    names = run(["tar", "-tf", built("*.tar.gz")]).split()
    assert f"gokern-{VERSION}/go.sum" in names and not [n for n in names if n.endswith(".so")]


# These build with Go, or repeat the others on each kernel set.
NOT_OF_THE_WHEEL = "not (test_build or go-api or second_go_runtime or test_isas)"


@pytest.mark.parametrize(
    ("python", "numpy"), [(PYTHONS[0], OLDEST_NUMPY), (PYTHONS[-1], "numpy")], ids=["old", "new"]
)
def test_the_wheel_passes_the_tests(python, numpy, tmp_path):
    environment = Environment(tmp_path, python)
    environment.hide_go()
    environment.install(f"{built('*.whl')}[test]", numpy)
    run(["tar", "-xf", built("*.tar.gz")], cwd=tmp_path)
    options = ["--ignore=tests/torch", "--effort=0.2", "-q", "-k", NOT_OF_THE_WHEEL]
    said = environment.python("-m", "pytest", "tests", *options, cwd=tmp_path / f"gokern-{VERSION}")
    assert " passed" in said
