"""Seeing which kernels a piece of code reaches."""

import contextlib
import sys
from unittest import mock

from gokern import _core


@contextlib.contextmanager
def kernels_run():
    """Give a list that receives the name of each operation that gokern.torch runs."""
    names = []

    def run(name, *args, **options):
        result = _core.run(name, *args, **options)
        names.append(name)
        return result

    with contextlib.ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("gokern.torch.") and getattr(module, "run", None) is _core.run:
                stack.enter_context(mock.patch.object(module, "run", run))
        yield names
