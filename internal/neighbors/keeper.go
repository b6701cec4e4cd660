package neighbors

import (
	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A goal is what a search is for.
type goal interface {
	// keeper returns a keeper for the blocks of one thread.
	keeper(b *block) keeper
}

// A keeper takes in the pairs of a block of queries.
type keeper interface {
	begin()

	// offer proposes a point for query q of the block, at most once. The score is within
	// what the query's limit was a short while ago. The keeper may lower that limit.
	offer(q, point int, score float64)

	// offerList is offer for the first n of scores and indices, which it may change.
	offerList(q, n int, scores, indices gemm.Vector)

	end()

	// These have a traversal propose pairs in the way that suits the keeper: those with points
	// [lo, hi), from begin to end, or those of a block that has begun, from a tree.
	scan(t *scanner, lo, hi int)
	walk(t *walker, queries gemm.Matrix)
}

// steady is embedded in a keeper that never lowers a limit.
type steady struct{ *block }

func (steady) scan(t *scanner, lo, hi int) {
	t.keeper.begin()
	t.collectBounded(0, lo, hi)
	t.keeper.end()
}

func (s steady) walk(t *walker, queries gemm.Matrix) {
	if s.search.isNorm() {
		t.sweep(queries, (*walker).listLeaf)
		t.offerLists(1)
	} else {
		t.sweep(queries, (*walker).offerTile)
	}
}

// A block is the queries that a thread is searching for.
type block struct {
	search *Search
	w      *parallel.Worker
	matrix int
	rows   []int // the number of each query in its matrix

	// A point matters if its score is under the query's limit, or is equal to it and its
	// index is under the query's tie.
	limits, ties gemm.Vector

	inOrder bool   // points are offered in order of index
	shared  bool   // other threads have the same queries, with other points
	part    int    // which of those this is
	lists   []byte // the workspace for the results of such parts
	rooms   []byte // the workspace for candidates that scratch memory cannot hold
}

// init readies b for up to capacity queries at a time.
func (b *block) init(w *parallel.Worker, s *Search, capacity int) {
	b.search, b.w, b.rows = s, w, parallel.Make[int](w, capacity)
	// A kernel may read a whole vector of limits.
	b.limits, b.ties = gemm.NewVector(w, s.Work, capacity+s.Arith.Lanes), gemm.NewVector(w, s.Work, capacity+s.Arith.Lanes)
}

// show turns to n consecutive queries.
func (b *block) show(matrix, first, n int) {
	b.matrix, b.rows = matrix, b.rows[:n]
	for q := range b.rows {
		b.rows[q] = first + q
	}
}

// lanes returns the queries rounded up to whole vectors, and a pitch for rows of a score for each.
func (b *block) lanes() (width, pitch int) {
	width = array.RoundUp(len(b.rows), b.search.Arith.Lanes)
	if line := 64 / b.search.Work.Size(); width > line { // an odd number of those, or a column would crowd a few sets of the cache
		return width, (array.Ceil(width, line) | 1) * line
	}
	return width, width
}

// resetLimits sets each query's limit by its radius alone.
func (b *block) resetLimits() {
	for q, row := range b.rows {
		b.limits.Set(q, b.limitOf(row))
		b.ties.SetInt(q, kdtree.NoIndex)
	}
}

func (b *block) limitOf(row int) float64 {
	if s := b.search; s.limits != nil {
		return s.limits[b.matrix*s.M+row]
	}
	return b.search.limit
}
