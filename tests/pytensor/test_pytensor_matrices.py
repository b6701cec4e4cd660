"""Batched solves and Cholesky factors under enable()."""

import numpy as np
import pytest
from graphs import PYTHON, every_back_end, gp, op_names, pt, pytensor, rewritten

THEIRS = {"Cholesky", "Solve", "SolveTriangular", "CholeskySolve", "LUFactor"}

rng = np.random.default_rng(0)
# The triangles differ, and each makes a positive definite matrix.
A, B = rng.random((5, 3, 3)) + 3 * np.eye(3), rng.random((5, 3, 2))
a, b = pt.tensor("a", shape=(None, 3, 3)), pt.tensor("b", shape=(None, 3, None))


def density(a, x):
    factor = pt.linalg.cholesky(a)
    white = pt.linalg.solve_triangular(factor, x, lower=True, b_ndim=1)
    return -(white**2).sum(-1) / 2 - pt.log(pt.diagonal(factor, axis1=-2, axis2=-1)).sum(-1)


GRAPHS = {
    "solve": pt.linalg.solve(a, b),
    "solve for one vector": pt.linalg.solve(a, b[0, :, 0]),
    "density": density(a, b[..., 0]) + b.sum(),
}
for lower in (False, True):
    GRAPHS |= {
        f"cholesky {lower}": pt.linalg.cholesky(a, lower=lower) @ b,
        f"triangular {lower}": pt.linalg.solve_triangular(a, b, lower=lower),
        f"unit {lower}": pt.linalg.solve_triangular(a, b, lower=lower, unit_diagonal=True),
        f"cho_solve {lower}": pt.linalg.cho_solve((a, lower), b),
        f"definite {lower}": pt.linalg.solve(a, b[..., 0], assume_a="pos", lower=lower, b_ndim=1),
    }


@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_values_and_gradients_are_pytensors(graph):
    outputs = [graph, *pytensor.grad((graph**2).sum(), [a, b])]
    # That rewrite has a positive definite solve read the other triangle than SciPy does.
    plain = PYTHON.excluding("reuse_decomposition_multiple_solves")
    want = pytensor.function([a, b], outputs, plain)(A, B)
    with gp.enable():
        function = pytensor.function([a, b], outputs, PYTHON)
    assert not THEIRS & set(op_names(function.maker.fgraph))
    for x, y in zip(function(A, B), want, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-11, atol=1e-14)


@every_back_end
def test_a_matrix_that_fails_gets_nan(mode):
    with gp.enable():
        function = pytensor.function([a, b], [pt.linalg.solve(a, b), pt.linalg.cholesky(a)], mode)
    assert {"BatchedSolve", "BatchedCholesky"} <= set(op_names(function.maker.fgraph))
    failing = np.arange(5)[:, None, None] == 2
    wanted = np.linalg.solve(A, B), np.linalg.cholesky(A)
    for got, want in zip(function(A * ~failing, B), wanted, strict=True):
        np.testing.assert_allclose(got, np.where(failing, np.nan, want), rtol=1e-13)
    with pytest.raises(ValueError, match="Runtime broadcasting"):
        function(A, B[:1])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((3, 3), "float64"),
        ((9, None, None), "float64"),
        ((9, 33, 33), "float32"),
        ((9, 3, 3), "complex128"),
    ],
)
def test_others_are_left_alone(shape, dtype):
    with gp.enable():
        graph = rewritten([pt.linalg.cholesky(pt.tensor(shape=shape, dtype=dtype))], PYTHON)
    assert op_names(graph) == ["Cholesky"]
