"""batched_matmul on symbolic tensors: results, types, errors and derivatives."""

import doctest
import importlib
import tracemalloc

import numpy as np
import pytest
from graphs import (
    MODES,
    PYTHON,
    Mode,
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

SHAPES = [
    ((5, 2, 3), (5, 3, 4)),
    ((2, 3), (3, 4)),
    ((5, 2, 3), (3, 4)),
    ((2, 1, 2, 3), (5, 3, 4)),
    ((5, 1, 3), (5, 3, 1)),  # inner products
    ((5, 2, 3), (5, 3, 1)),  # matrices by vectors
    ((5, 2, 1), (5, 1, 4)),
    ((5, 2, 3), (3,)),
    ((3,), (5, 3, 4)),
    ((3,), (3,)),
]
every_shape = pytest.mark.parametrize("shapes", SHAPES, ids=str)


@pytest.fixture(scope="module", params=available(*MODES, "cvm"))
def product(request):
    """The compiled product of two float64 stacks."""
    a, b = pt.dtensor3s("ab")
    mode = MODES.get(request.param, "CVM")
    return pytensor.function([a, b], gp.batched_matmul(a, b), mode=mode)


def check_in_one_graph(pairs, mode):
    arrays = [x for pair in pairs for x in pair]
    inputs = [symbol(x) for x in arrays]
    outputs = list(map(gp.batched_matmul, inputs[::2], inputs[1::2]))
    results = pytensor.function(inputs, outputs, mode=mode)(*arrays)
    for (a, b), got in zip(pairs, results, strict=True):
        assert_same(np.asarray(got), np.asarray(a @ b))


@pytest.mark.parametrize("name", ["_op", "_switch"])
def test_the_docstrings_examples(name):
    failed, tried = doctest.testmod(importlib.import_module(f"gokern.pytensor.{name}"))
    assert tried and not failed


@every_back_end
def test_shapes_are_numpys(mode):
    check_in_one_graph([(values(*a), values(*b)) for a, b in SHAPES], mode)


@every_back_end
def test_dtypes_are_upcast(mode):
    pairs = [
        *((name, name) for name in ("bool", "int8", "float32", "complex64")),
        ("uint8", "int8"),
        ("uint64", "int64"),
        ("int32", "float32"),
        ("float64", "complex64"),
    ]
    if mode is not MODES["numba"]:  # which has no such arrays
        pairs.append(("float16", "float16"))
    check_in_one_graph(
        [(values(4, 2, 9, dtype=a), values(4, 9, 3, dtype=b)) for a, b in pairs], mode
    )


def test_upcasting_follows_pytensors_policy():
    a, b = values(4, 2, 3, dtype="int32"), values(4, 3, 2, dtype="float32")
    with pytensor.config.change_flags(cast_policy="numpy+floatX", floatX="float32"):
        got = gp.batched_matmul(a, b).eval(mode=PYTHON)
    assert_same(got, (a @ b).astype("float32"))


@pytest.mark.parametrize(
    ("batch", "m", "k", "n"),
    [(0, 2, 3, 4), (5, 0, 3, 4), (5, 2, 0, 4), (5, 2, 3, 0), (1, 1, 1, 1), (9, 200, 190, 210)],
)
def test_lengths_may_change_between_calls(product, batch, m, k, n):
    a, b = values(batch, m, k), values(batch, k, n)
    assert_same(product(a, b), a @ b)


def test_views_are_read_where_they_lie(product):
    x = values(2, 300, 1000)
    views = [x[:, :, :600].mT, x[::-1, :, ::-2].mT, np.broadcast_to(x[0, :, 0], (2, 500, 300))]
    b = values(2, 300, 2)[..., :1]
    for a in views:
        product(a, b)  # Numba compiles for each layout
        tracemalloc.start()  # which sees NumPy's arrays and Numba's
        try:
            got = product(a, b)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert_same(got, a @ b)
        assert peak < a.nbytes / 10


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ((8, 3, 4), (8, 5, 2), r"batched_matmul: a is \(8, 3, 4\) and b is \(8, 5, 2\): 4 != 5"),
        ((8, 3, 4), (7, 4, 2), "batched_matmul: .* 8 != 7"),
        ((1, 3, 4), (8, 4, 2), "batched_matmul: Runtime broadcasting not allowed"),
        ((0, 3, 4), (1, 4, 2), "batched_matmul: Runtime broadcasting not allowed"),
    ],
)
def test_mismatched_shapes_raise_and_the_next_call_works(product, a, b, message):
    with pytest.raises(ValueError, match=message):
        product(values(*a), values(*b))
    x = values(2, 3, 3)
    assert_same(product(x, x), x @ x)


