package neighbors

import (
	"math"
	"math/bits"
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

func (c *counter) offerSet(q int, set uint, scores, indices gemm.Vector) {
	for ; set != 0; set &= set - 1 {
		i := bits.TrailingZeros(set)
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
	t.count(queries, c.counts)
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
		atomic.AddInt64(&c.out.ends[row], c.counts[q])
		total += c.counts[q]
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
}

func (l *listing) keeper(b *block) keeper {
	k := array.New[lister](&b.w.Arena)
	k.block, k.out, k.cursors = b, (*Within)(l), parallel.Make[int64](b.w, cap(b.rows))
	k.run = parallel.Make[pair](b.w, logChunk)[:0]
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

// offerSet is for a walk, whose blocks are never shared.
func (l *lister) offerSet(q int, set uint, scores, indices gemm.Vector) {
	switch r := l.out; {
	case r.Finish != nil || r.Work != r.Output:
		for ; set != 0; set &= set - 1 {
			i := bits.TrailingZeros(set)
			l.offer(q, indices.Int(i), scores.Get(i))
		}
	case r.Work == array.Float32:
		listSet(l, q, set, (*[simd.LeafSize]float32)(scores.Data), (*[simd.LeafSize]int32)(indices.Data))
	default:
		listSet(l, q, set, (*[simd.LeafSize]float64)(scores.Data), (*[simd.LeafSize]int64)(indices.Data))
	}
}

// listSet is offerSet for distances that are their scores, or the roots of those.
func listSet[T float32 | float64, I int32 | int64](l *lister, q int, set uint, scores *[simd.LeafSize]T, indices *[simd.LeafSize]I) {
	r, row, cursor := l.out, l.rows[q], int(l.cursors[q])
	for end, own := int(r.ends[row]), r.ownID(row); set != 0; set &= set - 1 {
		i := bits.TrailingZeros(set) & (simd.LeafSize - 1)
		point, distance := r.id(int(indices[i])), scores[i]
		if r.Root {
			distance = T(math.Sqrt(float64(distance)))
		}
		switch {
		case point == own:
		case cursor >= end:
			panic(errChanged)
		default:
			*(*T)(unsafe.Add(r.distances.data, cursor*r.distances.col)), *r.indexAt(cursor) = distance, point
			cursor++
		}
	}
	l.cursors[q] = int64(cursor)
}

func (l *lister) end() {
	l.out.placeAll(l.run)
	l.run = l.run[:0]
	for q := 0; !l.shared && q < len(l.rows); q++ {
		l.out.cursors[l.rows[q]] = l.cursors[q]
	}
}
