// Package linalg solves, inverts and factorises batches of square matrices, by the rules of
// numpy.linalg.
//
// Results are float32 or complex64 if all the arguments are, and otherwise float64 or complex128.
// A matrix's result depends on neither the rest of its batch nor the threads. One that is singular,
// or not positive definite, gets NaN. The others are still computed, and then the call returns an
// array.Singular error that names the first. A NaN among the arguments is no error.
package linalg

import (
	"gokern/pkg/array"
	"gokern/pkg/operation"
)

// Solve finds the x for which A x is B. A is (..., n, n). B is (n,), or else (..., n, k) with a
// batch that broadcasts against A's.
type Solve struct{ A, B *array.View }

// Inverse inverts (..., n, n) matrices.
type Inverse struct{ A *array.View }

// Determinant gives (...) determinants. They overflow only if the exact ones do.
type Determinant struct{ A *array.View }

// LogDeterminant has two results: the determinants' signs, and the logarithms of their magnitudes.
type LogDeterminant struct{ A *array.View }

// Cholesky gives the lower triangular L for which A is L Lᴴ, and reads A's lower triangle alone.
// If Upper is set, it reads the upper one and gives Lᴴ.
type Cholesky struct {
	A     *array.View
	Upper bool
}

// Eigen has two results for symmetric or Hermitian matrices: the (..., n) rising eigenvalues, and
// the unit eigenvectors as columns. It reads one triangle, as Cholesky does.
type Eigen struct {
	A     *array.View
	Upper bool
}

// Eigenvalues is the first result of Eigen.
type Eigenvalues Eigen

// Prepare is that of operation.Operation.
func (op Solve) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	if err := op.B.CheckNumeric("b"); err != nil {
		return nil, err
	}
	return solving.prepare(arena, out, op.A, op.B, false)
}

// Prepare is that of operation.Operation.
func (op Inverse) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	return solving.prepare(arena, out, op.A, nil, false)
}

// Prepare is that of operation.Operation.
func (op Determinant) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	return determinant.prepare(arena, out, op.A, nil, false)
}

// Prepare is that of operation.Operation.
func (op LogDeterminant) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	return logDeterminant.prepare(arena, out, op.A, nil, false)
}

// Prepare is that of operation.Operation.
func (op Cholesky) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	return cholesky.prepare(arena, out, op.A, nil, op.Upper)
}

// Prepare is that of operation.Operation.
func (op Eigen) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	return eigen.prepare(arena, out, op.A, nil, op.Upper)
}

// Prepare is that of operation.Operation.
func (op Eigenvalues) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	return eigenvalues.prepare(arena, out, op.A, nil, op.Upper)
}
