"""PyTorch's own samples for its functions, through gokern.torch and under patch()."""

import pytest
import torch
from spying import kernels_run
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db

import gokern.torch as gt

NAMES = {"count_nonzero", "nonzero", "nonzero_static", "argwhere"}
NAMES |= {"masked_select", "cdist", "bmm", "matmul"}
OPS = [op for op in op_db if op.name in NAMES and not op.variant_test_name]
TYPED = [
    pytest.param(op, dtype, id=f"{op.name}-{dtype}")
    for op in OPS
    for dtype in sorted(op.supported_dtypes("cpu"), key=str)
]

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


@pytest.mark.parametrize(("op", "dtype"), TYPED)
def test_results_equal_pytorchs(op, dtype):
    tolerance = TOLERANCES.get(dtype, {}) if op.name in ("cdist", "bmm", "matmul") else {}
    cases = [(sample, call(op.op, sample)) for sample in samples(op, dtype)]
    with kernels_run() as names:
        for sample, want in cases:
            assert_close(call(getattr(gt, op.name), sample), want, **tolerance)
    assert len(names) == (0 if dtype == torch.complex32 else len(cases))
    with gt.patch():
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


@pytest.mark.parametrize("op", [op for op in OPS if op.error_inputs_func], ids=lambda op: op.name)
def test_errors_equal_pytorchs(op):
    errors = list(op.error_inputs("cpu"))
    assert errors
    for error in errors:
        with pytest.raises(error.error_type, match=error.error_regex):
            call(getattr(gt, op.name), error.sample_input)
        with gt.patch(), pytest.raises(error.error_type, match=error.error_regex):
            call(getattr(torch, op.name), error.sample_input)
