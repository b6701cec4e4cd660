"""Seeing which kernels a piece of code reaches, and what it allocates."""

import contextlib
import itertools
import sys
from unittest import mock

import torch

from gokern import _core
from gokern.torch._operators import counting, distances, products, selection

# The operators that have an eager call in C, and the operation that it runs.
EAGER = {
    counting.count: "count_nonzero",
    counting.find: "argwhere",
    selection.select: "boolean_mask",
    distances.distances: "cdist",
    distances.distances_gradient: "cdist_gradient",
    products.product: "batched_matmul",
}


@contextlib.contextmanager
def kernels_run():
    """Give a list that receives the name of each operation that an operator runs."""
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
        for operator, name in EAGER.items():
            stack.enter_context(mock.patch.object(operator, "eager", spy_on(operator.eager, name)))
        for name, module in list(sys.modules.items()):
            if name.startswith("gokern.torch.") and getattr(module, "run", None) is _core.run:
                stack.enter_context(mock.patch.object(module, "run", run))
        yield names


def allocated(function):
    with torch.profiler.profile(profile_memory=True) as profile:
        function()
    return sum(max(0, event.self_cpu_memory_usage) for event in profile.events())


def peak_memory(function):
    with torch.profiler.profile(profile_memory=True) as profile:
        function()
    events = sorted(profile.events(), key=lambda event: event.time_range.start)
    return max(itertools.accumulate(event.self_cpu_memory_usage for event in events))
