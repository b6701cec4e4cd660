package kdtree

import (
	"math/bits"
	"unsafe"

	"gokern/internal/gemm"
)

// Count adds to counts how many points are within the limit of each query of a Packet. A box that lies
// wholly within one is not opened, so a wide count costs the surface of its ball and not the volume.
func (k *Walker) Count(queries gemm.Matrix, limits, ties gemm.Vector, counts []int64) {
	k.startPacket(queries, len(counts), limits, ties)
	k.count(k.tree.height-1, 0, 1<<len(counts)-1, counts)
}

// count does the boxes of a group, for the queries that have a bit in asking.
func (k *Walker) count(level, group int, asking uint, counts []int64) {
	base, gaps, open := k.open(level, group)
	for ; open != 0; open &= open - 1 {
		i := bits.TrailingZeros(uint(open))
		box := group*fanout + i
		k.queries.Points = unsafe.Add(base, i*gaps.Size)
		reached := asking & uint(k.queries.Call(k.kernels.Reaches))
		if reached == 0 || k.filter != nil && k.filter.isEmpty(k.w, k.tree, level, box) {
			continue
		}
		if covered := reached & uint(k.queries.Call(k.kernels.Covers)); covered != 0 {
			rows := int64(k.allowedIn(level, box))
			for reached &^= covered; covered != 0; covered &= covered - 1 {
				counts[bits.TrailingZeros(covered)] += rows
			}
		}
		switch {
		case reached == 0:
		case level > 0:
			k.count(level-1, box, reached, counts)
		default:
			k.countLeaf(box*leafSize, reached, counts)
		}
	}
}

// allowedIn returns the number of points under a box that no filter hides.
func (k *Walker) allowedIn(level, box int) int {
	if k.filter != nil {
		return k.filter.count(k.w, k.tree, level, box)
	}
	return min(k.tree.Len()-box*spanOf(level), spanOf(level))
}

func (k *Walker) countLeaf(first int, asking uint, counts []int64) {
	if k.show(first); 4*bits.OnesCount(asking) <= k.arith.Lanes {
		k.Reached = asking
		for k.List(); asking != 0; asking &= asking - 1 {
			q := bits.TrailingZeros(asking)
			_, _, n := k.Take(q)
			counts[q] += int64(n)
		}
		return
	}
	k.queries.Points = k.Leaf.Data
	k.queries.Call(k.kernels.CountLeaf)
	for q := range counts {
		counts[q] += int64(k.scores.Get(q)) & -int64(asking>>q&1)
	}
}
