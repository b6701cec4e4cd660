"""gokern.torch beside PyTorch: the lone calls, and forward plus backward."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

import gokern.torch as gt
from bench import timing
from bench.case import Case, Contender, Floor, Problem
from bench.cases.lone import WORKLOADS
from bench.libraries import GOKERN, PYTORCH
from bench.problems.matmul import stacks

# In these rows, making a tensor takes longer than the work.
_SMALL_CALLS = {
    "count_nonzero float64 512 100%": [Floor(1)],
    "nonzero float64 512 100%": [Floor(1)],
    "cdist euclidean float64 20x20x3": [Floor(1)],
}

# Between two float32 gradients, relative to their largest entry. PyTorch's own error is most of it.
_GRADIENT_TOLERANCE = 1e-3


def _through_torch(case: Case) -> Case:
    """The same case on tensors, with PyTorch as the only peer."""

    def make(rng: Generator) -> Problem:
        problem = case.make(rng)
        theirs = [c for c in problem.contenders if c.library is PYTORCH]
        if case.operation in ("boolean_mask", "nearest"):  # PyTorch has no function of that name
            (model,) = (c for c in problem.contenders if c.library is GOKERN)
            code = model.code.replace("gk.", "gt.")
        else:
            model = theirs[0]
            code = model.code.replace("torch.", "gt.", 1)
        operands = PYTORCH.namespace(problem.operands) | {"gt": gt}
        ours = replace(model, library=GOKERN, code=code)
        return replace(problem, operands=operands, contenders=[ours, *theirs])

    return replace(case, make=make, floors=_SMALL_CALLS.get(case.name, case.floors[:1]))


def _with_backward(
    name: str, floor: float, make: Callable[[], dict[str, Any]], ours: str, *theirs: str
) -> Case:
    """Times an expression and the gradients of all the float operands that `make` gives."""

    def problem(rng: Generator) -> Problem:
        torch.manual_seed(rng.integers(1 << 32))
        operands = make() | {"torch": torch, "gt": gt}
        tensors = [x for x in operands.values() if isinstance(x, torch.Tensor)]
        operands["leaves"] = [x.requires_grad_() for x in tensors if x.is_floating_point()]
        operands["weights"] = torch.randn_like(timing.run_once(theirs[0], operands)[0])
        step = "torch.autograd.grad({}, leaves, weights)".format
        expected = [x.numpy() for x in timing.run_once(step(theirs[0]), operands)[0]]

        def error(result: Any) -> float:
            pairs = zip(result, expected, strict=True)
            return float(max(np.abs(got - want).max() / np.abs(want).max() for got, want in pairs))

        contenders = [Contender(GOKERN, step(ours)), *(Contender(PYTORCH, step(c)) for c in theirs)]
        traffic = 2 * sum(x.nbytes for x in (*tensors, operands["weights"]))
        return Problem(operands, contenders, error, _GRADIENT_TOLERANCE, traffic)

    return Case(f"{name} with backward", problem, [Floor(floor)])


def _cdist_step(m: int, n: int, d: int, p: int, floor: float) -> Case:
    return _with_backward(
        f"cdist p={p} float32 {m}x{n}x{d}",
        floor,
        lambda: {"x": torch.randn(m, d), "y": torch.randn(n, d)},
        f"gt.cdist(x, y, {p})",
        f"torch.cdist(x, y, {p})",
    )


def _mask_step(elements: int, floor: float) -> Case:
    return _with_backward(
        f"boolean_mask float32 {elements} 50%",
        floor,
        lambda: {"a": torch.randn(elements), "mask": torch.rand(elements) < 0.5},
        "gt.boolean_mask(a, mask)",
        "a[mask]",
        "torch.masked_select(a, mask)",
    )


def _alternating() -> Case:
    """Each library's idle workers spin for a while, on the cores that the other then needs."""

    def make(rng: Generator) -> Problem:
        x = torch.from_numpy(rng.standard_normal((1024, 64), np.float32))
        expected = torch.cdist(x.double(), x.double() + 1).sin().numpy()
        contenders = [
            Contender(library, f"{module}.cdist(x, x + 1).sin_()")
            for library, module in [(GOKERN, "gt"), (PYTORCH, "torch")]
        ]

        def error(result: Any) -> float:
            return float(np.abs(result - expected).max())

        return Problem({"x": x, "gt": gt}, contenders, error, 1e-3, expected.nbytes)

    return Case("cdist float32 1024x1024x64 alternating with PyTorch's sin", make)


def thresholds() -> Iterator[Case]:
    """Sizes on both sides of the thresholds in gokern/torch/_patching/thresholds.py."""
    for dtype in ("float32", "float64", "complex64", "complex128", "bfloat16", "float16", "int32"):
        for side in (8, 16, 32, 64, 128, 256):
            for batch in {1, math.ceil(2**22 / side**3)}:
                yield replace(_through_torch(stacks(dtype, batch, side, side, side)), floors=[])


def lone() -> Iterator[Case]:
    return map(_through_torch, WORKLOADS)


def backward() -> Iterator[Case]:
    yield _cdist_step(576, 8192, 4, p=2, floor=2)
    yield from (_cdist_step(512, 512, d, p=2, floor=1) for d in (2, 16, 64, 128, 768, 2048))
    yield _cdist_step(1024, 1024, 64, p=1, floor=2)
    yield _mask_step(1 << 22, floor=1.5)
    yield _alternating()
