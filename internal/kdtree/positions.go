package kdtree

import "gokern/pkg/parallel"

// Locate stores the row of Points that has each of the N points.
func (t *Tree) Locate(ctx *parallel.Context, positions []int32) error {
	return ctx.Split(t.N, 1, 2*t.N, func(_ *parallel.Worker, lo, hi int) {
		for i, indices := lo, t.Indices(); i < hi; i++ {
			positions[indices.Int(t.Row(i))] = int32(t.Row(i))
		}
	})
}

// Check returns damaged unless a tree that came from elsewhere has each point once, where positions
// says. No walk can then leave its memory, whatever the coordinates and the boxes are.
func (t *Tree) Check(ctx *parallel.Context, positions []int32, damaged error) error {
	if uint(t.Len()) > uint(t.N) {
		return damaged
	}
	return ctx.Split(t.N, 1, 2*t.N, func(_ *parallel.Worker, lo, hi int) {
		for i, indices := lo, t.Indices(); i < hi; i++ {
			if index := indices.Int(t.Row(i)); uint(index) >= uint(t.N) || int(positions[index]) != t.Row(i) {
				panic(damaged)
			}
		}
	})
}
