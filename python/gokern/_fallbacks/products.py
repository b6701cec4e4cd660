"""NumPy's own product, for what the kernels cannot take."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gokern._operations import table
from gokern._operations.checks import deliver, result_shape
from gokern._types import Array


def batched_matmul(
    a: Array, b: Array, dtype: DTypeLike | None, out: Array | None, add: Array | None
) -> Any:
    shape = result_shape("batched_matmul", a=a, b=b, add=add)
    if add is not None and dtype is None:
        dtype = np.promote_types(np.promote_types(a.dtype, b.dtype), add.dtype)
    if isinstance(a, np.ma.MaskedArray) or isinstance(b, np.ma.MaskedArray):
        result = _masked_product(a, b, dtype)
    else:
        result = np.matmul(a, b, dtype=dtype)
    if add is not None:
        result = result + add.astype(dtype, casting="same_kind", copy=False)
    if out is not None and not shape:
        # The product of two object vectors is a bare object.
        product, result = result, np.empty((), np.result_type(a, b) if dtype is None else dtype)
        result[()] = product
    return deliver("batched_matmul", result, out)


def _masked_product(a: Array, b: Array, dtype: DTypeLike | None) -> Any:
    """np.ma.dot, with batches: a masked term is left out, and a sum of no terms is masked.

    np.matmul would multiply the hidden values, and combine the masks element by element.
    """
    product = np.matmul(np.ma.filled(a, 0), np.ma.filled(b, 0), dtype=dtype)
    has_terms = table.batched_matmul(~np.ma.getmaskarray(a), ~np.ma.getmaskarray(b))
    return np.ma.array(product, mask=~has_terms)[()]
