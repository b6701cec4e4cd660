package distance

import (
	"math"

	"gokern/pkg/internal/simd"
)

// In a search the product form only nominates. It ranks a few more points than
// are wanted, and pair then measures those that its error leaves in the running.
// If that could include a point that was not nominated, the direct form takes over.

// extraPlaces make it rare, in data without many duplicates, that all are in the running.
const extraPlaces = 4

// filterable reports whether the product form saves more than k calls of pair cost.
func (p *problem) filterable(k int) bool {
	return p.expandable() && k+extraPlaces <= maxRanked && p.n*p.d/(4*p.arith.Lanes) >= k*p.pairCycles()
}

// filter is search by the product form.
func (e *engine) filter(best candidates, lo, hi int) {
	defer e.w.Release(e.w.Mark())
	r, first, queries := e.newRanking(best.k+extraPlaces), e.y.lo, e.y.n
	nominated := e.nominate(&r, lo, hi)
	var doubtful [maxBlock]bool
	for q := range queries {
		doubtful[q] = !nominated || !e.confirm(best.of(q), &r, q, lo)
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

// nominate ranks the points by half their squared distance, less the query's
// part. It gives up on rows that are not finite, and on tight clusters.
func (e *engine) nominate(r *ranking, lo, hi int) bool {
	bias, probe := e.vector(e.rows), lo+max((hi-lo)/8, 256)
	return e.slide(&e.x, lo, hi, e.rows, func() bool {
		e.sum(e.scores, simd.Product, centred, centred, false)
		for i := range e.x.n {
			norm := e.x.norms.get(i)
			if !(norm <= math.MaxFloat32/4 || e.x.norms.size == 8 && norm <= math.MaxFloat64/4) {
				return false
			}
			bias.set(i, norm/2)
		}
		if e.enter(r, bias, e.x.lo-lo); e.x.lo >= probe || e.x.lo+e.x.n < probe {
			return true
		}
		crowded := 0
		for q := range e.y.n {
			if !(e.least(r, r.places-1, q) > 2*r.score(r.places-extraPlaces-1, q)+e.y.norms.get(q)) {
				crowded++
			}
		}
		return crowded <= e.y.n/16
	})
}

// least returns a lower bound on what pair gives for any point from a place on.
//
// The error is a fraction of S, and S is at most 3|y|² + 2d² for the query y. The
// fraction is doubled for the centring, and pair's own error is no larger.
func (e *engine) least(r *ranking, place, q int) float64 {
	relative, absolute := e.productError()
	norm := e.y.norms.get(q)
	return (2*r.score(place, q) + norm - 6*relative*norm - absolute) * (1 - 5*relative)
}

// confirm measures a query's nominees, and reports whether the best are sure to be among them.
func (e *engine) confirm(list []entry, r *ranking, q, lo int) bool {
	k := r.places - extraPlaces
	for place := range r.places {
		if place >= k && e.least(r, place, q) > list[k-1].value() {
			return true
		}
		if !finite(r.score(place, q)) {
			break
		}
		next, i := e.measured(lo+r.index(place, q), q), place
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
