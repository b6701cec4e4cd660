package pairwise

import (
	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

// A Reranker scores chosen pairs, bit for bit as a tile would. It serves the metrics that
// have a Screen.
type Reranker struct {
	tiler        *Tiler // in which a tile is one row: of pairs, if the metric has a kernel for those
	owner        *Tiler
	down, across tiled.Matrix // the gathered rows
}

// NewReranker returns one for the matrices that the windows of t are on.
func NewReranker(t *Tiler) *Reranker {
	r := array.New[Reranker](&t.w.Arena)
	// Both sides' rows stay in L1.
	rows := min(max(simd.L1/4/(t.D*t.Result.Size())/simd.PairRows, 1), 8) * simd.PairRows
	tiling := Tiling{Rows: rows, Cols: rows, depth: t.depth, kernel: pairsKernel}
	if !t.HasDot {
		tiling = Tiling{Rows: 1, Cols: t.Arith.Panel, depth: t.depth}
	}
	r.owner, r.tiler = t, NewTiler(t.w, t.Problem, tiling)
	r.down, r.across = t.matrix(t.Result, tiling.Rows, t.D), t.matrix(t.Result, tiling.Cols, t.D)
	return r
}

// Score sets scores[i] to that of row down[i] of X and row across[i] of Y.
func (r *Reranker) Score(scores []float64, down, across []int) {
	t := r.tiler
	for len(scores) > 0 {
		x, y, xRows, yRows := r.owner.Down.matrix, r.owner.Across.matrix, down, across
		n := min(t.Cols, len(scores))
		height := n
		if t.kernel != pairsKernel { // the pairs must share a row, and every metric is symmetric
			if runOf(across[:n]) > runOf(down[:n]) {
				x, y, xRows, yRows = y, x, across, down
			}
			n, height = runOf(xRows[:n]), 1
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
func (r *Reranker) gather(s *Window, buf, src tiled.Matrix, rows []int) {
	tiled.Gather(r.tiler.w, buf, src, rows, r.tiler.D)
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
