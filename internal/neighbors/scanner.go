package neighbors

import (
	"math"

	"gokern/internal/gemm"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A scanner is one thread's part in a scan. It computes a tile of scores, which stays
// in L1, and has a kernel pick out the few that matter.
type scanner struct {
	block
	scan            *scan
	keeper          keeper
	tiler           *pairwise.Tiler
	queries, points *pairwise.Window // the tiler's
	unlimited       gemm.Vector      // infinity for each point of a tile
	unbiased        gemm.Vector      // 0, likewise

	allowed    []uint64    // if set, a bit for each point that is not hidden
	hiding     gemm.Vector // room for what is taken from the scores of each point of a tile
	gatherable int         // the most points that a tile can gather

	allQueries gemm.Matrix
	bounders   [2]pairwise.Scorer // of the bounds that the method has
	glanced    [2]bool            // tries has looked at that bound
	pairs      pending
}

func (c *scan) scannerOf(w *parallel.Worker) *scanner {
	if t, ok := w.Memo.(*scanner); ok {
		return t
	}
	t := array.New[scanner](&w.Arena)
	c.initBlock(&t.block, w)
	t.scan, t.inOrder, t.shared = c, true, c.parts > 1
	t.keeper, t.tiler = c.goal.keeper(&t.block), pairwise.NewTiler(w, &c.problem, c.tiling)
	t.queries, t.points = &t.tiler.Down, &t.tiler.Across
	if c.inLanes {
		t.queries, t.points = t.points, t.queries
	}
	n := t.window()
	t.unlimited = gemm.NewVector(w, c.problem.Work, n).Fill(n, math.Inf(1))
	t.unbiased = gemm.NewVector(w, c.problem.Work, n).Fill(n, 0)
	if s := c.search; s.allowed != nil || s.gathers {
		t.hiding, t.points.Rows.Chosen = gemm.NewVector(w, s.Work, array.RoundUp(n, 64)), s.chosen
		if s.Columns() <= pairwise.MaxGathered {
			t.gatherable = t.points.MakeRoom(s.Y, n)
		}
	}
	for level, bound := range c.search.bounds {
		if bound != pairwise.NoBound {
			t.bounders[level] = t.tiler.Bounder(bound, c.inLanes, c.search.segment.Codes)
		}
	}
	if c.search.hasBound() {
		t.pairs.init(w, t.tiler, c.inLanes, c.search.chosen)
	}
	w.Memo = t
	w.Keep()
	return t
}

// window returns the most points in a tile.
func (t *scanner) window() int {
	if t.points.Rows.Chosen != nil {
		return t.gatherable
	}
	if t.scan.inLanes {
		return t.tiler.Rows
	}
	return t.tiler.Cols
}

func (t *scanner) bind(at array.Offsets) {
	t.allowed, at.Out = t.search.allowedFor(at), 0
	if t.scan.inLanes {
		at.A, at.B = at.B, at.A
	}
	t.tiler.Bind(at)
	t.allQueries = t.queries.Rows.Matrix
}

// sampleStep is the distance between the points of a sample.
const sampleStep = 32

// findBestExactly starts with a sample of the points, which gives each query a limit. Without one,
// points that come ever nearer, as those of a grid do, would each displace another.
func (t *scanner) findBestExactly(k *best, lo, hi int) {
	k.begin()
	if (hi-lo)/sampleStep >= 16*k.k && (k.k > 1 || !t.scan.inLanes) {
		t.keepBestOfSample(k, lo, hi)
		k.sort()
		for q, row := range t.rows {
			limit := t.limitOf(row)
			if list := k.of(q); len(list) == k.k {
				limit = list[k.k-1].value()
			}
			t.limits.Set(q, limit)
			k.counts[q] = 0
		}
	}
	t.keepBest(k, t.tiler, lo, hi, (*best).conclude)
	k.end()
}

func (t *scanner) keepBestOfSample(k *best, lo, hi int) {
	defer t.w.Release(t.w.Mark())
	all, allowed, n := t.points.Rows, t.allowed, (hi-lo)/sampleStep
	sample := all.Matrix
	if allowed == nil && all.Chosen == nil {
		sample = all.From(lo, 0)
		sample.Row *= sampleStep
	} else {
		t.points.Rows.Chosen, t.allowed = t.listSample(lo, hi), nil
		n = len(t.points.Rows.Chosen)
	}
	if t.points.Bind(sample); n > 0 {
		t.keepBest(k, t.tiler, 0, n, (*best).adopt)
	}
	t.points.Bind(all.Matrix)
	t.points.Rows.Chosen, t.allowed = all.Chosen, allowed
}

// keepBest gives k, which has no candidates yet, those of points [lo, hi). A ranking of them goes to take.
func (t *scanner) keepBest(k *best, s pairwise.Scorer, lo, hi int, take func(*best, ranking, int)) {
	if t.scan.inLanes && k.k <= sortedPlaces {
		t.rank(k, s, lo, hi, take)
		if k.delivered || !t.lacksInfinities(k) {
			return
		}
		clear(k.counts)
	} else if t.scan.inLanes && t.sift(k, s, lo, hi) {
		return
	}
	t.collect(s, lo, hi)
}

// lacksInfinities reports whether a query may have points at an infinite distance among its
// best. The ranking kernels pass over those.
func (t *scanner) lacksInfinities(k *best) bool {
	s := t.search
	if s.normalises() {
		return false
	}
	_, spreadsNaN := s.Norm()
	for q := range t.rows {
		open := k.counts[q] < k.k && math.IsInf(t.limits.Get(q), 1)
		if open && !((spreadsNaN || s.Angular()) && t.tiler.HasNaN(t.queries, q)) {
			return true
		}
	}
	return false
}

// slide calls f with the window of points on each tile of [lo, hi). Windows double in
// size from start.
func (t *scanner) slide(lo, hi, start int, f func()) {
	t.points.End = hi
	for n := min(start, t.window()); ; lo, n = lo+n, min(2*n, t.window()) {
		if lo = nextAllowed(t.allowed, lo, hi); lo == hi {
			return
		}
		t.points.Show(lo, min(n, hi-lo))
		t.w.Pace(n * len(t.rows) / 8)
		f()
	}
}

// hits lists the places of the tile that are within their query's limit, unless there are more than room.
func (t *scanner) hits(room int) ([]pairwise.Hit, bool) {
	if t.scan.inLanes {
		return t.tiler.AtMost(t.unlimited, t.limits, room)
	}
	return t.tiler.AtMost(t.limits, t.unlimited, room)
}

// pairAt returns the query of the block, and the point, that a hit stands for.
func (t *scanner) pairAt(hit pairwise.Hit) (q, point int) {
	if t.scan.inLanes {
		return hit.Col(), t.points.First + hit.Row()
	}
	return hit.Row(), t.points.First + hit.Col()
}

// collect offers the keeper each point that is within a query's limit.
func (t *scanner) collect(s pairwise.Scorer, lo, hi int) {
	// Start small: until a keeper lowers a limit, every point is a hit.
	t.slide(lo, hi, array.RoundUp(t.search.room()+1, t.search.Arith.Panel), func() {
		t.score(s)
		t.offerHits()
	})
}

func (t *scanner) offerHits() {
	hits, _ := t.hits(math.MaxInt)
	for _, hit := range hits {
		q, point := t.pairAt(hit)
		if score := t.tiler.Scores.RowOf(hit.Row()).Get(hit.Col()); score <= t.limits.Get(q) {
			t.keeper.offer(q, point, score)
		}
	}
}

// rank keeps each query's best finite scores in order, without leaving the vector unit.
func (t *scanner) rank(k *best, s pairwise.Scorer, lo, hi int, take func(*best, ranking, int)) {
	defer t.w.Release(t.w.Mark())
	// The kernels admit what is strictly less.
	r := k.newRanking(k.k, func(q int) float64 { return t.limits.Next(t.limits.Get(q), math.Inf(1)) })
	p := t.tiler.Problem
	if _, exact := s.(*pairwise.Tiler); exact && p.Arith.RankShallow != nil && p.OneRun() && p.Step == simd.SqDiff && p.D <= simd.TinyDepth {
		t.rankShallow(&r, lo, hi)
	} else {
		t.slide(lo, hi, t.window(), func() {
			t.score(s)
			r.add(p.Arith, t.tiler.Scores, t.unbiased, t.points.Len, t.points.First-lo)
		})
	}
	take(k, r, lo)
}

// rankShallow has one kernel both measure and rank.
func (t *scanner) rankShallow(r *ranking, lo, hi int) {
	p, w := t.tiler.Problem, t.w
	height := min(simd.L1/2/(p.D*p.Work.Size()), hi-lo)
	queries, points := gemm.Scratch(w, p.Work, p.D, r.width), gemm.Scratch(w, p.Work, height, p.D)
	queries.RowOf(0).Fill(p.D*r.width, 0)
	gemm.Convert(w, queries, t.queries.Rows.Matrix.From(t.queries.First, 0).T(), p.D, len(t.rows), p.Result)
	for i := nextAllowed(t.allowed, lo, hi); i < hi; i = nextAllowed(t.allowed, i+height, hi) {
		n := min(height, hi-i)
		w.Pace(n * r.width / 8)
		t.points.Rows.Read(w, points, i, n, p.D, p.Result)
		for hidden := range eachHidden(t.allowed, i, n) {
			points.RowOf(hidden).Set(0, math.NaN())
		}
		p.Arith.RankShallow(simd.Elementwise{A: points.Data, B: r.scores.Data, C: r.indices.Data, U: queries.Data, M: n, N: r.width,
			BRow: r.pitch * r.scores.Size, URow: queries.Row}, r.places, i-lo, p.D)
	}
}
