"""gokern for PyTensor: a batched product that compiled graphs call natively.

Write `batched_matmul` in a graph, or call `enable` to have PyTensor's own products use it.
"""

import importlib.util

try:
    import pytensor.tensor  # noqa: F401
except ModuleNotFoundError as error:
    if error.name not in ("pytensor", "pytensor.tensor"):
        raise
    raise ModuleNotFoundError(
        "gokern.pytensor needs PyTensor: pip install pytensor", name="pytensor"
    ) from None

from gokern.pytensor._op import BatchedMatmul, batched_matmul
from gokern.pytensor._switch import Enabled, disable, enable

if importlib.util.find_spec("numba"):  # conda's pytensor-base comes without it
    from gokern.pytensor import _numba  # noqa: F401

__all__ = ["BatchedMatmul", "Enabled", "batched_matmul", "disable", "enable"]
