"""The libraries that compete. Each is imported only when its turn comes."""

import importlib
import importlib.metadata
import importlib.util
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.arrays import Array


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    distribution: str
    alias: str
    """What contenders' code calls the module."""
    adopt: Callable[[Array], Any] = lambda array: array
    """Gives the library's own view of an array, before the timing starts."""

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    def installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None

    def version(self) -> str:
        try:
            return importlib.metadata.version(self.distribution)
        except importlib.metadata.PackageNotFoundError:  # As for a conda build of faiss.
            return str(importlib.import_module(self.package).__version__)

    def load(self) -> Any:
        return importlib.import_module(self.module)

    def namespace(self, operands: Mapping[str, Any]) -> dict[str, Any]:
        """The globals under which a contender's code runs."""
        adopted = {
            name: self.adopt(value) if isinstance(value, np.ndarray) else value
            for name, value in operands.items()
        }
        return {"np": np, self.alias: self.load(), **adopted}


def _tensor(array: Array) -> Any:
    torch = PYTORCH.load()
    if not array.flags.aligned:
        raise ValueError("a tensor must be aligned")
    if array.dtype.name == "bfloat16":
        return _tensor(array.view(np.int16)).view(torch.bfloat16)
    with warnings.catch_warnings(action="ignore"):  # Broadcast views are read-only.
        return torch.from_numpy(array)


def _series(array: Array) -> Any:
    return POLARS.load().Series(array)


def to_numpy(result: Any) -> Any:
    """Turn the tensors in a result, if it has any, into arrays."""
    if isinstance(result, tuple):
        return tuple(to_numpy(part) for part in result)
    if type(result).__module__ != "torch":
        return result
    result = result.detach()
    return (result.float() if str(result.dtype) == "torch.bfloat16" else result).numpy()


GOKERN = Library("gokern", "gokern", "gokern", "gk")
NUMPY = Library("NumPy", "numpy", "numpy", "np")
SCIPY = Library("SciPy", "scipy.spatial", "scipy", "spatial")
PYTORCH = Library("PyTorch", "torch", "torch", "torch", _tensor)
SKLEARN = Library("scikit-learn", "sklearn", "scikit-learn", "sklearn")
FAISS = Library("faiss", "faiss", "faiss-cpu", "faiss")
PYKDTREE = Library("pykdtree", "pykdtree.kdtree", "pykdtree", "kdtree")
POLARS = Library("Polars", "polars", "polars", "pl", _series)
NUMKONG = Library("NumKong", "numkong", "numkong", "nk")
VESIN = Library("vesin", "vesin", "vesin", "vesin")
FPSAMPLE = Library("fpsample", "fpsample", "fpsample", "fpsample")
NUMBA = Library("Numba", "numba", "numba", "numba")
DASK = Library("Dask", "dask.array", "dask", "da")
PYTENSOR = Library("PyTensor", "pytensor", "pytensor", "pytensor")

# Those that tend to be fastest go first, so that a hopeless peer is known at its first run.
PEERS = (PYKDTREE, PYTORCH, FAISS, NUMPY, SKLEARN, SCIPY)
LIBRARIES = (NUMKONG, POLARS, VESIN, FPSAMPLE, *PEERS, NUMBA, DASK, PYTENSOR)
