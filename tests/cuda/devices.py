"""Putting NumPy's arrays on a device in the same layout, and fetching them back."""

import ctypes

import numpy as np
from draws import BFLOAT16, Draw
from layouts import assert_gaps_untouched, place
from numpy.lib.array_utils import byte_bounds

from gokern._libraries.cupy import CuPy
from gokern._libraries.torch import Torch

# For GOKERN_CUDA_TUNING: squared distances of any size take the product form.
ALWAYS_EXPAND = "expand_rows=1,expand_depth=1,expand_terms=1"


class Device:
    """A library's arrays. A subclass uploads bytes, views them, and has streams and graphs."""

    negative_strides = True
    bfloat16 = True

    def put(self, a):
        return self.put_with_memory(a)[0]

    def put_with_memory(self, a):
        low, high = byte_bounds(a) if a.size else (a.ctypes.data,) * 2
        memory = self.upload(np.frombuffer(bytearray(ctypes.string_at(low, high - low)), np.uint8))
        strides = [s if n > 1 and a.size else 0 for n, s in zip(a.shape, a.strides, strict=True)]
        return self.view(memory, a.ctypes.data - low, a.shape, strides, a.dtype), memory


class CuPyDevice(Device):
    def __init__(self, cupy, bfloat16):
        self.cupy, self.bfloat16 = cupy, bfloat16

    def library(self):
        return CuPy(self.cupy)

    def upload(self, data):
        return self.cupy.asarray(data)

    def view(self, memory, offset, shape, strides, dtype):
        return self.cupy.ndarray(shape, dtype, memory.data + offset, tuple(strides))

    def get(self, array):
        assert isinstance(array, self.cupy.ndarray)
        return array.get()

    def overwrite(self, array, values):
        array.set(values)

    def side_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def capture(self, function):
        """Record `function` on the current stream. Returns its result, and how to replay it."""
        stream = self.cupy.cuda.get_current_stream()
        stream.begin_capture()
        try:
            result = function()
        finally:
            graph = stream.end_capture()
        return result, graph.launch


class TorchDevice(Device):
    negative_strides = False

    def __init__(self, torch):
        self.torch = torch

    def library(self):
        return Torch(self.torch)

    def upload(self, data):
        return self.torch.tensor(data, device="cuda")

    def view(self, memory, offset, shape, strides, dtype):
        kind = getattr(self.torch, dtype.name)
        if not memory.numel():
            return memory.new_empty(shape, dtype=kind)
        steps = [stride // dtype.itemsize for stride in strides]
        return memory.view(kind).as_strided(shape, steps, offset // dtype.itemsize)

    def get(self, tensor):
        assert tensor.is_cuda
        if tensor.dtype == self.torch.bfloat16:
            return tensor.cpu().view(self.torch.int16).numpy().view(BFLOAT16)
        return tensor.cpu().numpy()

    def overwrite(self, tensor, values):
        tensor.copy_(self.torch.tensor(values))

    def side_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def capture(self, function):
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            result = function()
        return result, graph.replay


class DeviceDraw(Draw):
    """Draws the layouts that a device takes: aligned, and in the host's byte order."""

    def __init__(self, draw, device):
        super().__init__(draw.seed, draw.effort)
        self.device = device

    def _strides(self, shape, itemsize):
        while True:
            strides = super()._strides(shape, itemsize)
            if not any(s % itemsize for s in strides):
                return strides if self.device.negative_strides else [abs(s) for s in strides]

    def _place(self, values, name):
        view, memory = place(values, self._strides(values.shape, values.itemsize))
        self.notes.append(f"{name}: {view.dtype}{list(view.shape)}, strides {view.strides}")
        return view, memory

    def view(self, values, name, shape=None):
        """`values` on the device, in a random layout, broadcast to `shape`."""
        view, _ = self._place(values, name)
        return self.device.put(view if shape is None else np.broadcast_to(view, shape))

    def out(self, shape, dtype):
        """An array of random bytes, a host copy of it, and a check that its gaps are untouched."""
        view, memory = super().out(shape, dtype)
        array, on_device = self.device.put_with_memory(view)

        def check_gaps():
            memory[:] = self.device.get(on_device)
            assert_gaps_untouched(view, memory)

        return array, view.copy(), check_gaps
