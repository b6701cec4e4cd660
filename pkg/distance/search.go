package distance

import (
	"math"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
)

// Each way to search computes a tile of scores, which stays in the first cache,
// and has a kernel pick out the few that beat a query's worst candidate.

// find fills best for the queries from first on, from points [lo, hi).
func (s *search) find(e *engine, best candidates, first, lo, hi int) {
	best.clear()
	if !s.inLanes {
		e.x.show(first, best.queries())
		e.searchFew(best, lo, hi)
		return
	}
	for q := 0; q < best.queries(); q += s.cols {
		best := best.from(q, min(s.cols, best.queries()-q))
		e.y.show(first+q, best.queries())
		switch {
		case s.expandable():
			e.searchFiltered(best, lo, hi)
		case s.k > 1 || !e.searchOne(best, lo, hi):
			e.searchMany(best, lo, hi)
		}
	}
}

// slide moves the window s over rows [lo, hi), at most size at a time. It starts
// small, while nearly every point is a candidate.
func (e *engine) slide(s *side, lo, hi, start, size int, f func()) {
	// A tile takes microseconds at most per hundred coordinates, and the clock is not free.
	for n, tiles := min(start, size), 1; lo < hi; lo, n, tiles = lo+n, min(2*n, size), tiles+1 {
		if s.show(lo, min(n, hi-lo)); tiles*e.d%256 < e.d && e.w.Stopped() {
			return
		}
		f()
	}
}

// searchFew has the queries as rows, and the points in the lanes.
func (e *engine) searchFew(best candidates, lo, hi int) {
	negated := e.x.norms
	negated.fill(e.x.n, math.NaN())
	e.slide(&e.y, lo, hi, e.arith.Panel, e.cols, func() {
		e.distances(e.scores, false)
		for _, hit := range e.hits[:e.below(e.scores, negated, e.zeros, len(e.hits))] {
			q, j := hit.row(), hit.col()
			if h := best.of(q); h.offer(entryOf(rowOf(e.scores, q).get(j), e.y.lo+j)) {
				negated.set(q, -h.worst())
			}
		}
	})
}

// searchMany has the queries in the lanes, where they are packed once, and the
// points as rows, which need no packing.
func (e *engine) searchMany(best candidates, lo, hi int) {
	e.threshold.fill(e.y.n, math.NaN())
	e.slide(&e.x, lo, hi, array.RoundUp(best.k, 6), e.rows, func() {
		e.distances(e.scores, false)
		for _, hit := range e.hits[:e.below(e.scores, e.zeros, e.threshold, len(e.hits))] {
			i, q := hit.row(), hit.col()
			if h := best.of(q); h.offer(entryOf(rowOf(e.scores, i).get(q), e.x.lo+i)) {
				e.threshold.set(q, h.worst())
			}
		}
	})
}

// A leaders is the least score so far of each query, and the point that has it.
type leaders struct {
	scores, indices vector
}

func (e *engine) newLeaders() leaders {
	return leaders{e.vector(e.cols).fill(e.y.n, math.Inf(1)), e.vector(e.cols)}
}

// advance takes in the tile of scores, plus bias for each row. Its first point has index base.
func (e *engine) advance(l leaders, bias vector, base int) {
	e.arith.ArgMin(simd.Sheet{A: e.scores.Data, U: bias.data, M: e.x.n, N: array.RoundUp(e.y.n, e.arith.Lanes),
		ARow: e.scores.Row, URow: bias.size}, l.scores.data, l.indices.data, base)
}

// index returns a query's leader, if any score was less than infinity.
func (l leaders) index(q int) (int, bool) {
	if l.scores.get(q) > math.MaxFloat64 {
		return 0, false
	}
	return int(*(*int32)(unsafe.Add(l.indices.data, q*l.indices.size))), true // the low half of a wider one
}

