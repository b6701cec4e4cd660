"""Checking, describing and allocating tensors."""

import functools
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from gokern import _core
from gokern._inputs.libraries import is_on_gpu
from gokern._libraries import cuda, dtypes, numpy
from gokern._operations import OPERATIONS, Role
from gokern._types import Arguments, Array, Description, Neighborhoods, Neighbors, Shape

Tensor: TypeAlias = Any


class Torch:
    """The `Library` of PyTorch's CPU and CUDA tensors."""

    def __init__(self, torch: Any, max_threads: Callable[[], int] = lambda: 0) -> None:
        self.torch = torch
        self.max_threads = max_threads
        # What PyTorch's compiled code allocates with: torch.empty_strided in a third of the time.
        try:
            self.empty_strided = torch._C._dynamo.guards._empty_strided_cpu
        except AttributeError:
            self.empty_strided = lambda shape, strides, dtype: torch.empty_strided(
                shape, strides, dtype=dtype, device="cpu"
            )
        self.by_name = {n: getattr(torch, n) for n in dtypes.CODES if hasattr(torch, n)}
        self.codes = {dtype: dtypes.CODES[n] for n, dtype in self.by_name.items()}
        self.dtypes = {code: dtype for dtype, code in self.codes.items()}

    def describe(self, tensor: Tensor, /) -> Description:
        dtype = tensor.dtype
        code = self.codes.get(dtype, dtypes.OPAQUE)
        device = tensor.get_device()
        return tensor.data_ptr(), code, dtype.itemsize, tensor.shape, tensor.stride(), device

    def stream(self, device: int, /) -> int:
        return int(self.torch.cuda.current_stream(device).cuda_stream)

    def empty(self, shape: Shape, strides: Shape, code: int, like: Any, device: int, /) -> Any:
        if like is None:
            dtype = self.dtypes[code]
        elif not isinstance(like, np.ndarray):
            dtype = like.dtype
        elif (dtype := self.dtype_like(like.dtype)) is None:
            return np.empty(shape, like.dtype)
        try:
            if device < 0:
                return self.empty_strided(shape, strides, dtype)
            gpu = self.torch.device("cuda", device)
            return self.torch.empty_strided(shape, strides, dtype=dtype, device=gpu)
        except RuntimeError as error:
            if device >= 0 and not isinstance(error, self.torch.cuda.OutOfMemoryError):
                raise  # a failure of the driver, or of a capture
            raise MemoryError(f"unable to allocate a {dtype} tensor of shape {shape}") from error

    def workspace(self, size: int, device: int, /) -> Any:
        return self.empty((size,), (1,), dtypes.CODES["uint8"], None, device)

    def element(self, value: Any, like: Tensor, /) -> Tensor:
        if isinstance(value, (np.generic, np.ndarray, self.torch.Tensor)):
            value = value.item()
        try:
            if like.is_floating_point() or like.is_complex():
                return self.torch.tensor(value, dtype=like.dtype, device="cpu").reshape(())
            # NumPy's conversion, which refuses the -1 that PyTorch wraps into a uint8.
            return np.array(value, _name_of(like.dtype)).reshape(())
        except RuntimeError as error:
            raise ValueError(str(error)) from error

    def dtype_code(self, dtype: Any, /) -> int:
        if isinstance(dtype, self.torch.dtype):
            return self.codes.get(dtype, dtypes.OPAQUE)
        return dtypes.code_of(dtype)

    def dtype_like(self, dtype: np.dtype[Any]) -> Any:
        """Return the PyTorch dtype that is stored as NumPy's `dtype` is, or None."""
        return self.by_name.get(dtype.name) if dtype.isnative else None


@functools.cache
def the_library() -> Torch:
    return Torch(sys.modules["torch"])


def run(name: str, arguments: Arguments, keys: list[str]) -> Any:
    """Run an operation whose arguments `keys` are tensors, and whose other arrays are ndarrays."""
    library, shown = the_library(), OPERATIONS[name].shown
    if any(arguments[key].is_cuda for key in keys):
        cuda.require_operation(name)
    if "mask" in keys and is_on_gpu(arguments["mask"]) and cuda.scatters_scalar(name, arguments):
        value = library.torch.as_tensor(arguments["values"], device=arguments["mask"].device)
        arguments["values"] = value.expand(cuda.shape_of_values(arguments))
        keys = [*keys, "values"]
    _check_devices(shown, arguments, keys)
    for key in keys:
        _check_plain(library.torch, shown, key, arguments[key])
        if key != "out":
            arguments[key] = _readable(
                library, shown, key, arguments[key], OPERATIONS[name].roles[key]
            )

    result = _core.run(name, library, **arguments)
    if result is NotImplemented:
        if arguments[keys[0]].is_cuda:
            cuda.require_kernel(name, result)
        result = _run_as_ndarrays(library, name, arguments, keys)
    if "out" in keys:
        # So that autograd notices, if it has saved the old contents for a backward pass.
        library.torch.autograd.graph.increment_version(arguments["out"])
    return result


