"""Sampling clouds of points."""

from gokern.torch._functions.arguments import as_tensor, one_fx_node
from gokern.torch._operators.route import Tensor
from gokern.torch._operators.sampling import farthest


@one_fx_node
def farthest_points(points: Tensor, k: int, *, start: int = 0) -> Tensor:
    """`gokern.farthest_points`, for points that may need a gradient, in a model that compiles.

    Examples
    --------
    >>> farthest_points(torch.tensor([[0.0], [1.0], [9.0], [5.0]], requires_grad=True), 3)
    tensor([0, 2, 3])
    """
    points = as_tensor(points)
    if points.ndim < 2:
        shape = tuple(points.shape)
        raise ValueError(f"farthest_points: points is {shape}, but needs at least 2 dimensions")
    return farthest(points.detach(), k, start)
