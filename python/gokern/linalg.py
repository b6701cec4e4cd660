"""Batches of small matrices, with the arguments and the results of `numpy.linalg`.

Small real matrices are computed one to a SIMD lane, on all threads. The others go to NumPy.
A matrix's result does not depend on the rest of its batch, and a NaN spoils only its own.

float32 is computed in float32, where NumPy would widen it. Integers give float64.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from gokern._fallbacks import lapack
from gokern._fallbacks.distances import hidden_as_nan
from gokern._inputs import labels
from gokern._inputs.arrays import as_ndarray
from gokern._inputs.libraries import library_of
from gokern._libraries.torch import tensors
from gokern._operations import Role, matrices
from gokern._operations.matrices import MAX_ELIMINATED, MAX_JACOBI
from gokern._types import ArrayInput, InputError

__all__ = [
    "EighResult",
    "LinAlgError",
    "SlogdetResult",
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "slogdet",
    "solve",
]

# The characters of the dtypes that numpy.linalg takes.
_COMPLEX = "DF"
_NUMBERS = "df?bBhHiIlLqQ" + _COMPLEX


class EighResult(NamedTuple):
    """What `eigh` returns."""

    eigenvalues: Any
    eigenvectors: Any


class SlogdetResult(NamedTuple):
    """What `slogdet` returns."""

    sign: Any
    logabsdet: Any


def solve(a: ArrayInput, b: ArrayInput) -> Any:
    """Find the x for which ``a @ x`` is `b`, by elimination with partial pivoting.

    Parameters
    ----------
    a : (..., n, n) array_like
    b : (n,) or (..., n, k) array_like
        The leading dimensions broadcast. A batch of vectors is ``b[..., None]``.

    Raises
    ------
    LinAlgError
        If a matrix is singular. It names the first.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.linalg.solve([[[2, 0], [0, 4]], [[0, 1], [1, 0]]], [2, 8])
    array([[1., 2.],
           [8., 2.]])
    """
    return _compute("solve", MAX_ELIMINATED, [a, b])


def inv(a: ArrayInput) -> Any:
    """Invert (..., n, n) matrices.

    Raises
    ------
    LinAlgError
        If one is singular. It names the first.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.linalg.inv([[[2, 0], [0, 4]], [[1, 2], [2, 4]]])
    Traceback (most recent call last):
    numpy.linalg.LinAlgError: inv: Singular matrix: a[1]
    """
    return _compute("inv", MAX_ELIMINATED, [a])


def det(a: ArrayInput) -> Any:
    """Return the determinants of (..., n, n) matrices.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.linalg.det([[[0, 2], [3, 1]], [[1, 2], [2, 4]]])
    array([-6.,  0.])
    """
    return _compute("det", MAX_ELIMINATED, [a])


def slogdet(a: ArrayInput) -> SlogdetResult:
    """Return the signs of the determinants, and the logarithms of their magnitudes.

    A singular matrix has 0 and -inf.

    Examples
    --------
    >>> import gokern as gk
    >>> sign, size = gk.linalg.slogdet([[0, 1e300], [1e300, 0]])
    >>> print(sign, size.round())
    -1.0 1382.0
    """
    sign, size = _compute("slogdet", MAX_ELIMINATED, [a])
    if type(sign) is np.ndarray and not sign.ndim:
        sign, size = sign[()], size[()]
    return SlogdetResult(sign, size)


def cholesky(a: ArrayInput, *, upper: bool = False) -> Any:
    """Return the lower triangular L for which each matrix is L Lᴴ.

    Parameters
    ----------
    a : (..., n, n) array_like
        Only the lower triangle is read.
    upper : bool, default False
        Read the upper triangle, and return Lᴴ.

    Raises
    ------
    LinAlgError
        If a matrix is not positive definite. It names the first.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.linalg.cholesky([[4, 2], [2, 10]])
    array([[2., 0.],
           [1., 3.]])
    """
    return _compute("cholesky", MAX_ELIMINATED, [a], upper)


def eigh(a: ArrayInput, UPLO: str = "L") -> EighResult:
    """Diagonalise symmetric or Hermitian matrices.

    Parameters
    ----------
    a : (..., n, n) array_like
    UPLO : {"L", "U"}
        Whether the lower or the upper triangle is read.

    Returns
    -------
    eigenvalues : (..., n) array
        In rising order.
    eigenvectors : (..., n, n) array
        Orthonormal columns. Their signs are arbitrary, and may differ from NumPy's.

    Examples
    --------
    >>> import gokern as gk
    >>> values, vectors = gk.linalg.eigh([[2, 1], [1, 2]])
    >>> values, vectors[:, 1].round(3)
    (array([1., 3.]), array([0.707, 0.707]))
    """
    return EighResult(*_compute("eigh", MAX_JACOBI, [a], _is_upper("eigh", UPLO)))


def eigvalsh(a: ArrayInput, UPLO: str = "L") -> Any:
    """Return the eigenvalues of `eigh`, without the eigenvectors.

    Examples
    --------
    >>> import gokern as gk
    >>> gk.linalg.eigvalsh([[2, 1], [1, 2]])
    array([1., 3.])
    """
    return _compute("eigvalsh", MAX_JACOBI, [a], _is_upper("eigvalsh", UPLO))


def _is_upper(name: str, triangle: str) -> bool:
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"{name}: UPLO argument must be 'L' or 'U', not {triangle!r}")
    return triangle in "Uu"


def _compute(name: str, largest: int, arrays: list[Any], upper: bool = False) -> Any:
    """Give a call to the kernels or to LAPACK, by the side and the dtypes alone."""
    a, b = arrays[0], arrays[-1]
    is_plain = type(a) is np.ndarray is type(b)
    if not is_plain:
        arrays = _as_arrays(name, arrays)
        a, b = arrays[0], arrays[-1]
    shape = a.shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise LinAlgError(f"{name}: a is {tuple(shape)}, but its last 2 dimensions must be square")
    is_small = shape[-1] <= largest
    if is_plain and (first := a.dtype.char) in _NUMBERS and (second := b.dtype.char) in _NUMBERS:
        # The same choice as below, in the fewest steps: they show in a call on one matrix.
        if not is_small or first in _COMPLEX or second in _COMPLEX:
            return lapack.run(name, arrays, upper)
    else:
        kinds = {_kind(name, key, x) for key, x in zip("ab", arrays, strict=False)}
        if "refused" not in kinds and ("lapack" in kinds or not is_small):
            is_numpy = isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
            return (lapack.run if is_numpy else _on_tensors)(name, arrays, upper)
    kernel = getattr(matrices, name)
    return kernel(a, upper) if upper else kernel(*arrays)


def _as_arrays(name: str, values: list[Any]) -> list[Any]:
    named = dict(zip("ab", values, strict=False))
    if name == "solve":
        labelled = {key: axes for key, x in named.items() if (axes := labels.axes_of(key, x))}
        if len(labelled) > 1:
            labels.check(name, named, labelled)
    return [_as_array(name, key, x) for key, x in named.items()]


def _as_array(name: str, key: str, value: Any) -> Any:
    if library_of(value):
        return value
    array = as_ndarray(name, key, value, Role.NUMBERS)
    if isinstance(array, np.ma.MaskedArray):
        return hidden_as_nan(array).astype(array.dtype if array.dtype.kind in "fc" else float)
    return array


def _kind(name: str, key: str, array: Any) -> Literal["kernels", "lapack", "refused"]:
    """Who takes a small array. The kernels' route says why Dask, CUDA and 16-bit floats cannot."""
    if isinstance(array, np.ndarray):
        if array.dtype.char in _NUMBERS:  # NumPy keeps the class of an np.matrix
            is_real = type(array) is np.ndarray and array.dtype.char not in _COMPLEX
            return "kernels" if is_real else "lapack"
        raise InputError(f"{name}: {key} is {array.dtype}: convert it to float32 or float64")
    if not getattr(array, "is_cpu", False):
        return "refused"
    if array.is_complex():
        return "lapack"
    return "refused" if array.is_floating_point() and array.itemsize < 4 else "kernels"


def _on_tensors(name: str, arrays: list[Any], upper: bool) -> Any:
    views = [
        x if isinstance(x, np.ndarray) else tensors.as_ndarray(name, key, x)
        for key, x in zip("ab", arrays, strict=False)
    ]
    result = lapack.run(name, views, upper)
    as_tensor = tensors.the_library().torch.as_tensor
    return tuple(map(as_tensor, result)) if isinstance(result, tuple) else as_tensor(result)
