package simd

import (
	"math"
	"unsafe"
)

// Matrices are the kernels that factorise small matrices, one to a lane.
type Matrices struct {
	// Widths go from the fewest lanes to the most. A matrix has the same result in every
	// lane of each, to the bit, whatever the other lanes hold.
	Widths [3]Lanewise

	Interleave, Deinterleave func(Interleaving)
}

// Lanewise is the kernels for a Tile of one width. They return a bit for each lane that failed.
type Lanewise struct {
	Lanes       int // at most 64
	Factor      func(Tile) (singular uint64)
	Substitute  func(Tile)
	Cholesky    func(Tile) (indefinite uint64)
	Diagonalise func(Tile) (unconverged uint64)
}

// portableMatrices have one lane, so their tile is a plain matrix.
func portableMatrices[T float32 | float64]() Matrices {
	one := Lanewise{1, factor[T], substitute[T], cholesky[T], diagonalise[T]}
	return Matrices{[...]Lanewise{one, one, one}, interleave[T], deinterleave[T]}
}

// interleave copies the matrices into the tile.
func interleave[T any](x Interleaving) { eachPair(&x, func(tile, data *T) { *tile = *data }) }

// deinterleave copies them out of it.
func deinterleave[T any](x Interleaving) { eachPair(&x, func(tile, data *T) { *data = *tile }) }

func eachPair[T any](x *Interleaving, f func(tile, data *T)) {
	for lane, offset := range unsafe.Slice(x.Offsets, x.Lanes) {
		for i := range x.Lines {
			for j := range x.N {
				f(at[T](x.Tile, lane*sizeOf[T]()+i*x.TileLine+j*x.TileStep), at[T](x.Data, offset+i*x.Line+j*x.Step))
			}
		}
	}
}

// A grid is a matrix in C order.
type grid[T float32 | float64] struct {
	values []T
	cols   int
}

func gridAt[T float32 | float64](p unsafe.Pointer, rows, cols int) grid[T] {
	return grid[T]{span[T](p, 0, rows*cols), cols}
}

func (g grid[T]) row(i int) []T { return g.values[i*g.cols:][:g.cols] }

func (g grid[T]) at(i, j int) *T { return &g.values[i*g.cols+j] }

func magnitude[T float32 | float64](x T) T { return T(math.Abs(float64(x))) }

func squareRoot[T float32 | float64](x T) T { return T(math.Sqrt(float64(x))) }

func exchange[T any](x, y []T) {
	for j := range x {
		x[j], y[j] = y[j], x[j]
	}
}

func addMultiple[T float32 | float64](y []T, factor T, x []T) {
	for j := range y {
		y[j] += factor * x[j]
	}
}

// factor is Gaussian elimination with partial pivoting. It leaves U in the upper triangle of A, and
// the negated multipliers of step k below the diagonal in column k, which later steps do not permute.
// Pivots[k] is how far below row k its pivot was. Values[0] is the sign of the permutation, or 0 if
// a column had only zeros to offer, which is what singular means. A NaN is not a zero.
func factor[T float32 | float64](t Tile) (singular uint64) {
	a, pivots, sign := gridAt[T](t.A, t.N, t.N), span[T](t.Pivots, 0, t.N), at[T](t.Values, 0)
	*sign = 1
	for k := range t.N {
		p, largest := k, magnitude(*a.at(k, k))
		for i := k + 1; i < t.N; i++ {
			size := magnitude(*a.at(i, k))
			if size > largest {
				p = i
			}
			largest = max(largest, size)
		}
		if pivots[k] = T(p - k); p != k {
			exchange(a.row(k)[k:], a.row(p)[k:])
			*sign = -*sign
		}
		if largest == 0 {
			*sign, singular = 0, 1
		}
		for i := k + 1; i < t.N; i++ {
			*a.at(i, k) /= -*a.at(k, k)
			addMultiple(a.row(i)[k+1:], *a.at(i, k), a.row(k)[k+1:])
		}
	}
	return singular
}

// substitute replaces the K >= 1 columns of B by the solutions, given what factor left. It divides
// by the pivots, whose reciprocals could overflow.
func substitute[T float32 | float64](t Tile) {
	a, b := gridAt[T](t.A, t.N, t.N), gridAt[T](t.B, t.N, t.K)
	for k, below := range span[T](t.Pivots, 0, t.N) {
		exchange(b.row(k), b.row(k+int(below)))
		for i := k + 1; i < t.N; i++ {
			addMultiple(b.row(i), *a.at(i, k), b.row(k))
		}
	}
	for k := t.N - 1; k >= 0; k-- {
		for j := range t.K {
			*b.at(k, j) /= *a.at(k, k)
		}
		for i := range k {
			addMultiple(b.row(i), -*a.at(i, k), b.row(k))
		}
	}
}

