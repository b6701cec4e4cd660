"""Under gevent, signal handlers switch stacks, and threads are greenlets.

Each test has a process of its own, since a failure here is a hang or a crash.
"""

import textwrap

import pytest
from processes import run_python
from samples import optional
from systems import needs_unix
from test_interrupt import ENDLESS, PRELUDE

optional("gevent")
pytestmark = needs_unix

PATCH = "import gevent, gevent.monkey; gevent.monkey.patch_all()\n"
ORDERS = {"patched first": PATCH + PRELUDE, "imported first": PRELUDE + PATCH}


def run(script, prelude=PATCH + PRELUDE):
    return run_python(prelude + textwrap.dedent(script), timeout=60).splitlines()


# Each makes a call of n units of work. What it returns must not depend on the other greenlet.
CALLS = {
    "a total": "gk.count_nonzero(windows(n, 2**12, 2**10, dtype=np.uint8))",
    "counts": "gk.count_nonzero(windows(n, 2**12, 2**10, dtype=np.uint8), (0, 2))",
    "indices": "gk.flatnonzero(windows(n, 2**12, 2**10, dtype=np.uint8), size=9)",
    "a selection": "gk.boolean_mask(*[windows(n, 2**12, 2**10)] * 2, size=9, fill_value=7)",
    "distances": "gk.cdist(windows(64, n << 10), windows(64, n << 10), p=1.5)",
    "neighbours": "gk.nearest(windows(n << 4, 64), windows(2**12, 64), 3, 'cityblock').indices",
    "an inner product": "gk.batched_matmul(*[np.broadcast_to(np.int32(1), n << 20)] * 2)",
}


@pytest.mark.parametrize("name", CALLS)
def test_a_handler_may_switch_between_greenlets_that_are_in_long_calls(name):
    assert run(f"""
        inside, meetings = set(), []

        def call(n):
            inside.add(n)
            result = {CALLS[name]}
            inside.discard(n)
            return result

        def switch(*_):
            if inside and gevent.getcurrent() is not gevent.get_hub():
                meetings.append(len(inside))
                gevent.sleep(0)

        n = 1
        while meetings.count(2) < 2:  # the calls grow until each has waited for the other
            n *= 2
            meetings.clear()
            signal.signal(signal.SIGALRM, switch)
            signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
            greenlets = [gevent.spawn(call, size) for size in (n, n + 1)]
            got = [greenlet.get() for greenlet in greenlets]
            signal.setitimer(signal.ITIMER_REAL, 0)
        print(np.array_equal(got[0], call(n)), np.array_equal(got[1], call(n + 1)))
    """) == ["True True"]


def test_a_greenlet_that_is_killed_in_a_call_leaves_the_kernels_working():
    assert run(f"""
        arrays = {ENDLESS["count_nonzero"]}
        signal.signal(signal.SIGALRM, lambda *_: gevent.sleep(1000))
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        victim = gevent.spawn(gk.count_nonzero, *arrays)
        gevent.sleep(0)
        victim.kill()
        print(victim.dead, gk.count_nonzero(np.ones(1 << 22)))
    """) == [f"True {1 << 22}"]


CTRL_C = f"""
    arrays = {ENDLESS["count_nonzero"]}
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        {{}}
    except KeyboardInterrupt:
        print(gk.count_nonzero(np.ones(1 << 22)))
"""


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "call", ["gk.count_nonzero(*arrays)", "gevent.spawn(gk.count_nonzero, *arrays).get()"]
)
def test_ctrl_c_stops_a_call_after_monkey_patching(order, call):
    assert run(CTRL_C.format(call), ORDERS[order])[-1] == str(1 << 22)


@pytest.mark.parametrize("patch", ["", PATCH], ids=["plain", "patched"])
def test_ctrl_c_stops_a_call_in_a_worker_that_imports_after_its_fork(patch):
    """As gunicorn's workers do."""
    fork = """
        import os, threading
        if child := os.fork():
            os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    prelude = textwrap.dedent(fork) + patch + PRELUDE
    assert run(CTRL_C.format("gk.count_nonzero(*arrays)"), prelude) == [str(1 << 22)]
