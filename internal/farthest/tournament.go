package farthest

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A tournament has a standing, as simd.Farthest defines it, for each run of points on level 0,
// and on each higher level one for each group of the level below. The top level has the winner.
type tournament struct {
	kernels *simd.Farthest
	levels  [8]gemm.Vector // 16^7 runs hold more than MaxPoints
	groups  [8]int
	top     int
}

func (t *tournament) lay(m *memory, dtype array.DType, runs int) {
	t.kernels = &simd.Active().In(dtype).Farthest
	for t.top = 0; ; t.top++ {
		t.groups[t.top] = array.Ceil(runs, fanout)
		t.levels[t.top] = m.vector(dtype, 2*fanout*t.groups[t.top])
		if runs == 1 {
			return
		}
		runs = t.groups[t.top]
	}
}

func (t *tournament) standing(level, i int) unsafe.Pointer {
	return t.levels[level].At(i + i&^(fanout-1))
}

// restart takes the scores of the first n rows, in runs of so many. A place with no run scores 0.
func (t *tournament) restart(w *parallel.Worker, least, indices gemm.Vector, n, rows int) {
	for level := range t.top {
		t.levels[level].Fill(2*fanout*t.groups[level], 0)
	}
	t.levels[t.top].Fill(1, 0)
	for run, lo := 0, 0; lo < n; run, lo = run+1, lo+rows {
		w.Pace(rows)
		t.kernels.Greatest(t.standing(0, run), least.At(lo), indices.At(lo), min(rows, n-lo))
	}
	for level := range t.top {
		for group := range t.groups[level] {
			t.play(level, group)
		}
	}
}

// play passes the best of a group up a level.
func (t *tournament) play(level, group int) {
	scores := t.levels[level].From(2 * fanout * group)
	t.kernels.Greatest(t.standing(level+1, group), scores.Data, scores.At(fanout), fanout)
}

// winner returns the greatest score. Unless that is 0, index is the lowest that has it.
func (t *tournament) winner() (score float64, index int) {
	return t.levels[t.top].Get(0), t.levels[t.top].Int(fanout)
}
