package index

import (
	"math/rand/v2"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/neighbors"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// Each segment has at least growth times the points of the next, so there are few to search.
	// Like the digits of a counter, a point is then built into a logarithmic number of segments.
	growth = 8

	// All segments are built anew, as one, once more than one point in deadShare has been removed.
	deadShare = 4
)

// A Change plans and writes the part that turns one index into the next.
type Change struct {
	Index // as it will be, but for the Segments: those are the old ones, and then any new points

	kept    int // segments
	built   builder
	removed *array.View // ids, or nil
	liveAts [MaxParts]int
	bytes   int
}

func (c *Change) start(arena *array.Arena, x *Index) {
	c.Index, c.kept = *x, len(x.Segments)
	c.Segments = append(array.New[[MaxParts]neighbors.Segment](arena)[:0], x.Segments...)
}

// Add plans a change that adds n points. They have been checked against x.
func (c *Change) Add(arena *array.Arena, p *array.Plan, x *Index, points gemm.Matrix, n int) {
	if c.start(arena, x); n > 0 {
		c.Given = array.Promote(x.Given, points.Type.DType)
		c.Segments = append(c.Segments, neighbors.Segment{Rows: points, N: n, Count: n, First: x.NextID})
		c.Len, c.NextID = c.Len+n, c.NextID+n
	}
	sameTypes := c.stored() == x.stored() && c.Result() == x.Result()
	for c.kept > 0 && (c.Segments[c.kept-1].N/growth < n || !sameTypes) {
		c.kept--
		n += c.Segments[c.kept].Count
	}
	c.plan(p, n)
}

// Remove plans a change that removes the points of some ids, which are integers with one axis.
func (c *Change) Remove(arena *array.Arena, p *array.Plan, x *Index, ids *array.View) {
	c.start(arena, x)
	c.removed, c.Len, p.Cost = ids, max(x.Len-ids.Len(), 0), array.Product(ids.Len(), 20)
	stored, n := 0, 0
	for i := range c.Segments {
		stored += c.Segments[i].N
	}
	if stored-c.Len > stored/deadShare {
		c.kept, n = 0, c.Len
	}
	c.plan(p, n)
}

// plan lays out a part whose own segment has n points, if any.
func (c *Change) plan(p *array.Plan, n int) {
	c.bytes = (&head{segments: c.kept + min(n, 1), options: c.record()}).end()
	for i := range c.Segments {
		switch g := &c.Segments[i]; {
		case i < c.kept && (g.Live != nil || c.removed != nil):
			c.liveAts[i], c.bytes = c.bytes, c.bytes+8*neighbors.Words(g.N)
		case c.removed != nil:
			c.liveAts[i] = p.Reserve(neighbors.Words(g.N), 8)
		}
	}
	p.Cost += c.bytes / 16
	if b := &c.built; n > 0 {
		b.sources = c.Segments[c.kept:]
		b.init(&c.Options, neighbors.StoredType(b.sources, c.stored(), c.Result()), n, c.bytes)
		b.layOut(p)
		c.bytes = b.end + alignment
	}
	p.Type, p.Shape = array.Uint8.Type(), append(p.Shape, c.bytes)
}

// Run writes the new part, which is aligned to 8 bytes.
func (c *Change) Run(ctx *parallel.Context, part unsafe.Pointer) error {
	h := (*head)(part)
	*h = head{stamp: rand.Uint64(), bytes: c.bytes, nextID: c.NextID, segments: c.kept + min(c.built.n, 1), options: c.record()}
	copy(sliceIn[float64](part, headBytes, len(c.Box)), c.Box)
	for i := range c.Segments {
		switch g := &c.Segments[i]; {
		case i < c.kept && c.liveAts[i] != 0:
			copyLive(g, sliceIn[uint64](part, c.liveAts[i], neighbors.Words(g.N)))
		case c.removed != nil:
			copyLive(g, sliceIn[uint64](ctx.At(c.liveAts[i]), 0, neighbors.Words(g.N)))
		}
	}
	if c.removed != nil {
		if err := ctx.Alone(c.remove); err != nil {
			return err
		}
	}
	records := h.records()
	for i, g := range c.Segments[:c.kept] {
		records[i] = c.records[i]
		if records[i].live, records[i].liveAt = g.Count, 0; g.Count < g.N {
			records[i].liveAt = c.liveAts[i]
		}
	}
	if b := &c.built; b.n > 0 {
		b.shift(int(-uintptr(part) % alignment))
		if err := b.build(ctx, part, c.Box); err != nil {
			return err
		}
		b.bytes, b.stamp = c.bytes, h.stamp
		records[c.kept] = b.segmentRecord
	}
	h.magic, h.checksum = headMagic, h.sum()
	return nil
}

// copyLive gives a segment a bitmap of its live points that may be changed.
func copyLive(g *neighbors.Segment, words []uint64) {
	if copy(words, g.Live) == 0 {
		for i := range words {
			words[i] = 1<<min(g.N-64*i, 64) - 1
		}
	}
	g.Live = words
}

// remove clears the bit of each id. It panics with an error if one has none.
func (c *Change) remove(w *parallel.Worker) {
	const piece = 1024
	buffer, all := parallel.Make[int](w, piece), gemm.Matrix{Data: c.removed.Data, Type: c.removed.Type, Col: c.removed.Strides[0]}
	for lo := 0; lo < c.removed.Len(); lo += piece {
		ids := buffer[:min(piece, c.removed.Len()-lo)]
		gemm.Convert(w, gemm.Contiguous(unsafe.Pointer(&ids[0]), array.Int64, len(ids)), all.From(0, lo), 1, len(ids), array.Auto)
		w.Pace(16 * len(ids))
		for _, id := range ids {
			i, point := neighbors.Find(c.Segments, id)
			switch {
			case id < 0 && c.removed.Type.DType == array.Uint64:
				panic(array.BadKey.Errorf("no point has had the id %d; the next is %d", uint64(id), c.NextID))
			case id < 0 || id >= c.NextID:
				panic(array.BadKey.Errorf("no point has had the id %d; the next is %d", id, c.NextID))
			case i < 0 || c.Segments[i].Live[point/64]>>(point%64)&1 == 0:
				panic(array.BadKey.Errorf("the point of id %d is already removed, or is named twice", id))
			}
			c.Segments[i].Live[point/64] &^= 1 << (point % 64)
			c.Segments[i].Count--
		}
	}
}
