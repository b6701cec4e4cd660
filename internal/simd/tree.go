package simd

import (
	"math"
	"unsafe"
)

// Tree is the kernels that walk a k-d tree for one Step. They score a pair bit for bit as a
// Tile does, and a box no higher than any point in it.
//
// Points lie in columns: one for each coordinate, and then one of indices, which are integers
// as wide as the coordinates. Boxes lie in groups of Fanout. For each column a group has a row
// of their least values and a row of their greatest.
//
// A packet is Arithmetic.Lanes queries. Each result is a bit for each lane.
type Tree struct {
	// Gaps stores in Scores the distances from the box of Queries to the group at Points.
	// It tells which are at most the number at Limit.
	Gaps WalkKernel

	// Leaf is Gaps for one query and LeafSize points.
	Leaf WalkKernel

	// Reaches tells for which queries of a packet the box at Points may hold a point
	// that comes before Limit and LimitIndex.
	Reaches WalkKernel

	// RankLeaf keeps, for each query of a packet, its best Span points in order of score
	// and index. The last place is at Limit and LimitIndex, and the others lie before it.
	// NaN never enters. Scores is scratch for LeafSize vectors. Its result is 0.
	RankLeaf WalkKernel
}

func walkKernel(step Step, f func(Step, Walk) int) WalkKernel {
	return func(queries, points unsafe.Pointer, queryRow, pointRow, depth, span int, limit, limitIndex, scores unsafe.Pointer) int {
		return f(step, Walk{queries, points, queryRow, pointRow, depth, span, limit, limitIndex, scores})
	}
}

func portableTrees[T float](a *Arithmetic) {
	a.Classify, a.Extent = classify[T], extent[T]
	for _, step := range []Step{SqDiff, AbsDiff, MaxDiff} {
		a.Trees[step] = Tree{
			Gaps:     walkKernel(step, gaps[T]),
			Leaf:     walkKernel(step, leaf[T]),
			Reaches:  walkKernel(step, reaches[T]),
			RankLeaf: walkKernel(step, rankLeaf[T]),
		}
	}
}

// classify stores a bit for each of 32×groups values: whether it is at most the one at pivot.
func classify[T float](dst *uint32, src unsafe.Pointer, groups int, pivot unsafe.Pointer) {
	for g := range unsafe.Slice(dst, groups) {
		unsafe.Slice(dst, groups)[g] = uint32(atMostBits(span[T](src, 32*g*sizeOf[T](), 32), *(*T)(pivot)))
	}
}

func atMostBits[T float](values []T, limit T) (bits int) {
	for i, x := range values {
		if x <= limit {
			bits |= 1 << i
		}
	}
	return bits
}

// extent stores in a group, at box, the least and the greatest of the n values in each
// of some columns. n is a multiple of Arithmetic.Lanes. It passes over quiet NaN.
func extent[T float](box, src unsafe.Pointer, n, columns, column int) {
	for k := range columns {
		low, high := T(math.Inf(1)), T(math.Inf(-1))
		for _, x := range span[T](src, k*column, n) {
			if x == x {
				low, high = min(low, x), max(high, x)
			}
		}
		*bound[T](box, 2*k), *bound[T](box, 2*k+1) = low, high
	}
}

func bound[T float](box unsafe.Pointer, row int) *T { return at[T](box, row*Fanout*sizeOf[T]()) }

// gap returns the distance from an interval to one side of a box.
func gap[T float](low, high T, box unsafe.Pointer, k int) (gap T) {
	for _, x := range [...]T{*bound[T](box, 2*k) - high, low - *bound[T](box, 2*k+1)} {
		if x > gap {
			gap = x
		}
	}
	return gap
}

// foldAgainst folds a against each of b, as a tile does.
func foldAgainst[T float](step Step, sums []T, a T, b []T) {
	foldFloat(step, &run[T]{sums: sums, a: []T{a}, b: b})
}

func gaps[T float](step Step, w Walk) int {
	var sides [Fanout]T
	sums := span[T](w.Scores, 0, Fanout)
	clear(sums)
	for k := range w.Depth {
		low, high := *at[T](w.Queries, k*w.QueryRow), *at[T](w.Queries, k*w.QueryRow+w.Span)
		for i := range sides {
			sides[i] = gap(low, high, unsafe.Add(w.Points, i*sizeOf[T]()), k)
		}
		foldAgainst(step, sums, 0, sides[:])
	}
	return atMostBits(sums, *(*T)(w.Limit))
}

func measureLeaf[T float](step Step, w Walk, sums []T) {
	clear(sums)
	for k := range w.Depth {
		foldAgainst(step, sums, *at[T](w.Queries, k*w.QueryRow), span[T](w.Points, k*w.PointRow, LeafSize))
	}
}

func leaf[T float](step Step, w Walk) int {
	sums := span[T](w.Scores, 0, LeafSize)
	measureLeaf(step, w, sums)
	return atMostBits(sums, *(*T)(w.Limit))
}

// beats compares indices as the floats that have their bits, which are in the same order.
func beats[T float](score, index, otherScore, otherIndex T) bool {
	return score < otherScore || score == otherScore && index < otherIndex
}

// The portable set's packets have one query.

func reaches[T float](step Step, w Walk) int {
	var sum [1]T
	for k := range w.Depth {
		x := *at[T](w.Queries, k*w.QueryRow)
		foldAgainst(step, sum[:], 0, []T{gap(x, x, w.Points, k)})
	}
	if beats(sum[0], *bound[T](w.Points, 2*w.Depth), *(*T)(w.Limit), *(*T)(w.LimitIndex)) {
		return 1
	}
	return 0
}

func rankLeaf[T float](step Step, w Walk) int {
	first := (1 - w.Span) * sizeOf[T]()
	scores, indices := span[T](w.Limit, first, w.Span), span[T](w.LimitIndex, first, w.Span)
	sums := span[T](w.Scores, 0, LeafSize)
	measureLeaf(step, w, sums)
	for j, index := range span[T](w.Points, w.Depth*w.PointRow, LeafSize) {
		for place := w.Span - 1; place >= 0 && beats(sums[j], index, scores[place], indices[place]); place-- {
			if place+1 < w.Span {
				scores[place+1], indices[place+1] = scores[place], indices[place]
			}
			scores[place], indices[place] = sums[j], index
		}
	}
	return 0
}
