"""BatchedMatmul for PyTensor's Numba back end: calls of the C ABI, written as LLVM code.

The code names the ABI's functions and holds no address. Each process tells LLVM where they are,
so what Numba has cached stays valid in another process, and after gokern has moved.
"""

import ctypes
import hashlib
import os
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

from gokern._core import DTYPE_CODES
from gokern._types import Array
from gokern.pytensor._op import RUNTIME_BROADCAST, BatchedMatmul, Node, matched_axes

Value: TypeAlias = Any  # of LLVM's
Type: TypeAlias = Any  # LLVM's or Numba's

_I32, _I64, _POINTER = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t

# The structures of gokern.h. A context may end early, since it states its size.
_ERROR = {"message": ir.ArrayType(ir.IntType(8), 1024)}
_ARRAY = {
    "data": _POINTER,
    "dtype": _I32,
    "ndim": _I32,
    "shape": _POINTER,
    "strides": _POINTER,
    "itemsize": _I64,
    "flags": _I64,
    "device": ir.ArrayType(_I32, 2),
}
_CONTEXT = {
    "size": _I64,
    "workspace": _POINTER,
    "workspace_bytes": _I64,
    "stream": _POINTER,
    "max_threads": _I64,
    "poll": _POINTER,
}
_PLAN = {
    "dtype": _I32,
    "ndim": _I32,
    "workspace_bytes": _I64,
    "cost": _I64,
    "scan_axis": _I64,
    "shape": ir.ArrayType(_I64, 64),
}
_MATMUL_ARGS = {"a": _POINTER, "b": _POINTER, "dtype": _I32}

# By gk_status. Any other is a RuntimeError.
_EXCEPTIONS = {1: ValueError, 2: TypeError, 5: MemoryError, 8: OSError, 10: OSError}

# A product that takes under a millisecond is over before its first poll.
_POLLED_COST = 1_000_000


class _Struct:
    """A structure on the stack, left uninitialised for the callee to fill."""

    def __init__(self, builder: Any, fields: dict[str, Type]) -> None:
        self._builder, self._names = builder, list(fields)
        self.type = ir.LiteralStructType(fields.values())
        self.address = cgutils.alloca_once(builder, self.type)

    def field(self, name: str, *indices: int) -> Value:
        place = self._names.index(name)
        return cgutils.gep_inbounds(self._builder, self.address, 0, place, *indices)

    def fill(self, **values: Value | int) -> Value:
        """Set these fields, clear the others, and return the address."""
        self._builder.store(self.type(None), self.address)
        for name, value in values.items():
            kind = self.type.elements[self._names.index(name)]
            value = kind(value) if isinstance(value, int) else self._builder.bitcast(value, kind)
            self._builder.store(value, self.field(name))
        return self.address


class _Emitter:
    """Writes the calls of one intrinsic."""

    def __init__(self, context: Any, builder: Any) -> None:
        self._context, self._builder = context, builder

    def array(self, kind: Type, value: Value) -> Value:
        """Return a gk_array that views one of Numba's arrays."""
        builder = self._builder
        array = self._context.make_array(kind)(self._context, builder, value)
        return _Struct(builder, _ARRAY).fill(
            data=array.data,
            dtype=_code(kind.dtype),
            ndim=kind.ndim,
            shape=cgutils.alloca_once_value(builder, array.shape),
            strides=cgutils.alloca_once_value(builder, array.strides),
        )

    def arguments(self, kinds: Sequence[Type], values: Sequence[Value], dtype: Type) -> Value:
        """Return a gk_matmul_args for the first two of an intrinsic's arguments."""
        a, b = map(self.array, kinds[:2], values[:2])
        return _Struct(self._builder, _MATMUL_ARGS).fill(a=a, b=b, dtype=_code(dtype))

    def context(self, workspace: Value, size: Value, cost: Value) -> Value:
        """Return a gk_context, which polls for Ctrl-C if this thread holds the GIL.

        It does under PyTensor's own functions, but not in a sampler with native threads.
        """
        builder = self._builder
        context = _Struct(builder, _CONTEXT)
        own_size = self._context.get_abi_sizeof(context.type)
        context.fill(size=own_size, workspace=workspace, workspace_bytes=size)
        with builder.if_then(builder.icmp_signed(">=", cost, _I64(_POLLED_COST))):
            holds_gil = builder.call(self._declare("PyGILState_Check", 0), [])
            with builder.if_then(cgutils.is_not_null(builder, holds_gil)):
                poll = builder.bitcast(self._declare("PyErr_CheckSignals", 0), _POINTER)
                builder.store(poll, context.field("poll"))
        return context.address

    def call(self, name: str, *pointers: Value) -> None:
        """Call a function of the ABI, adding its gk_error, and raise if it fails."""
        builder = self._builder
        error = _Struct(builder, _ERROR)
        arguments = [builder.bitcast(pointer, _POINTER) for pointer in (*pointers, error.address)]
        status = builder.call(self._declare(name, len(arguments)), arguments)
        with builder.if_then(cgutils.is_not_null(builder, status), likely=False):
            self._raise(status, error.field("message", 0))

    def _raise(self, status: Value, message: Value) -> None:
        builder, python = self._builder, self._context.get_python_api(self._builder)
        gil = python.gil_ensure()
        with builder.if_then(cgutils.is_null(builder, python.err_occurred())):  # else poll raised
            exception = python.get_c_object("PyExc_RuntimeError")
            for code, kind in _EXCEPTIONS.items():
                matches = builder.icmp_signed("==", status, _I32(code))
                other = python.get_c_object(f"PyExc_{kind.__name__}")
                exception = builder.select(matches, other, exception)
            python.err_format(exception, "%s", message)
        python.gil_release(gil)
        self._context.call_conv.return_exc(builder)

    def _declare(self, name: str, pointers: int) -> Value:
        signature = ir.FunctionType(_I32, [_POINTER] * pointers)
        return cgutils.get_or_insert_function(self._builder.module, signature, name)


