package pairwise

import (
	"math"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// A Reranker scores chosen pairs, bit for bit as a tile would. It serves the metrics that
// have a Bound.
type Reranker struct {
	tiler        *Tiler // its Scores are one row, from the tile kernel or the Pairs kernel
	owner        *Tiler
	down, across gemm.Matrix // the gathered rows
	leastShared  int         // the fewest pairs with a row in common that take the tile kernel
}

// rerankPanelBytes is the largest panel for which a Reranker prefers the tile kernel to the
// Pairs kernel. The panel and the rows that it is packed from stay in L2.
const rerankPanelBytes = 128 << 10

// NewReranker returns one for the matrices that the windows of t are on.
func NewReranker(t *Tiler) *Reranker {
	r := array.New[Reranker](&t.w.Arena)
	// Both sides' rows stay in L1.
	rows := min(max(simd.L1/4/(t.D*t.Result.Size())/simd.PairRows, 1), 8) * simd.PairRows
	tiling := Tiling{Rows: rows, Cols: array.RoundUp(rows, t.Arith.Panel), depth: t.depth}
	switch r.leastShared = simd.PairRows; {
	case !t.HasDot: // there is no Pairs kernel
		tiling.Rows, tiling.Cols, r.leastShared = 1, t.Arith.Panel, 1
	case t.Arith.Panel*t.depth*t.Work.Size() > rerankPanelBytes:
		tiling.Cols, r.leastShared = rows, math.MaxInt
	}
	r.owner, r.tiler = t, NewTiler(t.w, t.Problem, tiling)
	r.down, r.across = t.matrix(t.Result, tiling.Rows, t.D), t.matrix(t.Result, tiling.Cols, t.D)
	return r
}

// Score sets scores[i] to that of row down[i] of X and row across[i] of Y.
func (r *Reranker) Score(scores []float64, down, across []int) {
	t := r.tiler
	for len(scores) > 0 {
		x, y, xRows, yRows := r.owner.Down.Rows.Matrix, r.owner.Across.Rows.Matrix, down, across
		n := min(t.Cols, len(scores))
		if runOf(across[:n]) > runOf(down[:n]) { // every metric is symmetric
			x, y, xRows, yRows = y, x, across, down
		}
		height := 1
		if run := runOf(xRows[:n]); run >= r.leastShared { // the common row is prepared once
			t.kernel, n = tileKernel, run
		} else {
			n = min(n, t.Rows)
			t.kernel, height = pairsKernel, n
		}
		r.gather(&t.Down, r.down, x, xRows[:height])
		r.gather(&t.Across, r.across, y, yRows[:n])
		t.Score()
		for j := range n {
			scores[j] = t.Scores.RowOf(0).Get(j)
		}
		scores, down, across = scores[n:], down[n:], across[n:]
	}
}

// runOf returns how many times the first of rows comes in a row.
func runOf(rows []int) (n int) {
	for n < len(rows) && rows[n] == rows[0] {
		n++
	}
	return n
}

// gather shows the listed rows of src, and zeros up to what the kernel takes at a time.
func (r *Reranker) gather(s *Window, buf, src gemm.Matrix, rows []int) {
	gemm.Gather(r.tiler.w, buf, src, rows, r.tiler.D, array.Auto)
	padded := len(rows)
	if r.tiler.kernel == pairsKernel {
		padded = array.RoundUp(padded, simd.PairRows)
	}
	for i := len(rows); i < padded; i++ {
		clear(rowBytes(buf, i))
	}
	s.Bind(buf)
	s.Show(0, padded)
}
