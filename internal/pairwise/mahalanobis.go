package pairwise

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// The Mahalanobis distance is the Euclidean one between rows that have been
// multiplied by a factor of VI, which costs d² a row rather than d² a pair. If VI
// has no such factor, or the pairs are too few to pay for it, each pair's
// difference is multiplied by VI itself.

// nearShare is the fraction of two whitened rows' lengths below which their
// distance has lost too many digits, and is redone from their difference.
const nearShare = 1e-4

func (t *Tiler) mahalanobis(c gemm.Matrix) {
	if !t.Factored && t.D > 0 {
		for i := 0; i < t.Down.Len && !t.w.Stopped(); i++ {
			t.quadratic(c, i, 0, t.Across.Len)
		}
		return
	}
	t.fold(c, simd.SqDiff, whitened, whitened, true)
	if t.D == 0 {
		return
	}
	defer t.w.Release(t.w.Mark())
	margin := func(s *Window, share float64) gemm.Vector {
		v := t.vector(s.Len)
		t.Arith.Maps[simd.Root](simd.Elementwise{A: s.norms.Data, C: v.Data, M: 1, N: s.Len})
		t.Arith.Maps[simd.Scale](simd.Elementwise{A: v.Data, C: v.Data, U: t.constants.Fill(1, share).Data, M: 1, N: s.Len})
		return v
	}
	hits := t.hits[:t.below(c, margin(&t.Down, -nearShare), margin(&t.Across, nearShare), len(t.hits))]
	for len(hits) > 0 && !t.w.Stopped() {
		n := 1
		for n < len(hits) && hits[n] == hits[0]+Hit(n) {
			n++
		}
		t.quadratic(c, hits[0].Row(), hits[0].Col(), n)
		hits = hits[n:]
	}
}

// quadratic computes, from their differences, the distances of row i of x to the
// n rows of y from j on.
func (t *Tiler) quadratic(c gemm.Matrix, i, j, n int) {
	defer t.w.Release(t.w.Mark())
	own := t.matrix(array.Float64, 1, t.depth)
	origin := func(k, cols int) unsafe.Pointer { return t.read(own, piece{&t.Down, i, 1, k, cols}).Data }
	group := min(max(t.group(), stripRows), n)
	image, difference := t.matrix(array.Float64, group, t.depth), t.matrix(array.Float64, group, t.depth)
	for first := j; first < j+n; first += group {
		for k := 0; k < t.D; k += t.depth {
			p, other := piece{&t.Across, first, min(group, j+n-first), k, min(t.depth, t.D-k)}, image
			if t.transform(image, p, origin); !t.Factored {
				other = difference
				t.subtract(other, p, origin(k, p.cols), false)
			}
			p.rowSums(t.Arith, c.At(i, first), image, other, dotDepth)
		}
	}
	t.Arith.Maps[simd.Root](simd.Elementwise{A: c.At(i, j), C: c.At(i, j), M: 1, N: n})
}

// prepareWhitened also finds the norms. Equal rows come out equal, on either side.
func (t *Tiler) prepareWhitened(dst gemm.Matrix, p piece) {
	t.transform(dst, p, t.centreFor)
	p.rowSums(t.Arith, p.window.norms.At(p.i), dst, dst, dotDepth)
}

// transform stores the piece's columns of the product of its whole rows, less
// origin, with the metric's matrix.
func (t *Tiler) transform(dst gemm.Matrix, p piece, origin func(k, cols int) unsafe.Pointer) {
	defer t.w.Release(t.w.Mark())
	rows := t.matrix(array.Float64, p.rows, t.depth)
	matrix := gemm.Contiguous(unsafe.Pointer(&t.Mixing[0]), array.Float64, t.D)
	for k := 0; k < t.D; k += t.depth {
		depth := min(t.depth, t.D-k)
		t.subtract(rows, piece{p.window, p.i, p.rows, k, depth}, origin(k, depth), false)
		for i := 0; i < depth; i += sumDepth {
			t.w.Pace(p.rows * p.cols * min(sumDepth, depth-i) / t.Arith.Lanes)
			t.Arith.Steps[simd.Product].Tile(simd.Block{A: rows.At(0, i), B: matrix.At(k+i, p.k), C: dst.Data,
				Batch: 1, M: p.rows, N: p.cols, K: min(sumDepth, depth-i), Flags: min(k+i, simd.Accumulate),
				ARow: rows.Row, AStep: 8, BStep: matrix.Row, BPanel: 8 * t.Arith.Panel, CRow: dst.Row})
		}
	}
}
