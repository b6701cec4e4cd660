package neighbors

import (
	"math"

	"gokern/internal/gemm"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// Most of the points that a keeper is offered are later displaced, and each costs scalar work. So the
// points are dealt into groups, and each query keeps its least score in every group, in the lanes. If k of
// those are under a limit then so are k points, and with a few groups for each place, hardly more.

const (
	groupsPerPlace = 3

	// siftBytes bounds the groups' scores, and those of a stretch of points.
	siftBytes = 2 << 20
)

// sift is collect for queries in the lanes. It scores a stretch of points, and lowers the limits by
// them, before it offers any. It declines a k for which that would not pay.
func (t *scanner) sift(k *best, s pairwise.Scorer, lo, hi int) bool {
	p, tile, window := t.tiler.Problem, &t.tiler.Scores, t.window()
	width, pitch := t.lanes()
	groups := min(array.RoundUp(min(groupsPerPlace*k.k, hi-lo), window), siftBytes/(pitch*p.Work.Size()))
	if min(groups, hi-lo) < max(k.k+k.k/4, min(window, hi-lo)) {
		return false
	}
	defer t.w.Release(t.w.Mark())
	least := gemm.Scratch(t.w, p.Work, groups, pitch)
	least.RowOf(0).Fill(groups*pitch, math.Inf(1))
	stretch := max(min(max(simd.L2/2/tile.Row, 8*k.k), siftBytes/tile.Row)/window, 1) * window
	own, scores := tile.Data, gemm.Matrix{Data: t.w.Alloc(min(stretch, hi-lo) * tile.Row), Row: tile.Row}

	group, due := 0, lo
	for first := lo; first < hi; first += stretch {
		end := min(first+stretch, hi)
		t.slide(first, end, window, func() {
			tile.Data = scores.At(t.points.First-first, 0)
			if t.score(s); group+t.points.Len > groups {
				group = 0
			}
			p.Arith.Maps[simd.Lesser](simd.Elementwise{A: tile.Data, B: least.At(group, 0), C: least.At(group, 0),
				M: t.points.Len, N: len(t.rows), ARow: tile.Row, BRow: least.Row, CRow: least.Row})
			group += t.points.Len
		})
		if end >= due { // the limits move only as the points multiply
			t.w.Pace(simd.Bisections * groups * width / 8)
			p.Arith.Threshold(simd.Elementwise{A: least.Data, C: t.limits.Data, M: groups, N: width, ARow: least.Row}, k.k)
			k.dropBeyondLimits()
			due = end + (end-lo)/2
		}
		t.slide(first, end, window, func() {
			tile.Data = scores.At(t.points.First-first, 0)
			t.offerHits()
		})
	}
	tile.Data = own
	return true
}