def test_an_impossible_result_is_a_memory_error(product):
    with pytest.raises(MemoryError, match="batched_matmul"):
        product(np.broadcast_to(1.0, (2, 2**40, 1)), np.broadcast_to(1.0, (2, 1, 2**40)))


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ((8, 3, 4), (5,), r"batched_matmul: a is \(8, 3, 4\) and b is \(5,\): 4 != 5"),
        ((None, 3), (), "batched_matmul: b is 0-dimensional"),
        ((None, 3, 4), (None, 5, 2), "Incompatible shared dimension"),
        ((8, None, 4), (7, 4, 2), "Incompatible .* batch"),
    ],
)
def test_mismatched_types_raise_at_once(a, b, message):
    with pytest.raises(ValueError, match=message):
        gp.batched_matmul(pt.tensor(shape=a), pt.tensor(shape=b))


@pytest.mark.parametrize("linker", available("vm", "cvm"))
def test_storage_is_reused_while_it_fits(linker):
    a, b = pt.dtensor3s("ab")
    linker = pytensor.link.vm.VMLinker(allow_gc=False, c_thunks=linker == "cvm")
    out = pytensor.Out(gp.batched_matmul(a, b), borrow=True)
    f = pytensor.function([a, b], out, mode=Mode(linker, "fast_run"))
    x, y = values(5, 3, 3), values(6, 3, 3)
    first = f(x, x)
    assert f(x, x.mT) is first
    assert_same(first, x @ x.mT)
    assert_same(f(first, x), x @ x.mT @ x)  # the storage is an operand
    assert_same(f(y, y), y @ y)
    f(y, y).flags.writeable = False
    assert_same(f(y, y.mT), y @ y.mT)


def test_debug_mode_finds_no_fault_with_any_storage():
    a, b = pt.dtensor3s("ab")
    with pytensor.config.change_flags(DebugMode__check_preallocated_output="ALL"):
        f = pytensor.function([a, b], gp.batched_matmul(a, b), mode="DebugMode")
        x, y = values(5, 2, 3), values(5, 3, 4)
        assert_same(f(x, y), x @ y)


@every_shape
def test_types_are_pytensors_and_shapes_need_no_product(shapes):
    arrays = [values(*shape) for shape in shapes]
    for a, b in ([symbol(x) for x in arrays], [pt.tensor(shape=shape) for shape in shapes]):
        assert gp.batched_matmul(a, b).type == pt.matmul(a, b).type
        f = pytensor.function(
            [a, b], gp.batched_matmul(a, b).shape, PYTHON, on_unused_input="ignore"
        )
        assert "BatchedMatmul" not in op_names(f.maker.fgraph)
        assert tuple(f(*arrays)) == np.matmul(*arrays).shape


def verify_grad(function, shapes, mode):
    rng = np.random.default_rng(0)
    points = [rng.standard_normal(shape) for shape in shapes]
    pytensor.gradient.verify_grad(function, points, n_tests=1, rng=rng, mode=mode)


@every_shape
def test_verify_grad(shapes):
    verify_grad(gp.batched_matmul, shapes, PYTHON)


@pytest.mark.parametrize("name", available("c", "numba"))
def test_verify_grad_compiled(name):
    verify_grad(gp.batched_matmul, [(3, 2, 3), (3, 3, 2)], MODES[name])


def test_verify_grad_of_the_gradient():
    def gradient(a, b):
        return pytensor.grad(pt.sin(gp.batched_matmul(a, b)).sum(), b)

    verify_grad(gradient, [(3, 2, 3), (3, 2)], PYTHON)


