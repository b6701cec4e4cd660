"""The tests of the CUDA path. GOKERN_TEST_CUDA chooses "standin" or "gpu"; unset, none is run."""

import importlib
import os

import pytest
import standin
from devices import CuPyDevice, DeviceDraw, TorchDevice
from draws import BFLOAT16
from standin.build import build

MODE = os.environ.get("GOKERN_TEST_CUDA")
if MODE not in (None, "standin", "gpu"):
    raise pytest.UsageError(f"GOKERN_TEST_CUDA is {MODE!r}; choose standin or gpu")

NEED_TOOLS = ["test_standin*", "test_static*"]
collect_ignore_glob = {None: ["*"], "standin": ["test_gpu*"], "gpu": NEED_TOOLS}[MODE]
collect_ignore = ["standin", "kit", "gradients.py"]  # a search for doctests would import PyTorch

if MODE == "standin":
    standin.install(build())  # before anything asks for the driver, which gokern does only once


@pytest.fixture(scope="session", params=["torch", "cupy"] if MODE == "gpu" else ["standin"])
def device(request):
    if request.param == "standin":
        return CuPyDevice(importlib.import_module("cupy"), bfloat16=True)
    library = pytest.importorskip(request.param)
    return TorchDevice(library) if request.param == "torch" else CuPyDevice(library, False)


@pytest.fixture
def draw(draw, device, request):
    callspec = getattr(request.node, "callspec", None)
    if callspec and callspec.params.get("dtype") is BFLOAT16 and not device.bfloat16:
        pytest.skip("the library has no bfloat16")
    return DeviceDraw(draw, device)
