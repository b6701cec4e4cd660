"""The number of labels x their order x columns. Each loop varies one or two about a common case."""

from collections.abc import Iterator
from dataclasses import replace

from bench.arrays import LAYOUTS
from bench.case import Case, Floor
from bench.libraries import NUMPY
from bench.problems.labels import areas, confusion, counts, sums

_CLASSES = (2, 8, 21, 40, 64, 256, 1000, 10_000, 100_000, 1_000_000, 10_000_000)
_ORDERS = ("random", "sorted", "patches")
_COLUMNS = (2, 3, 4, 8, 17, 64, 256, 1000)
_LENGTHS = (10, 100, 1000, 10_000, 100_000)
_IMAGE = (2000, 2100)


def _counts() -> Iterator[Case]:
    for order in _ORDERS:
        yield from (counts("int64", _IMAGE, classes, order) for classes in _CLASSES)
        yield from (counts("uint8", _IMAGE, classes, order) for classes in _CLASSES[:6])
    for dtype in ("uint8", "int64"):
        yield from (counts(dtype, (length,), 10) for length in _LENGTHS)
        yield counts(dtype, _IMAGE, 200, "skewed")
        yield from (counts(dtype, _IMAGE, 21, percent=percent) for percent in (1, 50, 99))
    yield from (counts("int64", (length,), 1_000_000) for length in _LENGTHS)
    yield from (counts("int64", _IMAGE, classes, given=True) for classes in (21, 10_000, 1_000_000))
    for dtype, classes in (("bool", 2), ("int16", 21), ("uint16", 5000), ("int32", 100_000)):
        yield from (counts(dtype, _IMAGE, classes, order) for order in ("random", "patches"))
    yield from (counts("int32", _IMAGE, 21, layout=layout) for layout in LAYOUTS if layout != "C")


def _slices() -> Iterator[Case]:
    for dtype in ("uint8", "int64"):
        for width in (3, 16, 100, 5000):
            yield areas(dtype, (2**21 // width, width), 10)
            yield areas(dtype, (2**21 // width, width), 10, last=True)
        yield areas(dtype, (5, 2**19), 10, last=True)
    yield areas("int64", (1000, 100), 10_000)


def _joint() -> Iterator[Case]:
    for dtype, classes in (
        ("uint8", 2),
        ("uint8", 21),
        ("uint8", 150),
        ("int64", 21),
        ("int64", 1000),
    ):
        yield from (confusion(dtype, _IMAGE, classes, order) for order in ("random", "patches"))
    yield from (confusion("uint8", _IMAGE, 21, order, ignoring=True) for order in _ORDERS)
    yield confusion("int64", (100,), 10, "random")


def _sums() -> Iterator[Case]:
    for order in _ORDERS:
        yield from (sums("float64", 2**22, 1, classes, order) for classes in _CLASSES[::2])
    for columns in _COLUMNS:
        for classes, order in ((2, "random"), (256, "random"), (256, "sorted"), (20_000, "random")):
            yield sums("float32", 2**23 // columns, columns, classes, order)
    yield from (sums("float64", length, columns, 10) for length in _LENGTHS for columns in (1, 3))
    for dtype in ("uint8", "int64", "float16", "float64"):
        yield from (sums(dtype, 2**22 // columns, columns, 256) for columns in (1, 3, 64))
    yield from (sums("float32", 2**22 // d, d, 256, layout="fortran") for d in (3, 64, 1000))


def cases() -> Iterator[Case]:
    for family in (_counts, _slices, _joint, _sums):
        yield from (replace(case, floors=[Floor(1, NUMPY)]) for case in family())
