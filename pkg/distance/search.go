package distance

import (
	"math"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/parallel"
)

// Each way to search computes a tile of scores, which stays in the first cache,
// and has a kernel pick out the few that matter.

// maxRanked is the largest k that is ranked in the lanes. That costs k² where
// collecting costs k, but is eight or sixteen times as wide.
const maxRanked = 32

// find fills best for the queries from first on, from points [lo, hi).
func (s *search) find(e *engine, best candidates, first, lo, hi int) {
	if !s.inLanes {
		e.x.show(first, best.queries())
		e.collect(best, &e.y, lo, hi)
		return
	}
	for q := 0; q < best.queries(); q += s.cols {
		best := best.from(q, min(s.cols, best.queries()-q))
		if e.y.show(first+q, best.queries()); s.filtered {
			e.filter(best, lo, hi)
		} else {
			e.searchLanes(best, lo, hi)
		}
	}
}

// searchLanes has the queries in the lanes, where they are packed once, and the
// points as rows, which need no packing.
func (e *engine) searchLanes(best candidates, lo, hi int) {
	if best.k > maxRanked || !e.rank(best, lo, hi) {
		e.collect(best, &e.x, lo, hi)
	}
}

// slide moves the window s over rows [lo, hi), for as long as f returns true.
// Windows double in size from start. It reports whether it reached the end.
func (e *engine) slide(s *side, lo, hi, start int, f func() bool) bool {
	size := e.rows
	if s.lanes {
		size = e.cols
	}
	// A tile takes microseconds at most per hundred coordinates, and the clock is not free.
	for n, tiles := min(start, size), 1; lo < hi; lo, n, tiles = lo+n, min(2*n, size), tiles+1 {
		if s.show(lo, min(n, hi-lo)); tiles*e.d%256 < e.d && e.w.Stopped() || !f() {
			return false
		}
	}
	return true
}

// collect gathers the points that beat a bound, and lowers the bound whenever a
// query's room fills up. points is the side that they are on.
func (e *engine) collect(best candidates, points *side, lo, hi int) {
	defer e.w.Release(e.w.Mark())
	counts, bounds := parallel.Make[int](e.w, best.queries()), e.vector(best.queries()).fill(best.queries(), math.NaN())
	clear(counts)
	rows, cols, sign := e.zeros, bounds, 1.0
	if points.lanes {
		rows, cols, sign = bounds, e.zeros, -1
	}
	// Start small: until the first thinning, every point is a hit.
	done := e.slide(points, lo, hi, array.RoundUp(best.room+1, e.arith.Panel), func() bool {
		e.distances(e.scores, false)
		for _, hit := range e.hits[:e.below(e.scores, rows, cols, len(e.hits))] {
			i, q := hit.row(), hit.col()
			score := rowOf(&e.scores, i).get(q)
			if points.lanes {
				i, q = q, i
			}
			if counts[q] == best.room {
				var worst entry
				counts[q], worst = thin(best.of(q), best.k, (best.room-best.k)/8)
				bounds.set(q, sign*worst.value())
			}
			best.entries[q*best.room+counts[q]] = entryOf(score, points.lo+i)
			counts[q]++
		}
		return true
	})
	for q := 0; done && q < len(counts); q++ {
		best.finish(e.w, q, counts[q])
	}
}

// finish sorts the best k of a query's n entries.
func (c candidates) finish(w *parallel.Worker, query, n int) {
	if slack := c.k / 8; n > c.k+slack && n > shortList {
		n, _ = thin(c.of(query)[:n], c.k, slack)
	}
	sortEntries(w, c.of(query)[:n], c.spare)
}

// A ranking is the least few scores of each query in the lanes, in order, and
// the points that have them. Its places are infinity until they are taken.
type ranking struct {
	scores, indices vector
	places, pitch   int
}

func (e *engine) newRanking(places int) ranking {
	pitch := array.RoundUp(e.y.n, e.arith.Lanes)
	return ranking{e.vector(places*pitch).fill(places*pitch, math.Inf(1)), e.vector(places * pitch), places, pitch}
}

// enter takes in the tile of scores, plus bias for each row. Its first point has index base.
func (e *engine) enter(r *ranking, bias vector, base int) {
	e.arith.Rank(simd.Sheet{A: e.scores.Data, B: r.scores.data, C: r.indices.data, U: bias.data, M: e.x.n, N: r.pitch,
		ARow: e.scores.Row, BRow: r.pitch * bias.size, URow: bias.size}, r.places, base)
}

func (r *ranking) score(place, q int) float64 { return r.scores.get(place*r.pitch + q) }

// index reads an integer as wide as a score, or the low half of it.
func (r *ranking) index(place, q int) int {
	return int(*(*int32)(unsafe.Add(r.indices.data, (place*r.pitch+q)*r.indices.size)))
}

// rank keeps each query's best k in order, without leaving the vector unit. It
// fails if some query has fewer finite distances than that.
func (e *engine) rank(best candidates, lo, hi int) bool {
	defer e.w.Release(e.w.Mark())
	r := e.newRanking(best.k)
	e.slide(&e.x, lo, hi, e.rows, func() bool {
		e.distances(e.scores, false)
		e.enter(&r, e.zeros, e.x.lo-lo)
		return true
	})
	for q := range e.y.n {
		if r.score(best.k-1, q) > math.MaxFloat64 {
			return false
		}
		for place, list := 0, best.of(q); place < best.k; place++ {
			list[place] = entryOf(r.score(place, q), lo+r.index(place, q))
		}
	}
	return true
}