def as_ndarray(name: str, key: str, tensor: Tensor) -> Array:
    """View the numbers of a CPU tensor, for NumPy to compute with."""
    library = the_library()
    _check_plain(library.torch, name, key, tensor)
    return _view(_readable(library, name, key, tensor, Role.NUMBERS))


def _check_devices(name: str, arguments: Arguments, keys: list[str]) -> None:
    for key in keys:
        if arguments[key].is_cpu:
            continue
        device = arguments[key].device
        for other, value in arguments.items():
            if (other in keys or isinstance(value, np.ndarray)) and str(value.device) != str(
                device
            ):
                raise ValueError(
                    f"{name}: {key} is on the device {device}, but {other} is on {value.device}"
                )
        if device.type != "cuda":
            raise ValueError(
                f"{name}: {key} is on the device {device}, and gokern computes on the CPU and CUDA"
            )


def _check_plain(torch: Any, name: str, key: str, tensor: Tensor) -> None:
    """Refuse a tensor that is more than its memory, since the rest would be lost in silence."""
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        raise TypeError(f"{name}: {key} is a sparse, nested or quantized tensor, not a dense one")
    if not holds_its_elements(torch, tensor):
        raise TypeError(
            f"{name}: {key} is a {type(tensor).__name__} that does not hold its elements in "
            "memory of its own: pass a plain tensor, such as a DTensor's full_tensor()"
        )
    if tensor.requires_grad:
        raise TypeError(f"{name}: {key} requires grad: {_way_to_derivatives(name, key)}")
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise TypeError(f"{name}: {key} has a tangent: {_way_to_derivatives(name, key)}")
    if torch.jit.is_tracing():
        raise TypeError(f"{name}: a trace would record the result as a constant: use gokern.torch")
    if key == "out" and (tensor.is_conj() or tensor.is_neg()):
        raise ValueError(f"{name}: out is a lazily conjugated or negated view")


def holds_its_elements(torch: Any, tensor: Tensor) -> bool:
    """A wrapper, of a subclass or of torch.func, gives its offset as its address, or has none."""
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return False
    try:
        return bool(
            tensor.data_ptr() > tensor.storage_offset() * tensor.itemsize or not tensor.numel()
        )
    except RuntimeError:
        return False


def _way_to_derivatives(name: str, key: str) -> str:
    if name in ("flatnonzero", "count_within", "Index.count_within"):
        return f"pass {key}.detach()"
    if name == "within" or name.startswith("Index"):  # which gokern.torch lacks too
        return (
            f"pass {key}.detach(). For a gradient, compute the distances of the pairs found "
            "with PyTorch, or use gokern.torch.nearest"
        )
    return f"use gokern.torch, or pass {key}.detach()"


def _readable(library: Torch, name: str, key: str, tensor: Tensor, role: Role) -> Tensor:
    """Return an input whose memory holds what the operation needs: nearly always, `tensor`."""
    if role not in (Role.TESTED, Role.MASK):  # a pending sign makes no element zero
        tensor = tensor.resolve_conj().resolve_neg()
    if tensor.dtype in library.codes or role is Role.COPIED:
        return tensor
    return _widen(library, name, key, tensor)


def _widen(library: Torch, name: str, key: str, tensor: Tensor) -> Tensor:
    """Convert one of the narrow floats that NumPy lacks, which loses nothing."""
    try:
        return tensor.to(library.torch.complex64 if tensor.is_complex() else library.torch.float32)
    except RuntimeError as error:
        raise TypeError(f"{name}: {key} is {tensor.dtype}, which has no kernel") from error


def _run_as_ndarrays(library: Torch, name: str, arguments: Arguments, keys: list[str]) -> Any:
    """Take the fallback, for a callable metric or for an ndarray that has no kernel."""
    arguments = dict(arguments)
    for key in keys:
        tensor = arguments[key]
        if tensor.dtype not in library.codes or tensor.dtype is library.torch.bfloat16:
            if key == "out":
                raise TypeError(f"{name}: out is {tensor.dtype}, which these inputs cannot give")
            tensor = _widen(library, name, key, tensor)
        arguments[key] = _view(tensor)
    if isinstance(arguments.get("dtype"), library.torch.dtype):
        arguments["dtype"] = _name_of(arguments["dtype"])

    result = numpy.run(name, arguments)
    if arguments.get("out") is not None:
        return result
    if name.endswith("count_within"):
        result = np.asarray(result)  # one query's is a scalar
    if isinstance(result, Neighbors | Neighborhoods):
        return type(result)(*(_as_tensor(library, field) for field in result))
    return _as_tensor(library, result)


def _name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _view(tensor: Tensor) -> Array:
    """Like ``tensor.numpy()``, which would leave the tensor unresizable for good."""
    dtype = np.dtype(_name_of(tensor.dtype))
    if tensor.numel() == 0:
        return np.empty(tuple(tensor.shape), dtype)
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), False),
        "typestr": dtype.str,
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * dtype.itemsize for stride in tensor.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor))


def _as_tensor(library: Torch, result: Any) -> Any:
    """Copy a result of NumPy's into a tensor, if a tensor can hold it."""
    if type(result) is np.ndarray and library.dtype_like(result.dtype) is not None:
        return library.torch.tensor(result, device="cpu")
    return result
