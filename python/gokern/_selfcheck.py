"""The checks of ``python -m gokern``: each operation against plain NumPy, on one device."""

import importlib
import pickle
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.testing import assert_allclose

import gokern as gk
from gokern._types import Array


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
            yield from _searches(*(rng.integers(0, 30, (i, d)).astype(dtype) for i in (m, n)))
        # The first is one run of points, the second gets a tree, and the third a lazy scan.
        for n, d, k in ((7, 3, 7), (2001, 3, 300), (301, 133, 20)):
            points = rng.integers(0, 30, (n, d)).astype(dtype)
            yield Case(gk.farthest_points, (points,), {"k": k}, _farthest(points, k), cuda=False)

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


def _searches(queries: Array, points: Array) -> Iterator[Case]:
    """Searches of small integers, whose squared distances are exact and often tie."""
    squares = ((queries[:, None] - points) ** 2).sum(-1)
    order = squares.argsort(kind="stable")
    squares.sort()
    radius = float(np.median(squares[:, 2]))
    inside = squares <= radius
    counts = inside.sum(-1)
    found = squares[inside], order[inside], np.insert(counts.cumsum(), 0, 0)
    best = np.where(inside, squares, np.inf)[:, :3], np.where(inside, order, -1)[:, :3]
    arrays, options = (queries, points), {"radius": radius, "metric": "sqeuclidean"}

    def search_index(queries: Array, points: Array, radius: float, metric: str) -> Any:
        index = gk.Index(points[:-2], metric)
        index.remove(index.add(np.concatenate([points[-2:], queries]))[2:])
        index = pickle.loads(pickle.dumps(index))
        return (*index.nearest(queries, 3, radius=radius), *index.within(queries, radius))

    search_index.__name__ = "Index"
    yield Case(gk.nearest, arrays, options | {"k": 3}, best, cuda=False)
    yield Case(gk.within, arrays, options, found, cuda=False)
    yield Case(gk.count_within, arrays, options, counts, cuda=False)
    yield Case(search_index, arrays, options, (*best, *found), cuda=False)

    odd = np.arange(len(points)) % 2 == 1
    want = (inside & odd[order]).sum(-1)
    yield Case(gk.count_within, arrays, options | {"where": odd}, want, cuda=False)
    gaps = abs(queries[:, None] - points)
    want = (np.minimum(gaps, 30 - gaps).sum(-1) <= 9).sum(-1)
    yield Case(gk.count_within, arrays, {"radius": 9, "p": 1, "box": 30}, want, cuda=False)
    places = np.array([0, 0.1]) * points[:40, :1]  # along the equator
    want = abs(places[:, 1:] - places[:, 1])[np.triu_indices(len(places), 1)]
    yield Case(gk.pdist, (places,), {"metric": "haversine"}, want, 1e-12, cuda=False)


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
        found = failures.setdefault(case.function.__name__, [])
        try:
            verify(case, device)
        except Exception as error:
            arrays = ", ".join(f"{a.dtype}{list(a.shape)}" for a in case.arrays)
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            found.append(f"{arrays} {case.options}: {reason:.300}")
    for name, found in failures.items():
        print(f"  {name:17}" + (f"FAILED {len(found)}, first on {found[0]}" if found else "ok"))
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
