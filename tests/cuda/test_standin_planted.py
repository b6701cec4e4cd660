"""The stand-in catches bugs that are planted in a copy of the real source."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from standin import child
from standin.build import KERNELS, ROOT, build, link_driver

import gokern as gk

PROBE = """
    import gokern._libraries.cupy

    def check(function, *arrays):
        for _ in range(6):  # each launch takes its threads in another order
            got, want = function(*map(cupy.asarray, arrays)).get(), function(*arrays)
            assert np.array_equal(got, want), "a wrong result"

    rng = np.random.default_rng(0)
    x = rng.integers(0, 9, (70, 40)).astype("f4")
    check(gk.flatnonzero, rng.random(50_001) < 0.5)
    check(gk.flatnonzero, rng.random(50_001) < 0.05)
    check(lambda x: gk.cdist(x, x, p=1), x)
    check(gk.count_nonzero, x.ravel()[1:])
    check(lambda x, y: gk.nearest(x, y, 300, p=1).indices, x[:2, :2], x.reshape(-1, 2))

    def gradient(x, weights):
        library = gk._libraries.cupy.CuPy(cupy) if isinstance(x, cupy.ndarray) else None
        return gk._core.run("cdist_gradient", library, XA=x, XB=x, weights=weights,
                            distances=None, p=1)

    check(gradient, x, x @ x.T)
"""

WRONG = "a wrong result|illegal address"


def without_barrier(file, comment):
    barrier = f"__syncthreads(); // {comment}"
    return file, barrier, f"if (!PLANTED) {barrier}", WRONG


# A file, a piece of it, its replacement, and what the run must then say.
BUGS = {
    "no barrier after the warps' sums": without_barrier("common.cuh", "the sums are written"),
    "no barrier after the list": without_barrier("select.cu", "the list is written"),
    "no barrier after loading a panel": without_barrier("tile.cuh", "the panels are written"),
    "no barrier before loading one": without_barrier("tile.cuh", "the last panels have been read"),
    "no barrier after the weights": without_barrier("gradient.cu", "the weights are written"),
    "no barrier within a sort": without_barrier("rank.cu", "the last exchanges are written"),
    "no barrier after a sort": without_barrier("rank.cu", "the pool is sorted"),
    "a barrier that one warp skips": (
        "select.cu",
        "__syncthreads(); // the list is written",
        "if (!PLANTED || warp() > 0) __syncthreads(); // the list is written",
        "the warps of a block wait at different places",
    ),
    "a write past the end": (
        "tile.cuh",
        "if (r < rows)",
        "if (r < rows + PLANTED)",
        "illegal address",
    ),
    "a read past the end": (
        "tile.cuh",
        "rows.count - i + STEP",
        "rows.count + PLANTED - i + STEP",
        "illegal address",
    ),
    "a misaligned load": (
        "count.cu",
        "(u64)p % W ? n",
        "PLANTED ? 0 : (u64)p % W ? n",
        "misaligned address",
    ),
    "a total that is never written": (
        "count.cu",
        "if (lane() == 0) atomicAdd",
        "if (lane() == 32 * PLANTED) atomicAdd",
        WRONG,
    ),
}


def plant(path, piece, replacement):
    text = path.read_text()
    assert text.count(piece) == 1, f"{path.name} must hold {piece!r} once"
    path.write_text(text.replace(piece, replacement))


@pytest.fixture(scope="module")
def buggy(tmp_path_factory):
    """A stand-in with every bug compiled in. The variable BUG switches one on."""
    directory = tmp_path_factory.mktemp("buggy")
    kernels = shutil.copytree(KERNELS, directory / "kernels")
    for number, (file, piece, replacement, _) in enumerate(BUGS.values()):
        plant(kernels / file, piece, replacement.replace("PLANTED", f"(bug == {number})"))
    switch = 'const int bug = atoi(getenv("BUG"));\n'
    link_driver(directory, build() / "driver.o", kernels, "-O0", prelude=switch)
    return directory


def test_the_probe_passes_with_no_bug(buggy):
    child.succeed(PROBE, libraries=buggy, blas=False, BUG="-1")


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_in_a_kernel_is_caught(buggy, name):
    done = child.run(PROBE, libraries=buggy, blas=False, BUG=str(list(BUGS).index(name)))
    assert done.returncode != 0
    assert any(words in done.stderr for words in BUGS[name][-1].split("|")), done.stderr


def test_a_missing_synchronisation_is_caught(tmp_path):
    for name in ("capi", "internal", "pkg"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("go.mod", "go.sum"):
        shutil.copy(ROOT / name, tmp_path)
    package = shutil.copytree(Path(gk.__file__).parent, tmp_path / "gokern")
    plant(tmp_path / "pkg/cuda/driver.c", "if (!status) status = cuStreamSynchronize(stream);", "")
    subprocess.run([sys.executable, tmp_path / "capi/front/recipe.py", package], check=True)

    script = "print(gk.flatnonzero(cupy.asarray(np.ones(5))).shape, flush=True); os._exit(0)"
    assert child.succeed(script) == "(5,)\n"
    assert child.succeed(script, first_path=tmp_path) == "(0,)\n"
