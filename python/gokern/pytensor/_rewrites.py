"""The rewrites into and out of BatchedMatmul, and their places in PyTensor's sequence."""

from typing import Any, TypeAlias

import pytensor.tensor as pt
from pytensor.compile.mode import optdb
from pytensor.graph.rewriting.basic import (
    SequentialGraphRewriter,
    copy_stack_trace,
    in2out,
    node_rewriter,
)
from pytensor.graph.rewriting.db import RewriteDatabase
from pytensor.tensor.basic import Alloc
from pytensor.tensor.blas import BatchedDot
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.math import Dot

from gokern.pytensor._matrices import replacement
from gokern.pytensor._op import BatchedMatmul, Node, Tensor, multiply

Graph: TypeAlias = Any
Query: TypeAlias = Any  # the tags that a mode includes and excludes

NAME = "gokern"

# These fit a batch to BLAS by reshaping it, which copies a transposed or sliced operand.
_LOWERINGS = (
    "specialize_matmul_to_batched_dot",
    "local_batched_matmul_to_core_matmul_with_reshape",
    "reuse_decomposition_multiple_solves",  # and this turns solves into loops over LAPACK's parts
)


def _replacing(node: Node, result: Tensor) -> list[Tensor]:
    copy_stack_trace(node.out, result)
    return [result]


def to_gokern(graph: Graph, node: Node) -> list[Tensor] | None:
    """Replace a product, a solve or a Cholesky factor of PyTensor's that has a batch."""
    if isinstance(node.op, Blockwise) and (result := replacement(node)) is not None:
        return _replacing(node, result)
    core = node.op.core_op if isinstance(node.op, Blockwise) else node.op
    if not isinstance(core, Dot | BatchedDot) or node.out.ndim == 2:
        return None
    return _replacing(node, multiply(*node.inputs))


def from_gokern(graph: Graph, node: Node) -> list[Tensor]:
    """Hand a product back to PyTensor."""
    return _replacing(node, pt.matmul(*node.inputs))


def _without_repeats(operand: Tensor) -> Tensor:
    """Shorten to 1 the batch axes along which an Alloc repeats its value."""
    if not (operand.owner and isinstance(operand.owner.op, Alloc)):
        return operand
    value, *shape = operand.owner.inputs
    repeats = (True,) * (operand.ndim - value.ndim) + value.type.broadcastable
    axes = [i for i in range(operand.ndim - 2) if repeats[i] and not operand.type.broadcastable[i]]
    if not axes:
        return operand
    return pt.alloc(value, *(1 if axis in axes else n for axis, n in enumerate(shape)))


def share_repeated_matrices(graph: Graph, node: Node) -> list[Tensor] | None:
    """Broadcast a matrix where the graph would fill a batch with it, as a sum's gradient does."""
    operands = [_without_repeats(x) for x in node.inputs]
    if operands == node.inputs:
        return None
    product = multiply(*operands)
    if product.type.broadcastable != node.out.type.broadcastable:  # the result repeats too
        a, b = node.inputs
        batch = [(b if a.type.broadcastable[i] else a).shape[i] for i in range(a.ndim - 2)]
        product = pt.alloc(product, *batch, a.shape[-2], b.shape[-1])
    return _replacing(node, product)


def _is_foreign(query: Query) -> bool:
    """Whether a mode compiles to JAX, PyTorch, MLX or the like, which cannot call gokern.

    Every linker but C's excludes "cxx_only". Under JAX, the mode of a Scan may name Numba too.
    """
    if "jax" in query.include:
        return True
    return "cxx_only" in query.exclude and not any(t in query.include for t in ("numba", "py_only"))


class _TakeOver(RewriteDatabase):  # type: ignore[misc]
    """Comes just before "specialize", which holds both algebra and the lowerings.

    The algebra must see PyTensor's own products, and einsum only turns into products there.
    So this runs all of that stage but the lowerings, and then takes the products that are left.
    """

    def query(self, query: Query) -> Any:
        if _is_foreign(query):
            return SequentialGraphRewriter([])
        replace = in2out(node_rewriter([Blockwise, BatchedDot])(to_gokern), name="to_gokern")
        if "specialize" in query.exclude:
            # Choosing a kernel is a specialisation too, so the mode has to ask for it by name.
            return SequentialGraphRewriter([replace] if NAME in query.include else [])
        stage = query.subquery.get("specialize", query)
        algebra = optdb["specialize"].query(stage.excluding(*_LOWERINGS))
        algebra.name = "specialize"
        return SequentialGraphRewriter([algebra, replace])


class _HandBack(RewriteDatabase):  # type: ignore[misc]
    """Lets a graph that names `batched_matmul` compile for a foreign back end."""

    def query(self, query: Query) -> Any:
        if not _is_foreign(query):
            return SequentialGraphRewriter([])
        return in2out(node_rewriter([BatchedMatmul])(from_gokern))


# It has no tag but its name until `enable` gives it some.
optdb.register(NAME, _TakeOver(), position=1.99)
# After OpFromGraph is inlined, and before any algebra.
optdb.register("from_gokern", _HandBack(), "minimum_compile", position=0.01)
optdb["specialize"].register(
    "gokern_share_repeated_matrices",
    node_rewriter([BatchedMatmul])(share_repeated_matrices),
    "fast_run",
    "shape_unsafe",  # the Alloc's lengths are no longer compared with the other operand's
)
