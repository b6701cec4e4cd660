"""PyTorch over the stand-in. It has no CUDA runtime there, so its own kernels cannot run."""

import ctypes
import math
from types import SimpleNamespace

import numpy as np
import torch

from gokern._libraries.torch import Torch
from standin import cupy, driver

_DATA_OFFSET, _DEVICE_OFFSET, _DLPACK_CUDA = 0, 8, 2
_arrays = {}


def tensor(values):
    """A tensor that PyTorch takes for a CUDA one in every way, in the stand-in's memory."""
    array = cupy.asarray(values)
    capsule = values.copy().__dlpack__()
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    description = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    ctypes.c_void_p.from_address(description + _DATA_OFFSET).value = array.data.ptr
    ctypes.c_int.from_address(description + _DEVICE_OFFSET).value = _DLPACK_CUDA
    _arrays[array.data.ptr] = array
    return torch.from_dlpack(capsule)


def fetch(t):
    assert t.is_cuda
    array = _arrays[t.data_ptr()]
    strides = [stride * t.itemsize for stride in t.stride()]
    return cupy.ndarray(t.shape, array.dtype, array.data, strides).get().tolist()


def provide_cuda_tensors():
    """Replace what gokern needs of the runtime: allocation, and the current stream."""

    def empty_strided(shape, strides, dtype, device):
        assert device == torch.device("cuda", 0)
        memory = np.full(math.prod(shape), 99, str(dtype).removeprefix("torch."))
        return tensor(memory).as_strided(shape, strides)

    torch.cuda._initialized = True
    torch.cuda.current_stream = lambda device: SimpleNamespace(
        cuda_stream=cupy.cuda.get_current_stream().ptr
    )
    torch.empty_strided = empty_strided


def pass_cpu_tensors_off():
    """Tell the kernels that CPU tensors are on a device, so that autograd can run over them."""
    describe, empty = Torch.describe, Torch.empty
    Torch.describe = lambda self, t: (*describe(self, t)[:-1], 0)
    Torch.empty = lambda self, *arguments: empty(self, *arguments[:-1], -1)
    Torch.stream = lambda self, device: 0
    driver.standin_set_eager(1)
