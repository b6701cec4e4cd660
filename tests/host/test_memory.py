"""A call needs its result, a bit per scanned element, and little else."""

import pytest
from processes import run_python
from systems import needs_proc

import gokern as gk

pytestmark = needs_proc

MB = 1_000_000

# Inputs must be made without temporaries, which would raise the peak before the call.
PROGRAM = """
import numpy as np
import gokern as gk

def status(field):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))

def random(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)

gk.set_num_threads(2)
gk.count_nonzero(np.ones(1_000_000, bool))
{setup}
before = status("VmRSS")
result = {call}
peak = status("VmHWM")
print(peak - before - sum(x.nbytes for x in (result if isinstance(result, tuple) else [result])))
"""


def overhead(setup, call):
    """How far a call raises the peak resident size of a new process, beyond its result."""
    program = PROGRAM.format(setup=setup, call=call)
    return int(run_python(program, timeout=300))


def test_the_measurement_sees_a_temporary():
    assert overhead("a = np.ones(40_000_000, 'u1')", "(a + 1).sum()") > 35 * MB


@pytest.mark.parametrize(
    ("setup", "call"),
    [
        ("a = np.ones((20, 1080, 1920), 'i8')", "gk.count_nonzero(a, (1, 2))"),
        ("a = np.ones((20, 1080, 1920), bool)", "gk.count_nonzero(a, (1, 2))"),
        ("a = np.ones((200, 1000, 1000), bool)", "gk.count_nonzero(a, (0, 2))"),
        ("a = np.ones((6000, 8000), '>f2')[::-1, ::2].T", "gk.count_nonzero(a, 1)"),
        ("a = np.full((5000, 8000), 0, 'f2').T; a[::50] = 1", "gk.nonzero(a)"),
        ("a = np.ones((4000, 8000), 'u2').T; m = np.ones(a.shape, 'u1')", "gk.boolean_mask(a, m)"),
        ("a = np.ones(30_000_000, 'u1')", "gk.boolean_scatter(a, a)"),
        ("a, b = random(256, 32, 1, 64), random(32, 64, 64)", "gk.batched_matmul(a, b)"),
        ("a, b = np.ones((4000, 4000), 'i1').T, random(4000, 8)", "gk.batched_matmul(a, b)"),
        ("a, b = random(16, 4000), np.ones((4000, 4000), 'f2')", "gk.batched_matmul(a, b)"),
        ("a, b = random(16, 500_000), random(500_000, 16)", "gk.batched_matmul(a, b)"),
        ("a = np.ones((1_000_000, 6, 6), 'i1').mT", "gk.linalg.det(a)"),
        ("a, b = np.ones((20, 256), 'u1'), np.ones((60_000, 256), 'u1')", "gk.cdist(a, b)"),
        ("a, b = random(256, 60_000).T, random(20, 256)", "gk.cdist(a, b, 'correlation')"),
        ("a, b = random(2, 32), random(300_000, 32)", "gk.cdist(a, b, 'mahalanobis')"),
    ],
)
def test_no_input_is_copied(setup, call):
    assert overhead(setup, call) < 16 * MB


def test_nearest_never_holds_the_distance_matrix():
    # The portable kernels would take minutes over all 10,000 queries.
    queries = 300 if gk.info()["isa"] == "portable" else 10_000
    setup = f"queries, points = random({queries}, 16), random(1_000_000, 16)"
    assert overhead(setup, "gk.nearest(queries, points, metric='dot')") < 63 * MB


def test_a_search_by_tree_takes_no_more_than_an_index_of_each_side():
    setup = "queries, points = random(100_000, 8), random(1_000_000, 8)"
    assert overhead(setup, "gk.nearest(queries, points)") < 1_100_000 * (1.25 * 8 * 4 + 16)
