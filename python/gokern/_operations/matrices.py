"""The extension's functions for square matrices. `gokern.linalg` decides which calls they get."""

# mypy: disable-error-code="empty-body"

from typing import Any

from gokern._operations.declaration import operation
from gokern._types import ArrayInput

# The largest matrices for which the kernels beat LAPACK, even one at a time.
MAX_ELIMINATED = 32
MAX_JACOBI = 12

_declare = operation(instead_on_cuda="use torch.linalg or cupy.linalg")


@_declare
def solve(a: ArrayInput, b: ArrayInput) -> Any: ...


@_declare
def inv(a: ArrayInput) -> Any: ...


@_declare
def det(a: ArrayInput) -> Any: ...


@_declare
def slogdet(a: ArrayInput) -> Any: ...


@_declare
def cholesky(a: ArrayInput, upper: bool = False) -> Any: ...


@_declare
def eigh(a: ArrayInput, upper: bool = False) -> Any: ...


@_declare
def eigvalsh(a: ArrayInput, upper: bool = False) -> Any: ...
