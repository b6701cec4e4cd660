"""enable() and the rewrite that it adds."""

import io

import numpy as np
import pytest
from graphs import (
    MODES,
    PYTHON,
    available,
    every_back_end,
    gp,
    op_names,
    pt,
    pytensor,
    rewritten,
    symbol,
    values,
)
from numpy.testing import assert_allclose
from samples import assert_same

THEIRS = {"Dot", "BatchedDot"}
STACKS = (5, 2, 3), (5, 3, 4)
batched_dot = pytensor.tensor.blas.BatchedDot()


def static_einsum(a, b):
    """With known shapes, PyTensor inlines an einsum."""
    return pt.einsum("bij,bjk->bik", *map(pt.specify_shape, (a, b), STACKS))


def gradient(a, b):
    return pytensor.grad(pt.sin(a @ b).sum(), b)


PRODUCTS = {
    "operator": (lambda a, b: a @ b, *STACKS),
    "two batch axes": (pt.matmul, (2, 5, 2, 3), (2, 5, 3, 4)),
    "broadcast": (pt.matmul, (2, 1, 2, 3), (5, 3, 4)),
    "shared": (pt.matmul, (5, 2, 3), (3, 4)),
    "BatchedDot": (batched_dot, *STACKS),
    "Blockwise": (pt.blockwise.Blockwise(pt.math.Dot()), *STACKS),
    "Blockwise BatchedDot": (pt.blockwise.Blockwise(batched_dot), (2, 5, 2, 3), (5, 3, 4)),
    "vectorize": (pt.vectorize(pt.dot, "(m,k),(k,n)->(m,n)"), *STACKS),
    "matvec": (pt.matvec, (5, 2, 3), (5, 3)),
    "vecmat": (pt.vecmat, (5, 3), (5, 3, 4)),
    "vecdot": (pt.vecdot, (5, 3), (5, 3)),
    "einsum": (static_einsum, *STACKS),
    "gradient": (gradient, *STACKS),
}


@pytest.fixture(autouse=True)
def off_afterwards():
    yield
    gp.disable()


def takes_over(mode=None):
    return "BatchedMatmul" in op_names(rewritten([pt.tensor3() @ pt.tensor3()], mode))


@pytest.mark.parametrize("name", PRODUCTS)
def test_every_spelling_is_rewritten_and_keeps_its_result(name):
    function, *shapes = PRODUCTS[name]
    arrays = [values(*shape) for shape in shapes]
    inputs = [symbol(x) for x in arrays]
    out = function(*inputs)
    want = pytensor.function(inputs, out, PYTHON)(*arrays)
    with gp.enable():
        for mode in available("NUMBA", "CVM", "FAST_COMPILE" if name != "einsum" else PYTHON):
            names = op_names(rewritten([out], mode))
            assert "BatchedMatmul" in names and not THEIRS.intersection(names)
        assert_allclose(pytensor.function(inputs, out, PYTHON)(*arrays), want, atol=1e-13)


@pytest.mark.parametrize("mode", [MODES["numba"], PYTHON], ids=["numba", "python"])
def test_products_in_a_scan_are_rewritten(mode):
    x = values(5, 3, 3)
    a = symbol(x)
    with pytensor.config.change_flags(mode=mode), gp.enable():
        powers = pytensor.scan(lambda p, a: p @ a, None, a, a, n_steps=2, return_updates=False)
        f = pytensor.function([a], powers[-1])
        assert_same(f(x), x @ x @ x)
    (scan,) = (node.op for node in f.maker.fgraph.apply_nodes if hasattr(node.op, "fgraph"))
    assert "BatchedMatmul" in op_names(scan.fn.maker.fgraph if mode is PYTHON else scan.fgraph)


def test_products_in_an_einsum_that_is_not_inlined_are_rewritten():
    x = values(5, 3, 3)
    a = symbol(x)
    with gp.enable():
        f = pytensor.function([a], pt.einsum("bij,bjk,bkl->bil", a, a, a), "NUMBA")
    assert_same(f(x), x @ x @ x)
    names = op_names(f.maker.fgraph)
    assert "Einsum" in names and names.count("BatchedMatmul") == 2


@every_back_end
def test_a_rewritten_graph_still_refuses_runtime_broadcasting(mode):
    a, b = pt.dtensor3s("ab")
    with gp.enable():
        f = pytensor.function([a, b], a @ b, mode)
    x, y = (values(*shape) for shape in STACKS)
    assert_same(f(x, y), x @ y)
    with pytest.raises(ValueError, match="batched_matmul: Runtime broadcasting"):
        f(x[:1], y)


