"""Seeing which kernels a piece of code reaches, and what it allocates."""

import contextlib
import sys
from unittest import mock

import torch

from gokern import _core
from gokern.torch import _distances, _products, _selection

# The primitives that have an eager call in C, and the operation that it runs.
EAGER = {
    _selection.count: "count_nonzero",
    _selection.find: "argwhere",
    _selection.select: "boolean_mask",
    _distances.distances: "cdist",
    _distances.pull: "cdist_gradient",
    _products.product: "batched_matmul",
}


@contextlib.contextmanager
def kernels_run():
    """Give a list that receives the name of each operation that a primitive runs."""
    names = []

    def run(name, *args, **options):
        result = _core.run(name, *args, **options)
        names.append(name)
        return result

    def spy_on(eager, name):
        def call(*args):
            result = eager(*args)
            if result is not None:
                names.append(name)
            return result

        return call

    with contextlib.ExitStack() as stack:
        for primitive, name in EAGER.items():
            stack.enter_context(
                mock.patch.object(primitive, "eager", spy_on(primitive.eager, name))
            )
        for name, module in list(sys.modules.items()):
            if name.startswith("gokern.torch.") and getattr(module, "run", None) is _core.run:
                stack.enter_context(mock.patch.object(module, "run", run))
        yield names


def allocated(function):
    with torch.profiler.profile(profile_memory=True) as profile:
        function()
    return sum(max(0, event.self_cpu_memory_usage) for event in profile.events())
