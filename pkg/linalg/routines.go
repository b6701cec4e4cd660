package linalg

import (
	"math"
	"unsafe"

	"gokern/internal/strided"
	"gokern/pkg/array"
)

// The largest matrices that go one to a lane. Beyond them a tile outgrows the caches, and Jacobi's
// method takes too many more operations than a reduction to tridiagonal form.
const (
	maxEliminated = 48
	maxJacobi     = 16
)

// A routine is what an operation does to a tile.
type routine struct {
	results []result
	compute func(*tile)
	failure string // what is wrong with a matrix that a kernel refuses
	maxSide int
	cubes   int  // about how many times n³/3 multiplications it takes, beside those for B
	columns bool // it has a matrix B
}

// A result has, for each matrix, a number, a vector or a matrix.
type result struct {
	axes int
	real bool // even for complex matrices
}

var (
	solving        = routine{[]result{{axes: 2}}, (*tile).solve, "Singular matrix", maxEliminated, 1, true}
	determinant    = routine{[]result{{}}, (*tile).determinant, "", maxEliminated, 1, false}
	logDeterminant = routine{[]result{{}, {real: true}}, (*tile).determinant, "", maxEliminated, 1, false}
	cholesky       = routine{[]result{{axes: 2}}, (*tile).cholesky, "Matrix is not positive definite", maxEliminated, 1, false}
	eigen          = routine{[]result{{1, true}, {axes: 2}}, (*tile).eigen, unconverged, maxJacobi, 80, true}
	eigenvalues    = routine{[]result{{1, true}}, (*tile).eigen, unconverged, maxJacobi, 50, false}
)

const unconverged = "Eigenvalues did not converge"

// solve finds one block of columns. It factors only the matrices that it did not have last time.
func (t *tile) solve() {
	if !t.sameA {
		if t.singular = t.factorise(t.kernels.Factor); t.spread && t.singular != 0 {
			t.singular = math.MaxUint64
		}
	}
	width := min(t.block, t.k-t.column)
	x, perLane := t.out[0].columns(t.column, width), 1
	if t.spread {
		perLane = t.kernels.Lanes
	}
	t.K = array.Ceil(width, perLane)
	element := t.element(t.work)
	if t.b == nil || width%perLane != 0 {
		clear(unsafe.Slice((*byte)(t.B), t.N*t.K*element))
	}
	switch b := t.rhs.columns(t.column, width); {
	case t.b == nil:
		t.identity(width, element/perLane)
	case t.spread:
		t.convert(t.B, &b, t.work, into, t.K*element, t.work.Size())
	default:
		t.load(t.B, &b)
	}
	t.kernels.Substitute(t.Tile)
	t.spoil(t.singular, t.B, t.N*t.K)
	if t.spread {
		t.convert(t.B, &x, t.work, outOf, t.K*element, t.work.Size())
	} else {
		t.store(&x, t.B, t.work)
	}
}

// identity writes the ones of this block of the identity matrix, whose columns take so many bytes.
func (t *tile) identity(width, bytes int) {
	row := t.K * t.element(t.work)
	for j := range width {
		strided.Bytes(unsafe.Add(t.B, (t.column+j)*row+j*bytes), t.ones, bytes)
	}
}

func (t *tile) cholesky() {
	t.spoil(t.factorise(t.kernels.Cholesky), t.A, t.N*t.N)
	t.store(&t.out[0], t.A, t.work)
}

func (t *tile) eigen() {
	t.load(t.A, &t.a)
	if t.upper && t.work == array.Complex128 { // the transpose is the conjugate
		complexes.conjugate(t.w, unsafe.Slice((*complex128)(t.A), t.N*t.N))
	}
	t.K = t.k
	t.report(t.kernels.Diagonalise(t.Tile))
	t.store(&t.out[0], t.Values, t.work.Part())
	if t.K > 0 {
		t.store(&t.out[1], t.B, t.work)
	}
}
