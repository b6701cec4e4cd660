package distance

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

// The product form of a squared distance is |x|² + |y|² - 2 x·y, for centred x
// and y. It takes one operation per coordinate where the direct form takes two,
// but its error is a fraction of S = |x|² + |y|², not of the result. So it is
// believed only where the result is a large enough part of S.

// normDepth is how many coordinates of a norm one dot kernel call sums.
const normDepth = 256

// expandable reports whether the product form pays. The rows must be long, and
// enough of them must share the cost of centring.
func (p *problem) expandable() bool {
	return p.compute == nil && p.step == simd.SqDiff && p.d >= simd.Active().ExpandDepth && p.d <= 2*maxDepth &&
		min(p.m, p.n) >= 128
}

// roundoff returns the unit roundoff and the least normal number of the working dtype.
func (p *problem) roundoff() (unit, least float64) {
	if p.work == array.Float32 {
		return 0x1p-24, 0x1p-126
	}
	return 0x1p-53, 0x1p-1022
}

// productError bounds the product form's error by relative×S + absolute. It counts
// the roundings that a term can meet: in the product's running sums and their
// total, likewise in a norm, and in the last few operations.
func (p *problem) productError() (relative, absolute float64) {
	unit, least := p.roundoff()
	product := min(p.d, sumDepth) + p.d/sumDepth
	norm := min(p.d, normDepth)/8 + 5 + p.d/normDepth
	return float64(product+norm+6) * unit, float64(4*p.d) * least
}

// expand fills c by the product form, and redoes directly the pairs for which
// that is in doubt. If they are too many it reports failure instead.
func (e *engine) expand(c tiled.Matrix) bool {
	// A tenth of the promised error in the square is left for the centring.
	promise := 1.8e-5
	if e.work == array.Float64 {
		promise = 1.8e-12
	}
	relative, absolute := e.productError()
	e.constants.set(0, relative/promise)
	e.constants.set(1, absolute)
	finish := simd.Expand
	if e.root {
		finish = simd.ExpandRoot
	}
	// The products go straight to c: the tile has time to wait for its memory, and the map has not.
	e.sum(c, simd.Product, centred, centred, false)
	e.arith.Maps[finish](simd.Sheet{A: c.Data, B: e.y.norms.data, C: c.Data, U: e.x.norms.data, P: e.constants.data,
		M: e.x.n, N: e.y.n, ARow: c.Row, CRow: c.Row, URow: c.Col})

	n := e.below(c, e.zeros, e.zeros, e.affordablePairs())
	for _, hit := range e.hits[:max(n, 0)] {
		i, j := hit.row(), hit.col()
		e.pair(c.At(i, j), i, j, e.root)
	}
	return n >= 0
}

// pairCycles estimates a call of pair.
func (p *problem) pairCycles() int { return 80 + 2*p.d/p.arith.Lanes }

// affordablePairs returns how many calls of pair cost as much as half the direct tile.
func (e *engine) affordablePairs() int {
	return e.x.n * e.y.n * e.d / (2 * e.arith.Lanes * e.pairCycles())
}

// pair stores the direct squared distance, or its root, between two rows of the windows.
func (e *engine) pair(dst unsafe.Pointer, i, j int, root bool) {
	if e.pairIn(e.work, dst, i, j, root); e.mayUnderflow() {
		e.mendPair(vector{dst, e.work.Size()}, i, j, root)
	}
}

func (e *engine) pairIn(dtype array.DType, dst unsafe.Pointer, i, j int, root bool) {
	mark, depth := e.w.Mark(), min(e.d, dotDepth)
	buffers, dot := e.matrix(dtype, 2, depth), simd.Active().In(dtype).Steps[simd.SqDiff].Dot
	block := simd.Block{C: dst, Batch: 1, M: 1, N: 1}
	for k := 0; k < e.d; k += depth {
		if block.K = min(depth, e.d-k); root && k+block.K == e.d {
			block.Flags |= simd.TakeRoot
		}
		block.A = e.read(buffers, piece{&e.x, i, 1, k, block.K}).Data
		block.B = e.read(buffers.From(1, 0), piece{&e.y, j, 1, k, block.K}).Data
		dot(block)
		block.Flags = simd.Accumulate
	}
	e.w.Release(mark)
}
