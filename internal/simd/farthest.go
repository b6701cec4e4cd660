package simd

import (
	"math"
	"unsafe"
)

// Farthest is the kernels of farthest-point sampling. Points, indices and boxes lie as for a Tree.
//
// A score is a squared distance whose differences are first multiplied by the number at scale.
// A point scores the same whichever others are beside it, and no lower than a box around it.
//
// A standing is the greatest score of some points and, Fanout elements further on, the lowest
// index that has it. So a group of standings is a row of scores and a row of indices.
type Farthest struct {
	// Relax works on run i, of so many rows, for each bit i of which. It lowers the least score of
	// each point to that from any of count >= 1 contiguous samples, and stores the run's standing
	// at element i of standings. rows is a multiple of LeafSize. A NaN lowers nothing.
	Relax func(standings, least, indices, points unsafe.Pointer, pointRow, depth, rows, which int, samples unsafe.Pointer, count int, scale unsafe.Pointer)

	// Nearer tells which boxes of a group score less, from a sample, than their standings do.
	// depth is at most RunningTerms.
	Nearer func(standings, boxes unsafe.Pointer, depth int, sample, scale unsafe.Pointer) int

	// Greatest stores the standing of n scores, a multiple of Fanout. None is negative or NaN.
	Greatest func(standing, scores, indices unsafe.Pointer, n int)
}

func portableFarthest[T float]() Farthest { return Farthest{relax[T], nearer[T], greatest[T]} }

func relax[T float](standings, least, indices, points unsafe.Pointer, pointRow, depth, rows, which int, samples unsafe.Pointer, count int, scale unsafe.Pointer) {
	size := sizeOf[T]()
	for run := range Fanout {
		if which>>run&1 == 0 {
			continue
		}
		first := run * rows * size
		for leaf := first; leaf < first+rows*size; leaf += LeafSize * size {
			for s := range count {
				relaxLeaf(span[T](least, leaf, LeafSize), unsafe.Add(points, leaf), pointRow, span[T](samples, s*depth*size, depth), *(*T)(scale))
			}
		}
		greatest[T](unsafe.Add(standings, run*size), unsafe.Add(least, first), unsafe.Add(indices, first), rows)
	}
}

func relaxLeaf[T float](least []T, points unsafe.Pointer, pointRow int, sample []T, scale T) {
	var totals [LeafSize]T
	for lo := 0; lo < len(sample); lo += RunningTerms {
		var sums [LeafSize]T
		for k := lo; k < min(lo+RunningTerms, len(sample)); k++ {
			for i, x := range at[[LeafSize]T](points, k*pointRow) {
				sums[i] = addSquare(sums[i], x-sample[k], scale)
			}
		}
		for i, sum := range sums {
			totals[i] += sum
		}
	}
	for i, total := range totals {
		if total < least[i] {
			least[i] = total
		}
	}
}

func addSquare[T float](sum, difference, scale T) T {
	scaled := T(difference * scale)
	return sum + scaled*scaled
}

func nearer[T float](standings, boxes unsafe.Pointer, depth int, sample, scale unsafe.Pointer) (bits int) {
	for i, standing := range span[T](standings, 0, Fanout) {
		var sum T
		for k, x := range span[T](sample, 0, depth) {
			sum = addSquare(sum, gap(x, x, T(math.Inf(1)), unsafe.Add(boxes, i*sizeOf[T]()), k), *(*T)(scale))
		}
		if sum < standing {
			bits |= 1 << i
		}
	}
	return bits
}

func greatest[T float](standing, scores, indices unsafe.Pointer, n int) {
	var most T
	for _, score := range span[T](scores, 0, n) {
		most = max(most, score)
	}
	lowest := T(math.Inf(1))
	for i, index := range span[T](indices, 0, n) {
		if index < lowest && *at[T](scores, i*sizeOf[T]()) == most {
			lowest = index
		}
	}
	*bound[T](standing, 0), *bound[T](standing, 1) = most, lowest
}
