"""Counting and summing by label. The labels are a vector, and are not negative."""

from typing import Any

import torch

from gokern._core import run
from gokern.torch._operators.operator import Differentiable, Mapped, Needs, Operator
from gokern.torch._operators.route import LIBRARY, Tensor

_SHAPE_WOULD_VARY = "bincount: under vmap over the labels its shape would vary"


def _bincount(labels: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    try:
        return run("bincount", LIBRARY, labels, weights, minlength)
    except (MemoryError, ValueError) as error:  # PyTorch's class, with the label in the message
        raise RuntimeError(str(error)) from None


def _sum_dtype(weights: Tensor) -> Any:
    return torch.float32 if weights.dtype == torch.float32 else torch.float64


class CountLabels(Operator):
    schema = "count_labels(Tensor labels, SymInt minlength) -> Tensor"

    def kernel(self, labels: Tensor, minlength: int) -> Tensor:
        return _bincount(labels, None, minlength)

    def fake(self, labels: Tensor, minlength: int) -> Tensor:
        return labels.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)

    def decomposed(self, labels: Tensor, minlength: int) -> Tensor:
        return torch.bincount(labels, minlength=minlength)

    def vmap(self, info: Any, mapped: Mapped, *args: Any) -> Any:
        raise RuntimeError(_SHAPE_WOULD_VARY)


class SumLabels(Differentiable):
    """The weights may have more dimensions, which is where vmap's goes."""

    schema = "sum_labels(Tensor labels, Tensor weights, SymInt minlength) -> Tensor"

    def kernel(self, labels: Tensor, weights: Tensor, minlength: int) -> Tensor:
        return _bincount(labels, weights, minlength).to(_sum_dtype(weights))

    def fake(self, labels: Tensor, weights: Tensor, minlength: int) -> Tensor:
        length = torch.library.get_ctx().new_dynamic_size()
        return weights.new_empty((length, *weights.shape[1:]), dtype=_sum_dtype(weights))

    def decomposed(self, labels: Tensor, weights: Tensor, minlength: int) -> Tensor:
        counts = torch.bincount(labels, minlength=minlength)
        zeros = weights.new_zeros((counts.shape[0], *weights.shape[1:]), dtype=_sum_dtype(weights))
        return zeros.index_add(0, labels.long(), weights.to(zeros.dtype))

    def vmap(self, info: Any, mapped: Mapped, labels: Tensor, weights: Tensor, length: int) -> Any:
        if mapped[0] is not None:
            raise RuntimeError(_SHAPE_WOULD_VARY)
        return self(labels, weights.movedim(mapped[1], 1), length), 1

    def keep(self, needs: Needs, result: Tensor, labels: Tensor, weights: Tensor, n: int) -> Any:
        return labels, weights.dtype, n

    def backward(self, needs: Needs, grad: Tensor, labels: Tensor, dtype: Any, length: int) -> Any:
        return None, grad.index_select(0, labels.long()).to(dtype)

    def jvp(self, tangents: Any, labels: Tensor, dtype: Any, minlength: int) -> Tensor:
        return self(labels, tangents[1], minlength)


count_labels, sum_labels = CountLabels(), SumLabels()