// cholesky replaces A, of which it reads the lower triangle, by the lower triangular L for which it
// is LLᵀ. It fails if it meets the root of a number that is not positive. A NaN is no such number.
func cholesky[T float32 | float64](t Tile) (indefinite uint64) {
	a := gridAt[T](t.A, t.N, t.N)
	rest := func(i, j int) T {
		var sum T
		for k, x := range a.row(i)[:j] {
			sum += x * *a.at(j, k)
		}
		return *a.at(i, j) - sum
	}
	for j := range t.N {
		square := rest(j, j)
		if square <= 0 {
			indefinite = 1
		}
		*a.at(j, j) = squareRoot(square)
		for i := j + 1; i < t.N; i++ {
			*a.at(i, j), *a.at(j, i) = rest(i, j) / *a.at(j, j), 0
		}
	}
	return indefinite
}

// diagonalise is Jacobi's method on the lower triangle of A, which it spoils. It stores the rising
// eigenvalues in Values and, if K is N and not 0, the eigenvectors in the columns of B. All are NaN
// unless the triangle is finite.
func diagonalise[T float32 | float64](t Tile) (unconverged uint64) {
	a, values := gridAt[T](t.A, t.N, t.N), span[T](t.Values, 0, t.N)
	vectors := gridAt[T](t.B, t.K, t.K)
	unit := normalise(a)
	for i := range t.K {
		for j := range t.K {
			*vectors.at(i, j) = unit - unit
		}
		*vectors.at(i, i) = unit / unit
	}
	unconverged = 1
	for sweep := 0; sweep < MaxSweeps && unconverged != 0; sweep++ {
		unconverged = 0
		// This is the cyclic order by rows, but for rotations that commute. Neighbours in it share
		// no index, so one need not wait for the other's roots.
		for sum := 1; sum <= 2*t.N-3; sum++ {
			for p := max(0, sum-t.N+1); p < sum-p; p++ {
				unconverged |= annihilate(a, vectors, p, sum-p)
			}
		}
	}
	for i := range values {
		values[i] = *a.at(i, i) * unit
	}
	for p := range values {
		for q := p + 1; q < t.N; q++ {
			if values[q] < values[p] {
				values[p], values[q] = values[q], values[p]
				for i := range t.K {
					*vectors.at(i, p), *vectors.at(i, q) = *vectors.at(i, q), *vectors.at(i, p)
				}
			}
		}
	}
	return unconverged
}

// jacobiLimits returns the rounding error of T, its least normal number, and a number whose square
// is safely above that.
func jacobiLimits[T float32 | float64]() (rounding, least, negligible T) {
	limits := [...]float64{0x1p-53, 0x1p-1022, 0x1p-480}
	if sizeOf[T]() == 4 {
		limits = [...]float64{0x1p-24, 0x1p-126, 0x1p-50}
	}
	return T(limits[0]), T(limits[1]), T(limits[2])
}

// normalise divides the lower triangle by the power of two that brings its largest element to
// between 1 and 2, so that no square overflows. It returns that power, or infinity.
func normalise[T float32 | float64](a grid[T]) (unit T) {
	_, unit, _ = jacobiLimits[T]()
	for i := range a.cols {
		for _, x := range a.row(i)[:i+1] {
			unit = max(unit, magnitude(x))
		}
	}
	unit = T(math.Float64frombits(math.Float64bits(float64(unit)) & math.Float64bits(math.Inf(1))))
	for i := range a.cols {
		for j := range i + 1 {
			*a.at(i, j) *= 1 / unit
		}
	}
	return unit
}

// annihilate rotates a[q, p] to zero and returns 1, unless that is negligible already.
func annihilate[T float32 | float64](a, vectors grid[T], p, q int) uint64 {
	rounding, _, negligible := jacobiLimits[T]()
	app, aqq, b := a.at(p, p), a.at(q, q), *a.at(q, p)
	if !(magnitude(b) > (magnitude(*app)+magnitude(*aqq))*(rounding/2)+negligible) {
		return 0
	}
	d := (*aqq - *app) / 2
	tan := b / (magnitude(d) + squareRoot(d*d+b*b))
	if d < 0 {
		tan = -tan
	}
	sec := squareRoot(1 + tan*tan)
	sin, halfTan := tan/sec, tan/(1+sec)
	*app, *aqq, *a.at(q, p) = *app-tan*b, *aqq+tan*b, 0

	// A rotation is three shears. A cosine near 1 would lose digits, and the vectors their length.
	rotate := func(x, y *T) {
		*x -= halfTan * *y
		*y += sin * *x
		*x -= halfTan * *y
	}
	for i := range a.cols {
		if i != p && i != q {
			rotate(a.at(max(i, p), min(i, p)), a.at(max(i, q), min(i, q)))
		}
	}
	for i := range vectors.cols {
		rotate(vectors.at(i, p), vectors.at(i, q))
	}
	return 1
}
