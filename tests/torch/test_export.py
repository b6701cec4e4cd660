"""Exported models hold standard operators alone, and follow their new inputs."""

import contextlib
import math

import coremltools
import onnxruntime
import pytest
import torch
from calls import DIFFERENTIABLE, ROWS, clusters, each, everything, gradients, inputs
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from processes import run_python
from spying import kernels_run, peak_memory
from torch.jit._trace import trace  # torch.jit.trace, in the releases that still have that name
from torch.testing import assert_close

import gokern.torch as gt
from gokern.torch._operators import formulas

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "error::torch.jit.TracerWarning"
)

SHAPES = [(4, 3), (5, 3)]


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def traced(model, args):
    result = trace(model, args)
    return result, str(result.inlined_graph)


def exported(model, args, strict=False):
    program = torch.export.export(model, args, strict=strict)
    return program.module(), " ".join(str(node.target) for node in program.graph.nodes)


def strictly_exported(model, args):
    return exported(model, args, strict=True)


def through_onnx(model, args):
    proto = torch.onnx.export(model.eval(), args, verbose=False).model_proto
    session = onnxruntime.InferenceSession(proto.SerializeToString())

    def run(*args):
        feed = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), args, strict=True)}
        results = tuple(map(torch.from_numpy, session.run(None, feed)))
        return results if len(results) > 1 else results[0]

    return run, " ".join(f"{node.domain}.{node.op_type}" for node in proto.graph.node)


every_exporter = pytest.mark.parametrize(
    "export", [traced, exported, strictly_exported, through_onnx]
)


@every_exporter
def test_every_function_lowers(export):
    def floats(seed):
        return tuple(x.float() for x in inputs(SHAPES, seed))

    run, operators = export(Calling(everything), floats(0))
    assert "gokern." not in operators.replace("gokern.torch", "") and "gokern::" not in operators
    for seed in (1, 2):
        want = everything(*floats(seed))
        with kernels_run() as names:
            assert_close(run(*floats(seed)), want, rtol=1e-4, atol=1e-4)
        assert names == []


@each(DIFFERENTIABLE)
def test_a_lowered_call_has_the_same_value_and_gradient(function, shapes):
    run, _ = traced(Calling(function), inputs(shapes, grad=True))
    args = inputs(shapes, seed=1, grad=True)
    assert_close(run(*args), function(*args))
    assert_close(gradients([run(*args)], args), gradients([function(*args)], args))


def test_a_lowered_count_keeps_its_gradient():
    (x,) = inputs([(3, 4)], grad=True)
    run, _ = traced(Calling(gt.differentiable_count), (x,))
    assert_close(gradients([run(x)], x), gradients([gt.differentiable_count(x)], x))


def test_a_trace_follows_new_shapes():
    run, _ = traced(Calling(everything), inputs(SHAPES))
    args = inputs([(9, 2), (7, 2)], seed=1)
    assert_close(run(*args), everything(*args))


@pytest.mark.parametrize("p", [0.5, 2, 600, math.inf])
def test_lowered_distances_survive_an_offset_and_a_large_order(p):
    x, y = torch.full((26, 2), 70000.0), torch.tensor([[70003.0, 70004], [70000, 70000]])
    run, _ = traced(Calling(lambda x, y: gt.cdist(x, y, p)), (x, y))
    assert_close(run(x, y), gt.cdist(x, y, p))


def at_every_scale(dtype):
    """Two sets of points, each repeated at sizes from one end of the range to the other."""
    powers = {torch.float32: (-120, -80, -49, 0, 47, 70, 120), torch.float64: (-1000, 0, 520, 1000)}
    sizes = torch.tensor([2.0**power for power in powers[dtype]], dtype=dtype)[:, None, None]
    return tuple((x.to(dtype) * sizes).flatten(0, 1) for x in inputs(SHAPES))


@every_exporter
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_an_export_measures_points_whose_squares_are_beyond_the_range(export, dtype):
    def measure(x, y):
        product = gt.cdist(x, y, compute_mode="use_mm_for_euclid_dist")
        angles = gt.nearest(x, y, metric="cosine").distances
        return gt.cdist(x, y), product, gt.nearest(x, y, 2).distances, angles

    x, y = at_every_scale(dtype)
    run, _ = export(Calling(measure), (x, y))
    want = [[math.dist(u, v) for v in y.tolist()] for u in x.tolist()]
    want = torch.tensor(want, dtype=dtype)
    direct, product, nearest, angles = run(x, y)
    assert_close(direct, want, rtol=1e-6, atol=0)
    assert_close(product, want, rtol=1e-5, atol=0)
    assert_close(nearest, want.sort().values[:, :2], rtol=1e-6, atol=0)
    assert_close(angles, gt.nearest(x, y, metric="cosine").distances, rtol=0, atol=1e-6)


