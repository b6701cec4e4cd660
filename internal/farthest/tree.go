package farthest

import (
	"math/bits"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/pkg/parallel"
)

// A treeMethod has a run for each leaf of a k-d tree, and so a standing for each box. A sample
// visits only the boxes that are nearer to it than their farthest points are to the others.
type treeMethod struct {
	*scores
	tree   kdtree.Tree
	shape  kdtree.Shape
	memory unsafe.Pointer
	rowOf  []int32 // each point's
	sample gemm.Vector
}

func (t *treeMethod) lay(m *memory) {
	t.shape = t.treeShape()
	t.memory, t.rowOf, t.sample = m.take(t.shape.Bytes()), m.integers(t.N), m.vector(t.Work, t.D)
	t.layScores(m, leafSize)
}

func (t *treeMethod) load() {
	t.tree.BuildAlone(t.w, t.memory, t.shape, gemm.Rows{Matrix: t.points}, t.Work)
	for i, indices := 0, t.tree.Indices(); i < t.N; i++ {
		t.w.Pace(1)
		row := t.tree.Row(i)
		t.rowOf[indices.Int(row)] = int32(row)
	}
}

func (t *treeMethod) loadOnAll(ctx *parallel.Context) error {
	if err := t.tree.Build(ctx, t.memory, t.shape, gemm.Rows{Matrix: t.points}, t.Work); err != nil {
		return err
	}
	return t.tree.Locate(ctx, t.rowOf)
}

func (t *treeMethod) restart(finite marks) { t.restartScores(t.tree.Indices(), t.tree.Len(), finite) }

func (t *treeMethod) add(index int) {
	copyRow(t.sample, t.tree.Points.From(int(t.rowOf[index]), 0), t.D)
	t.visit(t.ranks.top-1, 0)
}

func (t *treeMethod) visit(level, group int) {
	standings := t.ranks.standing(level, group*fanout)
	open := t.ranks.kernels.Nearer(standings, t.tree.Group(level, group), t.D, t.sample.Data, t.scale.Data)
	switch {
	case open == 0:
		return
	case level == 0:
		first, points := group*fanout*leafSize, &t.tree.Points
		t.w.Pace(fanout * leafSize)
		t.ranks.kernels.Relax(standings, t.least.At(first), points.At(first, t.D), points.At(first, 0), points.Col, t.D, leafSize, open, t.sample.Data, 1, t.scale.Data)
	default:
		for ; open != 0; open &= open - 1 {
			t.visit(level-1, group*fanout+bits.TrailingZeros(uint(open)))
		}
	}
	t.ranks.play(level, group)
}

func (t *treeMethod) farthest() (score float64, index int) { return t.ranks.winner() }
