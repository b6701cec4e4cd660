"""Solving, inverting and factorising small real matrices on the CPU.

An operator with derivatives has one result, so `slogdet` and `eigh` pack their two.
"""

from typing import Any, ClassVar

import numpy as np
import torch

from gokern._core import run
from gokern.torch._operators.operator import Differentiable, Mapped, Needs, Operator, batch_first
from gokern.torch._operators.products import product
from gokern.torch._operators.route import LIBRARY, Tensor


def compute(name: str, *tensors: Tensor) -> Any:
    """Run a kernel, and fail as torch.linalg does."""
    try:
        return run(name, LIBRARY, *tensors)
    except np.linalg.LinAlgError as error:
        raise torch.linalg.LinAlgError(f"linalg.{error}") from None


def _times(first: Tensor, *others: Tensor) -> Tensor:
    for other in others:
        first = product(first, other, None, first.dtype)
    return first


def _inner(x: Tensor, y: Tensor) -> Tensor:
    return (x * y).sum((-2, -1))


def _identity_like(a: Tensor) -> Tensor:
    return torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)


class OfMatrices(Operator):
    """The rules that are alike for all functions of each matrix alone."""

    function: ClassVar[str]  # its name among the kernels, and in torch.linalg

    def kernel(self, a: Tensor) -> Tensor:
        return compute(self.function, a)

    def fake(self, a: Tensor) -> Tensor:
        return a.new_empty(a.shape)

    def decomposed(self, a: Tensor) -> Tensor:
        return getattr(torch.linalg, self.function)(a)

    def vmap(self, info: Any, mapped: Mapped, a: Tensor) -> Any:
        return self(*batch_first((a,), mapped)), 0

    def keep(self, needs: Needs, result: Tensor, a: Tensor) -> Any:
        return (result,)


class Solve(Differentiable):
    schema = "linalg_solve(Tensor a, Tensor b) -> Tensor"  # b is matrices

    def kernel(self, a: Tensor, b: Tensor) -> Tensor:
        return compute("solve", a, b)

    def fake(self, a: Tensor, b: Tensor) -> Tensor:
        return a.new_empty((*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]))

    def decomposed(self, a: Tensor, b: Tensor) -> Tensor:
        return torch.linalg.solve(a, b[(None,) * (a.ndim - b.ndim)])  # never taken for vectors

    def vmap(self, info: Any, mapped: Mapped, a: Tensor, b: Tensor) -> Any:
        return self(*batch_first((a, b), mapped)), 0

    def keep(self, needs: Needs, result: Tensor, a: Tensor, b: Tensor) -> Any:
        return a, result if needs[0] else None, b.shape

    def backward(self, needs: Needs, grad: Tensor, a: Tensor, x: Tensor, b_shape: Any) -> Any:
        grad_b = self(a.mT, grad)
        grad_a = -_times(grad_b, x.mT).sum_to_size(a.shape) if needs[0] else None
        return grad_a, grad_b.sum_to_size(b_shape) if needs[1] else None

    def jvp(self, tangents: Any, a: Tensor, x: Tensor, b_shape: Any) -> Tensor:
        da, db = tangents
        if da is None:
            return self(a, db)
        return self(a, -_times(da, x) if db is None else db - _times(da, x))


class Inverse(OfMatrices, Differentiable):
    schema, function = "linalg_inv(Tensor a) -> Tensor", "inv"

    def backward(self, needs: Needs, grad: Tensor, inverse: Tensor) -> Any:
        return (-_times(inverse.mT, grad, inverse.mT),)

    def jvp(self, tangents: Any, inverse: Tensor) -> Tensor:
        return -_times(inverse, tangents[0], inverse)


class LenientInverse(Inverse):
    """For derivatives, in which a singular matrix gets infinities or NaN rather than an error."""

    schema = "linalg_lenient_inv(Tensor a) -> Tensor"

    def kernel(self, a: Tensor) -> Tensor:
        try:
            return compute("inv", a)
        except torch.linalg.LinAlgError:
            singular = (compute("slogdet", a)[0] == 0)[..., None, None]
            inverse = compute("inv", torch.where(singular, _identity_like(a), a))
            return inverse.masked_fill_(singular, torch.nan)

    def decomposed(self, a: Tensor) -> Tensor:
        return torch.linalg.inv_ex(a).inverse


class Cofactors(OfMatrices, Differentiable):
    """The gradient of the determinant, which a singular matrix has too."""

    schema = "linalg_cofactors(Tensor a) -> Tensor"

    def kernel(self, a: Tensor) -> Tensor:
        dets = compute("det", a)[..., None, None]
        result = lenient_inverse.kernel(a.mT).mul_(dets)
        if result.sum().isfinite() and dets.all():
            return result
        finite = a.isfinite().all((-2, -1))
        lost = finite & ~(result.isfinite() & (dets != 0)).all((-2, -1))
        result[lost] = self.decomposed(a[lost])
        return result

    def decomposed(self, a: Tensor) -> Tensor:
        u, sizes, vh = torch.linalg.svd(a)
        others = torch.where(_identity_like(a) == 1, 1, sizes[..., None]).prod(-2, keepdim=True)
        return torch.linalg.det(u @ vh).sign()[..., None, None] * (u * others) @ vh

    def keep(self, needs: Needs, result: Tensor, a: Tensor) -> Any:
        return a, result

    def backward(self, needs: Needs, grad: Tensor, a: Tensor, result: Tensor) -> Any:
        return (self.jvp((grad,), a, result),)  # a Hessian is symmetric

    def jvp(self, tangents: Any, a: Tensor, result: Tensor) -> Tensor:
        da, inverse = tangents[0], lenient_inverse(a.mT)
        return _inner(inverse, da)[..., None, None] * result - _times(result, da.mT, inverse)


