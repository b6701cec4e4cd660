package pairwise

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/internal/strided"
)

// Points in Fortran order, as a data frame has them, come from memory fast only in long runs of a few
// columns. So GEMVBound sums a band of many windows at once, without transposing it.
const (
	bandColumns = 8       // are read side by side
	bandStep    = 1 << 10 // bytes of each at a time, which further queries find in L1
)

// bandBytes returns the length of a run. The sums of several queries stay in L2.
func bandBytes() int { return simd.L2 / 16 }

// A band is the sums of some consecutive points: a row for each query, and then their squared lengths.
type band struct {
	gemm.Matrix
	points     unsafe.Pointer
	first, end int
	queries    int // the version of their window
}

// sumsColumns reports whether a GEMVBound goes by bands.
func (p *Problem) sumsColumns() bool {
	return p.Y.Type == p.Work.Type() && p.Result == p.Work && p.Y.Row == p.Y.Type.Size && p.D >= 2*bandColumns && p.Formula != metric.Correlation
}

// inBands reports whether the window of points is one that a band serves.
func (s *floatBounder) inBands() bool {
	return s.band.Data != nil && s.Across.Rows.Chosen == nil
}

// readBand gives the window of points its sums, and its norms.
func (s *floatBounder) readBand() {
	b, window := &s.band, &s.Across
	if b.points != window.Rows.Data || b.queries != s.Down.version || window.First < b.first || window.First+window.Len > b.end {
		b.points, b.queries, b.first = window.Rows.Data, s.Down.version, window.First
		b.end = b.first + max(min(window.End-b.first, bandBytes()/b.Col), window.Len)
		s.sumBand()
	}
	for q := range s.Down.Len {
		strided.Bytes(s.sums.At(q, 0), b.At(q, window.First-b.first), window.Len*b.Col)
	}
	if s.summed = s.Down.Len; s.Angular() {
		strided.Bytes(window.norms.Data, b.At(s.Down.Len, window.First-b.first), window.Len*b.Col)
	}
}

// sumBand takes the lengths, if they are needed, along with the first query's sums.
func (s *floatBounder) sumBand() {
	b, points, size := &s.band, s.Across.Rows.From(s.band.first, 0), s.band.Col
	n, step := b.end-b.first, bandStep/size
	fused := 0 // the queries that go with the lengths
	if s.Angular() {
		fused = 1
		b.RowOf(0).Fill(n, 0)
		b.RowOf(s.Down.Len).Fill(n, 0)
	}
	if fused == s.Down.Len {
		step = n
	}
	block := simd.Block{Batch: 1, M: s.Down.Len - fused, ARow: s.down.Row, AStep: size, BStep: points.Col, BPanel: s.Arith.Panel * size, CRow: b.Row}
	for k := 0; k < s.D; k += bandColumns {
		block.K = min(bandColumns, s.D-k)
		s.w.Pace(s.Down.Len * n)
		for j := 0; j < n; j += step {
			block.B, block.N = points.At(j, k), min(step, n-j)
			if fused > 0 {
				s.Arith.ColumnSums(simd.Elementwise{A: block.B, U: s.down.At(0, k), C: b.At(0, j), B: b.At(s.Down.Len, j),
					M: block.K, N: block.N, ARow: points.Col, URow: size})
			}
			if block.M > 0 {
				block.A, block.C = s.down.At(fused, k), b.At(fused, j)
				s.Arith.Steps[s.summedStep()].Tile(block)
			}
		}
		block.Flags = simd.Accumulate
	}
}