def _code(dtype: Type) -> int:
    return DTYPE_CODES[as_dtype(dtype).name]


@intrinsic  # type: ignore[untyped-decorator]
def _plan(typing: Any, a: Type, b: Type, dtype: Type) -> Any:
    """Return the product's shape, its workspace's size and its cost."""
    shape = types.UniTuple(types.int64, a.ndim)
    result = types.Tuple([shape, types.int64, types.int64])

    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Value]) -> Value:
        emitter, plan, null = _Emitter(context, builder), _Struct(builder, _PLAN), _POINTER(None)
        arguments = emitter.arguments(signature.args, values, dtype.dtype)
        emitter.call("gk_batched_matmul_plan", null, arguments, null, plan.address)
        lengths = [builder.load(plan.field("shape", axis)) for axis in range(a.ndim)]
        sizes = [builder.load(plan.field(name)) for name in ("workspace_bytes", "cost")]
        parts = [context.make_tuple(builder, shape, lengths), *sizes]
        return context.make_tuple(builder, result, parts)

    return result(a, b, dtype), emit


@intrinsic  # type: ignore[untyped-decorator]
def _run(typing: Any, a: Type, b: Type, out: Type, workspace: Type, cost: Type) -> Any:
    """Write the product to `out`."""

    def emit(context: Any, builder: Any, signature: Any, values: Sequence[Value]) -> Value:
        emitter = _Emitter(context, builder)
        scratch = context.make_array(workspace)(context, builder, values[3])
        emitter.call(
            "gk_batched_matmul",
            emitter.context(scratch.data, scratch.nitems, values[4]),
            emitter.arguments(signature.args, values, out.dtype),
            emitter.array(out, values[2]),
        )
        return context.get_dummy_value()

    return types.none(a, b, out, workspace, cost), emit


def _funcify(op: BatchedMatmul, node: Node, **options: Any) -> tuple[Callable[..., Array], str]:
    """Return the node's function, and a key for all that Numba's own cache key leaves out."""
    dtype = np.dtype(node.out.type.dtype)
    matched = np.array(matched_axes(node), np.intp)

    def batched_matmul(a: Array, b: Array) -> Array:
        shape, workspace_bytes, cost = _plan(a, b, dtype)
        for axis in matched:
            if a.shape[axis] != b.shape[axis]:
                raise ValueError(RUNTIME_BROADCAST)
        out = np.empty(shape, dtype)
        _run(a, b, out, np.empty(workspace_bytes, np.uint8), cost)
        return out

    key = repr((_SOURCE, RUNTIME_BROADCAST, dtype.name, matched.tolist()))
    return numba_njit(batched_matmul), hashlib.sha256(key.encode()).hexdigest()


def _bind() -> None:
    """The addresses are in the front, where they also serve a forked child."""
    library = ctypes.CDLL("libgokern.so", os.RTLD_NOLOAD)
    for name in ("gk_batched_matmul_plan", "gk_batched_matmul"):
        binding.add_symbol(name, ctypes.cast(library[name], ctypes.c_void_p).value)


_SOURCE = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
_bind()
register_funcify_and_cache_key(BatchedMatmul)(_funcify)