class Determinant(OfMatrices, Differentiable):
    schema, function = "linalg_det(Tensor a) -> Tensor", "det"

    def fake(self, a: Tensor) -> Tensor:
        return a.new_empty(a.shape[:-2])

    def keep(self, needs: Needs, result: Tensor, a: Tensor) -> Any:
        return (a,)

    def backward(self, needs: Needs, grad: Tensor, a: Tensor) -> Any:
        return (grad[..., None, None] * cofactors(a),)

    def jvp(self, tangents: Any, a: Tensor) -> Tensor:
        return _inner(cofactors(a), tangents[0])


class LogDeterminant(Determinant):
    """Gives (..., 2): the sign, and the logarithm."""

    schema = "linalg_slogdet(Tensor a) -> Tensor"

    def kernel(self, a: Tensor) -> Tensor:
        return torch.stack(compute("slogdet", a), -1)

    def fake(self, a: Tensor) -> Tensor:
        return a.new_empty((*a.shape[:-2], 2))

    def decomposed(self, a: Tensor) -> Tensor:
        return torch.stack(torch.linalg.slogdet(a), -1)

    def backward(self, needs: Needs, grad: Tensor, a: Tensor) -> Any:
        return (grad[..., 1, None, None] * lenient_inverse(a.mT),)

    def jvp(self, tangents: Any, a: Tensor) -> Tensor:
        change = _inner(lenient_inverse(a.mT), tangents[0])
        return torch.stack((torch.zeros_like(change), change), -1)


class Cholesky(OfMatrices, Differentiable):
    """Its derivatives, like those of Eigen, are for symmetric changes, as PyTorch's are."""

    schema, function = "linalg_cholesky(Tensor a) -> Tensor", "cholesky"

    def backward(self, needs: Needs, grad: Tensor, factor: Tensor) -> Any:
        lower = _times(factor.mT, grad).tril()
        middle = (lower + lower.tril(-1).mT) / 2
        return (solve(factor.mT, solve(factor.mT, middle).mT),)

    def jvp(self, tangents: Any, factor: Tensor) -> Tensor:
        middle = solve(factor, solve(factor, tangents[0]).mT).mT
        return _times(factor, (middle.tril() + middle.tril(-1)) / 2)


class Eigen(OfMatrices, Differentiable):
    """Gives (..., 1 + n, n): a row of eigenvalues, above the eigenvectors."""

    schema = "linalg_eigh(Tensor a) -> Tensor"

    def kernel(self, a: Tensor) -> Tensor:
        return _packed(*compute("eigh", a))

    def fake(self, a: Tensor) -> Tensor:
        return a.new_empty((*a.shape[:-2], 1 + a.shape[-1], a.shape[-1]))

    def decomposed(self, a: Tensor) -> Tensor:
        return _packed(*torch.linalg.eigh(a))

    def backward(self, needs: Needs, grad: Tensor, result: Tensor) -> Any:
        (values, vectors), (grad_values, grad_vectors) = unpacked(result), unpacked(grad)
        turn = _times(vectors.mT, grad_vectors)
        middle = _over_gaps((turn - turn.mT) / 2, values) + grad_values.diag_embed()
        return (_times(vectors, middle, vectors.mT),)

    def jvp(self, tangents: Any, result: Tensor) -> Tensor:
        values, vectors = unpacked(result)
        middle = _times(vectors.mT, tangents[0], vectors)
        return _packed(middle.diagonal(0, -2, -1), _times(vectors, _over_gaps(middle, values)))


def _packed(values: Tensor, vectors: Tensor) -> Tensor:
    return torch.cat((values.unsqueeze(-2), vectors), -2).contiguous()


def unpacked(result: Tensor) -> tuple[Tensor, Tensor]:
    return result[..., 0, :], result[..., 1:, :]


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """Divide by the differences of the eigenvalues. The diagonal, and any other 0/0, give 0."""
    gaps = values.unsqueeze(-2) - values.unsqueeze(-1)
    unused = (_identity_like(x) == 1) | ((gaps == 0) & (x == 0))
    return x.masked_fill(unused, 0) / gaps.masked_fill(unused, 1)


class Eigenvalues(OfMatrices):
    """For calls that need no derivative, which would take the eigenvectors."""

    schema, function = "linalg_eigvalsh(Tensor a) -> Tensor", "eigvalsh"

    def fake(self, a: Tensor) -> Tensor:
        return a.new_empty(a.shape[:-1])


solve, inverse, lenient_inverse = Solve(), Inverse(), LenientInverse()
cofactors, determinant, log_determinant = Cofactors(), Determinant(), LogDeterminant()
cholesky, eigen, eigenvalues = Cholesky(), Eigen(), Eigenvalues()