@pytest.mark.parametrize("mode", ["donot_use_mm_for_euclid_dist", "use_mm_for_euclid_dist"])
def test_the_lowered_gradient_holds_at_every_scale(mode):
    args = tuple(x.requires_grad_() for x in at_every_scale(torch.float32))
    run, _ = traced(Calling(lambda x, y: gt.cdist(x, y, compute_mode=mode)), args)
    x, y = (points.double() for points in args)
    want = torch.autograd.grad((x[:, None] - y).norm(dim=-1).sum(), args)
    assert_close(torch.autograd.grad(run(*args).sum(), args), want, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("p", [0.5, 2, 3])
def test_a_lowered_distance_may_be_tiny_beside_its_points_or_infinite(p):
    x, y = torch.tensor([[1e30, 0]]), torch.tensor([[1e30, 1e-30], [1e30, 0], [math.inf, 0]])
    run, _ = traced(Calling(lambda x, y: gt.cdist(x, y, p)), (x, y))
    assert_close(run(x, y), torch.tensor([[1e-30, 0, math.inf]]), rtol=1e-6, atol=0)


@pytest.mark.parametrize("p", [2, 3, math.inf])
def test_lowered_points_without_coordinates_are_no_distance_apart(p):
    args = torch.ones(2, 0), torch.ones(3, 0)
    run, _ = exported(Calling(lambda x, y: gt.cdist(x, y, p)), args)
    assert torch.equal(run(*args), torch.zeros(2, 3))


def test_no_float16_number_is_scaled():
    """Core ML narrows a model to float16 by default, where a factor would be 0 or infinite."""
    every = torch.arange(1 << 15, dtype=torch.int16).view(torch.float16)
    assert (formulas._scale_for(every.float()) == 1).all()


@every_exporter
def test_an_export_tells_close_points_apart(export):
    def nearest(x, y):
        return *gt.nearest(x, y), gt.nearest(x, y, 1, "sqeuclidean")[1], torch.cdist(x, y).argmin(1)

    args = clusters()
    with gt.patch():
        run, _ = export(Calling(nearest), args)
    lengths, *found = run(*args)
    assert_close(lengths, gt.nearest(*args).distances, rtol=1e-5, atol=0)
    assert [indices.flatten().tolist() for indices in found] == [list(range(400))] * 3


@each({name: call for name, call in DIFFERENTIABLE.items() if name[:5] in ("cdist", "neare")})
def test_distances_may_be_summed_in_pieces(function, shapes, monkeypatch):
    monkeypatch.setattr(formulas, "_DIFFERENCES", 1)
    args = inputs(shapes, grad=True)
    run, operators = traced(Calling(function), args)
    assert "aten::split" in operators or "aten::matmul" in operators  # which angles take
    assert_close(run(*args), function(*args))
    assert_close(gradients([run(*args)], args), gradients([function(*args)], args))


@pytest.mark.parametrize(
    ("function", "matrices"),
    [
        (lambda x, y: gt.cdist(x, y, 1), 8),
        (lambda x, y: gt.nearest(x, y).distances, 8),
        (lambda x, y: gt.nearest(x, y, metric="canberra").distances, 12),
        (lambda x, y: gt.pdist(y), 10),  # it numbers the pairs in int64
    ],
)
def test_an_export_holds_a_few_distance_matrices_and_not_the_differences(function, matrices):
    args = tuple(x.float() for x in inputs([(1000, 24), (1000, 24)]))
    run, _ = exported(Calling(function), args)
    assert_close(run(*args), function(*args))
    assert peak_memory(lambda: run(*args)) <= matrices * 4 * 1000 * 1000


@pytest.mark.parametrize("export", [traced, exported, strictly_exported])
@pytest.mark.parametrize("p", [1, 3, math.inf])
def test_a_patched_export_keeps_pytorchs_cdist_where_that_is_accurate(export, p):
    with gt.patch():
        _, operators = export(Calling(lambda x, y: torch.cdist(x, y, p)), inputs(SHAPES))
    assert "aten::cdist" in operators or "aten.cdist" in operators


@pytest.mark.parametrize("p", [1, 2])
def test_onnx_lacks_that_operator_and_gets_a_lean_decomposition(tmp_path, p):
    args = torch.zeros(1000, 48), torch.ones(1000, 48)
    with gt.patch():
        model = Calling(lambda x, y: torch.cdist(x, y, p) ** p).eval()
        torch.onnx.export(model, args, tmp_path / "model.onnx", verbose=False)
    script = """
        import re, numpy as np, onnxruntime

        def peak_megabytes():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000

        session, x = onnxruntime.InferenceSession("model.onnx"), np.zeros((1000, 48), np.float32)
        feed = {slot.name: x + i for i, slot in enumerate(session.get_inputs())}
        before = peak_megabytes()
        assert (session.run(None, feed)[0].round() == 48).all()
        assert peak_megabytes() - before < 64  # the differences take 192
    """
    run_python(script, cwd=tmp_path)


@every_exporter
def test_an_exported_scatter_counts_its_values(export):
    values = torch.tensor([1.0, 2, 3])
    run, _ = export(Calling(gt.boolean_scatter), (values, ROWS))
    assert run(values, ROWS.roll(1)).tolist() == [1, 2, 0, 3]
    for mask in (~ROWS, ROWS | True):
        with pytest.raises((RuntimeError, InvalidArgument), match=r"true element|out of"):
            run(values, mask)


def by_product(x, y):
    return torch.cdist(x, y, compute_mode="use_mm_for_euclid_dist")


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_nearest_takes_the_product_form_on_request(metric):
    def search(x, y):
        return tuple(gt.nearest(x, y, 2, metric, compute_mode="use_mm_for_euclid_dist"))

    args = inputs(SHAPES)
    run, operators = exported(Calling(search), args)
    assert "matmul" in operators
    assert_close(run(*args), search(*args))


@every_exporter
def test_padding_does_not_spoil_the_product_form(export):
    torch.manual_seed(0)
    x, y = torch.rand(100, 32), torch.rand(400, 32)
    y[300:] = 1e4
    with gt.patch():
        run, operators = export(Calling(by_product), (x, y))
    assert "matmul" in operators.lower()
    exact = torch.cdist(x.double(), y.double())
    assert torch.equal(run(x, y).argmin(1), exact.argmin(1))
    assert_close(run(x, y).double(), exact, rtol=1e-5, atol=0)


def test_the_lowered_product_survives_an_offset_and_rows_that_are_not_finite():
    x, y = (points.float() + 1000 for points in inputs([(30, 16), (40, 16)]))
    with gt.patch():
        run, _ = traced(Calling(by_product), (x, y))
    assert_close(run(x, y), gt.cdist(x, y), rtol=1e-4, atol=0)
    assert run(x, y[:0]).shape == (30, 0)
    x, y = x - 1000, y - 1000
    y[0, 0], y[1, 1] = math.nan, math.inf
    assert_close(run(x, y)[:, 2:], gt.cdist(x, y[2:]))


def test_a_patched_linear_layer_decomposes_to_core_aten():
    with gt.patch(only="matmul"):
        program = torch.export.export(torch.nn.Linear(8, 8, bias=False), (torch.ones(2, 8),))
        nodes = program.run_decompositions().graph.find_nodes
    assert nodes(op="call_function", target=torch.ops.aten.mm.default)


class Codebook(torch.nn.Module):
    def __init__(self, cdist, d=4):
        super().__init__()
        self.cdist = cdist
        self.codes = torch.nn.Parameter(vectors(0, 8192, d))

    def forward(self, x):
        return self.cdist(x, self.codes).argmin(-1)


def vectors(seed, rows=576, d=4):
    return inputs([(rows, d)], seed)[0].float() + 100


both_ways = pytest.mark.parametrize(
    ("cdist", "context"),
    [(gt.cdist, contextlib.nullcontext), (torch.cdist, gt.patch)],
    ids=["imported", "patched"],
)


@both_ways
@every_exporter
def test_an_exported_codebook_finds_the_same_codes(cdist, context, export):
    with context():
        run, _ = export(Codebook(cdist), (vectors(1),))
    assert_close(run(vectors(2)), Codebook(gt.cdist)(vectors(2)))


def to_core_ml(model, frontend):
    x = vectors(1, d=model.codes.shape[1])
    if frontend == "trace":
        source, options = trace(model, x), {"inputs": [coremltools.TensorType(shape=x.shape)]}
    else:
        source, options = torch.export.export(model, (x,)).run_decompositions({}), {}
    return coremltools.convert(source, compute_precision=coremltools.precision.FLOAT32, **options)


@both_ways
@pytest.mark.parametrize("frontend", ["trace", "export"])
@pytest.mark.parametrize("d", [4, 16])
def test_core_ml_converts_a_codebook(cdist, context, frontend, d):
    with context():
        program = to_core_ml(Codebook(cdist, d).eval(), frontend).get_spec().mlProgram
    (block,) = program.functions["main"].block_specializations.values()
    assert "reduce_argmin" in {operation.type for operation in block.operations}


def test_core_ml_has_no_cdist_of_its_own():
    with pytest.raises((NotImplementedError, RuntimeError), match="cdist"):
        to_core_ml(Codebook(torch.cdist).eval(), "trace")
