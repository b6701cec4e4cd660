package neighbors

import (
	"math"
	"slices"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A lower bound yields candidates, which are reranked by their scores. A search for the best k
// keeps a few more than k bounds, and the last of them is the cutoff. If that is not above the
// k-th score, a point that was not kept might belong: the query is unverified, and is searched again.

const (
	// extraPlaces make that rare, in data without many duplicates. 16-bit products take more,
	// by depthPerPlace: with half as many, normal data of depth 1536 spent a fifth of
	// its time on unverified queries.
	extraPlaces   = 3
	depthPerPlace = 2048

	// maxBounded keeps the candidates of a block in scratch memory.
	maxBounded = 2048

	// redoBytes of unverified queries are gathered at a time.
	redoBytes = 1 << 20

	// pendingPairs are reranked together.
	pendingPairs = 256
)

// places returns how many candidates a query keeps behind a bound.
func (s *Search) places(bound pairwise.Bound) int {
	extra := min(extraPlaces, s.k+1) + s.k/16
	switch {
	case s.k == 0 || bound == pairwise.NoBound:
		return s.k
	case bound == pairwise.Int8Bound:
		return s.shortlistPlaces()
	case bound == pairwise.Int16Bound: // neighbours lie closer together as their rank and the depth grow
		extra += array.Ceil((s.k+2)*s.D, depthPerPlace)
	}
	return min(s.k+extra, s.N)
}

// pending is pairs that wait to be reranked.
type pending struct {
	reranker        *pairwise.Reranker
	inLanes         bool
	queries, points []int // rows of their matrices
	chosen          []int // if set, the row of each point
	numbers         []int // of the points
	tags            []int // the caller's
	scores          []float64
}

func (p *pending) init(w *parallel.Worker, t *pairwise.Tiler, inLanes bool, chosen []int) {
	p.chosen = chosen
	p.reranker, p.inLanes, p.scores = pairwise.NewReranker(t), inLanes, parallel.Make[float64](w, pendingPairs)
	for _, list := range [...]*[]int{&p.queries, &p.points, &p.numbers, &p.tags} {
		*list = parallel.Make[int](w, pendingPairs)[:0]
	}
}

// add queues a pair. done gets its tag, point and score, at the latest from flush.
func (p *pending) add(query, point, tag int, done func(tag, point int, score float64)) {
	p.queries, p.numbers, p.tags = append(p.queries, query), append(p.numbers, point), append(p.tags, tag)
	if p.chosen != nil {
		point = p.chosen[point]
	}
	p.points = append(p.points, point)
	if len(p.tags) == pendingPairs {
		p.flush(done)
	}
}

func (p *pending) flush(done func(tag, point int, score float64)) {
	if len(p.tags) == 0 {
		return
	}
	scores, down, across := p.scores[:len(p.tags)], p.queries, p.points
	if p.inLanes {
		down, across = across, down
	}
	p.reranker.Score(scores, down, across)
	for i, score := range scores {
		done(p.tags[i], p.numbers[i], score)
	}
	p.queries, p.points, p.numbers, p.tags = p.queries[:0], p.points[:0], p.numbers[:0], p.tags[:0]
}

// collectBounded is collect for limits that are tight from the start, by the bounds from a level on.
// Where a bound leaves many pairs, the next one's tile is cheaper than they are, and it sits out a few.
func (t *scanner) collectBounded(level, lo, hi int) {
	offer := t.offerWithinLimit
	var idle, backoff [len(t.bounders)]int
	t.slide(lo, hi, t.window(), func() {
		for i := level; i < len(t.bounders); i++ {
			if idle[i]--; t.bounders[i] == nil || idle[i] >= 0 {
				continue
			}
			t.score(t.bounders[i])
			if hits, few := t.hits(array.Ceil(t.points.Len*len(t.rows), t.search.bounds[i].RerankCost())); few {
				for _, hit := range hits {
					q, point := t.pairAt(hit)
					t.pairs.add(t.queries.First+q, point, q, offer)
				}
				backoff[i] = 0
				return
			}
			idle[i], backoff[i] = backoff[i], min(2*backoff[i]+1, 31)
		}
		t.pairs.flush(offer) // points must come in order
		t.score(t.tiler)
		t.offerHits()
	})
	t.pairs.flush(offer)
}

func (t *scanner) offerWithinLimit(q, point int, score float64) {
	if score <= t.limits.Get(q) {
		t.keeper.offer(q, point, score)
	}
}

// findBest searches points [lo, hi) by the first bound, from a level on, that has not been defeated.
func (t *scanner) findBest(k *best, level, lo, hi int) {
	for level < len(t.bounders) && !t.tries(level, lo, hi) {
		level++
	}
	if level == len(t.bounders) {
		t.findBestExactly(k, lo, hi)
		return
	}
	defer t.w.Release(t.w.Mark())
	k.keep(t.search.places(t.search.bounds[level]))
	if bounder, wide := t.bounders[level].(pairwise.TwoSided); !wide {
		t.keepBest(k, t.bounders[level], lo, hi, (*best).adopt)
	} else if !t.shortlist(k, bounder, lo, hi) {
		t.scan.defeated[level].Store(true)
		t.findBest(k, level+1, lo, hi)
		return
	}
	unverified, limits := t.rerank(k, hi-lo)
	persists := t.persists(level)
	if 4*len(unverified) > len(t.rows) && !persists {
		t.scan.defeated[level].Store(true)
	}
	t.redo(unverified, func(first int) {
		if !persists {
			t.findBest(k, level+1, lo, hi)
			return
		}
		k.begin()
		for q := range t.rows {
			t.limits.Set(q, limits[first+q].value())
		}
		t.collectBounded(level, lo, hi)
		k.end()
	})
}

// persists reports whether a bound goes on for its unverified queries, to find all that is within
// the limits then known. The last one does where exact tiles are dear.
func (t *scanner) persists(level int) bool {
	return level == len(t.bounders)-1 && t.search.normalises()
}

// tries reports whether there is a bound at a level that may yet serve. A thread's first long
// task glances at some of its points to find out.
func (t *scanner) tries(level, lo, hi int) bool {
	const share, fewest, longPart = 64, 64, 1024
	defeated := &t.scan.defeated[level]
	if t.bounders[level] == nil || defeated.Load() {
		return false
	}
	if !t.glanced[level] && t.scan.inLanes && hi-lo >= longPart && t.search.Formula != metric.Dot && !t.persists(level) {
		t.glanced[level] = true
		n := max((hi-lo)/share, fewest)
		if t.crowdedByZeros(t.bounders[level], lo, lo+n, array.Ceil(t.search.places(t.search.bounds[level])*n, hi-lo)) {
			defeated.Store(true)
		}
	}
	return !defeated.Load()
}

// crowdedByZeros reports whether points [lo, hi) give the queries at least so many bounds of 0. No limit
// shuts those out, so they would add up to more than a query has places for, as in tight clusters.
func (t *scanner) crowdedByZeros(bounder pairwise.Scorer, lo, hi, zeros int) bool {
	const beyondChance = 3
	defer t.w.Release(t.w.Mark())
	counts, limits := parallel.Make[int](t.w, len(t.rows)), gemm.NewVector(t.w, t.search.Work, len(t.rows)).Fill(len(t.rows), 0)
	clear(counts)
	t.slide(lo, hi, t.window(), func() {
		t.score(bounder)
		hits, _ := t.tiler.AtMost(t.unlimited, limits, math.MaxInt)
		for _, hit := range hits {
			counts[hit.Col()]++
		}
	})
	return crowded(counts, max(zeros, beyondChance))
}

// rerank scores the candidates that k has kept of so many points, and delivers the best. It
// returns the unverified queries, and their limits.
func (t *scanner) rerank(k *best, points int) (unverified []int, limits []entry) {
	k.sort()
	measured, cutoffs := parallel.Make[int](t.w, len(t.rows)), parallel.Make[entry](t.w, len(t.rows))
	for q := range t.rows {
		cutoffs[q] = beyondAll
		if list := k.of(q); len(list) == k.k && k.k < points {
			cutoffs[q] = list[k.k-1]
		}
	}
	// The first k set a limit, under which few of the other bounds are.
	clear(measured)
	t.measure(k, measured, func(_ int, list []entry) int { return min(len(list), t.search.k) })
	t.measure(k, measured, func(q int, list []entry) int {
		n, limit := measured[q], t.kthLimit(q, list[:measured[q]])
		for n < len(list) && list[n].key <= limit {
			n++
		}
		return n
	})
	unverified, limits = parallel.Make[int](t.w, len(t.rows))[:0], parallel.Make[entry](t.w, len(t.rows))[:0]
	for q, row := range t.rows {
		list := slices.DeleteFunc(k.of(q)[:measured[q]], func(e entry) bool { return e.key == beyondAll.key })
		sortEntries(t.w, list, k.spare)
		list = list[:min(len(list), t.search.k)]
		if limit := t.kthLimit(q, list); cutoffs[q].key <= limit {
			unverified, limits = append(unverified, row), append(limits, entry{key: limit})
		} else {
			k.deliver(row, list)
		}
	}
	return unverified, limits
}

// beyondAll comes after every entry.
var beyondAll = entry{key: 1<<64 - 1}

// kthLimit returns the key that a point must not exceed to displace one of a query's best k,
// which are given in any order, if it has as many.
func (t *scanner) kthLimit(q int, list []entry) uint64 {
	limit := entryOf(t.limitOf(t.rows[q]), 0).key
	if len(list) == t.search.k {
		limit = min(limit, worstOf(list).key)
	}
	return limit
}

// measure replaces each query's bounds by scores, from measured[q] to where until says. A score that
// is NaN or beyond the radius becomes beyondAll.
func (t *scanner) measure(k *best, measured []int, until func(q int, list []entry) int) {
	replace := func(place, point int, score float64) {
		k.entries[place] = beyondAll
		if score <= t.search.limit {
			k.entries[place] = entryOf(score, point)
		}
	}
	for q := range t.rows {
		list := k.of(q)
		for end := until(q, list); measured[q] < end; measured[q]++ {
			t.pairs.add(t.queries.First+q, list[measured[q]].index, q*k.room+measured[q], replace)
		}
	}
	t.pairs.flush(replace)
}

// redo gathers some queries, so that they fill the lanes, and calls find on each group of them.
func (t *scanner) redo(rows []int, find func(first int)) {
	if len(rows) == 0 {
		return
	}
	// The queries may have been gathered already, so they are taken from their matrix.
	s, shown := t.search, t.queries.Rows.Matrix
	group := min(redoBytes/(s.D*s.Result.Size()), len(rows))
	gathered := gemm.Scratch(t.w, s.Result, group, s.D)
	for first := 0; first < len(rows); first += group {
		t.rows = append(t.rows[:0], rows[first:min(first+group, len(rows))]...)
		gemm.Gather(t.w, gathered, t.allQueries, t.rows, s.D, array.Auto)
		t.queries.Bind(gathered)
		t.queries.Show(0, len(t.rows))
		find(first)
	}
	t.queries.Bind(shown)
}
