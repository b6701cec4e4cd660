"""NumPy's LAPACK, for large and complex matrices, with the kernels' rules for failures."""

import cmath
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from gokern._operations.checks import result_shape
from gokern._types import Array, Shape

# NumPy cannot be interrupted, so it gets about this many multiplications at a time.
_PIECE = 1 << 28


def run(name: str, arrays: list[Array], upper: bool) -> Any:
    """Return what the function `name` of numpy.linalg gives for square matrices."""
    a, b = arrays[0], arrays[-1]
    if b.ndim <= a.ndim == 2 or a.size * b.size * 8 <= _PIECE:
        try:  # it is one piece, so what follows is needed only to explain a failure
            return _call(name, upper, *arrays)
        except ValueError:
            pass
    function, own = functools.partial(_call, name, upper), a.shape[:-2]
    if name == "solve":
        batch = result_shape(name, a=a, b=b)[: -min(b.ndim, 2)]
        arrays = [_stretched(a, batch), b if b.ndim == 1 else _stretched(b, batch)]

    def failed(index: Shape, matrices: list[Array], error: LinAlgError) -> Any:
        a, *rest = matrices
        if _is_spoilt(name, upper, a):
            return _as_nan(function(np.eye(len(a), dtype=a.dtype), *rest))
        pairs = zip(index[len(index) - len(own) :], own, strict=True)
        place = str([i % n for i, n in pairs]) if own else ""
        raise LinAlgError(f"{name}: {error}: a{place}") from None

    return _in_pieces(function, arrays, (), failed)


def _call(name: str, upper: bool, *arrays: Array) -> Any:
    function = getattr(np.linalg, name)
    if name not in ("eigh", "eigvalsh"):
        return function(*arrays, upper=True) if upper else function(*arrays)
    a = np.asarray(arrays[0])
    # LAPACK can make finite nonsense of a NaN. The sum of squares rules one out in a single pass.
    if not cmath.isfinite(np.vdot(a, a)) and _is_spoilt(name, upper, a):
        raise LinAlgError
    return function(arrays[0], "U" if upper else "L")


def _is_spoilt(name: str, upper: bool, a: Array) -> bool:
    """Whether a NaN is read, or for eigenvalues an infinity."""
    bad = ~np.isfinite(a) if name in ("eigh", "eigvalsh") else np.isnan(a)
    if not np.count_nonzero(bad):
        return False
    return name in ("solve", "inv") or bool((np.triu(bad) if upper else np.tril(bad)).any())


def _stretched(matrices: Array, batch: Shape) -> Array:
    shape = batch + matrices.shape[-2:]
    return matrices if matrices.shape == shape else np.broadcast_to(matrices, shape, subok=True)


def _as_nan(result: Any) -> Any:
    return tuple(map(_as_nan, result)) if isinstance(result, tuple) else result * np.nan


def _in_pieces(
    function: Callable[..., Any],
    arrays: list[Array],
    index: Shape,
    failed: Callable[..., Any],
    start: int = 0,
) -> Any:
    """Compute the batch at `index`, whose first axis begins at `start`. Split it if it fails."""
    a = arrays[0]
    pieces = -(-_cost(arrays) // _PIECE)
    if a.ndim == 2 or pieces <= 1:
        try:
            return function(*arrays)
        except LinAlgError as error:
            if a.ndim == 2:
                return failed(index, arrays, error)

    def part(key: int | slice) -> list[Array]:
        return [x if x.ndim == 1 else x[key] for x in arrays]

    if len(a) == 1:
        return _joined(np.stack, [_in_pieces(function, part(0), (*index, start), failed)])
    step = -(-len(a) // max(pieces, 2))
    parts = [
        _in_pieces(function, part(slice(i, i + step)), index, failed, start + i)
        for i in range(0, len(a), step)
    ]
    return _joined(np.concatenate, parts)


def _cost(arrays: list[Array]) -> int:
    """About the multiplications, if the arrays have one batch. A small matrix has overheads too."""
    return int(arrays[0].size * (arrays[-1].shape[-1] + arrays[0].shape[-1] + 30))


def _joined(join: Callable[[Any], Array], parts: list[Any]) -> Any:
    if isinstance(parts[0], tuple):
        return tuple(map(join, zip(*parts, strict=True)))
    return join(parts)
