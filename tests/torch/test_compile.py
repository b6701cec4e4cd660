"""The registered operators, and torch.compile."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from calls import GRID, ROWS, everything, gradients, inputs
from torch.testing import assert_close

import gokern.torch as gt

SHAPES = [(4, 3), (5, 3)]
X, Y, WEIGHTS, LENGTHS = inputs([*SHAPES, (4, 5), (4, 5)], grad=True)

SAMPLES = {
    "count": (GRID, [1]),
    "soft_count": (X, [0], 0.5),
    "find": (GRID, None, -1),
    "find sized": (GRID, 9, -1),
    "select": (X, ROWS, 0, None, 0),
    "select sized": (X, GRID, 0, 9, 1.5),
    "scatter": (X, GRID[0], 1, False, 0),
    "product": (X, Y.detach().T.float(), torch.float64),
    "affine": (X, Y.detach().T, WEIGHTS, torch.float64),
    "distances": (X, Y, 2.0),
    "pull": (X, Y, WEIGHTS, LENGTHS, 2.0),
    "search": (X, Y, 2, "euclidean", None),
    "search own": (X, X, 2, "cosine", None, torch.float32, 1.5, True),
    "pairs": (X, 2.0),
}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def test_every_operator_has_a_sample():
    assert {name.split()[0] for name in SAMPLES} == set(torch.ops.gokern)


@pytest.mark.parametrize("name", SAMPLES)
def test_opcheck_passes(name):
    report = torch.library.opcheck(getattr(torch.ops.gokern, name.split()[0]), SAMPLES[name])
    assert set(report.values()) == {"SUCCESS"}


def assert_same(function, compiled, shapes, seed):
    args = inputs(shapes, seed, grad=True)
    got, want = compiled(*args), function(*args)
    assert_close(got, want)
    assert_close(gradients(got, args), gradients(want, args))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_serves_lengths_that_depend_on_the_data(backend):
    compiled = torch.compile(everything, fullgraph=True, backend=backend)
    assert_same(everything, compiled, SHAPES, 0)
    with torch.compiler.set_stance("fail_on_recompile"):
        for seed in (1, 2, 3):
            assert_same(everything, compiled, SHAPES, seed)


def test_one_graph_serves_other_shapes():
    compiled = torch.compile(everything, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same(everything, compiled, [(8, 6), (5, 6)], 0)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(everything, compiled, [(9, 7), (11, 7)], 1)


def test_the_graph_calls_the_kernels():
    called = set()

    def backend(graph, example):
        called.update(str(node.target) for node in graph.graph.nodes)
        return graph

    torch.compile(everything, fullgraph=True, backend=backend)(X, Y)
    assert {f"gokern.{name}.default" for name in torch.ops.gokern if name != "pull"} <= called


@pytest.mark.filterwarnings("error:Dynamo does not know")
def test_a_graph_break_is_harmless():
    def indexing(x):
        return (x[x > 0], x.nonzero())

    assert_same(everything, torch.compile(everything, backend="aot_eager"), SHAPES, 0)
    with gt.patch():
        assert_same(indexing, torch.compile(indexing, backend="aot_eager"), [(200, 200)], 0)


def test_transforms_inside_a_graph_keep_their_derivatives():
    x, y = inputs(SHAPES)

    def transformed(x):
        _, tangent = torch.func.jvp(lambda u: gt.cdist(u, y), (x,), (x,))
        return tangent, torch.func.grad(lambda u: gt.matmul(u, y.T).sin().sum())(x)

    assert_close(torch.compile(transformed, fullgraph=True, backend="aot_eager")(x), transformed(x))


def test_autocast_applies_inside_a_graph():
    compiled = torch.compile(gt.matmul, fullgraph=True, backend="aot_eager")
    with torch.autocast("cpu"):
        assert compiled(X.float(), Y.T.float()).dtype == torch.bfloat16


def test_a_patched_model_compiles_with_accurate_distances():
    def model(x, y):
        return torch.cdist(x, y), x @ y.T, x[x > 0]

    x = torch.full((26, 1), 70000.0, requires_grad=True)
    with gt.patch():
        results = torch.compile(model, fullgraph=True, backend="aot_eager")(x, x.detach()[:1] + 3)
        results[0].sum().backward()
    assert (results[0] == 3).all() and (x.grad == -1).all()


def test_no_thread_gets_unpatched_code_from_the_cache():
    def compile_and_run():
        torch.compiler.reset()
        x = torch.full((26, 1), 70000.0)
        return torch.compile(lambda x, y: torch.cdist(x, y))(x, x[:1] + 3)

    assert (compile_and_run() != 3).all()
    with gt.patch(), ThreadPoolExecutor() as pool:
        assert (pool.submit(compile_and_run).result() == 3).all()
