"""The matrix product, with and without an addend, as primitives."""

import contextlib
import itertools
import math
from typing import Any

import torch

from gokern._core import run
from gokern.torch._primitive import Differentiable, Mapped, Needs, batch_first, gradient_for
from gokern.torch._route import LIBRARY, Tensor, is_at_most


class Product(Differentiable):
    schema = "product(Tensor a, Tensor b, ScalarType dtype) -> Tensor"

    def kernel(self, a: Tensor, b: Tensor, dtype: Any) -> Tensor:
        if a.dtype is dtype is b.dtype:
            return run("batched_matmul", LIBRARY, a, b)
        return run("batched_matmul", LIBRARY, a, b, dtype=dtype)

    def fake(self, a: Tensor, b: Tensor, dtype: Any) -> Tensor:
        return a.new_empty(torch.matmul(a.bool().float(), b.bool().float()).shape, dtype=dtype)

    def standard(self, a: Tensor, b: Tensor, dtype: Any) -> Tensor:
        if dtype == torch.bool:
            return torch.matmul(a.float(), b.float()) != 0
        return torch.matmul(a.to(dtype), b.to(dtype))

    def vmap(self, info: Any, mapped: Mapped, a: Tensor, b: Tensor, dtype: Any) -> Any:
        a, b = (x if i is None else x.movedim(i, 0) for x, i in zip((a, b), mapped, strict=False))
        mapped = [None if dim is None else 0 for dim in mapped[:2]]
        row, column = a.ndim - (mapped[0] == 0) == 1, b.ndim - (mapped[1] == 0) == 1
        matrices = a.unsqueeze(-2) if row else a, b.unsqueeze(-1) if column else b
        result = self(*batch_first(matrices, mapped), dtype)
        result = result.squeeze(-2) if row else result
        return result.squeeze(-1) if column else result, 0

    def flops(self, result: Tensor, *args: Any) -> int:
        a, b, _ = args
        return int(2 * result.numel() * a.shape[-1]) if b.ndim > 1 else 0

    def keep(self, needs: Needs, result: Tensor, a: Tensor, b: Tensor, dtype: Any) -> Any:
        # Each operand serves the other's gradient alone. Otherwise it may be freed, or changed.
        forms = (a.shape, a.dtype), (b.shape, b.dtype)
        return a if needs[1] else None, b if needs[0] else None, forms, dtype

    def backward(self, needs: Needs, grad: Tensor, a: Tensor, b: Tensor, *rest: Any) -> Any:
        (a_shape, a_dtype), (b_shape, b_dtype) = rest[0]
        row, column = len(a_shape) == 1, len(b_shape) == 1
        grad = grad.unsqueeze(-1) if column else grad
        grad = grad.unsqueeze(-2) if row else grad
        grad_a = grad_b = None
        if needs[0]:
            grad_a = self._summed(grad, (b[:, None] if column else b).mH, a_shape, grad.dtype)
            grad_a = gradient_for(grad_a, a_shape, a_dtype)
        if needs[1]:
            grad_b = self._summed((a[None] if row else a).mH, grad, b_shape, grad.dtype)
            grad_b = gradient_for(grad_b.squeeze(-1) if column else grad_b, b_shape, b_dtype)
        return grad_a, grad_b

    def _summed(self, left: Tensor, right: Tensor, shape: Any, dtype: Any) -> Tensor:
        """The product that is the gradient of an operand of that shape.

        One matrix that a batch shares gets one long sum, rather than a product for each sample.
        """
        batch = shape[:-2]
        if right.ndim <= 2 or not all(is_at_most(n, 1) and not is_at_most(n, 0) for n in batch):
            return self(left, right, dtype)
        terms = math.prod(right.shape[:-1])
        left = left.mT.reshape(terms, left.shape[-2]).mT
        right = right.reshape(terms, right.shape[-1])
        return self(left, right, dtype).reshape(*batch, left.shape[0], right.shape[1])

    def jvp(self, tangents: Any, a: Tensor, b: Tensor, forms: Any, dtype: Any) -> Tensor:
        da, db, _ = tangents
        if da is None or db is None:
            return self(a, db, dtype) if da is None else self(da, b, dtype)
        return self(da, b, dtype) + self(a, db, dtype)


