"""PyTorch's own samples for its functions, through gokern.torch and under patch()."""

import pytest
import torch
from spying import kernels_run
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

import gokern.torch as gt
from gokern.torch._patching.patch import OPERATORS as ALL

NAMES = {"count_nonzero", "nonzero", "nonzero_static", "argwhere"}
NAMES |= {"masked_select", "cdist", "bmm", "matmul"}
OPS = [op for op in op_db if op.name in NAMES and not op.variant_test_name]
TYPED = [
    pytest.param(op, dtype, id=f"{op.name}-{dtype}")
    for op in OPS
    for dtype in sorted(op.supported_dtypes("cpu"), key=str)
]

# PyTorch breaks these up into operators that patch() replaces, in one pass or the other.
COMPOSITE_NAMES = {"nn.functional.linear", "einsum", "where", "__getitem__", "masked_select"}
COMPOSITE_NAMES |= {"matmul", "mm", "bmm", "cdist", "tensordot", "index_put", "masked_scatter"}
COMPOSITES = [op for op in op_db if op.name in COMPOSITE_NAMES and not op.variant_test_name]

# The samples reach 9 in magnitude, and sums of them cancel.
TOLERANCES = {
    torch.float16: {"rtol": 2e-3, "atol": 0.1},
    torch.bfloat16: {"rtol": 2e-2, "atol": 1},
    torch.float32: {"rtol": 1e-4, "atol": 2e-4},
    torch.complex64: {"rtol": 1e-4, "atol": 2e-4},
}


def call(function, sample):
    return function(sample.input, *sample.args, **sample.kwargs)


def samples(op, dtype, **options):
    torch.manual_seed(0)
    for sample in op.sample_inputs("cpu", dtype, **options):
        yield sample
        yield sample.noncontiguous()


def test_every_function_has_samples():
    assert {op.name for op in OPS} == NAMES
    assert {op.name for op in COMPOSITES} == COMPOSITE_NAMES


@pytest.mark.parametrize(("op", "dtype"), TYPED)
def test_results_equal_pytorchs(op, dtype):
    tolerance = TOLERANCES.get(dtype, {}) if op.name in ("cdist", "bmm", "matmul") else {}
    cases = [(sample, call(op.op, sample)) for sample in samples(op, dtype)]
    with kernels_run() as names:
        for sample, want in cases:
            assert_close(call(getattr(gt, op.name), sample), want, **tolerance)
    assert len(names) == (0 if dtype == torch.complex32 else len(cases))
    with gt.patch(only=ALL):
        for sample, want in cases:
            assert_close(call(getattr(torch, op.name), sample), want, **tolerance)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        pytest.param(op, dtype, id=f"{op.name}-{dtype}")
        for op in OPS
        for dtype in (torch.float64, torch.complex128)
        if op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    ],
)
def test_gradients_equal_pytorchs(op, dtype):
    for sample in samples(op, dtype, requires_grad=True):
        leaves = [x for x in (sample.input, *sample.args) if getattr(x, "requires_grad", False)]
        want, got = call(op.op, sample), call(getattr(gt, op.name), sample)
        weights = torch.randn_like(want)
        assert_close(*(torch.autograd.grad(result, leaves, weights) for result in (got, want)))


def result_and_gradients(op, sample):
    leaves = [x for x in tree_leaves((sample.input, sample.args)) if getattr(x, "requires_grad", 0)]
    result = call(op.op, sample)
    torch.manual_seed(1)
    return result, torch.autograd.grad(result, leaves, torch.randn_like(result))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("op", COMPOSITES, ids=lambda op: op.name)
def test_composites_and_their_gradients_are_unchanged_by_the_patch(op, dtype):
    if dtype not in op.supported_backward_dtypes("cpu"):
        dtype = torch.float32
    cases = list(samples(op, dtype, requires_grad=True))
    want = [result_and_gradients(op, sample) for sample in cases]
    with gt.patch(only=ALL):
        got = [result_and_gradients(op, sample) for sample in cases]
    assert cases
    assert_close(got, want, **TOLERANCES.get(dtype, {}))


@pytest.mark.parametrize("op", [op for op in OPS if op.error_inputs_func], ids=lambda op: op.name)
def test_errors_equal_pytorchs(op):
    errors = list(op.error_inputs("cpu"))
    assert errors
    for error in errors:
        with pytest.raises(error.error_type, match=error.error_regex):
            call(getattr(gt, op.name), error.sample_input)
        with gt.patch(only=ALL), pytest.raises(error.error_type, match=error.error_regex):
            call(getattr(torch, op.name), error.sample_input)
