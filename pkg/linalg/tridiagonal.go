package linalg

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"gokern/internal/simd"
)

// spareVectors is how many vectors of n numbers a tile has room for at its Pivots.
const spareVectors = 5

// negligible is so far below a matrix whose largest element is 1 that it counts as zero.
const negligible = 0x1p-200

// parts returns the real numbers in x.
func parts[T number](x []T) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*int(unsafe.Sizeof(x[0]))/8)
}

// diagonalise reduces A to a real tridiagonal matrix by reflections, and that to its eigenvalues by
// the implicit QL method. Meanwhile the eigenvectors are rows, which are contiguous.
func (s stepwise[T]) diagonalise(t simd.Tile) (unconverged uint64) {
	a, vectors, spare := s.dense(t.A, t.N, t.N), s.dense(t.B, t.K, t.K), s.dense(t.Pivots, spareVectors, t.N)
	d, e := unsafe.Slice((*float64)(t.Values), t.N), parts(spare.row(0))[:t.N]
	unit := s.normalise(a)
	if math.IsInf(unit, 0) {
		fill(d, math.NaN())
		for i := range t.K {
			fill(parts(vectors.row(i)), math.NaN())
		}
		return 0
	}
	phases := spare.row(1)
	s.tridiagonalise(a, d, e, phases, spare)
	for j := range t.K {
		row := vectors.row(j)
		clear(row)
		row[j] = phases[j]
		for i := j + 1; i < t.N; i++ {
			v := a.row(i)[:i]
			s.addScaled(row[:i], -s.dot(v, row[:i]), v)
		}
	}
	if !s.iterate(d, e, vectors) {
		return 1
	}
	for i := range d {
		s.w.Pace(t.N)
		least := i + floats.MinIdx(d[i:])
		d[i], d[least] = d[least], d[i]
		if d[i] *= unit; t.K > 0 {
			exchange(vectors.row(i), vectors.row(least))
		}
	}
	for i := range t.K {
		for j, row := 0, vectors.row(i); j < i; j++ {
			row[j], *vectors.at(j, i) = *vectors.at(j, i), row[j]
		}
	}
	return 0
}

func fill(x []float64, value float64) {
	for i := range x {
		x[i] = value
	}
}

// normalise makes a whole Hermitian matrix of the lower triangle, divided by the power of two
// that brings its largest element near 1. It returns that power, or infinity if the triangle is not finite.
func (s stepwise[T]) normalise(a dense[T]) (unit float64) {
	unit = 0x1p-1022
	for i := range a.cols {
		*a.at(i, i) = s.of(s.real(*a.at(i, i)))
		for _, x := range parts(a.row(i)[:i+1]) {
			unit = max(unit, math.Abs(x))
		}
	}
	unit = math.Float64frombits(math.Float64bits(unit) & math.Float64bits(math.Inf(1)))
	for i := range a.cols {
		row := a.row(i)[:i+1]
		floats.Scale(1/unit, parts(row))
		for j, x := range row[:i] {
			*a.at(j, i) = s.conj(x)
		}
	}
	return unit
}

// tridiagonalise finds the diagonal d, and the e[i] that join i to i+1. Row i of a is left with
// the v of the reflection I - v vᴴ that cleared column i. The phases make e real.
func (s stepwise[T]) tridiagonalise(a dense[T], d, e []float64, phases []T, spare dense[T]) {
	last := len(d) - 1
	e[last], phases[last] = 0, 1
	for i := last; i > 0; i-- {
		v, vConj, q, qConj := a.row(i)[:i], spare.row(2)[:i], spare.row(3)[:i], spare.row(4)[:i]
		s.conjugate(s.w, v)
		rest, phase := floats.Norm(parts(v[:i-1]), 2), s.phase(v[i-1])
		d[i], e[i-1] = s.real(*a.at(i, i)), math.Hypot(rest, s.abs(v[i-1]))
		if phases[i-1] = s.phase(phase * phases[i]); rest < negligible { // the column is clear already
			clear(v)
			continue
		}
		phases[i-1] = -phases[i-1]
		v[i-1] += phase * s.of(e[i-1])
		floats.Scale(math.Sqrt(2/s.real(s.dot(v, v))), parts(v))
		s.conjugate(s.w, vConj[:copy(vConj, v)])
		for j := range q {
			q[j] = s.dot(vConj, a.row(j)[:i])
		}
		s.addScaled(q, s.of(-s.real(s.dot(v, q))/2), v)
		s.conjugate(s.w, qConj[:copy(qConj, q)])
		for j := range q {
			row := a.row(j)[:i]
			s.addScaled(row, -v[j], qConj)
			s.addScaled(row, -q[j], vConj)
		}
	}
	d[0] = s.real(*a.at(0, 0))
}

// iterate drives e to zero with Wilkinson's shifts, and rotates the rows of vectors alike.
// It reports whether that took no more steps than LAPACK allows.
func (s stepwise[T]) iterate(d, e []float64, vectors dense[T]) bool {
	const rounding = 0x1p-53
	for first, steps := 0, 0; first < len(d); steps++ {
		s.w.Pace(len(d))
		last := first
		for last+1 < len(d) && math.Abs(e[last]) > rounding*(math.Abs(d[last])+math.Abs(d[last+1])+rounding) {
			last++
		}
		if e[last] = 0; last == first {
			first++
			continue
		}
		if steps > 31*len(d) {
			return false
		}
		half := (d[first+1] - d[first]) / 2
		shift := d[first] - e[first]*(e[first]/(half+math.Copysign(math.Hypot(half, e[first]), half)))

		// Each rotation turns (bulge, x) to (0, r), and leaves a new bulge a row higher.
		x, bulge := d[last]-shift, e[last-1]
		for i := last - 1; i >= first; i-- {
			cos, sin, r := 1.0, 0.0, math.Hypot(x, bulge)
			if r > 0x1p-1000 {
				cos, sin = x/r, bulge/r
			}
			if i+1 < last {
				e[i+1] = r
			}
			mixed := sin*(d[i]-d[i+1]) + 2*cos*e[i]
			d[i], d[i+1], e[i] = d[i]-sin*mixed, d[i+1]+sin*mixed, cos*mixed-e[i]
			if i > first {
				x, bulge, e[i-1] = e[i], sin*e[i-1], cos*e[i-1]
			}
			if vectors.cols > 0 {
				upper, lower := parts(vectors.row(i)), parts(vectors.row(i+1))
				for j, y := range lower[:len(upper)] {
					upper[j], lower[j] = cos*upper[j]-sin*y, cos*y+sin*upper[j]
				}
			}
		}
	}
	return true
}