@every_back_end
def test_results_are_pytensors(mode):
    arrays = values(5, 2, 3), values(5, 3, 4)
    a, b = inputs = [symbol(x) for x in arrays]
    if mode is MODES.get("c"):
        mode = "CVM"  # without BLAS, PyTensor's product has no C code
    f = pytensor.function(inputs, [gp.batched_matmul(a, b), a @ b], mode)
    assert sorted(op_names(f.maker.fgraph)) == ["BatchedDot", "BatchedMatmul"]
    assert_same(*f(*arrays))


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
def test_gradients_are_pytensors(dtype):
    arrays = values(5, 2, 3, dtype=dtype), values(3, 4)
    inputs = [symbol(x) for x in arrays]
    ours, theirs = (
        pytensor.function(inputs, pytensor.grad(matmul(*inputs).sum(), inputs), PYTHON)(*arrays)
        for matmul in (gp.batched_matmul, pt.matmul)
    )
    for got, want in zip(ours, theirs, strict=True):
        assert_same(got, want)


@every_shape
@pytest.mark.parametrize("moving", [[0], [1], [0, 1]], ids=str)
def test_forward_derivatives(shapes, moving):
    arrays = [values(*shape) for shape in shapes]
    inputs = [symbol(x) for x in arrays]
    tangents = [inputs[i] ** 2 for i in moving]
    tangent = pytensor.gradient.pushforward(
        gp.batched_matmul(*inputs), [inputs[i] for i in moving], tangents, use_op_pushforward=True
    )
    a, b = arrays
    want = sum([a**2 @ b, a @ b**2][i] for i in moving)
    assert_allclose(pytensor.function(inputs, tangent, "FAST_COMPILE")(*arrays), want)


@pytest.mark.parametrize("shapes", [((2, 3), (5, 3, 4)), ((5, 2, 3), (3,))], ids=str)
@pytest.mark.parametrize("batches", [((6,), ()), ((), (6,)), ((7, 1), (6,))], ids=str)
def test_vectorising_gives_one_product(shapes, batches):
    cores = [symbol(values(*shape)) for shape in shapes]
    arrays = [values(*batch, *shape) for batch, shape in zip(batches, shapes, strict=True)]
    inputs = [symbol(x) for x in arrays]
    out = pytensor.graph.vectorize_graph(
        gp.batched_matmul(*cores), dict(zip(cores, inputs, strict=True))
    )
    f = pytensor.function(inputs, out, PYTHON)
    assert [type(node.op) for node in f.maker.fgraph.apply_nodes].count(gp.BatchedMatmul) == 1
    signature = "(m,k),(b,k,n)->(b,m,n)" if len(shapes[0]) == 2 else "(b,m,k),(k)->(b,m)"
    assert_same(f(*arrays), np.vectorize(np.matmul, signature=signature)(*arrays))


@pytest.mark.parametrize("matmul", [gp.batched_matmul, pt.matmul])
def test_a_sums_gradient_fills_no_batch(matmul):
    x, y = values(5, 2, 3), values(5, 3, 4)
    a, b = symbol(x), symbol(y)
    gradients = pytensor.grad(matmul(a, b).sum(), [a, b])
    with gp.enable():
        graph = rewritten(gradients, PYTHON)
        got = pytensor.function([a, b], gradients, PYTHON)(x, y)
    filled = [node.out for node in graph.apply_nodes if isinstance(node.op, pt.basic.Alloc)]
    assert [x.type.shape[0] for x in filled] == [1]
    assert_same(got[0], np.ones((5, 2, 4)) @ y.mT)
    assert_same(got[1], x.mT @ np.ones((5, 2, 4)))


@pytest.mark.parametrize("other", [(3, 4), (6, 1, 3, 4), "repeated"], ids=str)
def test_a_repeated_matrix_keeps_its_batch(other):
    x, y = values(2, 3), values(3, 4) if other == "repeated" else values(*other)
    a, b, n = symbol(x), symbol(y), pt.lscalar()
    right = pt.alloc(b, n, 3, 4) if other == "repeated" else b
    f = pytensor.function([a, b, n], gp.batched_matmul(pt.alloc(a, n, 2, 3), right), PYTHON)
    for length in (5, 1, 0):
        assert_same(f(x, y, length), np.broadcast_to(x, (length, 2, 3)) @ y)
