package simd

import (
	"math"
	"math/bits"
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

	// ListLeaf is for those queries of a packet that have a bit in Span. To the list of each it adds
	// those of LeafSize points whose score is at most Limit, and it may write as many places. The lists
	// follow each other from Scores on, and have room for ListRoom scores and then as many indices.
	// Their lengths are int64, at LimitIndex. The result is the bitwise or of those that it has set.
	ListLeaf WalkKernel

	// Reaches tells for which queries of a packet the box at Points may hold a point
	// that comes before Limit and LimitIndex.
	Reaches WalkKernel

	// Survey stores in Scores the Verdict of a packet on each box that has a bit in Span, of the group
	// at Points. Its result is 0.
	Survey WalkKernel

	// CountLeaf is for those queries of a packet that have a bit in Span. To the integer of each in Scores
	// it adds how many of LeafSize points have a score that is at most Limit. Its result is 0.
	CountLeaf WalkKernel

	// RankLeaf keeps, for each query of a packet, its best Span points in order of score
	// and index. The last place is at Limit and LimitIndex, and the others lie before it.
	// NaN never enters. Scores is scratch for LeafSize vectors. Its result is 0.
	RankLeaf WalkKernel
}

// A Verdict has two bits for each query of a packet.
type Verdict struct {
	Reached uint16 // the box may hold a point whose score is at most the limit
	Covered uint16 // all its points have such a score, and a finite one; a box that wraps may go unnoticed
}

func walkKernel(step Step, f func(Step, Walk) int) WalkKernel {
	return func(queries, points unsafe.Pointer, queryRow, pointRow, depth, span int, limit, limitIndex, scores, periods unsafe.Pointer) int {
		return f(step, Walk{queries, points, queryRow, pointRow, depth, span, limit, limitIndex, scores, periods})
	}
}

func portableTrees[T float](a *Arithmetic) {
	a.Classify, a.Extent = classify[T], extent[T]
	steps := []Step{SqDiff, AbsDiff, MaxDiff}
	if sizeOf[T]() == 8 {
		steps = append(steps, WrappedSqDiff, WrappedAbsDiff, WrappedMaxDiff)
	}
	for _, step := range steps {
		a.Trees[step] = Tree{
			Gaps:      walkKernel(step, gaps[T]),
			ListLeaf:  walkKernel(step, listLeaf[T]),
			Reaches:   walkKernel(step, reaches[T]),
			Survey:    walkKernel(step, survey[T]),
			CountLeaf: walkKernel(step, countLeaf[T]),
			RankLeaf:  walkKernel(step, rankLeaf[T]),
		}
	}
}

// places stores, for each of n float32 keys, the number of those that are less: its place in their order,
// if they all differ. n is from 1 to MaxPlaces, and both arrays have room for that many.
func places(places *int32, keys unsafe.Pointer, n int) {
	all := span[float32](keys, 0, n)
	for i, key := range all {
		less := int32(0)
		for _, other := range all {
			if other < key {
				less++
			}
		}
		unsafe.Slice(places, n)[i] = less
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

// period returns that of a coordinate, which is infinite unless the step wraps.
func period[T float](step Step, w *Walk, k int) T {
	if !step.Wraps() {
		return T(math.Inf(1))
	}
	return *at[T](w.Periods, k*sizeOf[T]())
}

// gap returns the distance from an interval to one side of a box, either way round a period.
func gap[T float](low, high, period T, box unsafe.Pointer, k int) (gap T) {
	before, after := *bound[T](box, 2*k)-high, low-*bound[T](box, 2*k+1)
	for _, x := range [...]T{before, after} {
		if x > gap {
			gap = x
		}
	}
	if around := period + min(before, after); around < gap {
		return around
	}
	return gap
}

// foldAgainst folds a against each of b, as a tile does.
func foldAgainst[T float](step Step, sums []T, period, a T, b []T) {
	foldFloat(step, &run[T]{sums: sums, a: []T{a}, b: b, w: period})
}

func gaps[T float](step Step, w Walk) int {
	var sides [Fanout]T
	sums := span[T](w.Scores, 0, Fanout)
	clear(sums)
	for k := range w.Depth {
		low, high := *at[T](w.Queries, k*w.QueryRow), *at[T](w.Queries, k*w.QueryRow+w.Span)
		for i := range sides {
			sides[i] = gap(low, high, period[T](step, &w, k), unsafe.Add(w.Points, i*sizeOf[T]()), k)
		}
		foldAgainst(step, sums, period[T](step, &w, k), 0, sides[:])
	}
	return atMostBits(sums, *(*T)(w.Limit))
}

func measureLeaf[T float](step Step, w Walk, sums []T) {
	clear(sums)
	for k := range w.Depth {
		foldAgainst(step, sums, period[T](step, &w, k), *at[T](w.Queries, k*w.QueryRow), span[T](w.Points, k*w.PointRow, LeafSize))
	}
}

// beats compares indices as the floats that have their bits, which are in the same order.
func beats[T float](score, index, otherScore, otherIndex T) bool {
	return score < otherScore || score == otherScore && index < otherIndex
}

// The portable set's packets have one query.

// scoreBox returns the least and the greatest score that a point of a box can have.
func scoreBox[T float](step Step, w *Walk, box unsafe.Pointer) (near, far T) {
	var sums [2]T
	for k := range w.Depth {
		x, length := *at[T](w.Queries, k*w.QueryRow), period[T](step, w, k)
		across := min(max(x-*bound[T](box, 2*k), *bound[T](box, 2*k+1)-x), length/2)
		foldAgainst(step, sums[:], length, 0, []T{gap(x, x, length, box, k), across})
	}
	return sums[0], sums[1]
}

func reaches[T float](step Step, w Walk) int {
	if near, _ := scoreBox[T](step, &w, w.Points); beats(near, *bound[T](w.Points, 2*w.Depth), *(*T)(w.Limit), *(*T)(w.LimitIndex)) {
		return 1
	}
	return 0
}

func survey[T float](step Step, w Walk) int {
	for left := uint(w.Span); left != 0; left &= left - 1 {
		i, verdict := bits.TrailingZeros(left), Verdict{}
		near, far := scoreBox[T](step, &w, unsafe.Add(w.Points, i*sizeOf[T]()))
		if near <= *(*T)(w.Limit) {
			verdict.Reached = 1
		}
		if far <= *(*T)(w.Limit) && !math.IsInf(float64(far), 1) {
			verdict.Covered = 1
		}
		span[Verdict](w.Scores, 0, Fanout)[i] = verdict
	}
	return 0
}

func listLeaf[T float](step Step, w Walk) int {
	var sums [LeafSize]T
	measureLeaf(step, w, sums[:])
	list, length := span[T](w.Scores, 0, 2*ListRoom), (*int)(w.LimitIndex)
	for j, index := range span[T](w.Points, w.Depth*w.PointRow, LeafSize) {
		if list[*length], list[ListRoom+*length] = sums[j], index; sums[j] <= *(*T)(w.Limit) {
			*length++
		}
	}
	return *length
}

func countLeaf[T float](step Step, w Walk) int {
	var sums [LeafSize]T
	measureLeaf(step, w, sums[:])
	if n := bits.OnesCount(uint(atMostBits(sums[:], *(*T)(w.Limit)))) * (w.Span & 1); sizeOf[T]() == 4 {
		*(*int32)(w.Scores) += int32(n)
	} else {
		*(*int)(w.Scores) += n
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
