"""dtype x layout x density x size. Each loop varies one or two of them about a common case."""

from collections.abc import Iterator

from bench.arrays import LAYOUTS, Shape
from bench.case import Case
from bench.problems.selection import boolean_mask, boolean_scatter, count_nonzero, nonzero

_DTYPES = (
    *("bool", "uint8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)
_ITEMS = ("uint8", "int16", "float32", "float64", "complex128")  # 1 to 16 bytes
_LENGTHS = (10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000)
_PERCENTS = (0, 0.1, 1, 10, 50, 90, 99, 100)
_BLOB_PERCENTS = (5, 30, 80)
_VIEWS = [layout for layout in LAYOUTS if layout != "C"]

_LINE: Shape = (2**20,)
_IMAGE: Shape = (1000, 1100)
_VOLUME: Shape = (60, 130, 140)


def _short_rows(*widths: int) -> list[Shape]:
    return [(2**20 // width, width) for width in widths]


def _views(*dtypes: str) -> Iterator[tuple[str, str]]:
    """Each dtype in each layout that makes a difference to it."""
    for dtype in dtypes:
        for layout in _VIEWS:
            if dtype not in ("bool", "uint8") or layout not in ("byteswapped", "unaligned"):
                yield dtype, layout


def _counts() -> Iterator[Case]:
    for dtype in _DTYPES:
        yield count_nonzero(dtype, _IMAGE)
        yield count_nonzero(dtype, _IMAGE, axis=0)
    for dtype in ("bool", "float64"):
        yield from (count_nonzero(dtype, (length,)) for length in _LENGTHS)
    yield count_nonzero("uint8", (2**28,))
    yield count_nonzero("float32", (2**26,))
    yield from (count_nonzero("float32", _IMAGE, percent) for percent in (0, 100))
    for axis in (0, 1):
        yield count_nonzero("float64", (4, 5), axis=axis)
        yield count_nonzero("bool", (100, 100), axis=axis)
    for dtype in ("bool", "float32"):
        for axes in (0, 1, 2, (0, 1), (0, 2), (1, 2)):
            yield count_nonzero(dtype, _VOLUME, axis=axes)
        yield from (count_nonzero(dtype, s, axis=1) for s in _short_rows(2, 3, 4, 5, 8, 17, 64))
        yield from (count_nonzero(dtype, s, axis=0) for s in _short_rows(2, 3, 8, 17))
        yield count_nonzero(dtype, (3, 2**18), axis=0)
    yield count_nonzero("uint8", (8, 240, 320, 3), axis=(1, 2))
    yield count_nonzero("bool", (16, 480, 640), 30, axis=(1, 2), blobs=True)
    for dtype, layout in _views("bool", "float32"):
        yield count_nonzero(dtype, _VOLUME, layout=layout)
        yield count_nonzero(dtype, _VOLUME, axis=1 if dtype == "bool" else 2, layout=layout)


def _indices() -> Iterator[Case]:
    yield from (nonzero(dtype, _LINE, 20) for dtype in _DTYPES)
    for dtype in ("bool", "float64"):
        yield from (nonzero(dtype, (length,)) for length in _LENGTHS)
    yield nonzero("bool", (2**27,), 0.1)
    for shape in (_LINE, _IMAGE):
        yield from (nonzero("bool", shape, percent) for percent in _PERCENTS)
    for shape in (_IMAGE, _VOLUME):
        yield from (nonzero("bool", shape, percent, blobs=True) for percent in _BLOB_PERCENTS)
    for shape in (*_short_rows(2, 3, 8, 17), (300, 400, 3), (8, 16, 56, 56), (6,) * 7, (4, 5)):
        yield from (nonzero("bool", shape, percent) for percent in (2, 50))
    for dtype, layout in _views("bool", "float32"):
        yield nonzero(dtype, _VOLUME, 10, layout=layout)
    for function in ("argwhere", "flatnonzero"):
        for shape in ((4, 5), _IMAGE, _VOLUME, (2**18, 3)):
            yield from (nonzero("bool", shape, percent, function=function) for percent in (2, 50))


def _masks() -> Iterator[Case]:
    for dtype in _ITEMS:
        yield from (boolean_mask(dtype, _LINE, percent) for percent in (1, 50, 99))
        yield boolean_mask(dtype, _IMAGE, axes=(1,))
    yield from (boolean_mask("float32", _LINE, percent) for percent in (0, 0.1, 10, 90, 100))
    yield from (boolean_mask("float32", (length,)) for length in _LENGTHS)
    yield boolean_mask("S7", (2**18,))
    for dtype in ("uint8", "float32", "float64"):
        yield from (boolean_mask(dtype, shape) for shape in _short_rows(2, 3, 5, 8, 25, 128))
    for percent in (10, 50, 100):
        yield boolean_mask("float32", (32, 2**18), percent)  # megabyte rows
    for percent in _BLOB_PERCENTS:
        yield boolean_mask("float32", _IMAGE, percent, axes=(0, 1), blobs=True)
        yield boolean_mask("uint8", (720, 1280, 3), percent, axes=(0, 1), blobs=True)
    for axes in ((0,), (1,), (2,), (0, 1), (1, 2), (0, 1, 2)):
        yield boolean_mask("float32", _VOLUME, axes=axes)
    yield from (boolean_mask("float32", shape, axes=(1,)) for shape in _short_rows(4, 8, 32))
    yield from (boolean_mask("float64", (10, 8), axes=(axis,)) for axis in (0, 1))
    for layout in _VIEWS:
        for axes in ((0,), (1,), (0, 1)):
            yield boolean_mask("float32", _IMAGE, axes=axes, layout=layout)
    yield boolean_mask("float32", (2**18, 3), layout="fortran")
    for mask_dtype in ("uint8", "int64", "float32"):
        yield boolean_mask("float32", _LINE, mask_dtype=mask_dtype)


def _scatters() -> Iterator[Case]:
    yield from (boolean_scatter(dtype, _LINE) for dtype in _ITEMS)
    yield from (boolean_scatter("float32", _LINE, percent) for percent in (0, 1, 10, 99, 100))
    yield from (boolean_scatter("float32", (length,)) for length in _LENGTHS[::2])
    yield from (boolean_scatter("float32", shape) for shape in _short_rows(3, 8, 128))
    yield boolean_scatter("float32", (32, 2**18))
    yield from (boolean_scatter("float32", _VOLUME, axes=axes) for axes in ((1,), (2,), (1, 2)))
    for blobs in (False, True):
        yield boolean_scatter("uint8", (720, 1280, 3), 30, axes=(0, 1), blobs=blobs)
        yield boolean_scatter("float32", _IMAGE, 30, axes=(0, 1), blobs=blobs)


def cases() -> Iterator[Case]:
    for family in (_counts, _indices, _masks, _scatters):
        yield from family()


def huge_cases() -> Iterator[Case]:
    yield count_nonzero("bool", (10**9,))
    yield count_nonzero("float32", (10**9,))
    yield count_nonzero("uint8", (1000, 1000, 1000), axis=(1, 2))
    yield nonzero("bool", (10**9,), 1)
    yield boolean_mask("uint8", (10**9,), 10)
    yield boolean_scatter("uint8", (10**9,), 10)
