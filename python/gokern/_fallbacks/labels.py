"""bincount of masked arrays and matrices, which the kernels take once they are plain."""

from typing import Any

import numpy as np

from gokern import _core
from gokern._inputs import joint
from gokern._inputs.conditions import lazy
from gokern._operations.checks import result_shape
from gokern._types import Array, InputError


def joint_bincount(
    labels: Array,
    labels1: Array | None,
    labels2: Array | None,
    labels3: Array | None,
    weights: Array | None,
    minlength: Any,
    axis: Any,
    where: Array | None,
) -> Any:
    """What a mask hides is left out, by a condition that reads the masks in place."""
    arrays = dict(zip(joint.KEYS, joint.gathered(labels, labels1, labels2, labels3), strict=False))
    if weights is not None and weights.ndim == labels.ndim:
        arrays["weights"] = weights
    options = {"minlength": minlength, "axis": axis}
    result_shape("joint_bincount", **{"weights": weights} | arrays, **options, where=where)

    kept = None if where is None else lazy(where) != 0
    for array in arrays.values():
        if (hidden := np.ma.getmask(array)) is not np.ma.nomask:
            shown = lazy(np.asarray(hidden)) == 0
            kept = shown if kept is None else kept & shown
    if weights is not None and weights.ndim > labels.ndim:  # the rest of its row still counts
        arrays["weights"] = np.ma.filled(weights, 0)  # type: ignore[no-untyped-call, unused-ignore]
    plain = {key: _plain(key, array) for key, array in arrays.items()}
    return _core.run("joint_bincount", None, **plain, **options, where=kept)


def _plain(key: str, array: Array) -> Array:
    what = "weights" if key == "weights" else "labels"
    if type(array) is not np.ndarray and not isinstance(array, np.ma.MaskedArray | np.matrix):
        raise InputError(
            f"bincount: {what} is a {type(array).__name__}, whose meaning a table would lose: "
            "pass np.asarray() of it"
        )
    if array.dtype.name in _core.DTYPE_CODES:
        return np.asarray(array)
    if key == "weights":
        raise InputError(f"bincount: weights is {array.dtype}, which has no kernel: use float64")
    raise InputError(
        f"bincount: labels must hold integers or bools, not {array.dtype}: "
        "number them with np.unique(labels, return_inverse=True)"
    )
