"""A stand-in for the CUDA driver and cuBLAS, and for the part of CuPy that the tests use."""

import ctypes
import sys
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

from standin.build import BLAS, DRIVER

driver = None

_SIGNATURES = {
    "standin_allocate": (c_void_p, c_size_t, c_int),
    "standin_free": (None, c_void_p, c_void_p),
    "standin_copy": (c_int, c_void_p, c_void_p, c_size_t, c_void_p),
    "standin_begin_capture": (None, c_void_p),
    "standin_end_capture": (c_int, c_void_p),
    "standin_replay": (None, c_void_p),
    "standin_events": (c_char_p,),
}


def install(directory, *, blas=True):
    """Load the driver, so that gokern finds it by its soname, and return the mock CuPy."""
    global driver
    driver = ctypes.CDLL(str(Path(directory, DRIVER)))
    for name, (result, *parameters) in _SIGNATURES.items():
        getattr(driver, name).restype, getattr(driver, name).argtypes = result, parameters
    from standin import cupy

    cupy.cuda.blas_path = str(Path(directory, BLAS)) if blas else None
    sys.modules["cupy"] = cupy
    return cupy


def events():
    """The kernels launched since the last call, with "gemm", "download" and "synchronize"."""
    return driver.standin_events().decode().split()
