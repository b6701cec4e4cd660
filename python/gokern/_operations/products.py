"""Matrix products."""

# mypy: disable-error-code="empty-body"

from typing import Any

from gokern._operations.declaration import operation
from gokern._types import ArrayInput


@operation()
def batched_matmul(
    a: ArrayInput,
    b: ArrayInput,
    *,
    dtype: object = None,
    out: ArrayInput | None = None,
    add: ArrayInput | None = None,
) -> Any:
    """Multiply stacks of matrices, with the shapes and promotion of `numpy.matmul`.

    Integers wrap. Bool is the OR of ANDs. float16 and bfloat16 are summed in float32
    and rounded once.

    Parameters
    ----------
    a : (..., m, k) or (k,) array_like
    b : (..., k, n) or (k,) array_like
        The leading dimensions broadcast.
    dtype : dtype, optional
        What the operands are converted to first, and so the type of the result.
    out : array, optional
        Receives the result, whose shape and dtype it must have. It may overlap `a` or `b`.
    add : array_like, optional
        Added to the product in the same pass. It broadcasts to the result's shape, takes
        part in promotion, and may be `out` itself.

    Returns
    -------
    (..., m, n) array
        Without the axis that a vector lacks. Two vectors give a scalar.

    Examples
    --------
    >>> import gokern as gk
    >>> import numpy as np
    >>> gk.batched_matmul([[[1, 2]], [[3, 4]]], [10, 1])
    array([[12],
           [34]])
    >>> a = np.full((1, 3), 100, np.int8)
    >>> gk.batched_matmul(a, a.T, dtype=np.int32)
    array([[30000]], dtype=int32)
    """
