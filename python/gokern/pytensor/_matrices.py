"""Batched solves and Cholesky factors of small matrices, in place of a loop over LAPACK.

These Ops enter a graph only as it is compiled, so they need no gradient. As in PyTensor's own,
a matrix that fails gets NaN.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.tensor.elemwise import DimShuffle

import gokern
from gokern._operations.matrices import MAX_ELIMINATED
from gokern._types import Array
from gokern.pytensor._op import RUNTIME_BROADCAST, KernelOp, Node, Tensor, matched_axes, multiply


class _OfMatrices(KernelOp):
    """Its result has the type and the shape of the product of its first and last operands."""

    function: ClassVar[str]  # in gokern.linalg

    def make_node(self, *inputs: Tensor) -> Node:
        return Apply(self, inputs, [multiply(inputs[0], inputs[-1]).type()])

    def infer_shape(self, *arguments: Any) -> Any:
        *graph, node, shapes = arguments
        product = multiply.make_node(node.inputs[0], node.inputs[-1])
        return multiply.infer_shape(*graph, product, [shapes[0], shapes[-1]])

    def perform(self, node: Node, inputs: Sequence[Array], storage: list[list[Any]]) -> None:
        if any(inputs[0].shape[axis] != inputs[-1].shape[axis] for axis in matched_axes(node)):
            raise ValueError(RUNTIME_BROADCAST)
        storage[0][0] = self._or_nan(*inputs)

    def _or_nan(self, *arrays: Array) -> Any:
        try:
            return getattr(gokern.linalg, self.function)(*arrays)
        except np.linalg.LinAlgError:
            if arrays[0].ndim == 2:
                return np.full_like(arrays[-1], np.nan)
        signature = ",".join(["(n,n)", "(n,k)"][: len(arrays)]) + "->(i,j)"
        return np.vectorize(self._or_nan, signature=signature)(*arrays)


class BatchedSolve(_OfMatrices):
    kernel, function = 1, "solve"


class BatchedCholesky(_OfMatrices):
    kernel, function = 2, "cholesky"


solve, cholesky = BatchedSolve(), BatchedCholesky()


def replacement(node: Node) -> Tensor | None:
    """Return what computes a Blockwise node on the kernels, if they suit it."""
    op, dtype = node.op.core_op, node.outputs[0].type.dtype
    # By name, since these classes move between PyTensor's modules.
    kind = type(op).__name__ if type(op).__module__.startswith("pytensor.") else None
    if kind not in ("Cholesky", "Solve", "SolveTriangular", "CholeskySolve"):
        return None
    a, b = (x.astype(dtype) for x in (node.inputs[0], node.inputs[-1]))
    vectors = getattr(op, "b_ndim", 2) == 1
    b = b[..., None] if vectors else b
    n = a.type.shape[-1] or a.type.shape[-2] or b.type.shape[-2]
    if not n or n > MAX_ELIMINATED or dtype not in ("float32", "float64"):
        return None
    if all(a.type.broadcastable[:-2]):  # one matrix, for which LAPACK is called once
        return None

    lower = a if op.lower else a.mT
    if kind == "Cholesky":
        return cholesky(lower) if op.lower else cholesky(lower).mT
    if kind == "SolveTriangular":
        x = _substitute(_triangle(a, n, op.lower, op.unit_diagonal), b, op.lower)
    elif kind == "CholeskySolve" or op.assume_a == "pos":
        factor = cholesky(lower) if kind == "Solve" else _triangle(lower, n, True)
        x = _substitute(factor.mT, _substitute(factor, b, True), False)
    elif op.assume_a == "gen":
        x = solve(a, b)
    else:
        return None
    return x[..., 0] if vectors else x


def _substitute(a: Tensor, b: Tensor, lower: bool) -> Tensor:
    """Elimination leaves an upper triangle as it is, and a lower one is an upper one reversed."""
    return solve(a[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :] if lower else solve(a, b)


def _triangle(a: Tensor, n: int, lower: bool, unit_diagonal: bool = False) -> Tensor:
    """Return the matrices that a triangular solver takes `a` for."""
    if _is_factor(a, lower) and not unit_diagonal:
        return a
    read = np.tri(n, k=-unit_diagonal, dtype=bool)
    return pt.where(read if lower else read.T, a, np.eye(n, dtype=a.type.dtype))


def _is_factor(a: Tensor, lower: bool) -> bool:
    op = a.owner.op if a.owner else None
    if isinstance(op, DimShuffle) and op.is_matrix_transpose:
        return _is_factor(a.owner.inputs[0], not lower)
    return lower and isinstance(op, BatchedCholesky)
