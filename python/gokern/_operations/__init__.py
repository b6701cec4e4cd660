"""The signature and the docstring of each of the extension's functions, in a module for each job.

`operation` hands a declaration to the extension and returns the built-in function, so a call runs
no Python. ext/functions.c says which field of gokern.h each parameter fills.

A result belongs to the library of the inputs (NumPy, PyTorch, CuPy or Dask): hence Any.
"""

from gokern._operations import index, matrices, table
from gokern._operations.declaration import OPERATIONS, Role

__all__ = ["OPERATIONS", "Role", "index", "matrices", "table"]
