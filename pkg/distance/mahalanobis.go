package distance

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

// The Mahalanobis distance is the Euclidean one between rows that have been
// multiplied by a factor of VI, which costs d² a row rather than d² a pair. If VI
// has no such factor, or the pairs are too few to pay for it, each pair's
// difference is multiplied by VI itself.

// nearShare is the fraction of two whitened rows' lengths below which their
// distance has lost too many digits, and is redone from their difference.
const nearShare = 1e-4

func (e *engine) mahalanobis(c tiled.Matrix) {
	if !e.factored && e.d > 0 {
		for i := 0; i < e.x.n && !e.w.Stopped(); i++ {
			e.quadratic(c, i, 0, e.y.n)
		}
		return
	}
	if e.sum(c, simd.SqDiff, whitened, whitened, true); e.d == 0 {
		return
	}
	defer e.w.Release(e.w.Mark())
	margin := func(s *side, share float64) vector {
		v := e.vector(s.n)
		e.arith.Maps[simd.Root](simd.Sheet{A: s.norms.data, C: v.data, M: 1, N: s.n})
		e.arith.Maps[simd.Scale](simd.Sheet{A: v.data, C: v.data, U: e.constants.fill(1, share).data, M: 1, N: s.n})
		return v
	}
	hits := e.hits[:e.below(c, margin(&e.x, -nearShare), margin(&e.y, nearShare), len(e.hits))]
	for len(hits) > 0 && !e.w.Stopped() {
		n := 1
		for n < len(hits) && hits[n] == hits[0]+hit(n) {
			n++
		}
		e.quadratic(c, hits[0].row(), hits[0].col(), n)
		hits = hits[n:]
	}
}

// quadratic computes, from their differences, the distances of row i of x to the
// n rows of y from j on.
func (e *engine) quadratic(c tiled.Matrix, i, j, n int) {
	defer e.w.Release(e.w.Mark())
	own := e.matrix(array.Float64, 1, e.kc)
	origin := func(k, cols int) unsafe.Pointer { return e.read(own, piece{&e.x, i, 1, k, cols}).Data }
	group := min(max(e.group(), stripRows), n)
	image, difference := e.matrix(array.Float64, group, e.kc), e.matrix(array.Float64, group, e.kc)
	for first := j; first < j+n; first += group {
		for k := 0; k < e.d; k += e.kc {
			p, other := piece{&e.y, first, min(group, j+n-first), k, min(e.kc, e.d-k)}, image
			if e.transform(image, p, origin); !e.factored {
				other = difference
				e.subtract(other, p, origin(k, p.cols), false)
			}
			p.rowSums(e.arith, c.At(i, first), image, other, dotDepth)
		}
	}
	e.arith.Maps[simd.Root](simd.Sheet{A: c.At(i, j), C: c.At(i, j), M: 1, N: n})
}

// prepareWhitened also finds the norms. Equal rows come out equal, on either side.
func (e *engine) prepareWhitened(dst tiled.Matrix, p piece) {
	e.transform(dst, p, e.centreFor)
	p.rowSums(e.arith, p.side.norms.at(p.i), dst, dst, dotDepth)
}

// transform stores the piece's columns of the product of its whole rows, less
// origin, with the metric's matrix.
func (e *engine) transform(dst tiled.Matrix, p piece, origin func(k, cols int) unsafe.Pointer) {
	defer e.w.Release(e.w.Mark())
	rows := e.matrix(array.Float64, p.rows, e.kc)
	matrix := contiguous(unsafe.Pointer(&e.mixing[0]), array.Float64, e.d)
	for k := 0; k < e.d; k += e.kc {
		depth := min(e.kc, e.d-k)
		e.subtract(rows, piece{p.side, p.i, p.rows, k, depth}, origin(k, depth), false)
		for i := 0; i < depth; i += sumDepth {
			e.w.Pace(p.rows * p.cols * min(sumDepth, depth-i) / e.arith.Lanes)
			e.arith.Steps[simd.Product].Tile(simd.Block{A: rows.At(0, i), B: matrix.At(k+i, p.k), C: dst.Data,
				Batch: 1, M: p.rows, N: p.cols, K: min(sumDepth, depth-i), Flags: min(k+i, simd.Accumulate),
				ARow: rows.Row, AStep: 8, BStep: matrix.Row, BPanel: 8 * e.arith.Panel, CRow: dst.Row})
		}
	}
}
