"""pdist, as a drop-in and patched, and the options of nearest."""

import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.jit._trace import trace
from torch.testing import assert_close

import gokern as gk
import gokern.torch as gt

ORDERS = [0, 0.5, 1, 1.5, 2, 3, 40, math.inf]


def points(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator, dtype=dtype).requires_grad_()


def with_gradient(function, x, *args):
    result = function(x, *args)
    weights = torch.linspace(-1, 2, result.numel(), dtype=result.dtype).reshape(result.shape)
    return result, torch.autograd.grad(result, x, weights)[0]


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (9, 4), (30, 70), (257, 2), (600, 3)])
def test_pdist_and_its_gradient_are_pytorchs(shape, p):
    x = points(*shape)
    expected = with_gradient(torch.pdist, x, p)
    assert_close(with_gradient(gt.pdist, x, p), expected)
    with gt.patch(only="pdist") as patched:
        assert_close(with_gradient(torch.pdist, x, p), expected)
    assert patched.report() == {"pdist": (2, 0)}


@pytest.mark.parametrize("shape", [(0, 3), (4, 0)])
def test_pdist_of_nothing(shape):
    x = points(*shape)
    result, grad = with_gradient(gt.pdist, x)
    assert_close((result, grad), (torch.pdist(x), torch.zeros_like(x)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pdist_keeps_a_narrow_dtype(dtype):
    x = points(9, 4, dtype=dtype)
    result = gt.pdist(x)
    expected = torch.pdist(x.double())
    assert_close(result, expected.to(dtype))
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in (result, expected)))


@pytest.mark.parametrize(
    "args",
    [(torch.ones(3),), (torch.ones(2, 3, 4),), (torch.ones(3, 2).int(),), (points(3, 2), -1)],
)
def test_pdist_refuses_what_pytorch_does(args):
    with pytest.raises(RuntimeError, match="pdist only supports"):
        gt.pdist(*args)


def test_pdist_under_every_transform():
    x, stack = points(5, 3), points(2, 5, 3)
    assert gradcheck(gt.pdist, x, check_forward_ad=True)
    assert gradgradcheck(gt.pdist, x, check_fwd_over_rev=True)
    expected = with_gradient(lambda s: torch.stack([torch.pdist(x) for x in s]), stack)
    assert_close(with_gradient(torch.vmap(gt.pdist), stack), expected)
    jacobian = torch.autograd.functional.jacobian(torch.pdist, x)
    assert_close(torch.func.jacrev(gt.pdist)(x), jacobian)
    assert_close(torch.func.functionalize(gt.pdist)(x), torch.pdist(x))
    with gt.patch(only="pdist"):
        assert_close(torch.func.grad(lambda x: torch.pdist(x).sum())(x), jacobian.sum(0))


def test_the_gradient_of_pdist_makes_no_square_matrix():
    total = gt.pdist(points(2048, 2, dtype=torch.float32)).sum()
    with torch.profiler.profile(profile_memory=True) as profile:
        total.backward()
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) <= 2048 * 2048


def test_both_compile_with_any_length():
    def step(x):
        found = gt.nearest(None, x, 2, radius=1.5).distances
        return torch.cat([gt.pdist(x), found.clamp(max=9).flatten()])

    compiled = torch.compile(step, backend="aot_eager", fullgraph=True, dynamic=True)
    for x in (points(6, 3), points(9, 3)):
        assert_close(with_gradient(compiled, x), with_gradient(step, x))


ALLOWED = torch.tensor([[0, 1, 1, 0, 1, 1], [0, 0, 0, 1, 0, 0]]) != 0

