package distance

import (
	"math"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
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
		e.search(best, &e.y, lo, hi)
		return
	}
	for q := 0; q < best.queries(); q += s.cols {
		best := best.from(q, min(s.cols, best.queries()-q))
		if e.y.show(first+q, best.queries()); s.filtered {
			e.filter(best, lo, hi, e.hasCoarseForm())
		} else {
			e.search(best, &e.x, lo, hi)
		}
	}
}

// sampleStep is the distance between the points of a sample.
const sampleStep = 32

// search is find by the direct form. points is the side that they are on: with many
// queries the rows, which need no packing, and otherwise the lanes.
//
// A sample of the points gives each query a bound first. Without one, points that
// come ever nearer, as those of a grid do, would each displace another.
func (e *engine) search(best candidates, points *side, lo, hi int) {
	defer e.w.Release(e.w.Mark())
	bounds := e.vector(best.queries()).fill(best.queries(), math.NaN())
	if n := (hi - lo) / sampleStep; n >= 16*best.k && (best.k > 1 || points.lanes) {
		all := points.matrix
		points.matrix, points.n = all.From(lo, 0), 0
		points.matrix.Row *= sampleStep
		e.search(best, points, 0, n)
		points.matrix, points.n = all, 0
		for q := range best.queries() {
			bounds.set(q, e.above(best.of(q)[best.k-1].value()))
		}
	}
	if points.lanes || best.k > maxRanked || !e.rank(best, bounds, lo, hi) {
		e.collect(best, bounds, points, lo, hi)
	}
}

// above returns the next number of the working dtype, or NaN if there is none.
func (e *engine) above(x float64) float64 {
	if e.work == array.Float32 {
		x = float64(math.Nextafter32(float32(x), float32(math.Inf(1))))
	} else {
		x = math.Nextafter(x, math.Inf(1))
	}
	return x + 0*x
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
		if s.show(lo, min(n, hi-lo)); tiles*(e.d+1)%256 <= e.d && e.w.Stopped() || !f() {
			return false
		}
	}
	return true
}

// collect gathers the points under each query's bound, which is NaN for none, and
// lowers the bound whenever the query's room fills up.
func (e *engine) collect(best candidates, bounds vector, points *side, lo, hi int) {
	counts := parallel.Make[int](e.w, best.queries())
	clear(counts)
	rows, cols, sign := e.zeros, bounds, 1.0
	if points.lanes {
		rows, cols, sign = bounds, e.zeros, -1
		for q := range counts {
			bounds.set(q, -bounds.get(q))
		}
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
			if score != score && counts[q] >= best.k {
				continue
			}
			if counts[q] == best.room {
				var worst entry
				counts[q], worst = thin(e.w, best.of(q), best.k, (best.room-best.k)/8)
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
		n, _ = thin(w, c.of(query)[:n], c.k, slack)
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
// fails if some query has fewer finite distances than that. Under a bound there
// are always enough.
func (e *engine) rank(best candidates, bounds vector, lo, hi int) bool {
	r := e.newRanking(best.k)
	for q := range e.y.n {
		if bound := bounds.get(q); bound == bound {
			for place := range best.k {
				r.scores.set(place*r.pitch+q, bound)
			}
		}
	}
	if e.isShallow() {
		e.rankShallow(&r, lo, hi)
	} else {
		e.slide(&e.x, lo, hi, e.rows, func() bool {
			e.distances(e.scores, false)
			e.enter(&r, e.zeros, e.x.lo-lo)
			return true
		})
	}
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

// isShallow reports whether one kernel can both measure and rank.
func (p *problem) isShallow() bool {
	return p.arith.RankShallow != nil && p.plain() && p.step == simd.SqDiff && p.d <= simd.TinyDepth
}

func (e *engine) rankShallow(r *ranking, lo, hi int) {
	height := min(simd.L1/2/(e.d*e.work.Size()), hi-lo)
	queries, points := e.matrix(e.work, e.d, r.pitch), e.matrix(e.work, height, e.d)
	rowOf(&queries, 0).fill(e.d*r.pitch, math.NaN()) // the spare lanes let nothing enter
	tiled.Convert(e.w, queries, e.y.matrix.From(e.y.lo, 0).T(), e.d, e.y.n, e.result)
	for i := lo; i < hi && !e.w.Stopped(); i += height {
		n := min(height, hi-i)
		tiled.Convert(e.w, points, e.x.matrix.From(i, 0), n, e.d, e.result)
		e.arith.RankShallow(simd.Sheet{A: points.Data, B: r.scores.data, C: r.indices.data, U: queries.Data, M: n, N: r.pitch,
			BRow: r.pitch * r.scores.size, URow: queries.Row}, r.places, i-lo, e.d)
	}
}
