package neighbors

import (
	"math"
	"sync/atomic"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// counting and listing are the goals of the two passes of a Within.
type (
	counting Within
	listing  Within
)

// counter is the keeper of how many points are within each query's radius.
type counter struct {
	steady
	out        *Within
	counts     []int64
	unreported int64
	chunk      []pair // waits to be logged; nil if the log is full, or there is none
}

func (c *counting) keeper(b *block) keeper {
	k := array.New[counter](&b.w.Arena)
	k.block, k.out, k.counts = b, (*Within)(c), parallel.Make[int64](b.w, cap(b.rows))
	if c.logRoom > 0 {
		k.chunk = parallel.Make[pair](b.w, logChunk)[:0]
	}
	return k
}

func (c *counter) begin() {
	c.resetLimits()
	clear(c.counts)
}

func (c *counter) offer(q, point int, score float64) {
	s := c.search
	if point = s.id(point); point == s.ownID(c.rows[q]) {
		return
	}
	c.counts[q]++
	if c.chunk != nil {
		if c.chunk = append(c.chunk, pair{c.rows[q], point, s.distance(score)}); len(c.chunk) == logChunk {
			c.flush()
		}
	}
}

func (c *counter) offerList(q, n int, scores, indices gemm.Vector) {
	for i := range n {
		c.offer(q, indices.Int(i), scores.Get(i))
	}
}

// walk counts whole nodes, unless each pair is wanted for the log.
func (c *counter) walk(t *walker, queries gemm.Matrix) {
	s := c.search
	if c.chunk != nil || !s.isNorm() {
		c.steady.walk(t, queries)
		return
	}
	t.walker.Count(t.asPacket(queries), c.limits, c.counts[:len(c.rows)])
	for q := 0; s.Self && q < len(c.rows); q++ {
		if row := c.rows[q]; nextAllowed(s.segment.allowed, row, row+1) == row && isFinite(queries.From(q, 0), s.D) {
			c.counts[q]-- // it has counted itself
		}
	}
}

func isFinite(row gemm.Matrix, n int) bool {
	for k := range n {
		if math.IsInf(gemm.Vector{Data: row.At(0, k), Size: row.Type.Size}.Get(0), 0) {
			return false
		}
	}
	return true
}

func (c *counter) flush() {
	end := int(c.out.state.logged.Add(int64(len(c.chunk))))
	if end > len(c.out.log) {
		c.chunk = nil
		return
	}
	copy(c.out.log[end-len(c.chunk):], c.chunk)
	c.chunk = c.chunk[:0]
}

func (c *counter) end() {
	if len(c.chunk) > 0 {
		c.flush()
	}
	total := int64(0)
	for q, row := range c.rows {
		if total += c.counts[q]; c.shared {
			atomic.AddInt64(&c.out.ends[row], c.counts[q])
		} else {
			c.out.ends[row] += c.counts[q]
		}
	}
	// Few pairs are added up only now and then, so that threads seldom meet on the sum.
	const often = 1 << 20
	if c.unreported += total; c.out.lists && c.unreported >= often {
		c.out.checkMemory(c.out.counted.Add(c.unreported))
		c.unreported = 0
	}
}

// lister is the keeper of the points within each query's radius, which it writes as they come.
type lister struct {
	steady
	out     *Within
	cursors []int64 // the block's own, unless it is shared
	run     []pair  // then, those that wait for their places
	list    shortRow
}

func (l *listing) keeper(b *block) keeper {
	k := array.New[lister](&b.w.Arena)
	k.block, k.out, k.cursors = b, (*Within)(l), parallel.Make[int64](b.w, cap(b.rows))
	k.run, k.list = parallel.Make[pair](b.w, logChunk)[:0], k.out.newShortRow(b.w)
	return k
}

func (l *lister) begin() {
	l.resetLimits()
	for q := 0; !l.shared && q < len(l.rows); q++ {
		l.cursors[q] = l.out.cursors[l.rows[q]]
	}
}

func (l *lister) offer(q, point int, score float64) {
	s := l.search
	p := pair{l.rows[q], s.id(point), s.distance(score)}
	switch {
	case p.point == s.ownID(p.query):
	case l.shared:
		if l.run = append(l.run, p); len(l.run) == logChunk {
			l.out.placeAll(l.run)
			l.run = l.run[:0]
		}
	default:
		l.out.place(l.cursors[q], p)
		l.cursors[q]++
	}
}

// walk first asks for the memory of the results, since the rows of neighbouring queries lie far apart.
func (l *lister) walk(t *walker, queries gemm.Matrix) {
	r := l.out
	for q, row := range l.rows {
		if next, n := int(l.cursors[q]), int(r.ends[row]-l.cursors[q]); n > 0 {
			r.distances.prefetch(r.distanceAt(next).Data, n)
			r.indices.prefetch(unsafe.Pointer(r.indexAt(next)), n)
		}
	}
	l.steady.walk(t, queries)
}

// offerList is for a walk, whose blocks are never shared. A list that is a whole row is sorted on its way.
func (l *lister) offerList(q, n int, scores, indices gemm.Vector) {
	r, row, list := l.out, l.rows[q], &l.list
	if indices.Size == 4 {
		list.n = identify(l.search, list.ids[:n], scores, (*[simd.ListRoom]int32)(indices.Data), r.ownID(row))
	} else {
		list.n = identify(l.search, list.ids[:n], scores, (*[simd.ListRoom]int64)(indices.Data), r.ownID(row))
	}
	if list.n == 0 {
		return
	}
	r.setDistances(list.distances, scores, list.n)
	switch places := (span{int(l.cursors[q]), int(l.cursors[q]) + list.n}); {
	case places.end > int(r.ends[row]):
		panic(errChanged)
	case places == r.rowAt(row) && list.n <= mostPlaces():
		r.putSorted(l.w, list, places.start)
		r.confirm(l.w, row)
		l.cursors[q] = r.ends[row] + sortedMark
	default:
		r.put(list, places.start, &inOrder)
		l.cursors[q] = int64(places.end)
	}
}

// identify fills ids from the numbers of points in a pass, and returns how many are left once it has
// taken a query's own out of ids and scores.
func identify[I int32 | int64](s *Search, ids []int, scores gemm.Vector, points *[simd.ListRoom]I, own int) int {
	at, last := -1, len(ids)-1
	for i, point := range points[:len(ids)] {
		if ids[i] = s.id(int(point)); ids[i] == own {
			at = i
		}
	}
	if at < 0 {
		return len(ids)
	}
	ids[at] = ids[last]
	scores.Set(at, scores.Get(last))
	return last
}

func (l *lister) end() {
	l.out.placeAll(l.run)
	l.run = l.run[:0]
	for q := 0; !l.shared && q < len(l.rows); q++ {
		l.out.cursors[l.rows[q]] = l.cursors[q]
	}
}
