"""An operation on the kernels, with all that PyTorch must know about it."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

import torch
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from gokern.torch._installation import NATIVE_MODULE
from gokern.torch._operators.route import NO_KERNEL, Tensor, holds_its_values, is_recorded, route
from gokern.torch._private import (
    below_autograd,
    in_dispatch_mode,
    in_forward_mode,
    is_functionalizing,
    is_watched,
    set_forward_mode,
    teach_flop_counters,
    untraced,
)

Rule: TypeAlias = Callable[..., Any]

# For each argument: whether it needs a gradient, and which of its dimensions vmap maps.
Needs: TypeAlias = Sequence[bool]
Mapped: TypeAlias = Sequence[int | None]

_NAMESPACE = torch.library.Library("gokern", "DEF")


def _decline(*args: Any) -> None:
    return None


class Operator:
    """A subclass gives the rules, and its one instance has a method for every route.

    The rules call other operators, each of which is routed afresh. That is what makes
    derivatives of derivatives work, and transforms of transforms.
    """

    schema: ClassVar[str]
    """The operator's name and signature. The tensors come first, and the last may be optional."""

    kernel: Rule
    """Computes the result for tensors that are just their memory, through gokern._core."""
    fake: Rule
    """Returns an empty tensor with the shape, strides and dtype of the kernel's result."""
    decomposed: Rule
    """Computes the result with operators that every exporter knows."""
    vmap: Rule
    """``(info, mapped, *args)`` gives the result and its mapped dimension."""

    def __init__(self) -> None:
        self.name, _, rest = self.schema.partition("(")
        self._tensor_count = rest.partition(")")[0].count("Tensor")
        # In C, on PyTorch's threads. It declines all but the CPU's tensors that need no gradient.
        self.eager: Rule = getattr(NATIVE_MODULE, self.name, _decline)
        _NAMESPACE.define(self.schema, tags=torch.Tag.pt2_compliant_tag)
        self.registered = getattr(torch.ops.gokern, self.name).default
        for backend in ("CPU", "CUDA"):
            _NAMESPACE.impl(self.name, untraced(self.compute), backend)
        torch.library.register_fake(self.registered, self.fake, lib=_NAMESPACE)
        self.autograd = self._attach_to_transforms()

    def __call__(self, *args: Any) -> Any:
        result = self.attempt(*args)
        return self.decomposed(*args) if result is None else result

    def attempt(self, *args: Any) -> Any:
        """Return the result by whichever route it takes, or None if the tensors have no kernel."""
        result = None if is_dynamo_compiling() or is_watched() else self.eager(*args)
        if result is not None:
            return result
        way = route(*self.tensors(args))
        return None if way == NO_KERNEL else getattr(self, way)(*args)

    def compute(self, *args: Any) -> Any:
        result = self.eager(*args)
        return self.kernel(*args) if result is None else result

    def dispatch(self, *args: Any) -> Any:
        if not is_dynamo_compiling() and in_dispatch_mode():
            teach_flop_counters(self.registered, self.flops)
        return self.registered(*args)

    def tensors(self, args: Sequence[Any]) -> Sequence[Tensor]:
        return args[: self._tensor_count - (args[self._tensor_count - 1] is None)]

    def flops(self, result: Tensor, *args: Any) -> int:
        """What FlopCounterMode counts for PyTorch's own way to the result: its products alone."""
        return 0

    def ignore_lazy_signs(self) -> None:
        """Spare conjugated and negated views the copy that the dispatcher would make."""
        for key in ("Conjugate", "Negative"):
            _NAMESPACE.impl(self.name, torch.library.fallthrough_kernel, key)

    def _attach_to_transforms(self) -> Rule:
        """Register with autograd and torch.func, and return what takes the route AUTOGRAD."""
        _NAMESPACE.impl(self.name, torch.library.fallthrough_kernel, "Autograd")
        torch.library.register_vmap(self.registered, self.vmap, lib=_NAMESPACE)
        return self.compute