class Affine(Differentiable):
    """A product and an addend, which broadcasts to it, in one pass."""

    schema = "affine(Tensor a, Tensor b, Tensor add, ScalarType dtype) -> Tensor"

    def kernel(self, a: Tensor, b: Tensor, add: Tensor, dtype: Any) -> Tensor:
        return run("batched_matmul", LIBRARY, a, b, dtype=dtype, add=add)

    def fake(self, a: Tensor, b: Tensor, add: Tensor, dtype: Any) -> Tensor:
        result = product.fake(a, b, dtype)
        add.expand_as(result)  # which raises unless it broadcasts
        return result

    def standard(self, a: Tensor, b: Tensor, add: Tensor, dtype: Any) -> Tensor:
        if dtype in (torch.float16, torch.bfloat16):  # rounded once
            a, b, add = (x.to(dtype).float() for x in (a, b, add))
            return self.standard(a, b, add, torch.float32).to(dtype)
        result = product.standard(a, b, dtype)
        return result + add.to(dtype).expand_as(result)

    def vmap(self, info: Any, mapped: Mapped, a: Tensor, b: Tensor, add: Tensor, dtype: Any) -> Any:
        a, b, add = (
            x[None] if dim is None else x.movedim(dim, 0)
            for x, dim in zip((a, b, add), mapped, strict=False)
        )
        row, column = a.ndim == 2, b.ndim == 2
        rank = max(a.ndim - 3, b.ndim - 3, 0) + (not row) + (not column)
        if add.ndim - 1 > rank:
            raise ValueError(
                f"batched_matmul: add has {add.ndim - 1} dimensions, but the product has {rank}"
            )
        add = add[(slice(None), *[None] * (rank + 1 - add.ndim))]
        if column:
            b, add = b.unsqueeze(-1), add.unsqueeze(-1)
        if row:
            a, add = a.unsqueeze(-2), add.unsqueeze(-2)
        a = a.expand(info.batch_size, *a.shape[1:])  # add alone may be mapped
        result = self(*batch_first((a, b, add), (0, 0, 0)), dtype)
        result = result.squeeze(-2) if row else result
        return result.squeeze(-1) if column else result, 0

    def flops(self, result: Tensor, *args: Any) -> int:
        a, b, _, dtype = args
        return product.flops(result, a, b, dtype)

    def keep(
        self, needs: Needs, result: Tensor, a: Tensor, b: Tensor, add: Tensor, dtype: Any
    ) -> Any:
        return *product.keep(needs, result, a, b, dtype), (add.shape, add.dtype), result.shape

    def backward(self, needs: Needs, grad: Tensor, *kept: Any) -> Any:
        *factors, form, _ = kept
        grad_add = gradient_for(grad, *form) if needs[2] else None
        return *product.backward(needs, grad, *factors), grad_add

    def jvp(self, tangents: Any, *kept: Any) -> Tensor:
        da, db, dadd, _ = tangents
        a, b, forms, dtype, _, shape = kept
        if da is None and db is None:
            return dadd.to(dtype).expand(shape).clone()
        tangent = product.jvp((da, db, None), a, b, forms, dtype)
        return tangent if dadd is None else tangent + dadd.to(dtype)


def _promotions() -> dict[tuple[Any, Any], Any]:
    """Ask the kernels for the dtype of each product. A table is what the compiler can read."""
    samples = [torch.empty(0, dtype=dtype, device="cpu") for dtype in LIBRARY.codes]
    table = {}
    for a, b in itertools.product(samples, repeat=2):
        with contextlib.suppress(TypeError):
            table[a.dtype, b.dtype] = run("batched_matmul", LIBRARY, a, b).dtype
    return table


PROMOTED = _promotions()
product = Product()
affine = Affine()
