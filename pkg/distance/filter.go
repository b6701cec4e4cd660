package distance

import (
	"math"

	"gokern/pkg/internal/simd"
)

// In a search the product form only nominates. It ranks a few more points than
// are wanted, and pair then measures those that its error leaves in the running.
// If that could include a point that was not nominated, the direct form takes over.

// extraPlaces make it rare, in data without many duplicates, that all are in the
// running. The coarse form takes more, by depthPerPlace: with half as many, normal
// data of depth 2048 spent a quarter of its time on queries in doubt.
const (
	extraPlaces   = 4
	depthPerPlace = 4096
)

// filterable reports whether the product form saves more than k calls of pair cost.
func (p *problem) filterable(k int) bool {
	return p.expandable() && k+extraPlaces <= maxRanked && p.n*p.d/(4*p.arith.Lanes) >= k*p.pairCycles()
}

// A nomination ranks the points by half their squared distance, less the query's
// part. Both norms are first lowered by the fraction rough, which turns the coarse
// form's estimate into a lower bound.
type nomination struct {
	ranking
	k     int
	rough float64
}

func (e *engine) newNomination(k int, coarse bool) *nomination {
	if !coarse {
		return &nomination{e.newRanking(k + extraPlaces), k, 0}
	}
	// Neighbours lie closer together as their rank and the depth grow, and the error does not shrink.
	return &nomination{e.newRanking(k + extraPlaces + (k+2)*e.d/depthPerPlace), k, e.coarseError()}
}

// filter is search by the product form. If the coarse one gives up, it tries the fine.
func (e *engine) filter(best candidates, lo, hi int, coarse bool) {
	defer e.w.Release(e.w.Mark())
	r, first, queries := e.newNomination(best.k, coarse), e.y.lo, e.y.n
	nominated := e.nominate(r, lo, hi)
	if coarse && !nominated {
		e.filter(best, lo, hi, false)
		return
	}
	var doubtful [maxBlock]bool
	for q := range queries {
		doubtful[q] = !nominated || !e.confirm(best.of(q), r, q, lo)
	}
	for q, panel := 0, e.arith.Panel; q < queries && !e.w.Stopped(); q++ {
		if !doubtful[q] {
			continue
		}
		n := min(panel, queries-q)
		if !nominated {
			n = queries
		}
		e.y.show(first+q, n)
		redone := best.from(q, n)
		e.search(redone, &e.x, lo, hi)
		// Measure these by pair too, so that equal points tie with those of other parts.
		for j := 0; j < n && !e.w.Stopped(); j++ {
			list := redone.of(j)[:best.k]
			for i := range list {
				list[i] = e.measured(list[i].index, j)
			}
			insert(e.w, list, list)
		}
		q += n - 1
	}
}

// nominate gives up on rows that are not finite, and on tight clusters.
func (e *engine) nominate(r *nomination, lo, hi int) bool {
	defer e.w.Release(e.w.Mark())
	bias, probe := e.vector(e.rows), lo+max((hi-lo)/8, min((hi-lo)/2, 256))
	// A query in doubt takes its whole panel to the direct form. It must be rare
	// enough for that to cost less than the next form would.
	multiply, tolerated := func() { e.sum(e.scores, simd.Product, centred, centred, false) }, e.y.n/16
	if r.rough > 0 {
		multiply, tolerated = e.newCoarse().multiply, e.y.n/64
	}
	return e.slide(&e.x, lo, hi, e.rows, func() bool {
		multiply()
		for i := range e.x.n {
			norm := e.x.norms.get(i)
			if !(norm <= math.MaxFloat32/4 || e.x.norms.size == 8 && norm <= math.MaxFloat64/4) {
				return false
			}
			bias.set(i, norm*(1-r.rough)/2)
		}
		if e.enter(&r.ranking, bias, e.x.lo-lo); e.x.lo >= probe || e.x.lo+e.x.n < probe {
			return true
		}
		crowded := 0
		for q := range e.y.n {
			if !(e.least(r, r.places-1, q) > 2*r.score(r.k-1, q)+e.y.norms.get(q)*(1+r.rough)) {
				crowded++
			}
		}
		return crowded <= tolerated
	})
}

// least returns a lower bound on what pair gives for any point from a place on.
//
// The error is a fraction of S, and S is at most 3|y|² + 2d² for the query y. The
// fraction is doubled for the centring, and pair's own error is no larger.
func (e *engine) least(r *nomination, place, q int) float64 {
	relative, absolute := e.productError()
	norm := e.y.norms.get(q)
	return (2*r.score(place, q) + norm*(1-r.rough-6*relative) - absolute) * (1 - 5*relative)
}

// confirm measures a query's nominees, and reports whether the best are sure to be among them.
func (e *engine) confirm(list []entry, r *nomination, q, lo int) bool {
	k := r.k
	for place := range r.places {
		if place >= k && e.least(r, place, q) > list[k-1].value() {
			return true
		}
		if !finite(r.score(place, q)) {
			break
		}
		// The list has room for one beyond the best k, and the places may be many more.
		next, i := e.measured(lo+r.index(place, q), q), min(place, k)
		for ; i > 0 && (list[i-1].key > next.key || list[i-1].key == next.key && list[i-1].index > next.index); i-- {
			list[i] = list[i-1]
		}
		list[i] = next
	}
	return false
}

// measured returns the entry of a point for query q of the window.
func (e *engine) measured(point, q int) entry {
	e.pair(e.constants.data, point-e.x.lo, q, false)
	return entryOf(e.constants.get(0), point)
}
