"""The registered operators, and torch.compile."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from calls import GRID, ROWS, Tagged, clusters, everything, gradients, inputs
from spying import kernels_run
from torch.autograd import forward_ad
from torch.testing import assert_close

import gokern as gk
import gokern.torch as gt
from gokern.torch._operators.selection import SIZED

SHAPES = [(4, 3), (5, 3)]
X, Y, WEIGHTS, LENGTHS = inputs([*SHAPES, (4, 5), (4, 5)], grad=True)
SQUARE = (X.T @ X).detach().requires_grad_()

SAMPLES = {
    "count": (GRID, [1]),
    "soft_count": (X, [0], 0.5),
    "find": (GRID, None, -1),
    "find sized": (GRID, 9, -1),
    "select": (X, ROWS, 0, None, 0),
    "select sized": (X, GRID, 0, 9, 1.5),
    "scatter": (X, GRID[0], 1, SIZED, 0),
    "product": (X, Y.detach().T.float(), None, torch.float64),
    "product added": (X, Y.detach().T, WEIGHTS, torch.float64),
    "distances": (X, Y, 2.0),
    "distances_gradient": (X, Y, WEIGHTS, LENGTHS, 2.0),
    "search": (X, Y, None, 2, "euclidean", None, None, None, False, False),
    "search own": (X, X, GRID.T, 2, "cosine", None, torch.float32, 1.5, True, False),
    "pairs": (X, 2.0),
    "farthest_points": (X.detach(), 3, 1),
    "count_labels": (torch.tensor([2, 0, 2, 1]), 4),
    "sum_labels": (torch.tensor([2, 0, 2, 1]), X, 0),
    "linalg_solve": (SQUARE, X.detach().T.requires_grad_()),
    "linalg_eigvalsh": (SQUARE.detach(),),
    **{
        f"linalg_{name}": (SQUARE,)
        for name in ("inv", "lenient_inv", "det", "cofactors", "slogdet", "cholesky", "eigh")
    },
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

    def model(x, y, square):
        labels, linalg = gt.farthest_points(x, 3), gt.linalg
        counts = gt.bincount(labels), gt.bincount(labels, x[0])
        factors = linalg.cholesky(square), linalg.eigh(square), linalg.eigvalsh(square.detach())
        inverses = linalg.solve(square, x.T), linalg.inv(square)
        sizes = linalg.det(square), linalg.slogdet(square)
        return everything(x, y), counts, factors, inverses, sizes

    torch.compile(model, fullgraph=True, backend=backend)(X, Y, SQUARE)
    backward = {"distances_gradient", "linalg_lenient_inv", "linalg_cofactors"}
    forward = set(torch.ops.gokern) - backward
    assert {f"gokern.{name}.default" for name in forward} <= called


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


def in_one_graph(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def test_transforms_inside_a_graph_reach_the_kernels():
    queries, points = clusters()

    def total(queries):
        return gt.nearest(queries, points).distances.sum() + gt.cdist(queries, points).sum()

    def transformed(queries):
        found = torch.vmap(lambda query: gt.nearest(query, points).indices)(queries)
        return found, torch.func.grad(total)(queries)

    run = in_one_graph(transformed)
    with kernels_run() as names:
        found, grad = run(queries)
    assert found.flatten().tolist() == list(range(len(points)))
    assert {"nearest", "cdist", "cdist_gradient"} <= set(names)
    assert_close(grad, torch.func.grad(total)(queries))


def test_forward_mode_inside_a_graph_keeps_its_tangent():
    x, y = inputs(SHAPES)

    def tangent(x):
        with forward_ad.dual_level():
            dual = forward_ad.make_dual(x, x.cos())
            return forward_ad.unpack_dual(gt.cdist(dual, y) + gt.nearest(dual, y)[0]).tangent

    assert_close(in_one_graph(tangent)(x), tangent(x))


def test_a_compiled_gradient_checks_a_scatter():
    gradient = in_one_graph(torch.func.grad(lambda values: gt.boolean_scatter(values, ROWS).sum()))
    assert gradient(torch.ones(3)).tolist() == [1, 1, 1]
    torch.compiler.reset()
    with pytest.raises(gk.MaskError, match="3 true"):
        gradient(torch.ones(2))


def test_a_subclass_inside_a_graph_reaches_the_kernels():
    queries, points = clusters()
    run = in_one_graph(lambda queries: gt.nearest(queries, points).indices)
    with kernels_run() as names:
        found = run(queries.as_subclass(Tagged))
    assert found.flatten().tolist() == list(range(len(points))) and names == ["nearest"]


@pytest.mark.parametrize("fullgraph", [True, False])
def test_a_decorated_function_compiles_with_accurate_distances(fullgraph):
    @gt.patch()
    def model(x, y):
        near = torch.cdist(x, y)
        if not fullgraph:
            torch._dynamo.graph_break()
        return near + torch.cdist(x, y, compute_mode="use_mm_for_euclid_dist"), x[x > 0]

    x = torch.full((26, 1), 70000.0, requires_grad=True)
    run = torch.compile(model, fullgraph=fullgraph, backend="aot_eager")
    lengths, kept = run(x, x.detach()[:1] + 3)
    lengths.sum().backward()
    assert (lengths == 6).all() and (x.grad == -2).all() and kept.shape == (26,)
    assert (torch.cdist(x, x[:1] + 3) != 3).all()


def test_decorated_functions_do_not_share_a_limit_of_graphs():
    with torch._dynamo.config.patch(recompile_limit=1):
        for function, want in (lambda x: x + 1, 4), (lambda x: x * 2, 6):
            assert in_one_graph(gt.patch()(function))(torch.tensor(3)) == want


def test_autocast_applies_inside_a_graph():
    with torch.autocast("cpu"):
        assert in_one_graph(gt.matmul)(X.float(), Y.T.float()).dtype == torch.bfloat16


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
