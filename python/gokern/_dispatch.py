"""The route of a call whose arguments are not all plain ndarrays with a kernel's dtype."""

import sys
from typing import Any

from gokern import _cupy, _host, _tensors
from gokern._parameters import array_parameters, with_defaults
from gokern._types import Arguments


def dispatch(name: str, arguments: Arguments) -> Any:
    """Run an operation with the library of its arrays. The extension calls this."""
    # A library that nobody has imported has no arrays, so none is imported here.
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", ())
    cupy_type = getattr(sys.modules.get("cupy"), "ndarray", ())
    dask_type = getattr(sys.modules.get("dask.array"), "Array", ())

    out = arguments.get("out")
    tensors, lazy, cupy = [], [], []
    for key in array_parameters(arguments):
        value = arguments[key]
        if isinstance(value, tensor_type):
            tensors.append(key)
        elif isinstance(value, dask_type):
            lazy.append(key)
        elif isinstance(value, cupy_type):
            cupy.append(key)
        else:
            arguments[key] = _host.as_ndarray(name, key, value)

    if tensors and lazy:
        raise TypeError(f"{name}: {tensors[0]} is a tensor, but {lazy[0]} is a Dask array")
    if cupy and (others := tensors + lazy):
        raise TypeError(f"{name}: {cupy[0]} is a CuPy array, but {others[0]} is not")
    if cupy:
        return _cupy.run(name, arguments)
    if lazy:
        from gokern import _dask  # which imports Dask

        return _dask.run(name, with_defaults(name, arguments))
    result = _tensors.run(name, arguments, tensors) if tensors else _host.run(name, arguments)
    return result if out is None else out
