"""The matrix product, with an optional addend that broadcasts to it."""

import math
from typing import Any

import torch

from gokern._core import run
from gokern.torch._operators.operator import (
    Differentiable,
    Mapped,
    Needs,
    batch_first,
    gradient_for,
)
from gokern.torch._operators.route import LIBRARY, Tensor, is_at_most


class Product(Differentiable):
    schema = "product(Tensor a, Tensor b, Tensor? add, ScalarType dtype) -> Tensor"

    def kernel(self, a: Tensor, b: Tensor, add: Tensor, dtype: Any) -> Tensor:
        if add is None and a.dtype is dtype is b.dtype:
            return run("batched_matmul", LIBRARY, a, b)
        return run("batched_matmul", LIBRARY, a, b, dtype=dtype, add=add)

    def fake(self, a: Tensor, b: Tensor, add: Tensor, dtype: Any) -> Tensor:
        result = a.new_empty(torch.matmul(a.bool().float(), b.bool().float()).shape, dtype=dtype)
        if add is not None:
            add.expand_as(result)  # which raises unless it broadcasts
        return result

    def decomposed(self, a: Tensor, b: Tensor, add: Tensor, dtype: Any) -> Tensor:
        if add is not None and dtype in (torch.float16, torch.bfloat16):  # rounded once
            a, b, add = (x.to(dtype).float() for x in (a, b, add))
            return self.decomposed(a, b, add, torch.float32).to(dtype)
        if dtype == torch.bool:
            result = torch.matmul(a.float(), b.float()) != 0
        else:
            result = torch.matmul(a.to(dtype), b.to(dtype))
        return result if add is None else result + add.to(dtype).expand_as(result)

    def vmap(self, info: Any, mapped: Mapped, a: Tensor, b: Tensor, add: Tensor, dtype: Any) -> Any:
        a, b = _samples_first(a, mapped[0]), _samples_first(b, mapped[1])
        row, column = a.ndim == 2, b.ndim == 2
        a, b = batch_first(
            (a.unsqueeze(-2) if row else a, b.unsqueeze(-1) if column else b), (0, 0)
        )
        if add is not None:
            add, rank = _samples_first(add, mapped[2]), a.ndim - 1 - row - column
            if add.ndim - 1 > rank:
                raise ValueError(
                    f"batched_matmul: add has {add.ndim - 1} dimensions, but the product has {rank}"
                )
            add = add[(slice(None), *[None] * (rank + 1 - add.ndim))]
            add = add.unsqueeze(-1) if column else add
            add = add.unsqueeze(-2) if row else add
            a = a.expand(info.batch_size, *a.shape[1:])  # add alone may be mapped
        result = self(a, b, add, dtype)
        result = result.squeeze(-2) if row else result
        return result.squeeze(-1) if column else result, 0

    def flops(self, result: Tensor, *args: Any) -> int:
        a, b, *_ = args
        return int(2 * result.numel() * a.shape[-1]) if b.ndim > 1 else 0

    def keep(
        self, needs: Needs, result: Tensor, a: Tensor, b: Tensor, add: Tensor, dtype: Any
    ) -> Any:
        addend = None if add is None else (add.shape, add.dtype)
        forms = (a.shape, a.dtype), (b.shape, b.dtype), addend, (result.shape, dtype)
        # Each operand serves the other's gradient alone. Otherwise it may be freed, or changed.
        return a if needs[1] else None, b if needs[0] else None, forms

    def backward(self, needs: Needs, grad: Tensor, a: Tensor, b: Tensor, forms: Any) -> Any:
        (a_shape, a_dtype), (b_shape, b_dtype), addend, _ = forms
        grad_add = gradient_for(grad, *addend) if needs[2] else None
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
        return grad_a, grad_b, grad_add

    def _summed(self, left: Tensor, right: Tensor, shape: Any, dtype: Any) -> Tensor:
        """The product that is the gradient of an operand of that shape.

        One matrix that a batch shares gets one long sum, rather than a product for each sample.
        """
        batch = shape[:-2]
        if right.ndim <= 2 or not all(is_at_most(n, 1) and not is_at_most(n, 0) for n in batch):
            return self(left, right, None, dtype)
        terms = math.prod(right.shape[:-1])
        left = left.mT.reshape(terms, left.shape[-2]).mT
        right = right.reshape(terms, right.shape[-1])
        return self(left, right, None, dtype).reshape(*batch, left.shape[0], right.shape[1])

    def jvp(self, tangents: Any, a: Tensor, b: Tensor, forms: Any) -> Tensor:
        da, db, dadd, _ = tangents
        shape, dtype = forms[-1]
        if da is None and db is None:
            return dadd.to(dtype).expand(shape).clone()
        if da is None or db is None:
            tangent = self(a, db, None, dtype) if da is None else self(da, b, None, dtype)
        else:
            tangent = self(da, b, None, dtype) + self(a, db, None, dtype)
        return tangent if dadd is None else tangent + dadd.to(dtype)


def _samples_first(tensor: Tensor, dim: int | None) -> Tensor:
    return tensor[None] if dim is None else tensor.movedim(dim, 0)


product = Product()
