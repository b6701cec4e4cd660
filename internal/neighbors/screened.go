package neighbors

import (
	"slices"

	"gokern/internal/gemm"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A screen yields candidates, which are reranked exactly. A search for the best k keeps a few
// more than k lower bounds. If even the last of them is not above the k-th exact score, a point
// that was not kept might belong, and the query is searched again.

const (
	// extraPlaces make that rare, in data without many duplicates. 16-bit products take more,
	// by depthPerPlace: with half as many, normal data of depth 1536 spent a fifth of
	// its time on queries in doubt.
	extraPlaces   = 3
	depthPerPlace = 2048

	// maxScreened keeps the candidates of a screened block in scratch memory.
	maxScreened = 2048

	// redoBytes of doubtful queries are gathered at a time.
	redoBytes = 1 << 20

	// pendingPairs are reranked together.
	pendingPairs = 256
)

func screenOf(strategy Strategy) pairwise.ScreenKind {
	switch strategy {
	case Dotted:
		return pairwise.DotScreen
	case Product:
		return pairwise.ProductScreen
	case Coarse:
		return pairwise.CoarseScreen
	case Powers:
		return pairwise.PowerScreen
	}
	return pairwise.NoScreen
}

// places returns how many candidates a query keeps behind a screen.
func (s *Search) places(screen pairwise.ScreenKind) int {
	if s.k == 0 || screen == pairwise.NoScreen {
		return s.k
	}
	extra := min(extraPlaces, s.k+1) + s.k/16
	if screen == pairwise.CoarseScreen { // neighbours lie closer together as their rank and the depth grow
		extra += array.Ceil((s.k+2)*s.D, depthPerPlace)
	}
	return min(s.k+extra, s.N)
}

// pending is pairs that wait to be reranked.
type pending struct {
	reranker        *pairwise.Reranker
	inLanes         bool
	queries, points []int // rows of their matrices
	tags            []int // the caller's
	scores          []float64
}

func (p *pending) init(w *parallel.Worker, t *pairwise.Tiler, inLanes bool) {
	p.reranker, p.inLanes, p.scores = pairwise.NewReranker(t), inLanes, parallel.Make[float64](w, pendingPairs)
	for _, list := range [...]*[]int{&p.queries, &p.points, &p.tags} {
		*list = parallel.Make[int](w, pendingPairs)[:0]
	}
}

// add queues a pair. done gets its tag, point and score, at the latest from flush.
func (p *pending) add(query, point, tag int, done func(tag, point int, score float64)) {
	p.queries, p.points, p.tags = append(p.queries, query), append(p.points, point), append(p.tags, tag)
	if len(p.tags) == pendingPairs {
		p.flush(done)
	}
}

func (p *pending) flush(done func(tag, point int, score float64)) {
	scores, down, across := p.scores[:len(p.tags)], p.queries, p.points
	if p.inLanes {
		down, across = across, down
	}
	p.reranker.Score(scores, down, across)
	for i, score := range scores {
		done(p.tags[i], p.points[i], score)
	}
	p.queries, p.points, p.tags = p.queries[:0], p.points[:0], p.tags[:0]
}

// collectScreened is collect for limits that are tight from the start. Where many pairs pass the screen,
// their tile is cheaper than they are, and the next few are not screened at all.
func (t *scanner) collectScreened(lo, hi int) {
	const pairCost = 32 // in pairs of a tile
	offer := t.offerWithinLimit
	unscreened, backoff := 0, 1
	t.slide(lo, hi, t.window(), func() {
		if unscreened == 0 {
			t.screen.Score()
			if hits, few := t.hits(t.points.Len * len(t.rows) / pairCost); few {
				for _, hit := range hits {
					q, point := t.pairAt(hit)
					t.pairs.add(t.queries.First+q, point, q, offer)
				}
				backoff = 1
				return
			}
			unscreened, backoff = backoff, min(2*backoff, 32)
		}
		unscreened--
		t.pairs.flush(offer) // points must come in order
		t.tiler.Score()
		t.offerHits()
	})
	t.pairs.flush(offer)
}

func (t *scanner) offerWithinLimit(q, point int, score float64) {
	if score <= t.limits.Get(q) {
		t.keeper.offer(q, point, score)
	}
}

func (t *scanner) findBestScreened(k *best, lo, hi int) {
	defer t.w.Release(t.w.Mark())
	k.keep(t.search.places(t.scan.screen))
	t.keepBest(k, t.screen, lo, hi)
	doubtful, limits := t.settle(k, hi-lo)
	if 4*len(doubtful) > len(t.rows) && !t.search.normalises() {
		t.scan.defeated.Store(true)
	}
	t.redo(doubtful, func(first int) {
		if !t.search.normalises() {
			t.findBest(k, lo, hi)
			return
		}
		// Exact tiles are dear, so the screen finds all that is within the limits of the first search.
		k.begin()
		for q := range t.rows {
			t.limits.Set(q, limits[first+q].value())
		}
		t.collectScreened(lo, hi)
		k.end()
	})
}

// settle reranks the candidates that k has kept of so many points, and delivers the best. It
// returns the queries for which a point that was not kept might belong, and their limits.
func (t *scanner) settle(k *best, points int) (doubtful []int, limits []entry) {
	k.sort()
	measured, horizons := parallel.Make[int](t.w, len(t.rows)), parallel.Make[entry](t.w, len(t.rows))
	for q := range t.rows {
		horizons[q] = beyondAll
		if list := k.of(q); len(list) == k.k && k.k < points {
			horizons[q] = list[k.k-1]
		}
	}
	// The first k set a limit, under which few of the other bounds are.
	clear(measured)
	t.rerank(k, measured, func(_ int, list []entry) int { return min(len(list), t.search.k) })
	t.rerank(k, measured, func(q int, list []entry) int {
		n, limit := measured[q], t.kthLimit(q, list[:measured[q]])
		for n < len(list) && list[n].key <= limit {
			n++
		}
		return n
	})
	doubtful, limits = parallel.Make[int](t.w, len(t.rows))[:0], parallel.Make[entry](t.w, len(t.rows))[:0]
	for q, row := range t.rows {
		list := slices.DeleteFunc(k.of(q)[:measured[q]], func(e entry) bool { return e.key == beyondAll.key })
		sortEntries(t.w, list, k.spare)
		list = list[:min(len(list), t.search.k)]
		if limit := t.kthLimit(q, list); horizons[q].key <= limit {
			doubtful, limits = append(doubtful, row), append(limits, entry{key: limit})
		} else {
			k.deliver(row, list)
		}
	}
	return doubtful, limits
}

// beyondAll comes after every entry.
var beyondAll = entry{key: 1<<64 - 1}

// kthLimit returns the key that a point must not exceed to displace one of a query's best k,
// which are given in any order, if it has as many.
func (t *scanner) kthLimit(q int, list []entry) uint64 {
	limit := entryOf(t.search.limitOf(t.rows[q]), 0).key
	if len(list) == t.search.k {
		limit = min(limit, worstOf(list).key)
	}
	return limit
}

// rerank replaces each query's bounds by scores, from measured[q] to where until says. A score that
// is NaN or beyond the radius becomes beyondAll.
func (t *scanner) rerank(k *best, measured []int, until func(q int, list []entry) int) {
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
	s, shown := t.search, t.queries.Matrix()
	group := min(redoBytes/(s.D*s.Result.Size()), len(rows))
	gathered := gemm.Scratch(t.w, s.Result, group, s.D)
	for first := 0; first < len(rows); first += group {
		t.rows = append(t.rows[:0], rows[first:min(first+group, len(rows))]...)
		gemm.Gather(t.w, gathered, t.allQueries, t.rows, s.D)
		t.queries.Bind(gathered)
		t.queries.Show(0, len(t.rows))
		find(first)
	}
	t.queries.Bind(shown)
}
