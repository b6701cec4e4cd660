"""gokern.torch.farthest_points: eager, mapped, compiled and exported."""

import math

import pytest
import torch

import gokern as gk
import gokern.torch as gt


def clouds(n=40):
    """Small integers, whose distances are exact and often tie."""
    points = torch.randint(6, (2, n, 3), generator=torch.Generator().manual_seed(n)).float()
    points[0, 1, 0], points[1, 3, 2], points[1, 5] = math.nan, math.inf, points[1, 4]
    return points


class Sample(torch.nn.Module):
    def forward(self, points):
        return gt.farthest_points(points, 12, start=3)


def expected(points):
    return torch.from_numpy(gk.farthest_points(points.detach().numpy(), 12, start=3))


def test_tensors_of_any_kind():
    points = clouds()
    for x in (points, points.bfloat16(), points.clone().requires_grad_(), (-points)._neg_view()):
        assert torch.equal(Sample()(x), expected(points))
    assert torch.equal(gk.farthest_points(points, 12, start=3), expected(points))
    assert torch.equal(torch.vmap(Sample(), 1)(points.transpose(0, 1)), expected(points))
    assert torch.equal(torch.fx.symbolic_trace(Sample())(points), expected(points))
    assert Sample()(points.to("meta")).shape == (2, 12)


def test_the_operator_is_registered_as_it_behaves():
    torch.library.opcheck(torch.ops.gokern.farthest_points.default, (clouds(), 5, 2))


def test_one_compiled_graph_serves_every_size():
    def centres(points):
        chosen = gt.farthest_points(points, points.shape[1] // 4)
        return points.gather(1, chosen[..., None].expand(-1, -1, 3))

    compiled = torch.compile(centres, fullgraph=True, dynamic=True, backend="aot_eager")
    for n in (40, 60):
        points = clouds(n).requires_grad_()
        with torch.compiler.set_stance("default" if n == 40 else "fail_on_recompile"):
            got = compiled(points)
        want = centres(points)
        assert torch.equal(got, want)
        assert torch.equal(*(torch.autograd.grad(x.sum(), points)[0] for x in (got, want)))


@pytest.mark.parametrize(("dtype", "exponent"), [(torch.float32, 85), (torch.float64, 700)])
def test_an_exported_model_needs_no_gokern(dtype, exponent):
    points = clouds(12).to(dtype)
    program = torch.export.export(Sample(), (points,))
    assert "gokern" not in program.graph_module.code
    for scale in (1, 2.0**exponent, 2.0**-exponent):
        assert torch.equal(program.module()(points * scale), expected(points))


def test_errors():
    for points in (clouds(), clouds().to("meta")):
        with pytest.raises(ValueError, match="k must be from 0 to the number of points"):
            gt.farthest_points(points, 41)
        with pytest.raises(ValueError, match="start must be the index of one"):
            gt.farthest_points(points, 4, start=40)
    with pytest.raises(ValueError, match="at least 2 dimensions"):
        gt.farthest_points(torch.ones(4), 2)
