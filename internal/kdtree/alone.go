package kdtree

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// BuildAlone is Build within one task, for a batch in which each thread has trees of its own.
func (t *Tree) BuildAlone(w *parallel.Worker, memory unsafe.Pointer, s Shape, source gemm.Rows, via array.DType) {
	defer w.Release(w.Mark())
	b := t.startBuild(memory, s, source, via)
	if b.load(w, 0, t.N); b.hasNaN.Load() {
		b.moveStrays(w)
	}
	if t.Len() > 0 {
		b.cutter(w).build(node{0, t.Len(), max(t.height-1, 0)})
	}
}

// Group returns a group of boxes. Those of level 0 are the leaves', and box i of a higher level
// holds group i of the level below.
func (t *Tree) Group(level, group int) unsafe.Pointer { return t.box(level, group*fanout) }
