package metric

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// This file finds the F for which VI is FFᵀ. Rows that are multiplied by it have the
// Mahalanobis distance as their Euclidean one.

// roundoff returns the share of a diagonal element that factorising can leave by rounding alone.
func (s square) roundoff() float64 { return float64(s.d+32) * 0x1p-52 }

// factorCovariance replaces a covariance by the inverse of its Cholesky factor: if it is UᵀU,
// then U⁻¹ is F. One that is not finite spoils every distance, as in SciPy, and has no F.
// It panics with an error if the covariance is singular.
func (s square) factorCovariance(w *parallel.Worker, variances []float64) (factored bool) {
	if !s.finite(w) {
		s.values[0] = math.NaN()
		return false
	}
	ok := s.factor(w)
	for k := 0; k < s.d && ok; k++ {
		// What is left of a variance, once the earlier coordinates have explained
		// what they can, must be more than rounding error.
		row := s.row(w, k)
		ok = row[k]*row[k] > variances[k]*s.roundoff()
		clear(row[:k])
	}
	if !ok {
		panic(array.Singular.Errorf("the covariance of the rows is singular, so mahalanobis needs VI"))
	}
	s.invert(w)
	return true
}

func (s square) finite(w *parallel.Worker) bool {
	for _, x := range parallel.Paced(w, s.values) {
		if !(math.Abs(x) <= math.MaxFloat64) {
			return false
		}
	}
	return true
}

// load fills s with F if VI has one and it pays, which is from about 8d pairs, and otherwise with VI.
func (s square) load(w *parallel.Worker, vi gemm.Matrix, pairs int) (factored bool) {
	s.read(w, vi)
	if pairs < 8*s.d || !s.finite(w) {
		return false
	}
	for i := range s.d { // only the symmetric part counts in a quadratic form
		for j, lower := range s.row(w, i)[:i] {
			s.values[j*s.d+i] = lower/2 + s.values[j*s.d+i]/2
		}
	}
	if s.factor(w) {
		for i := range s.d {
			clear(s.row(w, i)[:i])
		}
	} else if !s.factorSemidefinite(w, vi) {
		s.read(w, vi)
		return false
	}
	s.transpose(w)
	return true
}

func (s square) read(w *parallel.Worker, vi gemm.Matrix) {
	for i := range s.d {
		readRow(w, s.row(w, i), vi.From(i, 0))
	}
}

func (s square) transpose(w *parallel.Worker) {
	for i := range s.d {
		row := s.row(w, i)
		for j := range i {
			row[j], s.values[j*s.d+i] = s.values[j*s.d+i], row[j]
		}
	}
}

// maxPivoted is the largest VI whose three vectors of scratch are sure to fit.
const maxPivoted = 1 << 16

// factorSemidefinite fills s with Fᵀ by Cholesky's method with pivots, which stops at the rank
// of VI. It reports whether what is then left of VI is rounding error.
func (s square) factorSemidefinite(w *parallel.Worker, vi gemm.Matrix) bool {
	if s.d > maxPivoted {
		return false
	}
	defer w.Release(w.Mark())
	roots, left, other := parallel.Make[float64](w, s.d), parallel.Make[float64](w, s.d), parallel.Make[float64](w, s.d)
	readRow(w, left, gemm.Matrix{Data: vi.Data, Type: vi.Type, Col: vi.Row + vi.Col})
	for i, diagonal := range left {
		roots[i] = math.Sqrt(max(diagonal, 0))
	}
	// residual stores a row of what the first rank rows of s leave unexplained.
	residual := func(dst []float64, i, rank int) {
		readRow(w, dst, vi.From(i, 0))
		readRow(w, other, vi.T().From(i, 0))
		floats.Add(dst, other)
		floats.Scale(0.5, dst)
		for r := range rank {
			known := s.row(w, r)
			floats.AddScaled(dst, -known[i], known)
		}
	}
	tolerance, rank := 8*s.roundoff(), 0
	for ; rank < s.d; rank++ {
		pivot, most := -1, tolerance
		for i, root := range roots {
			if share := left[i] / (root * root); share > most {
				pivot, most = i, share
			}
		}
		if pivot < 0 {
			break
		}
		row := s.row(w, rank)
		residual(row, pivot, rank)
		floats.Scale(1/math.Sqrt(left[pivot]), row)
		for i, x := range row {
			left[i] -= x * x
		}
		left[pivot] = 0
	}
	for i := range s.d {
		residual(left, i, rank)
		for j, x := range left {
			if !(math.Abs(x) <= 2*tolerance*roots[i]*roots[j]) {
				return false
			}
		}
	}
	for i := rank; i < s.d; i++ {
		clear(s.row(w, i))
	}
	return true
}
