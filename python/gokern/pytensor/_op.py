"""The product as a PyTensor Op.

Its static types and symbolic shapes are those of PyTensor's own product, so that either can
stand in for the other. At run time, shapes and their errors come from gokern's plan.
"""

import functools
import operator
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.replace import _vectorize_node
from pytensor.link.c.op import COp
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.math import Dot

import gokern
from gokern import _core
from gokern._types import Array

# PyTensor is optional, so the type checker does not see its classes.
Node: TypeAlias = Any
Tensor: TypeAlias = Any

RUNTIME_BROADCAST = (
    "batched_matmul: Runtime broadcasting not allowed: a batch axis of length 1 stretches only if"
    " its static length is 1. Declare that with shape= or specify_broadcastable."
)

_theirs = Blockwise(Dot())


def matched_axes(node: Node) -> list[int]:
    """Return the batch axes along which the operands' lengths must be equal.

    The gradient sums over the axes that the types say are stretched. If any other were
    stretched, as NumPy's rule allows, the gradient would be wrong.
    """
    a, b = (x.type.broadcastable[:-2] for x in (node.inputs[0], node.inputs[-1]))
    return [axis for axis in range(len(a)) if not (a[axis] or b[axis])]


class KernelOp(COp):  # type: ignore[misc]
    """An Op on one or two batches of matrices, which compiled graphs call natively."""

    __props__ = ()
    _f16_ok = True  # the C code only passes pointers
    kernel: ClassVar[int]  # as in the extension's pytensor.c

    def c_support_code(self, **options: Any) -> str:
        return _c_source()

    def c_code(
        self, node: Node, name: str, inputs: list[str], outputs: list[str], sub: dict[str, str]
    ) -> str:
        a, b, (out,) = inputs[0], inputs[-1], outputs
        arrays = node.inputs[0], node.inputs[-1], node.out
        dtypes = ", ".join(str(_core.DTYPE_CODES[x.type.dtype]) for x in arrays)
        matched = sum(1 << axis for axis in matched_axes(node))
        typenum = node.out.type.dtype_specs()[2]
        return f"""{{
            static const gokern_node node = {{{self.kernel}, {dtypes}, {typenum}, {matched}u}};
            if (!gokern_multiply(&node, {a}, {b}, &{out})) {sub["fail"]}
        }}"""

    def c_code_cache_version(self) -> tuple[int, ...]:
        return (1, zlib.crc32(_c_source().encode()))


class BatchedMatmul(KernelOp):
    """The Op behind `batched_matmul`: (..., m, k) and (..., k, n) give (..., m, n).

    The operand with fewer dimensions is given leading axes of length 1.
    """

    kernel = 0

    def make_node(self, a: Tensor, b: Tensor) -> Node:
        model = _theirs.make_node(a, b)
        return Apply(self, model.inputs, [model.out.type()])

    def infer_shape(self, *arguments: Any) -> Any:  # they differ between PyTensor's releases
        return _theirs.infer_shape(*arguments)

    def perform(self, node: Node, inputs: Sequence[Array], storage: list[list[Any]]) -> None:
        a, b = inputs
        shape = _core.plan("batched_matmul", None, a, b)
        if any(a.shape[axis] != b.shape[axis] for axis in matched_axes(node)):
            raise ValueError(RUNTIME_BROADCAST)
        out = storage[0][0]
        if out is not None and (out.shape != shape or not out.flags.writeable):
            out = None
        storage[0][0] = gokern.batched_matmul(a, b, dtype=node.out.type.dtype, out=out)

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        (a, b), (g,) = inputs, cotangents
        return [_sum_like(self(g, b.mT), a), _sum_like(self(a.mT, g), b)]

    def pushforward(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], tangents: Sequence[Tensor]
    ) -> list[Tensor]:
        (a, b), (da, db) = inputs, tangents
        terms = []
        if not isinstance(da.type, DisconnectedType):
            terms.append(self(_shaped_like(da, a), b))
        if not isinstance(db.type, DisconnectedType):
            terms.append(self(a, _shaped_like(db, b)))
        return [functools.reduce(operator.add, terms) if terms else disconnected_type()]


multiply = BatchedMatmul()


@functools.cache
def _c_source() -> str:
    body = Path(__file__).with_name("multiply.c").read_text()
    return f'#define GOKERN_RUNTIME_BROADCAST "{RUNTIME_BROADCAST}"\n{body}'


def _vectorize(op: BatchedMatmul, node: Node, a: Tensor, b: Tensor) -> Node:
    return op.make_node(a, b)


_vectorize_node.register(BatchedMatmul, _vectorize)


def _shaped_like(x: Tensor, model: Tensor) -> Tensor:
    return x if x.type.shape == model.type.shape else pt.specify_shape(x, model.type.shape)


def _sum_like(gradient: Tensor, operand: Tensor) -> Tensor:
    """Sum a gradient over the batch axes along which its operand was stretched."""
    wanted, given = operand.type.broadcastable, gradient.type.broadcastable
    if axes := [axis for axis in range(operand.ndim - 2) if wanted[axis] and not given[axis]]:
        gradient = gradient.sum(axes, keepdims=True)
    return _shaped_like(gradient, operand)


def _check_early(a: Tensor, b: Tensor) -> None:
    """Raise the error that a call would, if no unknown length can change it."""
    if a.ndim and b.ndim and None in a.type.shape + b.type.shape:
        return
    shapes = ([1 if n is None else n for n in x.type.shape] for x in (a, b))
    _core.plan("batched_matmul", None, *(np.broadcast_to(False, shape) for shape in shapes))


def batched_matmul(a: Tensor, b: Tensor) -> Tensor:
    """Multiply batches of matrices, as ``pytensor.tensor.matmul`` does.

    Parameters
    ----------
    a, b : tensor_like
        Of shapes (..., m, k) and (..., k, n). A vector (k,) counts as one row of `a` or one
        column of `b`, and the result lacks that axis. The leading axes broadcast where their
        static length is 1.

    Returns
    -------
    TensorVariable
        Of shape (..., m, n), and of the dtype to which PyTensor upcasts the operands.

    Raises
    ------
    ValueError
        If the shapes do not fit: at once if the types show it, else when the graph runs.

    Examples
    --------
    >>> a, b = pt.tensor(shape=(None, 2, 3)), pt.tensor(shape=(3,), dtype="int8")
    >>> product = batched_matmul(a, b)
    >>> product.type
    TensorType(float64, shape=(None, 2))
    >>> product.eval({a: [[[1, 2, 3], [4, 5, 6]]], b: [1, 0, 1]})
    array([[ 4., 10.]])
    """
    a, b = pt.as_tensor_variable(a), pt.as_tensor_variable(b)
    _check_early(a, b)
    added = []
    if a.ndim == 1:
        a = pt.expand_dims(a, 0)
        added.append(-2)
    if b.ndim == 1:
        b = pt.expand_dims(b, 1)
        added.append(-1)
    product = multiply(a, b)
    return product.squeeze(added) if added else product
