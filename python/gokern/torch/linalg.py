"""Drop-ins for seven functions of `torch.linalg`, fast for batches of small matrices.

The kernels take float32 and float64 on the CPU. Other calls, and those with `out`, are PyTorch's.
"""

from typing import Any

import torch

from gokern._operations.matrices import MAX_ELIMINATED, MAX_JACOBI
from gokern.torch._operators import matrices
from gokern.torch._operators.route import (
    DECOMPOSED,
    KERNEL,
    NO_KERNEL,
    ORDINARY_TYPES,
    Tensor,
    may_need_derivatives,
    route,
)

__all__ = ["cholesky", "det", "eigh", "eigvalsh", "inv", "slogdet", "solve"]


def _route(largest: int, out: Any, a: Tensor, *others: Tensor) -> str | None:
    """Return the route of a call, or None if it is for PyTorch to compute or to refuse."""
    for x in (a, *others):
        if type(x) not in ORDINARY_TYPES or not x.is_cpu or x.dtype != a.dtype:
            return None
    if out is not None or a.dtype not in (torch.float32, torch.float64):
        return None
    way = route(a, *others)
    if way in (NO_KERNEL, DECOMPOSED) or a.ndim < 2:
        return None
    return way if 0 < a.shape[-1] <= largest and a.shape[-1] == a.shape[-2] else None


def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Tensor | None = None) -> Tensor:
    """Find the X for which ``A @ X``, or else ``X @ A``, is `B`, as `torch.linalg.solve` does.

    Examples
    --------
    >>> solve(torch.tensor([[[2.0, 0.0], [0.0, 4.0]]]), torch.tensor([[2.0, 8.0]]))
    tensor([[1., 2.]])
    """
    if way := _route(MAX_ELIMINATED, out, A, B):
        vectors = B.ndim == 1 or (B.ndim == A.ndim - 1 and B.shape == A.shape[:-1])
        b = B.unsqueeze(-1) if vectors else B
        if left and _fits(A, b):
            x = getattr(matrices.solve, way)(A, b)
            return x.squeeze(-1) if vectors else x
        if not left and not vectors and b.ndim > 1 and _fits(A, b.mT):
            return getattr(matrices.solve, way)(A.mT, b.mT).mT
    return torch.linalg.solve(A, B, left=left, out=out)


def _fits(a: Tensor, b: Tensor) -> bool:
    if b.ndim < 2 or b.shape[-2] != a.shape[-1]:
        return False
    pairs = zip(a.shape[-3::-1], b.shape[-3::-1], strict=False)
    return all(m == n or m == 1 or n == 1 for m, n in pairs)


def inv(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Invert matrices, as `torch.linalg.inv` does.

    Examples
    --------
    >>> inv(torch.tensor([[[4.0]], [[0.5]]])).flatten()
    tensor([0.2500, 2.0000])
    """
    way = _route(MAX_ELIMINATED, out, A)
    return getattr(matrices.inverse, way)(A) if way else torch.linalg.inv(A, out=out)


def det(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return determinants, as `torch.linalg.det` does.

    Examples
    --------
    >>> det(torch.tensor([[0.0, 2.0], [3.0, 1.0]]))
    tensor(-6.)
    """
    way = _route(MAX_ELIMINATED, out, A)
    return getattr(matrices.determinant, way)(A) if way else torch.linalg.det(A, out=out)


def slogdet(A: Tensor, *, out: Any = None) -> Any:
    """Return the signs and the logarithms of determinants, as `torch.linalg.slogdet` does.

    Examples
    --------
    >>> slogdet(torch.tensor([[0.0, 1.0], [1.0, 0.0]])).sign
    tensor(-1.)
    """
    way = _route(MAX_ELIMINATED, out, A)
    if not way:
        return torch.linalg.slogdet(A, out=out)
    if way == KERNEL:
        return torch.return_types.linalg_slogdet(matrices.compute("slogdet", A))
    both = getattr(matrices.log_determinant, way)(A)
    return torch.return_types.linalg_slogdet((both[..., 0].clone(), both[..., 1].clone()))


def cholesky(input: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """Factorise positive definite matrices, as `torch.linalg.cholesky` does.

    Examples
    --------
    >>> cholesky(torch.tensor([[4.0, 2.0], [2.0, 10.0]]))
    tensor([[2., 0.],
            [1., 3.]])
    """
    way = _route(MAX_ELIMINATED, out, input)
    if not way:
        return torch.linalg.cholesky(input, upper=upper, out=out)
    factor = getattr(matrices.cholesky, way)
    return factor(input.mT).mT if upper else factor(input)


def eigh(input: Tensor, UPLO: str = "L", *, out: Any = None) -> Any:
    """Diagonalise symmetric matrices, as `torch.linalg.eigh` does, but for the vectors' signs.

    Examples
    --------
    >>> eigh(torch.tensor([[2.0, 1.0], [1.0, 2.0]])).eigenvalues
    tensor([1., 3.])
    """
    way = _route(MAX_JACOBI, out, input)
    if not way or UPLO not in ("L", "U"):
        return torch.linalg.eigh(input, UPLO, out=out)
    a = input.mT if UPLO == "U" else input
    if way == KERNEL:
        return torch.return_types.linalg_eigh(matrices.compute("eigh", a))
    values, vectors = matrices.unpacked(getattr(matrices.eigen, way)(a))
    return torch.return_types.linalg_eigh((values.contiguous(), vectors.contiguous()))


def eigvalsh(input: Tensor, UPLO: str = "L", *, out: Tensor | None = None) -> Tensor:
    """Return the eigenvalues of symmetric matrices, as `torch.linalg.eigvalsh` does.

    Examples
    --------
    >>> eigvalsh(torch.tensor([[2.0, 1.0], [1.0, 2.0]]))
    tensor([1., 3.])
    """
    way = _route(MAX_JACOBI, out, input)
    if not way or UPLO not in ("L", "U"):
        return torch.linalg.eigvalsh(input, UPLO, out=out)
    if may_need_derivatives(way, input):
        return eigh(input, UPLO).eigenvalues
    return getattr(matrices.eigenvalues, way)(input.mT if UPLO == "U" else input)
