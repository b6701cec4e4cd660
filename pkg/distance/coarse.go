package distance

import (
	"math"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

// The coarse form is the product form on rows that are rounded to 16-bit integers,
// which some CPUs multiply twice as fast as float32. It is far too rough for a
// distance, but nearly always good enough to nominate.

// coarseLength is the length to which a row is scaled. No coordinate then overflows
// 16 bits, and by Cauchy and Schwarz no sum of products 32.
const coarseLength = 32700

// A coarse computes the tiles of products for one window of queries.
type coarse struct {
	*engine
	pairs                 int          // of coordinates, in a row
	queries, points, sums tiled.Matrix // the first in panels
	queryUnits, units     vector       // what 1 stands for in each rounded row
}

func (p *problem) hasCoarseForm() bool {
	return simd.Active().Coarse.Tile != nil && p.d <= maxDepth
}

// coarseError bounds what rounding adds to the product form's error, as a fraction
// of S. Each coordinate moves by at most a half, and so a row by √d/2.
func (p *problem) coarseError() float64 {
	moved := math.Sqrt(float64(p.d)) / 2 / coarseLength
	return moved * (2 + moved)
}

// newCoarse rounds the window of y, and sets its norms.
func (e *engine) newCoarse() *coarse {
	pairs, pitch, panel := array.Ceil(e.d, 2), array.RoundUp(e.d, 8)/2, simd.Active().I32.Panel
	width := array.RoundUp(e.y.n, panel)
	c := &coarse{engine: e, pairs: pairs, queryUnits: e.vector(width).fill(width, 0), units: e.vector(e.rows),
		queries: contiguous(e.w.Alloc(4*pairs*width), array.Int32, panel),
		points:  e.matrix(array.Int32, e.rows, pitch), sums: e.matrix(array.Int32, e.rows, width)}
	defer e.w.Release(e.w.Mark())
	rows := e.matrix(array.Int32, e.y.n, pitch)
	c.round(rows, &e.y, c.queryUnits)
	tiled.Pack(e.w, c.queries, rows.T(), pairs, e.y.n, array.Auto)
	return c
}

// round centres, measures and rounds the rows of a window.
func (c *coarse) round(dst tiled.Matrix, s *side, units vector) {
	defer c.w.Release(c.w.Mark())
	group, padded := min(c.group(), s.n), array.RoundUp(c.d, 8)
	rows, factors := c.matrix(c.work, group, padded), c.vector(group)
	for i := 0; i < group && padded > c.d; i++ {
		clear(unsafe.Slice((*byte)(rows.At(i, c.d)), (padded-c.d)*rows.Col))
	}
	_, underflow := c.productError() // which may have left a norm too small
	for first := 0; first < s.n; first += group {
		n := min(group, s.n-first)
		c.prepareCentred(rows, piece{s, first, n, 0, c.d})
		for i := range n {
			unit := math.Sqrt(s.norms.get(first+i)+underflow) * (1.0 / coarseLength)
			units.set(first+i, unit)
			factors.set(i, 1/unit)
		}
		simd.Active().Coarse.In(c.work).Round(simd.Sheet{A: rows.Data, C: dst.At(first, 0), U: factors.data,
			M: n, N: padded, ARow: rows.Row, CRow: dst.Row, URow: factors.size})
	}
}

// multiply fills the scores for the window of x, and sets its norms.
func (c *coarse) multiply() {
	kernels := &simd.Active().Coarse
	c.round(c.points, &c.x, c.units)
	block := simd.Block{C: c.sums.Data, Batch: 1, M: c.x.n, N: c.y.n, ARow: c.points.Row, AStep: c.points.Col,
		BStep: c.queries.Row, BPanel: c.pairs * c.queries.Row, CRow: c.sums.Row}
	for k := 0; k < c.pairs; k += 2 * sumDepth {
		block.A, block.B, block.K = c.points.At(0, k), c.queries.At(k, 0), min(2*sumDepth, c.pairs-k)
		kernels.Tile(block)
		block.Flags = simd.Accumulate
	}
	kernels.In(c.work).Restore(simd.Sheet{A: c.sums.Data, B: c.queryUnits.data, C: c.scores.Data, U: c.units.data,
		M: c.x.n, N: array.RoundUp(c.y.n, c.arith.Lanes), ARow: c.sums.Row, CRow: c.scores.Row, URow: c.units.size})
}
