package nonzero

import (
	"slices"

	"gokern/internal/bitmap"
	"gokern/pkg/array"
)

// conditionReduction reads the condition's arrays in memory order, unless that would make the
// runs of consecutive positions short.
func (c *countCall) conditionReduction(arena *array.Arena, out *array.View) *reduction {
	shape := c.a.Shape
	order := bitmap.MemoryOrder(arena, c.condition, len(shape))
	r := newReduction(arena, bitmap.Positions(arena, shape, order), out, c.counted, c.keepDims)
	if outer, run := r.inner.Pop(); len(outer) > 0 && run.N < longRow {
		c.joinKeptAxes(order)
		r = newReduction(arena, bitmap.Positions(arena, shape, order), out, c.counted, c.keepDims)
	}
	r.Program = bitmap.Compile(arena, c.condition, shape, order)
	return r
}

// joinKeptAxes moves the counted axes that lie between kept ones to the front.
func (c *countCall) joinKeptAxes(order []int) {
	for len(order) > 0 && (c.counted.Has(order[len(order)-1]) || c.a.Shape[order[len(order)-1]] == 1) {
		order = order[:len(order)-1]
	}
	slices.SortStableFunc(order, func(a, b int) int { return int(c.counted>>b&1) - int(c.counted>>a&1) })
}
