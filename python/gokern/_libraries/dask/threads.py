"""A task's share of the cores, under the scheduler that turns out to be running it."""

import inspect
import math
import sys
import threading
import time
import weakref
from typing import Any

import dask
import dask.local
import dask.system
import dask.threaded

# How long a worker trusts its census of the host, in seconds. Workers seldom come and go, and
# one small message in this time is far less than their heartbeats.
_CENSUS_LIFE = 5.0

_censuses: weakref.WeakKeyDictionary[Any, tuple[float, int]] = weakref.WeakKeyDictionary()


def share(tasks: int) -> int:
    """Return the most threads for one of `tasks` that are ready together, or 0 for no limit."""
    rivals = min(tasks, _slots()) if tasks > 1 else 1
    return max(int(dask.system.CPU_COUNT) // rivals, 1) if rivals > 1 else 0


def _slots() -> int:
    """Return how many tasks the scheduler runs at once on this host."""
    if (worker := _worker()) is not None:
        return _host_slots(worker)
    if _is_synchronous():
        return 1
    # Dask has no public way to ask. A pool that cannot be seen, as from one of its processes,
    # is taken to have the default size.
    pools = [dask.config.get("pool", None), dask.threaded.default_pool]
    with dask.threaded.pools_lock:
        pools += [pool for sizes in dask.threaded.pools.values() for pool in sizes.values()]
    prefix, _, _ = threading.current_thread().name.rpartition("_")
    for pool in pools:
        if getattr(pool, "_thread_name_prefix", None) == prefix:
            return int(pool._max_workers)
    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def _is_synchronous() -> bool:
    """Whether the scheduler that runs one task at a time is among this thread's callers."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not dask.local.get_sync.__code__:
        frame = frame.f_back
    return frame is not None


def _worker() -> Any:
    """Return the distributed worker that runs this task, if one does."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        return distributed.get_worker()
    except ValueError:
        return None


def _host_slots(worker: Any) -> int:
    """Count the threads of all the workers on this one's host, which only the scheduler knows."""
    from distributed.comm import get_address_host
    from distributed.utils import sync

    taken, slots = _censuses.get(worker, (-math.inf, 0))
    if time.monotonic() - taken > _CENSUS_LIFE:
        try:
            threads = sync(worker.loop, worker.scheduler.ncores, callback_timeout=_CENSUS_LIFE)
        except OSError:  # a busy scheduler is no reason for a task to fail
            slots = slots or dask.system.CPU_COUNT
        else:
            host = get_address_host(worker.address)
            slots = sum(n for address, n in threads.items() if get_address_host(address) == host)
        _censuses[worker] = time.monotonic(), slots
    return max(slots, int(worker.state.nthreads))
