"""Which replacements are registered, and which of those are switched on.

PyTorch reads its table of kernels without a lock. Registering one is safe beside a call, which
goes on with the old kernel. Removing one is not: a thread may be inside it. So patching and undoing
only turn switches, and a kernel is removed only by a thread that is alone in the process.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from gokern.torch._patching import cdist, cpu, cuda
from gokern.torch._patching.dispatcher import LACK_OF_OVERRIDES, Switch
from gokern.torch._private import untraced

# An operator of ATen, and "CPU" or "CUDA".
Key: TypeAlias = tuple[str, str]

_ON_CUDA = ["cdist", *cuda.OVERRIDES]
KEYS: list[Key] = [
    *((operator, "CPU") for operator in (*_ON_CUDA, "_pdist_forward", "_pdist_backward")),
    *((operator, "CUDA") for operator in _ON_CUDA),
]

# A row for each key. Whole arrays are added at a time, which makes a decorated call cheap.
_users = np.zeros((len(KEYS), 1), np.int64)
_calls = np.zeros((len(KEYS), 2), np.int64)
SWITCHES = {key: Switch(_users[row].data, _calls[row].data) for row, key in enumerate(KEYS)}

_CDIST_USERS = SWITCHES["cdist", "CPU"].users
_cdist = cdist.replacement(SWITCHES["cdist", "CPU"], SWITCHES["cdist", "CUDA"])

# For each kernel in the dispatcher, what removes it.
_registered: dict[Key, contextlib.ExitStack] = {}

# The last kernels removed are kept alive, for threads that Python cannot see, as TorchScript's.
_removed: dict[Key, Any] = {}

lock = threading.RLock()  # the collector may end a decorated generator at any time
if sys.platform != "win32":
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


def lack(key: Key) -> str | None:
    """What is needed to replace an operator, or None if nothing is."""
    operator, backend = key
    if operator == "cdist":
        return _cdist.lack
    return cpu.lack(operator) if backend == "CPU" else LACK_OF_OVERRIDES


def remove_idle_kernels() -> None:
    """Spare PyTorch the cost of passing through what is switched off, if that is safe."""
    with lock:
        if len(sys._current_frames()) == 1:
            for key in [key for key in _registered if not SWITCHES[key].users[0]]:
                _removed[key] = torch.library.get_kernel(f"aten::{key[0]}", key[1])
                _registered.pop(key).close()


class Hold:
    """A context that keeps some replacements switched on. Any threads may enter it at once."""

    def __init__(self, keys: Iterable[Key]) -> None:
        self.keys = frozenset(keys)
        self._kernels = frozenset(key for key in self.keys if key[0] != "cdist")
        self._has_cdist = self._kernels != self.keys
        self._cache_tag = _cdist.prepare() if self._has_cdist else ""
        self._wanted = np.array([[key in self.keys] for key in KEYS], np.int64)
        self._depth = 0
        # While it is on, this holds its earlier counts less everyone's counts at its start.
        self._calls = np.zeros_like(_calls)

    @untraced
    def __enter__(self) -> None:
        with lock:
            if not self._depth:
                if not _registered.keys() >= self._kernels:
                    self._register()
                if self._has_cdist and not _CDIST_USERS[0]:
                    _cdist.start(self._cache_tag)
                np.subtract(self._calls, _calls, self._calls)
                np.add(_users, self._wanted, _users)
            self._depth += 1

    @untraced
    def __exit__(self, *exception: object) -> None:
        with lock:
            self._depth -= 1
            if not self._depth:
                np.subtract(_users, self._wanted, _users)
                np.add(self._calls, _calls, self._calls)
                if self._has_cdist and not _CDIST_USERS[0]:
                    _cdist.stop()

    def calls(self) -> dict[Key, NDArray[np.int64]]:
        """How many calls each replacement has taken and handed back, while this was on."""
        with lock:
            counts = self._calls + _calls if self._depth else self._calls.copy()
        return {key: row for key, row in zip(KEYS, counts, strict=True) if key in self.keys}

    def _register(self) -> None:
        for key in sorted(self._kernels - _registered.keys()):
            operator, backend = key
            kernel = (cpu if backend == "CPU" else cuda).kernel(operator, SWITCHES[key])
            remover = contextlib.ExitStack()
            remover.enter_context(kernel)
            _registered[key] = remover
