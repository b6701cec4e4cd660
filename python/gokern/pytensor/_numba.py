"""A KernelOp for PyTensor's Numba back end: calls of the extension's `multiply`, in LLVM code.

The code names that function and holds no address. Each process tells LLVM where it is, so what
Numba has cached stays valid in another process, and after gokern has moved.
"""

import ctypes
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from gokern import _core
from gokern._types import Array
from gokern.pytensor._op import RUNTIME_BROADCAST, KernelOp, Node, matched_axes

Value: TypeAlias = Any  # of LLVM's
Type: TypeAlias = Any  # of Numba's

_I32, _I64, _POINTER = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t


def _code(dtype: Type) -> Value:
    return _I64(_core.DTYPE_CODES[as_dtype(dtype).name])


def _describe(context: Any, builder: Any, kind: Type, value: Value) -> list[Value]:
    """Return the data, dtype, shape and strides of one of Numba's arrays."""
    array = context.make_array(kind)(context, builder, value)
    shape, strides = (cgutils.alloca_once_value(builder, x) for x in (array.shape, array.strides))
    data, shape, strides = (builder.bitcast(x, _POINTER) for x in (array.data, shape, strides))
    return [data, _code(kind.dtype), shape, strides]


def _call(builder: Any, name: str, arguments: Sequence[Value]) -> Value:
    signature = ir.FunctionType(_I32, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _multiply(context: Any, builder: Any, signature: Any, values: Any, out: list[Value]) -> None:
    """Call `multiply` on an intrinsic's a, b and kernel, and pass on its exception."""
    a, b = (_describe(context, builder, signature.args[i], values[i]) for i in (0, 1))
    holds_gil = builder.zext(_call(builder, "PyGILState_Check", []), _I64)
    ndim = _I64(signature.args[0].ndim)
    failed = _call(builder, "gokern_multiply", [values[3], holds_gil, ndim, *a, *b, *out])
    with builder.if_then(cgutils.is_not_null(builder, failed), likely=False):
        context.call_conv.return_exc(builder)


@intrinsic  # type: ignore[untyped-decorator]
def _shape(typing: Any, a: Type, b: Type, dtype: Type, kernel: Type) -> Any:
    """Return the result's shape."""
    result = types.UniTuple(types.int64, a.ndim)

    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Value]) -> Value:
        shape, null = cgutils.alloca_once(builder, context.get_value_type(result)), _POINTER(None)
        out = [null, _code(dtype.dtype), builder.bitcast(shape, _POINTER), null]
        _multiply(context, builder, signature, values, out)
        return builder.load(shape)

    return result(a, b, dtype, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def _run(typing: Any, a: Type, b: Type, out: Type, kernel: Type) -> Any:
    """Write the result to `out`."""

    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Value]) -> Value:
        _multiply(context, builder, signature, values, _describe(context, builder, out, values[2]))
        return context.get_dummy_value()

    return types.none(a, b, out, types.int64), emit


def _funcify(op: KernelOp, node: Node, **options: Any) -> tuple[Callable[..., Array], str]:
    """Return the node's function, and a key for all that Numba's own cache key leaves out."""
    kernel, dtype = op.kernel, np.dtype(node.out.type.dtype)
    matched = np.array(matched_axes(node), np.intp)

    def compute(*operands: Array) -> Array:
        a, b = operands[0], operands[-1]
        shape = _shape(a, b, dtype, kernel)
        for axis in matched:
            if a.shape[axis] != b.shape[axis]:
                raise ValueError(RUNTIME_BROADCAST)
        out = np.empty(shape, dtype)
        _run(a, b, out, kernel)
        return out

    key = repr((_SOURCE, RUNTIME_BROADCAST, kernel, dtype.name, matched.tolist()))
    return numba_njit(compute), hashlib.sha256(key.encode()).hexdigest()


def _bind() -> None:
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer_in = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    binding.add_symbol("gokern_multiply", pointer_in(_core.multiply, b"gokern._core.multiply"))


_SOURCE = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
_bind()
register_funcify_and_cache_key(KernelOp)(_funcify)
