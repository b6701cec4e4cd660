"""Mapping and replacing the file of an index."""

import contextlib
import errno
import os
import secrets
import shutil
from typing import BinaryIO

import numpy as np

from gokern import _core
from gokern._types import Array


def mapped(path: str | os.PathLike[str]) -> Array:
    with open(os.fspath(path), "rb") as file:  # a descriptor would be closed
        size = os.fstat(file.fileno()).st_size
        return _core.map_file(file, size) if size else np.empty(0, np.uint8)


def replace(path: str | os.PathLike[str], content: Array) -> None:
    """Put a new file at `path`, or else leave the old one as it was, and nothing beside it."""
    target = os.path.realpath(os.fsdecode(path))
    temporary = os.path.join(os.path.dirname(target), f".gokern-{secrets.token_hex(8)}")
    try:
        _check_replaceable(path)
        if not _write_unnamed(temporary, target, content):
            with open(temporary, "xb") as file:
                _fill(file, temporary, target, content)
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def _check_replaceable(path: str | os.PathLike[str]) -> None:
    """A rename would put a file in the place of a device or a pipe, and destroy it."""
    if not os.path.basename(path) or os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(errno.EINVAL, "Not a regular file, so an index cannot replace it")


def _write_unnamed(name: str, target: str, content: Array) -> bool:
    """On Linux a file can get its name once it is whole, so not even a kill leaves half of one."""
    with contextlib.ExitStack() as stack:
        try:
            descriptors = os.open("/proc/self/fd", os.O_RDONLY)
            stack.callback(os.close, descriptors)
            unnamed = os.open(os.path.dirname(name), os.O_TMPFILE | os.O_WRONLY, 0o666)
        except (AttributeError, OSError):
            return False
        _fill(stack.enter_context(open(unnamed, "wb")), f"/proc/self/fd/{unnamed}", target, content)
        os.link(str(unnamed), name, src_dir_fd=descriptors, follow_symlinks=True)
    return True


def _fill(file: BinaryIO, name: str, target: str, content: Array) -> None:
    with contextlib.suppress(FileNotFoundError):
        shutil.copymode(target, name)
    file.write(content.data)
    file.flush()
    os.fsync(file.fileno())
