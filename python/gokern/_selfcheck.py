"""The checks of ``python -m gokern``: each operation against plain NumPy, on one device."""

import functools
import importlib
import pickle
import reprlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.testing import assert_allclose

import gokern as gk
from gokern._types import Array

_SIDE = 30  # of the grid that the searches' points lie on


class Device(NamedTuple):
    """How arrays get to where they are computed, and back."""

    put: Callable[[Array], Any]
    get: Callable[[Any], Array]
    cuda: bool = True


class Case(NamedTuple):
    function: Callable[..., Any]
    arrays: tuple[Array, ...]
    options: dict[str, Any]
    want: Any
    tolerance: float = 0
    cuda: bool = True  # whether a GPU has the operation
    feature: str = ""  # the line of the report that it counts for, if not its function's


def condition(a: Any, b: Any) -> Any:
    return gk.flatnonzero((gk.lazy(a) < b) ^ (gk.lazy(a) == 1))


def cases() -> Iterator[Case]:
    """Sizes with ragged edges, the larger of which reach the widest kernels and all threads."""
    rng = np.random.default_rng(0)

    def draw(dtype: str, *shape: int) -> Array:
        return rng.integers(0, 3, shape).astype(dtype)  # small, so that products are exact

    for dtype in ("bool", "int16", "float32", "float64"):
        for shape in ((5, 3), (701, 517)):
            a, mask = draw(dtype, *shape), draw("bool", *shape)
            for axis in (None, 0, 1):
                yield Case(gk.count_nonzero, (a,), {"axis": axis}, np.count_nonzero(a, axis))
            yield Case(gk.nonzero, (a,), {}, np.nonzero(a))
            yield Case(gk.argwhere, (a,), {}, np.argwhere(a))
            yield Case(gk.flatnonzero, (a,), {}, np.flatnonzero(a))
            yield Case(gk.boolean_mask, (a, mask), {}, a[mask])
            yield Case(gk.boolean_mask, (a, mask[:, 0]), {}, a[mask[:, 0]])
            yield Case(gk.boolean_scatter, (a[mask], mask), {}, a * mask)
            b = draw(dtype, *shape)
            yield Case(condition, (a, b), {}, np.flatnonzero((a < b) ^ (a == 1)))

    # Runs, few classes and many each have kernels of their own.
    for dtype, classes, run in (("uint8", 21, 1), ("int16", 21, 40), ("int64", 3000, 1)):
        labels = rng.integers(0, classes, 200_003 // run).repeat(run).astype(dtype)
        weights = draw("float32", len(labels), 7)
        sums = np.stack([np.bincount(labels, column) for column in weights.T], 1)
        yield Case(gk.bincount, (labels,), {}, np.bincount(labels), cuda=False)
        yield Case(gk.bincount, (labels, weights), {}, sums, cuda=False)
        kept = weights[:, 0] > 0
        want = np.bincount(labels[kept])
        yield Case(gk.bincount, (labels,), {"where": kept}, want, cuda=False, feature="where=")

    for dtype, tolerance in (("float32", 1e-5), ("float64", 1e-12)):
        for m, n, d in ((5, 7, 3), (70, 301, 133)):
            x, y = (rng.normal(1000, 1, (rows, d)).astype(dtype) for rows in (m, n))
            for p in (1, 2, 3):
                want = np.linalg.norm(x[:, None].astype(float) - y, p, axis=-1)
                yield Case(gk.cdist, (x, y), {"p": p}, want, tolerance)
            yield Case(gk.cdist, (x, y), {"metric": "dot"}, -(x.astype(float) @ y.T), tolerance)
            want = np.linalg.norm(x[:, None].astype(float) - x, axis=-1)[np.triu_indices(m, 1)]
            yield Case(gk.pdist, (x,), {}, want, tolerance, cuda=False)
            # Points along a line, and queries off their midpoints so that there are no ties.
            y = (rng.permutation(n)[:, None] + np.zeros(d)).astype(dtype)
            x = y[:m] + np.array(0.25, dtype)
            want = np.linalg.norm(x[:, None].astype(float) - y, axis=-1)
            order = want.argsort()[:, :3]
            yield Case(gk.nearest, (x, y), {"k": 3}, (np.sort(want)[:, :3], order), tolerance)
        # The first is measured pair by pair, the second gets a tree, and the third a lower bound.
        for m, n, d in ((5, 7, 3), (301, 2001, 2), (70, 301, 133)):
            queries, points = (rng.integers(0, _SIDE, (i, d)).astype(dtype) for i in (m, n))
            yield from _grid_searches(queries, points)
        # The first is one run of points, the second gets a tree, and the third a lazy scan.
        for n, d, k in ((7, 3, 7), (2001, 3, 300), (301, 133, 20)):
            points = rng.integers(0, _SIDE, (n, d)).astype(dtype)
            yield Case(gk.farthest_points, (points,), {"k": k}, _farthest(points, k), cuda=False)

    for m, n in ((5, 7), (70, 2001)):
        yield from _places(*(rng.uniform(-1, 1, (i, 2)) * (np.pi / 2, np.pi) for i in (m, n)))
        yield from _bits(draw("bool", m, 128), draw("bool", n, 128))

    for dtype in ("int32", "float16", "float32", "float64", "complex64"):
        for batch, m, k, n in ((999, 4, 4, 4), (3, 70, 133, 67), (2, 301, 133, 1)):
            a, b = draw(dtype, batch, m, k), draw(dtype, batch, k, n)
            yield Case(gk.batched_matmul, (a, b), {}, a @ b)

    for dtype, tolerance in (("float32", 1e-4), ("float64", 1e-12)):
        for batch, n in ((1, 2), (1001, 3), (77, 9)):
            yield from _matrices(rng.uniform(1, 1.1, (batch, n, n)).astype(dtype), tolerance)


def _matrices(noise: Array, tolerance: float) -> Iterator[Case]:
    """Matrices whose results have no element near zero, and rows that need pivoting."""
    n = noise.shape[-1]
    a = noise + noise.mT + np.diag(np.arange(n, 2 * n, dtype=noise.dtype) * 9)

    def eigh(a: Array) -> Any:
        values, vectors = gk.linalg.eigh(a)
        return vectors * values[:, None] @ vectors.mT

    yield Case(eigh, (a,), {}, a, 10 * tolerance, cuda=False)
    for name in ("cholesky", "eigvalsh", "inv", "det", "slogdet", "solve"):
        first = a if name in ("cholesky", "eigvalsh") else a[:, ::-1]
        arrays = (first, noise) if name == "solve" else (first,)
        want = getattr(np.linalg, name)(*arrays)
        yield Case(getattr(gk.linalg, name), arrays, {}, want, tolerance, cuda=False)


def _grid_searches(queries: Array, points: Array) -> Iterator[Case]:
    """Searches of small integers, whose distances are exact and often tie."""
    gaps = abs(queries[:, None] - points)
    squares = (gaps**2).sum(-1)
    yield from _searches(queries, points, squares, {"metric": "sqeuclidean"})

    odd = np.arange(len(points)) % 2 == 1
    options = {"metric": "sqeuclidean", "where": odd}
    yield from _searches(queries, points, np.where(odd, squares, np.inf), options, "where=")

    def wrapped(a: Array, b: Array) -> Any:
        gaps = abs(a[:, None] - b)
        return np.minimum(gaps, _SIDE - gaps).sum(-1)

    yield from _distances(queries, points, wrapped, {"p": 1, "box": _SIDE}, "box=")


def _places(queries: Array, points: Array) -> Iterator[Case]:
    def angles(a: Array, b: Array) -> Any:
        north, east = np.moveaxis(np.sin((a[:, None] - b) / 2) ** 2, -1, 0)
        return 2 * np.arcsin(np.sqrt(north + np.cos(a[:, :1]) * np.cos(b[:, 0]) * east))

    yield from _distances(queries, points, angles, {"metric": "haversine"}, "haversine", 1e-9)


def _bits(queries: Array, points: Array) -> Iterator[Case]:
    def unequal(a: Array, b: Array) -> Any:
        return np.bitwise_count(a[:, None] ^ b).mean(-1) / 8

    queries, points = np.packbits(queries, 1), np.packbits(points, 1)
    yield from _distances(
        queries, points, unequal, {"metric": "hamming", "packed": True}, "packed="
    )


def _distances(
    queries: Array,
    points: Array,
    measure: Callable[[Array, Array], Array],
    options: dict[str, Any],
    feature: str,
    tolerance: float = 0,
) -> Iterator[Case]:
    """Everything that measures, with the options under which it should agree with `measure`."""
    case = functools.partial(Case, tolerance=tolerance, cuda=False, feature=feature)
    matrix = measure(queries, points)
    yield case(gk.cdist, (queries, points), options, matrix)
    condensed = measure(queries, queries)[np.triu_indices(len(queries), 1)]
    yield case(gk.pdist, (queries,), options, condensed)
    yield from _searches(queries, points, matrix, options, feature, tolerance)


def _searches(
    queries: Array,
    points: Array,
    matrix: Array,
    options: dict[str, Any],
    feature: str = "",
    tolerance: float = 0,
) -> Iterator[Case]:
    """Each search, alone and of an index, against the matrix of all the distances."""
    order = matrix.argsort(kind="stable")
    ranked = np.sort(matrix)
    # Exact distances lie on the radius, which is inclusive. Rounded ones must not.
    radius = float(np.median(ranked[:, 2])) * (1 + tolerance)
    inside = ranked <= radius
    counts = inside.sum(-1)
    found = ranked[inside], order[inside], np.insert(counts.cumsum(), 0, 0)
    best = np.where(inside, ranked, np.inf)[:, :3], np.where(inside, order, -1)[:, :3]

    case = functools.partial(Case, arrays=(queries, points), tolerance=tolerance, cuda=False)
    options = options | {"radius": radius}
    yield case(gk.nearest, options=options | {"k": 3}, want=best, feature=feature)
    yield case(gk.within, options=options, want=found, feature=feature)
    yield case(gk.count_within, options=options, want=counts, feature=feature)
    for name, make in _INDEXES.items():
        search = functools.partial(_search_index, make)
        yield case(search, options=options, want=(*best, *found, counts), feature=feature or name)


def _search_index(
    make: Callable[..., gk.Index],
    queries: Array,
    points: Array,
    radius: float,
    where: Array | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    index = make(points, **options)
    if where is not None:
        where = np.resize(where, index.next_id)
    return (
        *index.nearest(queries, 3, radius=radius, where=where),
        *index.within(queries, radius, where=where),
        index.count_within(queries, radius, where=where),
    )


def _changed(points: Array, **options: Any) -> gk.Index:
    """An index that has gained the last two points, and gained and lost copies of others."""
    index = gk.Index(points[:-2], **options)
    index.remove(index.add(np.concatenate([points[-2:], points[:50]]))[2:])
    return index


def _stored(points: Array, **options: Any) -> gk.Index:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "index")
        pickle.loads(pickle.dumps(_changed(points, **options))).save(path)
        return gk.Index.load(path)


_INDEXES: dict[str, Callable[..., gk.Index]] = {
    "Index": gk.Index,
    "Index.add, remove": _changed,
    "Index.save, load": _stored,
}


def _farthest(points: Array, k: int) -> list[int]:
    chosen, least = [0], np.full(len(points), np.inf)
    while len(chosen) < k:
        least = np.minimum(least, ((points - points[chosen[-1]]) ** 2).sum(-1))
        least[chosen[-1]] = -1
        chosen.append(int(least.argmax()))
    return chosen


def verify(case: Case, device: Device) -> None:
    result = case.function(*map(device.put, case.arrays), **case.options)
    parts = (result, case.want) if isinstance(result, tuple) else ([result], [case.want])
    for got, want in zip(*parts, strict=True):
        assert_allclose(device.get(got), want, rtol=case.tolerance)


def run(device: Device) -> bool:
    """Print a verdict on each operation, and return whether all are right."""
    failures: dict[str, list[str]] = {}
    for case in cases():
        if device.cuda and not case.cuda:
            continue
        found = failures.setdefault(case.feature or case.function.__name__, [])
        try:
            verify(case, device)
        except Exception as error:
            arrays = ", ".join(f"{a.dtype}{list(a.shape)}" for a in case.arrays)
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            options = reprlib.repr(case.options)  # short, even with a filter among them
            found.append(f"{arrays} {options}: {reason:.300}")
    for name, found in failures.items():
        print(f"  {name:19}" + (f"FAILED {len(found)}, first on {found[0]}" if found else "ok"))
    return not any(failures.values())


def main(library_name: str, index: int) -> bool:
    library = importlib.import_module(library_name)
    if library_name == "numpy":
        return run(Device(np.asarray, np.asarray, cuda=False))
    if library_name == "cupy":
        with library.cuda.Device(index):
            return run(Device(library.asarray, lambda array: array.get()))
    if not library.cuda.is_available():
        print("  not checked: this PyTorch cannot use CUDA")
        return True
    return run(Device(lambda a: library.tensor(a).cuda(index), lambda t: t.cpu().numpy()))


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1], int(sys.argv[2])) else 1)