SEARCHES = {
    "where": lambda f, x, y: f(x, y, 7, where=ALLOWED[0]),
    "where_batched": lambda f, x, y: f(x, y, 2, "cosine", where=ALLOWED),
    "where_own_radius": lambda f, x, y: f(None, y, 3, radius=2, where=ALLOWED[0].float()),
    "radius": lambda f, x, y: f(x, y, 9, radius=1.5),
    "radius_cosine": lambda f, x, y: f(x, y, 3, "cosine", radius=0.3),
    "own": lambda f, x, y: f(None, y, 2),
    "own_radius": lambda f, x, y: f(None, y, 7, "cityblock", radius=3),
    "single": lambda f, x, y: f(x[0], y, 2),
    "dot": lambda f, x, y: f(x, y, 2, "inner_product"),
    "dot_radius": lambda f, x, y: f(x, y, 4, "dot", radius=-0.5),
}


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_the_options_of_nearest(name, batch):
    x, y = points(4, 3), points(*batch, 6, 3)

    def search(x, y):
        return tuple(SEARCHES[name](gt.nearest, x, y))

    expected = SEARCHES[name](gk.nearest, x.detach().numpy(), y.detach().numpy())
    expected = tuple(map(torch.as_tensor, expected))
    assert_close(search(x, y), expected, rtol=0, atol=0)
    assert_close(torch.func.functionalize(search)(x, y), expected)
    assert_close(trace(search, (x, y), check_trace=False)(x, y), expected)
    assert (expected[1] >= 0).any() and (expected[1] < 0).any() == (
        "radius" in name or "where" in name
    )
    finite = lambda x, y: search(x, y)[0].clamp(max=99)  # noqa: E731
    assert gradcheck(finite, (x, y), check_forward_ad=True, fast_mode=True)


@pytest.mark.parametrize("dims", [(0, None, None), (None, 0, 0), (None, None, 0), (0, 0, 0)])
def test_where_under_vmap(dims):
    def search(x, y, where):
        return tuple(gt.nearest(x, y, 2, where=where))

    stacks = list(zip((points(2, 4, 3), points(2, 6, 3), ALLOWED), dims, strict=True))
    loop = [search(*(x[0 if dim is None else i] for x, dim in stacks)) for i in range(2)]
    got = torch.vmap(search, dims)(*(x[0] if dim is None else x for x, dim in stacks))
    assert_close(got, tuple(map(torch.stack, zip(*loop, strict=True))))


def test_where_may_be_a_condition_and_needs_an_element_for_each_point():
    x, y = points(4, 3), points(6, 3)
    assert_close(gt.nearest(x, y, where=gk.lazy(y[:, 0]) > 0), gt.nearest(x, y, where=y[:, 0] > 0))
    for device in ("cpu", "meta"):
        with pytest.raises(gk.MaskError, match="an element for each point"):
            gt.nearest(x.to(device), y.to(device), where=torch.ones(1, device=device))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize("n", [0, 2])
def test_an_empty_place_passes_no_gradient(metric, n):
    x, y = points(2, 3), torch.full((n, 3), math.nan, dtype=torch.float64, requires_grad=True)
    distances, indices = gt.nearest(x, y, 3, metric, radius=1)
    assert distances.isposinf().all() and (indices == -1).all()
    assert not any(grad.any() for grad in torch.autograd.grad(distances.sum(), (x, y)))


@pytest.mark.parametrize("dtype", [torch.float64, "float64"])
def test_nearest_in_another_dtype(dtype):
    x, y = points(4, 3, dtype=torch.float32), points(6, 3, dtype=torch.float32)
    got = with_gradient(lambda x: gt.nearest(x, y, dtype=dtype).distances, x)
    assert_close(got, with_gradient(lambda x: gt.nearest(x.double(), y.double()).distances, x))
    with pytest.raises(TypeError, match="nearest: dtype"):
        gt.nearest(x, y, dtype=torch.int32)


def test_nearest_takes_packed_bits():
    points = torch.tensor([[0b1111_0000], [0b1100_0000], [0b0000_1111]], dtype=torch.uint8)
    distances, indices = gt.nearest(None, points, 1, "hamming", packed=True)
    assert distances.tolist() == [[0.25], [0.25], [0.75]] and indices.tolist() == [[1], [0], [1]]


def test_the_gradient_of_neighbours_on_the_globe():
    places = torch.linspace(-1.4, 1.4, 18, dtype=torch.float64).reshape(2, 9).T ** 3 / 2
    x, y = places[:3].clone().requires_grad_(), places[3:].clone().requires_grad_()
    want = gt.nearest(x.detach(), y.detach(), 2, "haversine").distances
    torch.testing.assert_close(gt.nearest(x, y, 2, "haversine").distances, want)
    assert torch.autograd.gradcheck(lambda *a: gt.nearest(*a, 2, "haversine").distances, (x, y))
