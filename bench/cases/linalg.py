"""Small matrices: the jobs, and a sweep by side, batch, right-hand sides and layout."""

from collections.abc import Iterator
from dataclasses import replace

from bench.case import Case, Floor
from bench.libraries import NUMPY, PYKDTREE
from bench.problems.linalg import kalman, matrices, normals

JOBS = [
    replace(case, floors=[floor])
    for case, floor in (
        (matrices("solve", "float64", 100_000, 4), Floor(12)),
        (matrices("solve", "float64", 20_000, 8), Floor(5)),
        (matrices("inv", "float32", 200_000, 3), Floor(20)),
        (matrices("cholesky", "float64", 50_000, 6), Floor(5)),
        (matrices("eigh", "float32", 200_000, 3), Floor(50)),
        (normals(200_000, 16), Floor(5, PYKDTREE)),
        (kalman(100_000), Floor(3, NUMPY)),
    )
]

_FUNCTIONS = ("solve", "inv", "det", "slogdet", "cholesky", "eigh", "eigvalsh")
_FLOATS = ("float32", "float64")

# Both sides of each limit, beyond which NumPy computes.
_SIDES = (1, 2, 3, 4, 6, 8, 12, 13, 16, 24, 32, 33)


def _cases() -> Iterator[Case]:
    for function in _FUNCTIONS:
        for n in _SIDES:
            yield from (matrices(function, d, 200_000 // n**2 // 2, n) for d in _FLOATS)
            yield matrices(function, "float64", 1, n)
        yield from (matrices(function, "float32", batch, 4) for batch in (3, 30, 1000, 1_000_000))
        yield from (matrices(function, "complex128", batch, 3) for batch in (1, 1000))
        for layout in ("transposed", "cropped", "fortran", "byteswapped"):
            yield matrices(function, "float32", 20_000, 4, layout=layout)
    for dtype in _FLOATS:
        for n in (3, 8, 32):
            for batch, k in ((1, 5), (1, 100), (1, 50_000), (8, 500), (500, 4), (500, 100)):
                yield matrices("solve", dtype, batch, n, k=k)
            yield from (matrices("solve", dtype, 5000, n, k=k, shared=True) for k in (1, 4))


def sweep() -> Iterator[Case]:
    return (replace(case, floors=[Floor(0.9, NUMPY)]) for case in _cases())
