package pairwise

import (
	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

// A Reranker scores chosen pairs, bit for bit as a tile would. It serves the metrics that
// have a Screen.
type Reranker struct {
	tiler        *Tiler // in which a tile is one row of pairs
	owner        *Tiler
	down, across tiled.Matrix // the gathered rows
}

// NewReranker returns one for the matrices that the windows of t are on.
func NewReranker(t *Tiler) *Reranker {
	r := array.New[Reranker](&t.w.Arena)
	// Both sides' rows stay in L1.
	rows := min(max(simd.L1/4/(t.D*t.Result.Size())/simd.PairRows, 1), 8) * simd.PairRows
	r.owner, r.tiler = t, NewTiler(t.w, t.Problem, Tiling{Rows: rows, Cols: rows, depth: t.depth, kernel: pairsKernel})
	r.down, r.across = t.matrix(t.Result, rows, t.D), t.matrix(t.Result, rows, t.D)
	return r
}

// Score sets scores[i] to that of row down[i] of X and row across[i] of Y.
func (r *Reranker) Score(scores []float64, down, across []int) {
	t := r.tiler
	for i := 0; i < len(scores); i += t.Rows {
		n := min(t.Rows, len(scores)-i)
		r.gather(&t.Down, r.down, r.owner.Down.matrix, down[i:i+n])
		r.gather(&t.Across, r.across, r.owner.Across.matrix, across[i:i+n])
		t.Score()
		for j := range n {
			scores[i+j] = t.Scores.RowOf(0).Get(j)
		}
	}
}

// gather shows the listed rows of src, and zeros up to what the kernel takes at a time.
func (r *Reranker) gather(s *Window, buf, src tiled.Matrix, rows []int) {
	tiled.Gather(r.tiler.w, buf, src, rows, r.tiler.D)
	padded := array.RoundUp(len(rows), simd.PairRows)
	for i := len(rows); i < padded; i++ {
		clear(rowBytes(buf, i))
	}
	s.Bind(buf)
	s.Show(0, padded)
}
