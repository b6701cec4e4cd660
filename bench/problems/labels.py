"""Counting and summing by label. Counts must equal NumPy's."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import arrays
from bench.arrays import LAYOUTS, Array, Shape
from bench.case import Case, Contender, Problem
from bench.libraries import FAISS, GOKERN, NUMPY, PYTORCH, SCIPY, SKLEARN
from bench.problems import name
from bench.problems.selection import exact_problem

_PATCH = 40

# With fewer elements to a slice, a Python loop over the slices cannot pay.
_LOOP_WORTHY = 1000

# The dtypes that torch.bincount takes.
_TORCH_LABELS = ("uint8", "int8", "int16", "int32", "int64")


def labels(rng: Generator, shape: Shape, dtype: str, classes: int, order: str) -> Array:
    """At "random", "sorted", "skewed" to one class, or in square "patches" of the last two axes."""
    coarse = list(shape)
    patched = range(len(shape))[-2:] if order == "patches" else ()
    for axis in patched:
        coarse[axis] = math.ceil(shape[axis] / _PATCH)
    drawn = rng.integers(0, classes, coarse, np.min_scalar_type(classes))
    for axis in patched:
        drawn = drawn.take(np.arange(shape[axis]) // _PATCH, axis)
    if order == "sorted":
        drawn.reshape(-1).sort()
    if order == "skewed":
        drawn *= arrays.mask(rng, shape, 20)
    return drawn.astype(dtype, copy=False)


def _name(job: str, dtype: str, shape: Shape, classes: int, order: str, *more: str | bool) -> str:
    return name("bincount", job, dtype, arrays.label(shape), f"{classes} labels", order, *more)


def counts(
    dtype: str,
    shape: Shape,
    classes: int,
    order: str = "random",
    *,
    layout: str = "C",
    given: bool = False,
    percent: float | None = None,
) -> Case:
    """One table, with a `minlength` if it is `given`, and of the `percent` that a mask keeps."""

    def make(rng: Generator) -> Problem:
        x = LAYOUTS[layout](labels(rng, shape, dtype, classes, order))
        keep = None if percent is None else arrays.mask(rng, shape, percent)
        length = f", minlength={classes}" if given else ""
        flat = "x[keep]" if keep is not None else "x" if x.ndim == 1 else "x.reshape(-1)"
        where = "" if keep is None else ", where=keep"
        contenders = [
            Contender(GOKERN, f"gk.bincount(x{length}{where})"),
            Contender(NUMPY, f"np.bincount({flat}{length})"),
        ]
        if dtype in _TORCH_LABELS:
            contenders.append(Contender(PYTORCH, f"torch.bincount({flat}{length})"))
        want = np.bincount(x.reshape(-1) if keep is None else x[keep], minlength=classes * given)
        return exact_problem({"x": x, "keep": keep}, contenders, want, x.nbytes)

    kept = percent is not None and f"where {percent:g}%"
    words = layout != "C" and layout, given and "minlength", kept
    return Case(_name("", dtype, shape, classes, order, *words), make)


def areas(
    dtype: str, shape: Shape, classes: int, order: str = "random", *, last: bool = False
) -> Case:
    """A table for each index of the first axis, or of the `last`."""
    axes = tuple(range(len(shape) - 1) if last else range(1, len(shape)))

    def make(rng: Generator) -> Problem:
        x = labels(rng, shape, dtype, classes, order)
        slices = shape[-1] if last else shape[0]
        rows = f"x.reshape(-1, {slices}).T" if last else f"x.reshape({slices}, -1)"
        cells = f"({rows} + L * np.arange({slices})[:, None]).ravel('K')"
        flat = f"np.bincount({cells}, minlength={slices} * L).reshape(-1, L)"
        contenders = [
            Contender(GOKERN, f"gk.bincount(x, minlength=L, axis={axes})"),
            Contender(NUMPY, flat, "with offsets"),
        ]
        if x.size // slices >= _LOOP_WORTHY:
            each = "{0}.stack([{0}.bincount(row, minlength=L) for row in {1}])"
            contenders.append(Contender(NUMPY, each.format("np", rows), "per slice"))
            contenders.append(Contender(PYTORCH, each.format("torch", rows), "per slice"))
        operands = {"x": x, "L": classes}
        return exact_problem(operands, contenders, eval(flat, {"np": np} | operands), x.nbytes)

    return Case(_name("", dtype, shape, classes, order, "axis=" + ",".join(map(str, axes))), make)


def confusion(
    dtype: str, shape: Shape, classes: int, order: str, *, ignoring: bool = False
) -> Case:
    """The joint table of two maps, perhaps `ignoring` the last class of the first."""

    def make(rng: Generator) -> Problem:
        a, b = (labels(rng, shape, dtype, classes, order) for _ in range(2))
        # The narrowest dtype that holds the cells is the fastest.
        wide = "int16" if classes**2 < 2**15 else "int64"
        pick = "[a != L - 1]" if ignoring else ".reshape(-1)"
        table = "{}.bincount(({} * L + b)" + pick + ", minlength=L * L).reshape(L, L)"
        where = ", where=gk.lazy(a) != L - 1" if ignoring else ""
        contenders = [
            Contender(GOKERN, f"gk.bincount((a, b), minlength=L{where})"),
            Contender(NUMPY, table.format("np", f"a.astype(np.{wide}, copy=False)")),
            Contender(PYTORCH, table.format("torch", f"a.to(torch.{wide})")),
        ]
        operands = {"a": a, "b": b, "L": classes}
        want = eval(contenders[1].code, {"np": np} | operands)
        return exact_problem(operands, contenders, want, a.nbytes + b.nbytes)

    return Case(_name("confusion", dtype, shape, classes, order, ignoring and "ignoring one"), make)


def sums(
    dtype: str, n: int, columns: int, classes: int, order: str = "random", *, layout: str = "C"
) -> Case:
    """The sums of the rows that have each int64 label. One column is a vector."""
    shape = (n, columns) if columns > 1 else (n,)

    def make(rng: Generator) -> Problem:
        x = labels(rng, (n,), "int64", classes, order)
        w = LAYOUTS[layout](arrays.values(rng, shape, dtype))
        each = "np.stack([np.bincount(x, column, L) for column in w.T], 1)"
        ones = f"np.ones({n}, np.result_type(w, np.float32))"
        added = "torch.zeros(L, *w.shape[1:], dtype=w.dtype).index_add_(0, x, w)"
        contenders = [
            Contender(GOKERN, "gk.bincount(x, w, L)"),
            Contender(NUMPY, each if columns > 1 else "np.bincount(x, w, L)"),
            Contender(SCIPY, f"csc(({ones}, x, np.arange({n + 1})), (L, {n})) @ w", "sparse"),
        ]
        if dtype in ("float32", "float64"):
            contenders.append(Contender(PYTORCH, added, "index_add_"))
        from scipy.sparse import csc_array

        operands = {"x": x, "w": w, "L": classes, "csc": csc_array}
        want = eval(contenders[1].code, {"np": np} | operands)

        def error(got: Array) -> float:
            return float(abs(got - want).max() / abs(want).max())

        return Problem(operands, contenders, error, 1e-11, x.nbytes + w.nbytes + want.nbytes)

    return Case(_name("sums", dtype, shape, classes, order, layout != "C" and layout), make)


def _k_means(gk: Any, points: Array, centres: Array, steps: int) -> Array:
    for _ in range(steps):
        nearest = gk.nearest(points, centres).indices[:, 0]
        sizes = gk.bincount(nearest, minlength=len(centres))[:, None]
        totals = gk.bincount(nearest, points, len(centres))
        centres = np.where(sizes, totals / sizes.clip(1), centres).astype(points.dtype)
    return centres


def _faiss_k_means(faiss: Any, points: Array, centres: Array, steps: int) -> Any:
    """With no sampling, so that it does the same work."""
    means = faiss.Kmeans(*centres.shape[::-1], niter=steps, max_points_per_centroid=len(points))
    means.train(points, init_centroids=centres)
    return means.centroids


def k_means(n: int, d: int, k: int, steps: int) -> Case:
    """Lloyd's steps from the first k points. Ties may lead apart, so the inertia is compared."""

    def make(rng: Generator) -> Problem:
        from sklearn.cluster import KMeans
        from sklearn.metrics import pairwise_distances_argmin_min

        x = arrays.values(rng, (n, d), "float32")
        fit = f"KMeans({k}, init=c, n_init=1, max_iter={steps}, tol=0).fit(x).cluster_centers_"
        contenders = [
            Contender(GOKERN, f"ours(gk, x, c, {steps})"),
            Contender(SKLEARN, fit),
            Contender(FAISS, f"theirs(faiss, x, c, {steps})"),
        ]
        operands: dict[str, Any] = {"x": x, "c": x[:k].copy(), "KMeans": KMeans}
        operands |= {"ours": _k_means, "theirs": _faiss_k_means}

        def inertia(centres: Array) -> float:
            return float(np.square(pairwise_distances_argmin_min(x, centres)[1], dtype=float).sum())

        want = inertia(eval(fit, dict(operands)))
        flops = 2 * steps * n * k * d
        return Problem(
            operands, contenders, lambda c: abs(inertia(c) / want - 1), 1e-4, x.nbytes, flops
        )

    return Case(f"k-means float32 {n}x{d}, {k} centres, {steps} steps", make)
