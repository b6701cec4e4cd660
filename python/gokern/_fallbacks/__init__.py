"""The fallbacks: NumPy's or SciPy's own result, for what the kernels cannot take.

The extension has checked the scalar options, and `result_shape` checks the shapes, so the
errors are those of the kernels. An operation's fallback is the function of the same name.
"""

from typing import Any

import numpy as np

from gokern._fallbacks import distances, labels, products, selection
from gokern._fallbacks.conditions import evaluate
from gokern._inputs.conditions import Condition
from gokern._operations import OPERATIONS
from gokern._operations.checks import bind
from gokern._types import Arguments, InputError


def run(name: str, arguments: Arguments) -> Any:
    """Run an operation on ndarrays of any class and dtype."""
    if arguments.get("packed"):  # which never needs a fallback, so something else is wrong
        wanted = "arrays of uint8, and the name of 'hamming' or of a boolean metric"
        raise InputError(f"{OPERATIONS[name].shown}: packed=True takes {wanted}")
    for key, value in arguments.items():
        if isinstance(value, Condition):
            # The kernels may still take the call, once they have the bools.
            return OPERATIONS[name].function(**arguments | {key: np.asanyarray(evaluate(value))})
    masked = {key: x for key, x in arguments.items() if isinstance(x, np.ma.MaskedArray)}
    if hasattr(distances, name) and masked.keys() - {"out"}:
        plain = {key: distances.hidden_as_nan(x) for key, x in masked.items() if key != "out"}
        return OPERATIONS[name].function(**arguments | plain)
    if arguments.get("box") is not None and not callable(arguments.get("metric")):
        return distances.converted(name, **arguments)  # SciPy has no box
    subject = "a callable metric, or an array of a class or dtype that has no kernel"
    way_round = "name a metric, and convert the arrays with np.asarray(array, np.float64)"
    return bind(name, arguments, (selection, distances, products, labels), subject, way_round)()
