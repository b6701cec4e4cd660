package metric

import (
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/gonum"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// gonum's Dpotrf and Dtrtri cannot be interrupted, and their products start
// goroutines of their own. So gonum gets the triangles on the diagonal, and package
// tiled the products between them.

var solver gonum.Implementation

// triangleSide is the block size that gonum chooses for itself.
const triangleSide = 64

// A square is a d×d matrix with contiguous rows.
type square struct {
	values []float64
	d      int
}

// row is for a pass over row i, and paces it.
func (s square) row(w *parallel.Worker, i int) []float64 {
	w.Pace(s.d)
	return s.values[i*s.d:][:s.d]
}

// at and from are the part from row i and column j on, for gonum and for tiled.
func (s square) at(i, j int) []float64 { return s.values[i*s.d+j:] }

func (s square) from(i, j int) gemm.Matrix {
	return gemm.Contiguous(unsafe.Pointer(&s.values[i*s.d+j]), array.Float64, s.d)
}

// multiply returns an m×n product of depth k, in scratch memory.
func multiply(w *parallel.Worker, a, b gemm.Matrix, m, n, k int) gemm.Matrix {
	c := gemm.Scratch(w, array.Float64, m, n)
	gemm.Serial(w, gemm.Product{A: a, B: b, C: c, M: m, N: n, K: k, Work: array.Float64}, array.Offsets{}, array.Loop{N: 1})
	w.Pace(m * n * k)
	return c
}

// factor replaces the upper triangle of a symmetric matrix by the U for which it is
// UᵀU, and spoils the lower one. It reports whether the matrix is positive definite.
func (s square) factor(w *parallel.Worker) bool {
	for i, mark := 0, w.Mark(); i < s.d; i += triangleSide {
		m := min(triangleSide, s.d-i)
		for j := i; j < s.d; j += triangleSide {
			n := min(triangleSide, s.d-j)
			if w.Pace(m * m * n); i > 0 {
				block, known := s.from(i, j), multiply(w, s.from(0, i).T(), s.from(0, j), m, n, i)
				simd.Active().F64.Maps[simd.Subtract](simd.Elementwise{A: block.Data, B: known.Data, C: block.Data,
					M: m, N: n, ARow: block.Row, BRow: known.Row, CRow: block.Row})
				w.Release(mark)
			}
			if j > i {
				blas64.Implementation().Dtrsm(blas.Left, blas.Upper, blas.Trans, blas.NonUnit, m, n, 1, s.at(i, i), s.d, s.at(i, j), s.d)
			} else if !solver.Dpotf2(blas.Upper, m, s.at(i, i), s.d) {
				return false
			}
		}
	}
	return true
}

// invert replaces an upper triangular matrix, with zeros below, by its inverse.
func (s square) invert(w *parallel.Worker) {
	for j, mark := 0, w.Mark(); j < s.d; j += triangleSide {
		n := min(triangleSide, s.d-j)
		for i := 0; i < j; i += triangleSide { // downward, as each block needs those below it
			gemm.Convert(w, s.from(i, j), multiply(w, s.from(i, i), s.from(i, j), triangleSide, n, j-i), triangleSide, n, array.Auto)
			w.Release(mark)
			blas64.Implementation().Dtrsm(blas.Right, blas.Upper, blas.NoTrans, blas.NonUnit, triangleSide, n, -1, s.at(j, j), s.d, s.at(i, j), s.d)
		}
		solver.Dtrti2(blas.Upper, blas.NonUnit, n, s.at(j, j), s.d)
	}
}
