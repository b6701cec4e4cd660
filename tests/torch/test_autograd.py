"""Derivatives in both modes, of both orders, and under functorch's transforms."""

import math

import pytest
import torch
from calls import DIFFERENTIABLE, ROWS, SMOOTH, each, inputs
from spying import kernels_run
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import gokern as gk
import gokern.torch as gt

ORDERS = [0, 0.5, 1, 1.5, 2, 3, math.inf]


@each(DIFFERENTIABLE)
def test_first_derivatives_match_differences(function, shapes):
    assert gradcheck(function, inputs(shapes, grad=True), check_forward_ad=True)


@each(SMOOTH)
def test_second_derivatives_match_differences(function, shapes):
    assert gradgradcheck(function, inputs(shapes, grad=True), check_fwd_over_rev=True)


@pytest.mark.parametrize("left", [torch.complex128, torch.float64])
def test_complex_products_differentiate(left):
    torch.manual_seed(0)
    a = torch.randn(2, 2, 3, dtype=left, requires_grad=True)
    b = torch.randn(3, 2, dtype=torch.complex128, requires_grad=True)
    assert gradcheck(gt.batched_matmul, (a, b), check_forward_ad=True)
    assert gradgradcheck(gt.batched_matmul, (a, b))


@each(DIFFERENTIABLE)
def test_functorch_jacobians_equal_autograds(function, shapes):
    args, every = inputs(shapes), tuple(range(len(shapes)))
    want = torch.autograd.functional.jacobian(function, args)
    assert_close(torch.func.jacrev(function, every)(*args), want)
    assert_close(torch.func.jacfwd(function, every)(*args), want)


@pytest.mark.parametrize(
    "name", ["cdist-2", "matmul-square", "matmul-row", "mask-padded", "nearest"]
)
def test_hessians_agree_in_every_order_of_modes(name):
    function, shapes = SMOOTH[name]
    x, *rest = inputs(shapes)

    def loss(x):
        return function(x, *rest).sin().sum()

    want = torch.autograd.functional.hessian(loss, x)
    assert_close(torch.autograd.functional.hessian(loss, x, vectorize=True), want)
    for outer in (torch.func.jacrev, torch.func.jacfwd):
        for inner in (torch.func.jacrev, torch.func.jacfwd):
            assert_close(outer(inner(loss))(x), want)


@each(DIFFERENTIABLE)
def test_vmap_equals_a_loop(function, shapes):
    batches = inputs([(*shape, 3) for shape in shapes])
    for mapped in {(-1, -1), (-1, None)}:
        dims = mapped[: len(shapes)]
        args = [x if dim else x[..., 0] for x, dim in zip(batches, dims, strict=True)]
        loop = [
            function(*(x[..., i] if dim else x for x, dim in zip(args, dims, strict=True)))
            for i in range(3)
        ]
        assert_close(torch.vmap(function, dims)(*args), torch.stack(loop))


def test_a_mapped_mask_needs_a_size():
    (x,) = inputs([(5, 6)], grad=True)

    def there_and_back(row):
        return gt.boolean_scatter(gt.boolean_mask(row, row > 0, size=6), row > 0)

    result = torch.vmap(there_and_back)(x)
    assert_close(result, x.relu())
    assert_close(torch.autograd.grad(result.sum(), x)[0], (x > 0).double())
    with pytest.raises(RuntimeError, match="size="):
        torch.vmap(lambda row: gt.boolean_mask(row, row > 0))(x)


def test_a_mapped_mask_needs_a_value_for_each_true_element():
    masks = torch.stack([~ROWS, ROWS])
    merged = torch.vmap(gt.boolean_scatter)(torch.tensor([[1, 2, 3], [4, 5, 6]]), masks)
    assert merged.tolist() == [[0, 1, 0, 0], [4, 0, 5, 6]]
    with pytest.raises(gk.MaskError, match="3 true"):
        torch.vmap(gt.boolean_scatter)(torch.ones(2, 2), masks)


def test_counts_and_indices_map():
    x = inputs([(3, 4, 5)])[0].relu()
    assert_close(torch.vmap(gt.count_nonzero, 1)(x), torch.count_nonzero(x, (0, 2)))
    assert_close(torch.vmap(gt.differentiable_count)(x), torch.count_nonzero(x, (1, 2)).double())
    want = torch.stack([torch.nonzero_static(part, size=9) for part in x])
    assert_close(torch.vmap(lambda part: gt.nonzero_static(part, size=9))(x), want)


