"""Distances between points, and the nearest ones."""

from typing import Any, Final

import torch

from gokern._types import Neighbors
from gokern.torch._functions.arguments import as_dtype, as_number, as_tensor, autocast, one_fx_node
from gokern.torch._functions.selection import read_mask
from gokern.torch._operators.distances import distances
from gokern.torch._operators.neighbors import remeasure, search
from gokern.torch._operators.operator import with_derivative
from gokern.torch._operators.pairs import pairs
from gokern.torch._operators.route import (
    DECOMPOSED,
    NO_KERNEL,
    ORDINARY_TYPES,
    Tensor,
    may_need_derivatives,
    route,
)
from gokern.torch._private import native_cdist

# PyTorch's values of `compute_mode`, and the numbers that its operator has for them.
DEFAULT_MODE: Final = "use_mm_for_euclid_dist_if_necessary"
BY_PRODUCT, DIRECT = 1, 2
_MODES = {
    DEFAULT_MODE: None,
    "use_mm_for_euclid_dist": BY_PRODUCT,
    "donot_use_mm_for_euclid_dist": DIRECT,
}


def read_mode(compute_mode: str) -> int | None:
    if compute_mode not in _MODES:
        raise ValueError(f"{compute_mode} is not a valid value for compute_mode")
    return _MODES[compute_mode]


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = DEFAULT_MODE) -> Tensor:
    """Return the p-norm distance of every row of `x1` to every row of `x2`.

    As `torch.cdist`, but accurate far from the origin, and for half precision too. The kernels
    are so in every `compute_mode`. Where they cannot run, as in an export,
    "use_mm_for_euclid_dist" asks for a matrix product, which is faster but loses small distances.

    Examples
    --------
    >>> cdist(torch.full((26, 1), 70000.0), torch.tensor([[70003.0]]))[0]
    tensor([3.])
    """
    mode = read_mode(compute_mode)
    if isinstance(x1, torch.Tensor) and isinstance(x2, torch.Tensor):
        result = attempt_cdist(x1, x2, p, mode)
        if result is not None:
            return result
        if mode is None and x1.dtype in (torch.float32, torch.float64):  # which it has a loop for
            mode, compute_mode = DIRECT, "donot_use_mm_for_euclid_dist"
    if type(x1) is type(x2) is torch.Tensor:
        return native_cdist(x1, x2, p, mode)
    # Subclasses and torch.fx know the public function, and not the operator behind it.
    return torch.cdist(x1, x2, p, compute_mode)


def attempt_cdist(x1: Tensor, x2: Tensor, p: float, mode: int | None) -> Tensor:
    """The result of ``aten::cdist``, or None if it is for PyTorch to compute or to refuse."""
    x, y = autocast(x1, torch.float32), autocast(x2, torch.float32)
    dtype = x.dtype
    if dtype != y.dtype or not dtype.is_floating_point or x.ndim < 2 or y.ndim < 2 or not p >= 0:
        return None
    try:
        if mode == BY_PRODUCT and route(x, y) == DECOMPOSED:
            result = distances.decomposed(x, y, float(p), by_product=True)
        else:
            result = distances.attempt(x, y, float(p))
    except ValueError:
        return None
    return result if result is None or result.dtype == dtype else result.to(dtype)


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """Return the p-norm distance of every pair of rows of `input`, as `torch.pdist` does.

    Examples
    --------
    >>> pdist(torch.tensor([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]]))
    tensor([ 5., 10.,  5.])
    """
    result = None
    is_ours = type(input) in ORDINARY_TYPES and input.is_cpu and input.is_floating_point()
    if is_ours and input.ndim == 2 and p >= 0:
        result = pairs.attempt(input, float(p))
    return torch.pdist(input, p) if result is None else result.to(input.dtype)


@one_fx_node
def nearest(
    queries: Tensor | None,
    points: Tensor,
    k: int = 1,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    dtype: Any = None,
    radius: float | None = None,
    packed: bool = False,
    where: Any = None,
    compute_mode: str = DEFAULT_MODE,
) -> Neighbors[Tensor]:
    """Find the `k` nearest points to each query: `gokern.nearest`, with differentiable distances.

    The gradient touches the chosen pairs alone. A metric that only counts has none, nor has a
    place that `radius` or `where` leaves empty. `compute_mode` is that of `cdist`.

    Examples
    --------
    >>> points = torch.tensor([[3.0, 4.0], [9.0, 9.0]], requires_grad=True)
    >>> nearest(torch.zeros(1, 2), points).distances.sum().backward()
    >>> points.grad
    tensor([[0.6000, 0.8000],
            [0.0000, 0.0000]])
    """
    if not isinstance(metric, str):
        raise TypeError(f"nearest: metric must be a name, not {type(metric).__name__}")
    dtype, by_product = as_dtype(dtype), read_mode(compute_mode) == BY_PRODUCT
    if dtype is not None and dtype not in (torch.float32, torch.float64):
        raise TypeError(f"nearest: dtype is {dtype}, but must be float32 or float64")
    points, radius, exclude_self = as_tensor(points), as_number(radius), queries is None
    queries = points if exclude_self else as_tensor(queries)
    single = queries.ndim == 1 and not exclude_self
    if single:
        queries = queries[None]
    if where is None:
        way = route(queries, points)
    else:
        where = read_mask(where, points)
        way = route(queries, points, where)
    args = queries, points, where, k, metric, p, dtype, radius, exclude_self, bool(packed)
    if way in (DECOMPOSED, NO_KERNEL):
        lengths, indices = search.decomposed(*args, by_product=by_product)
    else:
        lengths, indices = getattr(search, way)(*args)
    if may_need_derivatives(way, queries, points):
        padded = radius is not None or where is not None
        surrogate = remeasure(queries, points, indices, metric, p, dtype, padded)
        if surrogate is not None:
            lengths = with_derivative(lengths, surrogate)
    if single:
        lengths, indices = lengths.squeeze(-2), indices.squeeze(-2)
    return Neighbors(lengths, indices)
