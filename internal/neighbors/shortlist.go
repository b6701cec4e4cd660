package neighbors

import (
	"math"

	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Bounds from 8-bit rows are wide, and how many points they leave depends on the data: tens for
// embeddings, and all of them for near duplicates. So each query keeps its k least upper bounds
// beside its candidates. A point whose lower bound is above all of those cannot belong.

// shortlistPlaces returns the most candidates that are worth reranking for a query.
func (s *Search) shortlistPlaces() int { return min(array.Product(8*s.k+192, s.widening()), s.N) }

// widening returns how many times more candidates the rows leave than short ones. The longer they
// are, the closer their distances lie beside the error of a bound.
func (s *Search) widening() int { return array.Ceil(s.D, 512) }

// ceilings is a heap of the least few upper bounds of a query, the largest first.
type ceilings []float64

// replace puts bound in place of the largest.
func (h ceilings) replace(bound float64) {
	i := 0
	for child := 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1] > h[child] {
			child++
		}
		if h[child] <= bound {
			break
		}
		h[i] = h[child]
	}
	h[i] = bound
}

// shortlist gives k each query's candidates among points [lo, hi), with their lower bounds. It
// reports failure, early if it can, if the bounds leave too many.
func (t *scanner) shortlist(k *best, bounder pairwise.TwoSided, lo, hi int) bool {
	wanted := t.search.k
	heaps := parallel.Make[float64](t.w, len(t.rows)*wanted)
	for i := range heaps {
		heaps[i] = math.Inf(1)
	}
	scan := func(lo, hi, start int) {
		t.slide(lo, hi, start, func() {
			t.score(bounder)
			hits, _ := t.hits(math.MaxInt)
			for _, hit := range hits {
				q, point := t.pairAt(hit)
				lower := t.tiler.Scores.RowOf(hit.Row()).Get(hit.Col())
				if lower > t.limits.Get(q) {
					continue
				}
				k.offer(q, point, lower)
				heap := ceilings(heaps[q*wanted:][:wanted])
				if upper := lower + bounder.Width(q, point-t.points.First); upper < heap[0] && lower > math.Inf(-1) {
					heap.replace(upper)
					t.limits.Set(q, min(t.limits.Get(q), heap[0]))
				}
			}
		})
	}
	trial := min(lo+max((hi-lo)/16, 2*k.k), hi)
	scan(lo, trial, array.RoundUp(2*wanted, t.search.Arith.Panel))
	// The rest of the points will add candidates, and a query that runs out of places is scanned again.
	// That is dear when the queries are many, so the trial may fill only half their places.
	most := k.k
	if t.scan.inLanes {
		most /= 2
	}
	if k.dropBeyondLimits(); crowded(k.counts[:len(t.rows)], most) && trial < hi {
		return false
	}
	scan(trial, hi, t.window())
	k.dropBeyondLimits()
	return k.k >= hi-lo || !crowded(k.counts[:len(t.rows)], k.k) // or their candidates would be reranked in vain
}

// crowded reports whether over a quarter of the queries have at least so many candidates.
func crowded(counts []int, candidates int) bool {
	queries := 0
	for _, count := range counts {
		if count >= candidates {
			queries++
		}
	}
	return 4*queries > len(counts)
}

// dropBeyondLimits forgets the candidates that a limit has passed since they came.
func (b *best) dropBeyondLimits() {
	for q := range b.rows {
		list, n, limit := b.of(q), 0, entryOf(b.limits.Next(b.limits.Get(q), math.Inf(1)), 0).key
		for _, e := range list {
			list[n] = e
			if e.key <= limit {
				n++
			}
		}
		b.counts[q] = n
	}
}