@pytest.mark.parametrize("dim", [None, (), 0, (0, -1)])
def test_a_differentiable_count_is_exact_with_the_surrogates_derivatives(dim):
    x = inputs([(3, 4, 2)])[0].relu()

    def counted(x):
        return gt.differentiable_count(x, dim, scale=0.5)

    def surrogate(x):
        return (x**2 / (x**2 + 0.25)).sum(dim)

    assert_close(counted(x), torch.count_nonzero(x, dim).double(), rtol=0, atol=0)
    for transform in (torch.func.jacrev, torch.func.jacfwd, torch.func.hessian):
        assert_close(transform(counted)(x), transform(surrogate)(x))


def test_a_differentiable_count_is_flat_at_huge_values():
    x = torch.tensor([1e30, -math.inf, 0], requires_grad=True)
    gt.differentiable_count(x).backward()
    assert x.grad.tolist() == [0, 0, 0]


def direct_gradients(x, y, weights, p):
    """In float64, from all the differences at once."""
    gaps = x.double()[..., None, :] - y.double()[..., None, :, :]
    lengths = torch.linalg.vector_norm(gaps, p, dim=-1, keepdim=True)
    if p == math.inf:
        size = gaps.abs() == lengths
    else:
        size = torch.where(gaps == 0, 0, (gaps.abs() / lengths) ** (p - 1)) * (p > 0)
    terms = weights.double()[..., None] * gaps.sign() * size
    return [(terms.sum(-2), terms.abs().sum(-2)), (-terms.sum(-3), terms.abs().sum(-3))]


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize(("dtype", "bound"), [(torch.float32, 1e-5), (torch.float64, 1e-12)])
@pytest.mark.parametrize(
    ("m", "n", "d"), [(1, 1, 1), (7, 300, 3), (200, 9, 17), (5, 6, 300), (33, 257, 64)]
)
def test_cdists_gradient_is_accurate_far_from_the_origin(m, n, d, dtype, bound, p):
    torch.manual_seed(m)
    x = (torch.randn(2, m, d, dtype=dtype) + 1000).requires_grad_()
    y = torch.randn(2, d, n, dtype=dtype).mT + 1000
    y[0, 0] = x.detach()[0, 0]
    weights = torch.randn(2, m, n, dtype=dtype)
    got = torch.autograd.grad(gt.cdist(x, y.requires_grad_(), p), (x, y), weights)
    for grad, (want, scale) in zip(got, direct_gradients(x, y, weights, p), strict=True):
        assert ((grad - want).abs() <= bound * scale).all()


