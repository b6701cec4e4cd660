"""Products by size, layout, dtype and shape."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bench.arrays import Shape
from bench.case import Case
from bench.problems.matmul import product, stacks

# Powers of two, the primes beside them, and multiples of common tiles.
_SIZES = (
    *(1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 16, 17, 20, 23, 24, 31, 32, 37, 48),
    *(61, 64, 67, 96, 127, 128, 131, 192, 251, 256, 257, 384, 509, 512),
)
_FEW_SIZES = (3, 4, 8, 17, 32, 67, 128, 257, 512)

_FLOATS = ("float32", "float64")
_OTHER_DTYPES = (
    *("complex64", "complex128", "float16", "bfloat16", "bool"),
    *("int8", "uint8", "int16", "int32", "uint32", "int64"),
)

_TRANSPOSITIONS = (("C", "transposed"), ("transposed", "C"), ("transposed", "transposed"))

# Stacks of this many multiply-adds keep the threads busy, and NumPy's plain loops bearable.
_BLAS_TERMS = 1 << 26
_LOOP_TERMS = 1 << 23

_SHAPES: dict[str, list[tuple[Shape, Shape]]] = {
    "tiny": [
        ((50_000, m, k), (50_000, k, n))
        for m, k, n in ((5, 7, 3), (2, 3, 4), (3, 4, 4), (6, 6, 2), (2, 6, 6), (7, 2, 9))
    ],
    "dot": [
        *(((2**21 // k, 1, k), (2**21 // k, k, 1)) for k in (3, 16, 128, 4096)),
        *(((k,), (k,)) for k in (100, 2**21)),
    ],
    "matvec": [
        *(((2**21 // n**2, n, n), (2**21 // n**2, n, 1)) for n in (3, 4, 16, 67, 256)),
        *(((m, k), (k,)) for m, k in ((2048, 2048), (8, 250_000))),
        *(((500_000, k), (k,)) for k in (2, 3, 4)),
    ],
    "vecmat": [
        *(((2**21 // n**2, 1, n), (2**21 // n**2, n, n)) for n in (4, 16, 67, 256)),
        ((2048,), (2048, 2048)),
        *(((500_000,), (500_000, n)) for n in (2, 3, 4)),
    ],
    "outer": [((b, n, 1), (b, 1, n)) for b, n in ((100_000, 3), (1000, 32), (1, 1500))],
    "tall": [((m, k), (k, n)) for m, k, n in ((500_000, 3, 3), (50_000, 32, 8), (4096, 512, 5))],
    "wide": [((m, k), (k, n)) for m, k, n in ((3, 3, 500_000), (8, 32, 50_000), (5, 512, 4096))],
    "long-k": [((n, k), (k, n)) for n, k in ((3, 500_000), (16, 100_000), (96, 20_000))],
    "short-k": [((1024, k), (k, 1024)) for k in (4, 24)],
    "shared": [
        ((100_000, 4, 4), (4, 4)),
        ((4, 4), (100_000, 4, 4)),
        ((3, 3), (100_000, 3, 1)),
        ((512, 20, 128), (128, 128)),
        ((64, 64), (256, 64, 49)),
        ((256, 32, 1, 64), (32, 64, 64)),
        ((40, 1, 16, 16), (50, 16, 16)),
    ],
}


def _square(kind: str, dtype: str, size: int, terms: int = _BLAS_TERMS, **options: Any) -> Case:
    """A stack of about so many multiply-adds, unless that would make it very large."""
    batch = max(1, min(terms // size**3, 2**20 // size**2, 100_000))
    return stacks(dtype, batch, size, size, size, kind, **options)


def _sizes() -> Iterator[Case]:
    for dtype in _FLOATS:
        for size in _SIZES:
            yield replace(_square("square", dtype, size), point=(dtype, size))
        for size in (2, 4, 16, 32, 64, 100, 200, 1024):
            yield product("single", dtype, (size, size), (size, size))


def _layouts() -> Iterator[Case]:
    for layouts in _TRANSPOSITIONS:
        for size in _FEW_SIZES:
            case = _square("layout", "float32", size, layouts=layouts)
            yield replace(case, point=("float32, a {}, b {}".format(*layouts), size))
        yield from (_square("layout", "float64", size, layouts=layouts) for size in (3, 17, 128))
    for layout in ("cropped", "reversed", "stepped", "fortran"):
        for size in (4, 32, 200):
            yield _square("layout", "float32", size, _LOOP_TERMS, layouts=(layout, layout))
    a_transposed, b_transposed = ("transposed", "C"), ("C", "transposed")
    yield product("matvec", "float32", (2048, 2048), (2048,), layouts=a_transposed)
    yield product("vecmat", "float32", (256, 1, 64), (256, 64, 512), layouts=b_transposed)
    yield product("long-k", "float32", (16, 100_000), (100_000, 16), layouts=a_transposed)
    yield product("long-k", "float32", (16, 100_000), (100_000, 16), layouts=b_transposed)
    yield product("shared", "float32", (512, 20, 128), (128, 128), layouts=b_transposed)


def _dtypes() -> Iterator[Case]:
    for dtype in _OTHER_DTYPES:
        yield from (_square("dtype", dtype, size, _LOOP_TERMS) for size in (3, 16, 67, 256))
        yield product("matvec", dtype, (1024, 1024), (1024,))
    for dtype in ("complex64", "complex128"):
        yield _square("dtype", dtype, 512)
    for size in (4, 128):
        for dtype in ("int8", "uint8", "int16", "bool"):
            yield _square("widened", dtype, size, _LOOP_TERMS, widen="int32")
        for a, b in (("float32", "float64"), ("int8", "float32"), ("float32", "complex64")):
            yield _square("mixed", a, size, _LOOP_TERMS, b_dtype=b)


def cases() -> Iterator[Case]:
    yield from _sizes()
    yield from _layouts()
    yield from _dtypes()
    for kind, shapes in _SHAPES.items():
        yield from (product(kind, dtype, a, b) for a, b in shapes for dtype in _FLOATS)