// searchOne is searchMany for k = 1, with no branch on the scores. It fails if
// some query has only infinite or NaN distances, which it cannot rank.
func (e *engine) searchOne(best candidates, lo, hi int) bool {
	defer e.w.Release(e.w.Mark())
	l := e.newLeaders()
	e.slide(&e.x, lo, hi, e.rows, e.rows, func() {
		e.distances(e.scores, false)
		e.advance(l, e.zeros, e.x.lo-lo)
	})
	for q := range best.entries {
		i, ok := l.index(q)
		if !ok {
			best.clear()
			return false
		}
		best.entries[q] = entryOf(l.scores.get(q), lo+i)
	}
	return true
}

// A filter is searchMany on lower bounds of the squared distances. The points
// that pass are ranked by pair alone, so the bounds never show in the result.
type filter struct {
	*engine
	best               candidates
	relative, absolute float64 // the margin
	direct             bool    // the bounds come from the direct tile, not from the product form
	bias               vector  // added to each row of scores
}

func (e *engine) searchFiltered(best candidates, lo, hi int) {
	defer e.w.Release(e.w.Mark())
	f := filter{engine: e, best: best, bias: e.vector(e.rows)}
	f.relative, f.absolute = e.productError()
	f.relative *= 4 // for the centring and for pair's own error, in a square of at most 2S
	e.threshold.fill(e.y.n, math.NaN())
	start := array.RoundUp(best.k, 6)
	if best.k == 1 {
		start = e.rows
	}
	e.slide(&e.x, lo, hi, start, e.rows, func() {
		f.score()
		if best.k == 1 && e.x.lo-lo < 4*e.rows {
			f.seed()
		}
		if wasted := f.sift(); !f.direct && wasted > e.affordablePairs() && e.x.lo > lo {
			// Clusters are tight beside their distance from the centre.
			f.direct = true
			f.bias.fill(e.rows, 0)
			for q := range e.y.n {
				f.tighten(q)
			}
		}
	})
}

// share returns what a row of this squared length adds to half a lower bound.
// NaN, for a length that overflowed, lets all its pairs pass.
func (f *filter) share(norm float64) float64 { return (1-f.relative)*norm/2 + 0*norm }

func (f *filter) score() {
	if f.direct {
		f.sum(f.scores, simd.SqDiff, raw, raw, false)
		return
	}
	f.sum(f.scores, simd.Product, centred, centred, false)
	for i := range f.x.n {
		f.bias.set(i, f.share(f.x.norms.get(i)))
	}
}

// tighten sets a query's threshold from its worst candidate.
func (f *filter) tighten(q int) {
	bound := f.best.of(q).worst()*(1+f.relative) + f.absolute
	if !f.direct {
		bound = bound/2 - f.share(f.y.norms.get(q))
	}
	f.threshold.set(q, bound)
}

// try offers point i of the window to query q, and reports whether it got in.
func (f *filter) try(i, q int) bool {
	f.pair(f.constants.data, i, q, false)
	accepted := f.best.of(q).offer(entryOf(f.constants.get(0), f.x.lo+i))
	if accepted {
		f.tighten(q)
	}
	return accepted
}

// seed tries each query's most promising point first, which spares it the rest.
func (f *filter) seed() {
	defer f.w.Release(f.w.Mark())
	l := f.newLeaders()
	f.advance(l, f.bias, 0)
	for q := range f.y.n {
		if i, ok := l.index(q); ok && !(l.scores.get(q) >= f.threshold.get(q)) {
			f.try(i, q)
			rowOf(f.scores, i).set(q, math.Inf(1))
		}
	}
}

// sift tries the points that pass, and returns for how many that was in vain.
func (f *filter) sift() (wasted int) {
	for _, hit := range f.hits[:f.below(f.scores, f.bias, f.threshold, len(f.hits))] {
		i, q := hit.row(), hit.col()
		if !(rowOf(f.scores, i).get(q)+f.bias.get(i) >= f.threshold.get(q)) && !f.try(i, q) {
			wasted++
		}
	}
	return wasted
}
