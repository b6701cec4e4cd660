"""A task's share of the cores, under the scheduler that turns out to be running it."""

import math
import multiprocessing
import sys
import threading
import time
import weakref
from typing import Any

import dask
import dask.system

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
    thread = threading.current_thread()
    if thread is threading.main_thread() and multiprocessing.parent_process():
        # One of a pool of processes, which it cannot see.
        return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)
    # Dask has no way to ask for its pool of threads, but those are named "<pool>_<number>".
    pool, _, _ = thread.name.rpartition("_")
    return sum(t.name.startswith(f"{pool}_") for t in threading.enumerate()) if pool else 1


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
