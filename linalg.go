package gokern

import (
	"context"

	"gokern/pkg/linalg"
	"gokern/pkg/operation"
)

// Inexact is the set of types in which matrices are solved, inverted and factorised.
type Inexact interface{ Float | complex64 | complex128 }

// Solve returns the x for which a x is b, as numpy.linalg.solve does. a is (..., n, n). b is (n,), or
// else (..., n, k) with a batch that broadcasts. An [ErrSingular] names the first singular matrix.
func Solve[T Inexact](ctx context.Context, a, b Array[T]) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, linalg.Solve{A: a.view(c, "a"), B: b.view(c, "b")})
}

// Inverse inverts (..., n, n) matrices. An [ErrSingular] names the first singular one.
func Inverse[T Inexact](ctx context.Context, a Array[T]) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, linalg.Inverse{A: a.view(c, "a")})
}

// Det returns the determinants of (..., n, n) matrices.
func Det[T Inexact](ctx context.Context, a Array[T]) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, linalg.Determinant{A: a.view(c, "a")})
}

// LogDet returns the signs of the determinants, and the logarithms of their magnitudes.
func LogDet[T Float](ctx context.Context, a Array[T]) (sign, log Array[T], err error) {
	c := begin(ctx)
	return performPair[T](c, linalg.LogDeterminant{A: a.view(c, "a")})
}

// Cholesky returns the lower triangular L for which each matrix is L Lᴴ. It reads only the lower
// triangles. An [ErrSingular] names the first matrix that is not positive definite.
func Cholesky[T Inexact](ctx context.Context, a Array[T]) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, linalg.Cholesky{A: a.view(c, "a")})
}

// EigenSym returns the (..., n) rising eigenvalues of symmetric matrices, and their unit
// eigenvectors as columns. It reads only the lower triangles.
func EigenSym[T Float](ctx context.Context, a Array[T]) (values, vectors Array[T], err error) {
	c := begin(ctx)
	return performPair[T](c, linalg.Eigen{A: a.view(c, "a")})
}

// EigenvaluesSym is [EigenSym] without the vectors.
func EigenvaluesSym[T Float](ctx context.Context, a Array[T]) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, linalg.Eigenvalues{A: a.view(c, "a")})
}

// performPair is perform for an operation that has two results of one type.
func performPair[T Element](c *call, op operation.Operation) (first, second Array[T], err error) {
	c.prepare(op)
	both, err := finish(c, [...]Array[T]{allocate[T](c, 0), allocate[T](c, 1)})
	return both[0], both[1], err
}
