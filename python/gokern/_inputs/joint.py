"""The tuple of label arrays that `bincount` takes.

Dispatch and the adapters know an array by its parameter. So they see the call as one of
`joint_bincount`, which has a parameter for each array.
"""

from typing import Any

import numpy as np

from gokern._types import Arguments

KEYS = ("labels", "labels1", "labels2", "labels3")


def spread(arguments: Arguments) -> Arguments:
    """Return the arguments of `joint_bincount`. A tuple of scalars is one array, as to NumPy."""
    labels = arguments["labels"]
    if not isinstance(labels, tuple) or all(map(_is_scalar, labels)):
        return arguments | {"labels": list(labels) if isinstance(labels, tuple) else labels}
    if len(labels) > len(KEYS):
        raise ValueError(
            f"bincount: labels is a tuple of {len(labels)} arrays, and the limit is {len(KEYS)}: "
            "join some with np.ravel_multi_index, or stack them if they are one array"
        )
    if any(array is None for array in labels):
        raise TypeError("bincount: labels is a tuple that holds None")
    return arguments | dict(zip(KEYS, labels, strict=False))


def gathered(*labels: Any) -> tuple[Any, ...]:
    """Return the arrays that a call of `joint_bincount` has."""
    return tuple(array for array in labels if array is not None)


def _is_scalar(value: Any) -> bool:
    return np.isscalar(value) or getattr(value, "ndim", None) == 0
