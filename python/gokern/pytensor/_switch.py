"""Turning the rewrite of PyTensor's own products on and off.

A mode looks its rewrites up by tag each time that it compiles, so tagging ours reaches the
default mode and those that already exist.
"""

import threading
from typing import Self

from pytensor.compile.mode import optdb

from gokern.pytensor._rewrites import NAME

_TAGS = ("fast_run", "fast_compile")

_lock = threading.Lock()
_active: set["Enabled"] = set()


class Enabled:
    """What `enable` returns. The rewrite stays on until every one of these is undone."""

    def undo(self) -> None:
        """Withdraw this call of `enable`. A second call does nothing."""
        with _lock:
            if _active == {self}:
                optdb.remove_tags(NAME, *_TAGS)
            _active.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def enable() -> Enabled:
    """Make the graphs that are compiled from now on use gokern for their batched products.

    That covers ``a @ b``, `matmul`, `matvec`, `vecmat`, `vecdot`, `einsum`, vectorised `dot`
    and their gradients, in every thread. It also covers batched solves and Cholesky factors of
    small matrices whose side is static. Modes for JAX, PyTorch and MLX are left alone.

    Returns
    -------
    Enabled
        A context manager, whose `undo` may also be called. Calls nest.

    Examples
    --------
    >>> import pytensor, pytensor.tensor as pt
    >>> a, b = pt.tensor3("a"), pt.tensor3("b")
    >>> with enable():
    ...     f = pytensor.function([a, b], a @ b)
    >>> f.maker.fgraph.toposort()
    [BatchedMatmul(a, b)]
    """
    handle = Enabled()
    with _lock:
        optdb.add_tags(NAME, *_TAGS)
        _active.add(handle)
    return handle


def disable() -> None:
    """Undo every call of `enable`. Functions that are already compiled do not change.

    Examples
    --------
    >>> import pytensor, pytensor.tensor as pt
    >>> a, b = pt.tensor3("a"), pt.tensor3("b")
    >>> _ = enable()
    >>> disable()
    >>> pytensor.function([a, b], a @ b).maker.fgraph.toposort()
    [BatchedDot(a, b)]
    """
    for handle in _active.copy():
        handle.undo()
