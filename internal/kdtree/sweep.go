package kdtree

import (
	"math/bits"
	"unsafe"

	"gokern/internal/gemm"
)

// Sweep is Packet for a visitor that never lowers a limit, so that leaves may come in any order. It ignores ties.
func (k *Walker) Sweep(queries gemm.Matrix, n int, limits gemm.Vector) {
	k.startPacket(queries, n, limits, gemm.Vector{})
	k.sweep(k.tree.height-1, 0, 1<<n-1, gemm.Vector{})
}

// Count adds to counts how many points are within the limit of each query of a packet. A box that lies
// wholly within one is not opened, so a wide count costs the surface of its ball and not the volume.
func (k *Walker) Count(queries gemm.Matrix, limits gemm.Vector, counts []int64) {
	k.startPacket(queries, len(counts), limits, gemm.Vector{})
	inLanes := k.scores.Fill(k.arith.Lanes, 0)
	k.sweep(k.tree.height-1, 0, 1<<len(counts)-1, inLanes)
	for q := range counts {
		counts[q] += int64(inLanes.Int(q))
	}
}

// sweep does the boxes of a group, for the queries that have a bit in asking. It adds their points
// to counts, or without those visits the leaves.
func (k *Walker) sweep(level, group int, asking uint, counts gemm.Vector) {
	base, gaps, open := k.open(level, group)
	kernels, verdicts := k.kernels, k.verdicts[level*fanout:][:fanout]
	k.queries.Points, k.queries.Span, k.queries.Scores = base, open, unsafe.Pointer(&verdicts[0])
	k.queries.Call(kernels.Survey)
	for ; open != 0; open &= open - 1 {
		i := bits.TrailingZeros(uint(open))
		box, reached := group*fanout+i, asking&uint(verdicts[i].Reached)
		if reached == 0 || k.filter != nil && k.filter.isEmpty(k.w, k.tree, level, box) {
			continue
		}
		if covered := reached & uint(verdicts[i].Covered); covered != 0 && counts.Data != nil {
			rows := k.allowedIn(level, box)
			for reached &^= covered; covered != 0; covered &= covered - 1 {
				q := bits.TrailingZeros(covered)
				counts.SetInt(q, counts.Int(q)+rows)
			}
		}
		k.Reached = reached
		if kernels != k.plain && k.staysInside(unsafe.Add(base, i*gaps.Size)) {
			k.kernels = k.plain
		}
		switch {
		case reached == 0:
		case level > 0:
			k.sweep(level-1, box, reached, counts)
		case counts.Data == nil:
			k.visit(box)
		default:
			k.countLeaf(box, counts)
		}
		k.kernels = kernels
	}
}

// staysInside reports whether no pair of the packet and a box goes round a period. The plain step then gives
// each the same score.
func (k *Walker) staysInside(box unsafe.Pointer) bool {
	n := (2*len(k.norm.Periods)-1)*fanout + 1
	theirs, ours := unsafe.Slice((*float64)(box), n), unsafe.Slice((*float64)(k.box), n)
	for axis, period := range k.norm.Periods {
		if low, high := 2*axis*fanout, (2*axis+1)*fanout; !(theirs[high]-ours[low] <= period/2 && ours[high]-theirs[low] <= period/2) {
			return false
		}
	}
	return true
}

// allowedIn returns the number of points under a box that no filter hides.
func (k *Walker) allowedIn(level, box int) int {
	if k.filter != nil {
		return k.filter.count(k.w, k.tree, level, box)
	}
	return min(k.tree.Len()-box*spanOf(level), spanOf(level))
}

// countLeaf has the queries that have Reached it across the lanes, unless they would fill too few.
func (k *Walker) countLeaf(leaf int, counts gemm.Vector) {
	k.show(leaf)
	if 4*bits.OnesCount(k.Reached) > k.arith.Lanes {
		k.queries.Points, k.queries.Span, k.queries.Scores = k.Leaf.Data, int(k.Reached), counts.Data
		k.queries.Call(k.kernels.CountLeaf)
		return
	}
	k.List()
	for left := k.Reached; left != 0; left &= left - 1 {
		q := bits.TrailingZeros(left)
		_, _, n := k.Take(q)
		counts.SetInt(q, counts.Int(q)+n)
	}
}