def embeddings(kind, rows, d, generator):
    """Points for which a product of matrices would cancel, wherever it was centred."""
    points = torch.randn(rows, d, generator=generator, dtype=torch.float64)
    if kind == "padded":
        points[: rows // 4] = 1e4
    elif kind != "scattered":
        clusters = int(kind.split()[0])
        centres = 1000 * inputs([(clusters, d)])[0]
        points += centres[torch.randint(clusters, (rows,), generator=generator)]
    return points + 1000


@pytest.mark.parametrize(("dtype", "bound"), [(torch.float32, 4e-6), (torch.float64, 1e-14)])
@pytest.mark.parametrize("kind", ["scattered", "padded", "2 clusters", "20 clusters"])
def test_so_is_that_of_embeddings_at_any_thread_count(kind, dtype, bound, set_threads):
    generator = torch.Generator().manual_seed(0)
    x, y = (embeddings(kind, n, 270, generator).to(dtype).requires_grad_() for n in (70, 300))
    lengths = gt.cdist(x, y)
    # As in a softmax, the nearest points count most.
    weights = torch.rand(70, 300, generator=generator).to(dtype) / (1 + lengths.detach() ** 2)
    got = torch.autograd.grad(lengths, (x, y), weights, retain_graph=True)
    for grad, (want, scale) in zip(got, direct_gradients(x, y, weights, 2), strict=True):
        assert ((grad - want).norm(dim=1) <= bound * scale.norm(dim=1)).all()
    set_threads(1)
    assert_close(torch.autograd.grad(lengths, (x, y), weights), got, rtol=0, atol=0)


@pytest.mark.parametrize("row", [0, 5])
def test_a_nan_spoils_the_gradient_of_its_own_row_alone(row):
    x, y = inputs([(40, 64), (50, 64)])
    want = torch.func.grad(lambda x: gt.cdist(x, y).sum())(x)
    x[row, 3], want[row] = math.nan, math.nan
    assert_close(torch.func.grad(lambda x: gt.cdist(x, y).sum())(x), want, equal_nan=True)


@pytest.mark.parametrize("p", ORDERS)
def test_derivatives_are_zero_at_zero_distance(p):
    x = torch.ones(30, 3, requires_grad=True)
    gt.cdist(x, x.detach(), p).sum().backward()
    gt.nearest(x, x.detach(), p=p).distances.sum().backward()
    _, tangent = torch.func.jvp(lambda u: gt.cdist(u, x.detach(), p), (x,), (torch.ones(30, 3),))
    assert not x.grad.any() and not tangent.any()


@pytest.mark.parametrize("radius", [None, 1])
@pytest.mark.parametrize(
    ("metric", "want"), [("sqeuclidean", [[2.0, 0], [0, 2]]), ("cosine", [[0.0, 0], [0, 1]])]
)
def test_a_smooth_metric_keeps_its_curvature_at_zero_distance(metric, want, radius):
    point = torch.tensor([1.0, 0])

    def distance(query):
        return gt.nearest(query, point[None], metric=metric, radius=radius).distances.sum()

    assert_close(torch.autograd.functional.hessian(distance, point), torch.tensor(want))
    assert_close(torch.func.hessian(distance)(point), torch.tensor(want))


def test_an_equal_coordinate_adds_nothing_below_order_one():
    x = torch.tensor([[1.0, 2]], requires_grad=True)
    gt.cdist(x, torch.tensor([[1.0, 5]]), 0.5).backward()
    assert_close(x.grad, torch.tensor([[0.0, -1]]))


def test_other_orders_refuse_a_second_derivative():
    x, y = inputs([(2, 3), (2, 3)], grad=True)
    (grad,) = torch.autograd.grad(gt.cdist(x, y, 3).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative for p = 3"):
        grad.sum().backward()


class Largest(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


def test_no_derivative_of_cdist_holds_all_the_differences():
    x, y = inputs([(400, 16), (500, 16)], grad=True)
    with Largest() as largest:
        (grad,) = torch.autograd.grad(gt.cdist(x, y).sum(), x, create_graph=True)
        grad.square().sum().backward()
    assert largest.elements == 400 * 500


def test_nearests_gradient_touches_only_the_chosen_pairs():
    x, y = inputs([(40, 4), (500, 4)])
    y[7] = math.nan
    y.requires_grad_()
    with Largest() as largest:
        found = gt.nearest(x, y)
        found.distances.sum().backward()
    assert largest.elements == y.numel()
    assert_close(y.grad.any(1).nonzero().flatten(), found.indices.unique())
    assert torch.equal(found.distances, gt.nearest(x, y.detach()).distances)


@pytest.mark.parametrize(
    ("name", "kernels"),
    [
        ("mask-rows", ["sized_scatter"]),
        ("scatter", ["boolean_mask"]),
        ("bmm", ["batched_matmul"] * 2),
        ("cdist-3", ["cdist_gradient"] * 2),
        ("nearest", ["cdist_gradient"] * 2),
    ],
)
def test_backward_passes_run_on_the_kernels(name, kernels):
    function, shapes = DIFFERENTIABLE[name]
    loss = function(*inputs(shapes, grad=True)).sum()
    with kernels_run() as names:
        loss.backward()
    assert names == kernels


def test_an_all_false_mask_has_a_zero_gradient():
    a = torch.ones(2, 2, requires_grad=True)
    selection = gt.boolean_mask(a, [False, False])
    selection.sum().backward()
    assert selection.shape == (0, 2) and a.grad.tolist() == [[0, 0], [0, 0]]


def test_the_gradients_of_two_selections_add_up():
    a = torch.ones(4, requires_grad=True)
    (gt.boolean_mask(a, ROWS).sum() + gt.boolean_mask(a, [1, 1, 0, 0]).sum()).backward()
    assert a.grad.tolist() == [2, 1, 1, 1]


def test_a_product_saves_only_what_its_gradient_needs():
    leaf = torch.ones(2, 2, requires_grad=True)
    a, b = leaf.clone(), torch.ones(2, 2)
    loss = gt.matmul(a, b).sum()
    a.add_(1)
    loss.backward(retain_graph=True)
    assert (leaf.grad == 2).all()
    b.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_a_mapped_mask_may_have_no_samples():
    x, mask = torch.ones(0, 3, 4, requires_grad=True), torch.ones(0, 3, dtype=torch.bool)
    chosen = torch.vmap(gt.boolean_mask)(x, mask, size=2)
    assert chosen.shape == (0, 2, 4)
    merged = torch.vmap(gt.boolean_scatter)(chosen, mask)
    assert merged.shape == torch.autograd.grad(merged.sum(), x)[0].shape == x.shape
    assert torch.vmap(gt.nonzero_static)(x, size=5).shape == (0, 5, 2)
