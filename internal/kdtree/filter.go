package kdtree

import (
	"math/bits"
	"sync/atomic"

	"gokern/pkg/parallel"
)

// A Filter hides some points from the walks of one tree, which share it. They find out on their way
// which boxes have no point left, so a few walks never pay for a pass over the whole tree.
type Filter struct {
	Allowed []uint64 // a bit for each original index

	// States has a word for each of the tree's groups, and starts as zeros. The high half says which
	// boxes have been looked into, and the low half which of those are empty.
	States []atomic.Uint32

	// Counts is laid out likewise. Once a group has been counted, it has one more than its allowed points.
	Counts []atomic.Uint32
}

func (f *Filter) allows(index int) bool { return f.Allowed[index>>6]>>(index&63)&1 != 0 }

// knownEmpty returns a bit for each box of a group that has been found empty.
func (f *Filter) knownEmpty(t *Tree, level, group int) int {
	return int(uint16(f.States[t.below[level]+group].Load()))
}

// isEmpty reports whether a box has no point that is allowed.
func (f *Filter) isEmpty(w *parallel.Worker, t *Tree, level, box int) bool {
	state, bit := &f.States[t.below[level]+box/fanout], uint32(1)<<(box%fanout)
	if known := state.Load(); known&(bit<<fanout) != 0 {
		return known&bit != 0
	}
	empty := true
	if level == 0 {
		w.Pace(leafSize)
		for i, indices := box*leafSize, t.Indices(); empty && i < min((box+1)*leafSize, t.Len()); i++ {
			empty = !f.allows(indices.Int(i))
		}
	} else {
		for i := box * fanout; empty && i < min((box+1)*fanout, t.boxes(level-1)); i++ {
			empty = f.isEmpty(w, t, level-1, i)
		}
	}
	if !empty {
		state.Or(bit << fanout)
		return false
	}
	state.Or(bit<<fanout | bit)
	return true
}

// count returns how many points under a box are allowed.
func (f *Filter) count(w *parallel.Worker, t *Tree, level, box int) (n int) {
	if level == 0 {
		return min(t.Len()-box*leafSize, leafSize) - bits.OnesCount(f.hidden(t, box*leafSize))
	}
	known := &f.Counts[t.below[level-1]+box]
	if more := known.Load(); more > 0 {
		return int(more) - 1
	}
	w.Pace(fanout * leafSize)
	for i := box * fanout; i < min((box+1)*fanout, t.boxes(level-1)); i++ {
		n += f.count(w, t, level-1, i)
	}
	known.Store(uint32(n + 1))
	return n
}

// hidden returns a bit for each row of a leaf that is not allowed. f may be nil.
func (f *Filter) hidden(t *Tree, first int) (set uint) {
	if f == nil {
		return 0
	}
	indices, allowed := t.Indices().From(first), f.Allowed
	for i := min(t.Len()-first, leafSize) - 1; i >= 0; i-- {
		index := indices.Int(i)
		set = set<<1 | uint(^allowed[index>>6]>>(index&63)&1)
	}
	return set
}