class Differentiable(Operator):
    """An operator with one result, and derivatives in both modes."""

    keep: Rule
    """``(needs, result, *args)`` gives the values that the next two receive."""
    backward: Rule
    """``(needs, grad, *kept)`` gives the gradients of the leading arguments."""
    jvp: Rule
    """``(tangents, *kept)`` gives the result's tangent. A tangent of None is zero."""

    def dispatch(self, *args: Any) -> Any:
        # A compiled graph enters forward mode in a way that an autograd.Function cannot see.
        is_hidden = is_dynamo_compiling() and in_forward_mode()
        return self.decomposed(*args) if is_hidden else Operator.dispatch(self, *args)

    def _attach_to_transforms(self) -> Rule:
        # torch.func needs setup_context, with which `apply` inspects a signature on every call.
        plain = self._function(forward=self._forward_with_context)
        mapped = self._function(forward=self._forward, setup_context=self._save, vmap=self.vmap)

        def differentiate(*args: Any) -> Tensor:
            wanted = in_forward_mode() or is_recorded(*self.tensors(args))
            return (plain if wanted else self._forward)(*args)

        def transform(*args: Any) -> Tensor:
            # functionalize cannot enter an autograd.Function.
            return (self.decomposed if is_functionalizing() else mapped)(*args)

        _NAMESPACE.impl(self.name, untraced(differentiate), "Autograd")
        # torch.func cannot enter a Function from the key above, so this one comes before it does.
        _NAMESPACE.impl(self.name, untraced(transform), "FuncTorchDynamicLayerFrontMode")
        return plain

    def _function(self, **methods: Rule) -> Rule:
        methods |= {"backward": self._backward, "jvp": self._jvp}
        members = {name: staticmethod(method) for name, method in methods.items()}
        function: Any = type(f"Gokern{type(self).__name__}", (torch.autograd.Function,), members)
        apply: Rule = function.apply
        return apply

    def _forward(self, *args: Any) -> Tensor:
        if not in_dispatch_mode() and all(map(holds_its_values, self.tensors(args))):
            return self.compute(*args)
        with below_autograd():
            return self.registered(*args)

    def _forward_with_context(self, ctx: Any, *args: Any) -> Tensor:
        result = self._forward(*args)
        self._save(ctx, args, result)
        return result

    def _save(self, ctx: Any, args: Sequence[Any], result: Tensor) -> None:
        ctx.set_materialize_grads(False)  # zeros would turn an infinite operand into NaN
        everything = self.keep([True] * len(args), result, *args)
        needed = self.keep(ctx.needs_input_grad, result, *args)
        ctx.save_for_forward(*map(_if_tensor, everything))
        ctx.save_for_backward(*map(_if_tensor, needed))
        ctx.options = [None if isinstance(value, torch.Tensor) else value for value in everything]

    def _backward(self, ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        needs = ctx.needs_input_grad
        grads = () if grad is None else self.backward(needs, grad, *_kept(ctx))
        return (*grads, *[None] * (len(needs) - len(grads)))

    def _jvp(self, ctx: Any, *tangents: Tensor) -> Tensor:
        # PyTorch turns forward mode off here, which would make the jvp of a jvp zero. With it on,
        # the operands must shed this level's tangents.
        kept = _kept(ctx)
        with set_forward_mode(True):
            return self.jvp(tangents, *map(_primal, kept))


def _primal(value: Any) -> Any:
    return forward_ad.unpack_dual(value).primal if isinstance(value, torch.Tensor) else value


def _if_tensor(value: Any) -> Tensor:
    return value if isinstance(value, torch.Tensor) else None


def _kept(ctx: Any) -> list[Any]:
    pairs = zip(ctx.saved_tensors, ctx.options, strict=True)
    return [option if tensor is None else tensor for tensor, option in pairs]


def batch_first(tensors: Sequence[Tensor], mapped: Mapped) -> list[Tensor]:
    """Make vmap's dimension the first of the batch dimensions over which `tensors` broadcast."""
    pairs = list(zip(tensors, mapped, strict=False))
    rank = max(tensor.ndim - (dim is not None) for tensor, dim in pairs)
    leading = [tensor[None] if dim is None else tensor.movedim(dim, 0) for tensor, dim in pairs]
    return [tensor[(slice(None), *[None] * (rank + 1 - tensor.ndim))] for tensor in leading]


def one_by_one(operator: Operator, info: Any, mapped: Mapped, *args: Any) -> tuple[Tensor, int]:
    """The vmap rule of last resort: a call for each sample."""
    pairs = list(zip(args, mapped, strict=False))
    if not info.batch_size:  # a sum of no samples is a sample of zeros, which gives the shape
        zeros = [arg if dim is None else arg.sum(dim).to(arg.dtype) for arg, dim in pairs]
        return operator(*zeros)[None][:0], 0
    samples = (
        [arg if dim is None else arg.select(dim, i) for arg, dim in pairs]
        for i in range(info.batch_size)
    )
    return torch.stack([operator(*sample) for sample in samples]), 0


def gradient_for(grad: Tensor, shape: Sequence[int], dtype: Any) -> Tensor:
    """Undo the broadcasting and the promotion of an operand, on its gradient."""
    if grad.is_complex() and not dtype.is_complex:
        grad = grad.real
    return grad.sum_to_size(shape).to(dtype)


def with_derivative(value: Tensor, surrogate: Tensor) -> Tensor:
    """Return `value` exactly, with the derivatives of `surrogate` wherever that is finite."""
    zero = surrogate - surrogate.detach()
    return value + torch.where(zero == 0, zero, 0)
