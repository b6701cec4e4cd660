package pairwise

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// The product form of a squared distance is |x|² + |y|² - 2 x·y, for centred x
// and y. It takes one operation per coordinate where the direct form takes two,
// but its error is a fraction of S = |x|² + |y|², not of the result. So it is
// believed only where the result is a large enough part of S.

// normDepth is how many coordinates of a norm one dot kernel call sums.
const normDepth = 256

// expandable reports whether the product form pays. The rows must be long, and
// enough of them must share the cost of centring.
func (p *Problem) expandable() bool {
	return p.Formula == metric.Fold && p.step == simd.SqDiff && p.D >= simd.Active().ExpandDepth && p.D <= 2*maxDepth &&
		min(p.M, p.N) >= 128
}

// roundoff returns the unit roundoff and the least normal number of the working dtype.
func (p *Problem) roundoff() (unit, least float64) {
	if p.Work == array.Float32 {
		return 0x1p-24, 0x1p-126
	}
	return 0x1p-53, 0x1p-1022
}

// sumRoundings returns how many roundings a term can meet in a tile's sum.
func (p *Problem) sumRoundings() int { return min(p.D, sumDepth) + p.D/sumDepth }

// productError bounds the product form's error by relative×S + absolute. It counts
// the roundings that a term can meet: in the product's running sums and their
// total, likewise in a norm, and in the last few operations.
func (p *Problem) productError() (relative, absolute float64) {
	unit, least := p.roundoff()
	norm := min(p.D, normDepth)/8 + 5 + p.D/normDepth
	return float64(p.sumRoundings()+norm+6) * unit, float64(4*p.D) * least
}

// expand fills c by the product form, and redoes directly the pairs for which
// that is in doubt. If they are too many it reports failure instead.
func (t *Tiler) expand(c gemm.Matrix) bool {
	// A tenth of the promised error in the square is left for the centring.
	promise := 1.8 * metric.NormError(t.Work)
	relative, absolute := t.productError()
	t.constants.Set(0, relative/promise)
	t.constants.Set(1, absolute)
	finish := simd.Expand
	if t.Root {
		finish = simd.ExpandRoot
	}
	// The products go straight to c: the tile has time to wait for its memory, and the map has not.
	t.fold(c, simd.Product, centred, centred, false)
	t.Arith.Maps[finish](simd.Elementwise{A: c.Data, B: t.Across.norms.Data, C: c.Data, U: t.Down.norms.Data, P: t.constants.Data,
		M: t.Down.Len, N: t.Across.Len, ARow: c.Row, CRow: c.Row, URow: c.Col})

	n := t.below(c, t.zeros, t.zeros, t.affordablePairs())
	for _, hit := range t.hits[:max(n, 0)] {
		i, j := hit.Row(), hit.Col()
		t.pair(t.Work, c.At(i, j), i, j, t.Root)
	}
	if n > 0 && !t.Root && t.mayUnderflow() {
		t.mendUnderflow(c)
	}
	return n >= 0
}

// pairCycles estimates a call of pair.
func (p *Problem) pairCycles() int { return 200 + 6*p.D/p.Arith.Lanes }

// affordablePairs returns how many calls of pair cost as much as half the direct tile. It
// always allows for the diagonal of a matrix against itself.
func (t *Tiler) affordablePairs() int {
	return max(t.Down.Len*t.Across.Len*t.D/(2*t.Arith.Lanes*t.pairCycles()), t.Down.Len)
}

// sampleExpands reports whether the product form serves a tile of rows from all over X and Y.
func (t *Tiler) sampleExpands() bool {
	rows, cols := min(t.Rows, 8), min(t.Cols, 16)
	t.Bind(array.Offsets{})
	t.Down.Rows.Row *= t.M / rows
	t.Across.Rows.Row *= t.N / cols
	t.Down.Show(0, rows)
	t.Across.Show(0, cols)
	return t.expand(t.Scores)
}

// pair stores the direct squared distance, or its root, between two rows of the windows.
func (t *Tiler) pair(dtype array.DType, dst unsafe.Pointer, i, j int, root bool) {
	mark, depth := t.w.Mark(), min(t.D, dotDepth)
	buffers, dot := t.matrix(dtype, 2, depth), simd.Active().In(dtype).Steps[simd.SqDiff].Dot
	block := simd.Block{C: dst, Batch: 1, M: 1, N: 1}
	for k := 0; k < t.D; k += depth {
		if block.K = min(depth, t.D-k); root && k+block.K == t.D {
			block.Flags |= simd.TakeRoot
		}
		block.A = t.read(buffers, piece{&t.Down, i, 1, k, block.K}).Data
		block.B = t.read(buffers.From(1, 0), piece{&t.Across, j, 1, k, block.K}).Data
		dot(block)
		block.Flags = simd.Accumulate
	}
	t.w.Release(mark)
}
