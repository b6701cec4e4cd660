package linalg

import (
	"math"
	"math/cmplx"
	"unsafe"

	"gonum.org/v1/gonum/cmplxs"
	"gonum.org/v1/gonum/floats"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Large and complex matrices go one by one, in double precision, through LAPACK's unblocked
// algorithms on gonum's vector kernels. gonum's own LAPACK has no complex routines, cannot be
// interrupted, and starts goroutines for its products.

type number interface{ float64 | complex128 }

// A field is what the algorithms need of real or complex numbers.
type field[T number] struct {
	addScaled func(y []T, factor T, x []T)
	dot       func(x, y []T) T // conjugates x
	conj      func(T) T
	abs, real func(T) float64
	of        func(float64) T
}

func same(x float64) float64 { return x }

var (
	reals     = field[float64]{floats.AddScaled, floats.Dot, same, math.Abs, same, same}
	complexes = field[complex128]{cmplxs.AddScaled, cmplxs.Dot, cmplx.Conj, cmplx.Abs,
		func(z complex128) float64 { return real(z) }, func(x float64) complex128 { return complex(x, 0) }}
)

// phase returns x over its magnitude, or 1 for 0.
func (f *field[T]) phase(x T) T {
	if x == 0 {
		return 1
	}
	if f.abs(x) < 0x1p-1000 { // where the magnitude would lack digits
		x *= 0x1p100
	}
	return x / f.of(f.abs(x))
}

func (f *field[T]) conjugate(w *parallel.Worker, x []T) {
	for i, value := range parallel.Paced(w, x) {
		x[i] = f.conj(value)
	}
}

// stepwise has the kernels of a simd.Lanewise with one lane. It paces them a row at a time.
type stepwise[T number] struct {
	*field[T]
	w *parallel.Worker
}

func stepwiseKernels(w *parallel.Worker, d array.DType) *simd.Lanewise {
	if d == array.Float64 {
		return stepwise[float64]{&reals, w}.kernels()
	}
	return stepwise[complex128]{&complexes, w}.kernels()
}

func (s stepwise[T]) kernels() *simd.Lanewise {
	return &simd.Lanewise{Lanes: 1, Factor: s.factor, Substitute: s.substitute, Cholesky: s.cholesky, Diagonalise: s.diagonalise}
}

// dense is a matrix in C order.
type dense[T number] struct {
	values []T
	cols   int
	w      *parallel.Worker
}

func (s stepwise[T]) dense(p unsafe.Pointer, rows, cols int) dense[T] {
	return dense[T]{unsafe.Slice((*T)(p), rows*cols), cols, s.w}
}

// row is for a pass over row i, and paces it.
func (m dense[T]) row(i int) []T {
	m.w.Pace(m.cols)
	return m.values[i*m.cols:][:m.cols]
}

func (m dense[T]) at(i, j int) *T { return &m.values[i*m.cols+j] }

func exchange[T any](x, y []T) {
	for j := range x {
		x[j], y[j] = y[j], x[j]
	}
}

// panel is how many steps of an elimination are applied to a row while it is in the cache.
const panel = 32

// factor permutes whole rows, unlike simd's, and keeps the pivots' rows as integers.
func (s stepwise[T]) factor(t simd.Tile) (singular uint64) {
	a, pivots, sign := s.dense(t.A, t.N, t.N), unsafe.Slice((*int)(t.Pivots), t.N), (*T)(t.Values)
	*sign = 1
	for first := 0; first < t.N; first += panel {
		end := min(first+panel, t.N)
		for k := first; k < end; k++ {
			p, largest := k, s.abs(*a.at(k, k))
			for i := k + 1; i < t.N; i++ {
				size := s.abs(*a.at(i, k))
				if size > largest {
					p = i
				}
				largest = max(largest, size)
			}
			if largest == 0 {
				*sign = 0
				return 1
			}
			if pivots[k] = p; p != k {
				exchange(a.row(k), a.row(p))
				*sign = -*sign
			}
			for i, top := k+1, a.row(k); i < t.N; i++ {
				row := a.row(i)
				row[k] /= -top[k]
				s.addScaled(row[k+1:end], row[k], top[k+1:end])
			}
		}
		for i := first + 1; i < t.N && end < t.N; i++ {
			for k, row := first, a.row(i); k < min(i, end); k++ {
				s.addScaled(row[end:], row[k], a.row(k)[end:])
			}
		}
	}
	return 0
}

// substitute is not for a singular matrix, whose pivots are incomplete.
func (s stepwise[T]) substitute(t simd.Tile) {
	if *(*T)(t.Values) == 0 {
		return
	}
	a, b := s.dense(t.A, t.N, t.N), s.dense(t.B, t.N, t.K)
	for k, p := range unsafe.Slice((*int)(t.Pivots), t.N) {
		exchange(b.row(k), b.row(p))
	}
	for i := range t.N {
		x := b.row(i)
		for k, multiplier := range a.row(i)[:i] {
			s.addScaled(x, multiplier, b.row(k))
		}
	}
	for i := t.N - 1; i >= 0; i-- {
		x, u := b.row(i), a.row(i)
		for k := i + 1; k < t.N; k++ {
			s.addScaled(x, -u[k], b.row(k))
		}
		for j := range x {
			x[j] /= u[i]
		}
	}
}

func (s stepwise[T]) cholesky(t simd.Tile) (indefinite uint64) {
	a := s.dense(t.A, t.N, t.N)
	for i := range t.N {
		row := a.row(i)
		for j := range i {
			above := a.row(j)
			row[j] = (row[j] - s.dot(above[:j], row[:j])) / above[j]
		}
		square := s.real(row[i]) - s.real(s.dot(row[:i], row[:i]))
		if square <= 0 {
			return 1
		}
		row[i] = s.of(math.Sqrt(square))
		clear(row[i+1:])
	}
	return 0
}