@pytest.mark.parametrize("mode", available("NUMBA", "CVM"))
def test_views_and_mixed_dtypes_reach_the_product_uncopied(mode):
    a, b = pt.tensor4(dtype="float32"), pt.tensor4()
    with gp.enable():
        graph = rewritten([a.swapaxes(0, 1).mT @ b[:, ::2]], mode)
    assert set(op_names(graph)) == {"DimShuffle", "Subtensor", "BatchedMatmul"}


@pytest.mark.parametrize(
    "out",
    [
        pt.tensor(shape=(None, None, 1)) @ pt.tensor(shape=(None, 1, None)),
        pt.matvec(pt.matrix(), pt.matrix()),
        pt.matrix() @ pt.matrix(),
        pt.matmul(pt.tensor(shape=(1, 2, 3)), pt.tensor(shape=(1, 3, 4))),
        pt.linalg.inv(pt.matrix()) @ pt.matrix(),
    ],
    ids=["outer products", "one matrix by vectors", "no batch", "a batch of one", "solve"],
)
def test_pytensors_algebra_goes_first(out):
    before = op_names(rewritten([out], "NUMBA"))
    with gp.enable():
        assert op_names(rewritten([out], "NUMBA")) == before


def test_it_reaches_the_default_mode_and_those_that_exist():
    modes = [None, "FAST_RUN", "FAST_COMPILE", *MODES.values()]
    assert not any(map(takes_over, modes))
    gp.enable()
    assert all(map(takes_over, modes))
    gp.disable()
    assert not any(map(takes_over, modes))


def test_calls_nest():
    first = gp.enable()
    with gp.enable() as second:
        assert takes_over()
    second.undo()
    assert takes_over()
    first.undo()
    assert not takes_over()


def test_disable_undoes_every_call():
    gp.disable()
    gp.enable()
    with gp.enable():
        gp.disable()
        assert not takes_over()
    assert not takes_over()


def test_an_exception_leaves_it_off():
    with pytest.raises(KeyError), gp.enable():
        raise KeyError
    assert not takes_over()


def test_a_mode_may_choose_for_itself():
    assert takes_over(PYTHON.including("gokern"))
    with gp.enable():
        assert not takes_over(PYTHON.excluding("gokern"))


@pytest.mark.parametrize("tag", ["specialize", "fast_run"])
def test_a_mode_that_excludes_our_stage_compiles_as_it_did(tag):
    a = pt.tensor3()
    outputs, mode = [(a @ a) ** 2, (-a).sum()], PYTHON.excluding(tag, "fusion")
    before = op_names(rewritten(outputs, mode))
    with gp.enable():
        assert op_names(rewritten(outputs, mode)) == before
    assert takes_over(PYTHON.excluding("specialize").including("gokern"))


def test_the_algebra_that_a_mode_leaves_out_stays_out():
    query = pytensor.graph.rewriting.db.RewriteDatabaseQuery
    without = query(["fast_run"], exclude=["fusion"], subquery={"specialize": query([])})
    by_name = PYTHON.excluding("fusion", "local_pow_specialize", "local_pow_to_nested_squaring")
    a = pt.tensor3()
    with gp.enable():
        for mode in (pytensor.compile.Mode("py", without), by_name):
            graph = rewritten([(a @ a) ** 2], mode)
            assert [str(node.op) for node in graph.toposort()] == ["BatchedMatmul", "Pow"]


@pytest.mark.parametrize("mode", ["JAX", "PYTORCH", "MLX"])
def test_foreign_back_ends_get_pytensors_products(mode):
    a, b = pt.tensor3(), pt.tensor3()
    before = op_names(rewritten([a @ b], mode))
    assert op_names(rewritten([gp.batched_matmul(a, b)], mode)) == before
    with gp.enable():
        assert op_names(rewritten([a @ b], mode)) == before


def test_rewrites_can_be_profiled():
    a = pt.tensor3()
    profile = pytensor.compile.debug.profiling.ProfileStats(atexit_print=False)
    with pytensor.config.change_flags(profile_optimizer=True), gp.enable():
        f = pytensor.function([a], a @ a, PYTHON, profile=profile)
    f(np.ones((2, 2, 2)))
    profile.summary(file=(text := io.StringIO()))
    assert "to_gokern" in text.getvalue()
