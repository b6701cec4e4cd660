package neighbors

import (
	"math"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// candidateBytes of candidates belong to one block of queries, unless one query needs more.
	candidateBytes = 2 << 20

	// scratchCandidateBytes of them fit a thread's scratch memory, and more go to the workspace.
	scratchCandidateBytes = 4 << 20

	// sortedPlaces is the largest k whose candidates a scan keeps in order as they come.
	sortedPlaces = 24
)

// room returns how many candidates a query can hold. The more there is, the less often
// they have to be thinned out.
func (s *Search) room() int {
	places := max(s.places(s.bounds[0]), s.places(s.bounds[1]))
	if places <= sortedPlaces {
		return max(places, 1)
	}
	return min(2*places, s.N)
}

// roomsWorkspace returns the bytes that one thread needs for blocks of so many queries.
func (s *Search) roomsWorkspace(queries int) int {
	if bytes := array.Product(queries+1, s.room(), entryBytes); bytes > scratchCandidateBytes {
		return min(bytes, 1<<50)
	}
	return 0
}

// best is the keeper of each query's k nearest points.
type best struct {
	*block
	out     *Nearest // nil if the results are not wanted
	k, room int
	entries []entry // a room for each query
	spare   []entry // one more
	counts  []int

	lastReach float64 // the greatest k-th score of the last block
	delivered bool    // the block's results are written already
}

func newBest(b *block, out *Nearest) *best {
	k := array.New[best](&b.w.Arena)
	k.block, k.out, k.room, k.counts = b, out, b.search.room(), parallel.Make[int](b.w, cap(b.rows))
	all := (cap(b.rows) + 1) * k.room
	if b.search.roomsWorkspace(cap(b.rows)) > 0 {
		k.entries = entriesIn(b.rooms)[:all]
	} else {
		k.entries = parallel.Make[entry](b.w, all)
	}
	k.spare = k.entries[all-k.room:]
	return k
}

func entriesIn(workspace []byte) []entry {
	return unsafe.Slice((*entry)(unsafe.Pointer(unsafe.SliceData(workspace))), len(workspace)/entryBytes)
}

func (b *best) begin() { b.keep(b.search.k) }

// keep starts anew, to keep the best k.
func (b *best) keep(k int) {
	b.k, b.delivered = k, false
	b.resetLimits()
	clear(b.counts[:len(b.rows)])
}

// of returns the candidates of a query.
func (b *best) of(q int) []entry { return b.entries[q*b.room:][:b.counts[q]] }

func (b *best) offer(q, point int, score float64) {
	e, list := entryOf(score, point), b.entries[q*b.room:][:b.room]
	n := b.counts[q]
	if b.k > sortedPlaces {
		if n == b.room {
			n = thin(b.w, list, b.k, (b.room-b.k)/8)
			b.lowerLimit(q, worstOf(list[:n]))
		}
		list[n], b.counts[q] = e, n+1
		return
	}
	if n == b.k {
		if !e.before(list[n-1]) {
			return
		}
		n--
	}
	b.counts[q] = n + 1
	for ; n > 0 && e.before(list[n-1]); n-- {
		list[n] = list[n-1]
	}
	list[n] = e
	if b.counts[q] == b.k {
		b.lowerLimit(q, list[b.k-1])
	}
}

func (b *best) offerList(q, n int, scores, indices gemm.Vector) {
	for i := range n {
		if score, limit := scores.Get(i), b.limits.Get(q); score < limit || score == limit && indices.Int(i) < b.ties.Int(q) {
			b.offer(q, indices.Int(i), score)
		}
	}
}

func (b *best) scan(t *scanner, lo, hi int) { t.findBest(b, 0, lo, hi) }

func (b *best) walk(t *walker, queries gemm.Matrix) {
	if b.out != nil && t.job.queries != nil {
		b.out.expect(b.block)
	}
	switch s := b.search; {
	case !s.isNorm():
		t.walkBy(queries, (*walker).offerTile)
	case s.packets && b.k <= maxRanked:
		t.rankPacket(b, queries)
	case s.packets:
		b.walkByGuess(t, queries)
	default:
		t.walkBy(queries, (*walker).offerLeaf)
	}
}

// walkByGuess first looks only a little farther than the last packet had to, since the two lie side by side.
// That spares most of the candidates that would come and go. A query that finds too few walks again.
func (b *best) walkByGuess(t *walker, queries gemm.Matrix) {
	guess := b.lastReach * (1 + 0.5/float64(b.search.D))
	for q := 0; guess > 0 && q < len(b.rows); q++ {
		b.limits.Set(q, min(b.limits.Get(q), guess))
	}
	t.walkBy(queries, (*walker).offerLeaf)
	again := false
	for q, row := range b.rows {
		limit := math.Inf(-1)
		if b.counts[q] < b.k && b.limits.Get(q) < b.limitOf(row) {
			again, limit, b.counts[q] = true, b.limitOf(row), 0
		}
		b.limits.Set(q, limit)
	}
	if again {
		t.walkBy(queries, (*walker).offerLeaf)
	}
}

// lowerLimit shuts out all that comes after an entry.
func (b *best) lowerLimit(q int, worst entry) {
	limit := worst.value()
	if b.inOrder { // an equal point would have a higher index
		limit = b.limits.Next(limit, math.Inf(-1))
	}
	if limit > b.limits.Get(q) { // a shortlist has a better one
		return
	}
	b.limits.Set(q, limit)
	b.ties.SetInt(q, worst.index)
}

// sort leaves each query its best k, in order.
func (b *best) sort() {
	for q := 0; b.k > sortedPlaces && q < len(b.rows); q++ {
		list := b.of(q)
		if slack := b.k / 8; len(list) > b.k+slack {
			list = list[:thin(b.w, list, b.k, slack)]
		}
		sortEntries(b.w, list, b.spare)
		b.counts[q] = min(len(list), b.k)
	}
}

func (b *best) end() {
	if b.delivered {
		return
	}
	b.sort()
	b.lastReach = 0
	for q, row := range b.rows {
		if list := b.of(q); len(list) > 0 && len(list) == b.k {
			b.lastReach = max(b.lastReach, list[b.k-1].value())
		}
		b.deliver(row, b.of(q))
	}
}

// deliver hands over the sorted best of a query.
func (b *best) deliver(row int, list []entry) {
	switch {
	case b.shared:
		b.search.scan.list(b.lists, b.matrix, row, b.part).set(list)
	case b.out != nil:
		b.out.store(b, row, list)
	}
}
