package distance

import (
	"math"
	"math/bits"
)

// An entry is a point and its distance, as a key that orders like the distance
// but has NaN last.
type entry struct {
	key   uint64
	index int
}

const (
	entryBytes = 16
	nanKey     = math.MaxUint64
)

// vacant ranks after every point.
var vacant = entry{nanKey, math.MaxInt}

func entryOf(distance float64, index int) entry {
	if distance != distance {
		return entry{nanKey, index}
	}
	b := math.Float64bits(distance + 0) // -0 becomes 0
	return entry{b ^ (uint64(int64(b)>>63) | 1<<63), index}
}

func (e entry) value() float64 {
	return math.Float64frombits(e.key ^ (uint64(int64(^e.key)>>63) | 1<<63))
}

// before returns 1 if e ranks before f, and otherwise 0, without a branch.
func (e entry) before(f entry) uint64 {
	_, borrow := bits.Sub64(uint64(e.index), uint64(f.index), 0)
	_, borrow = bits.Sub64(e.key, f.key, borrow)
	return borrow
}

// A heap is the best entries so far, with the worst of them first.
type heap []entry

// worst returns the distance that a point must beat: NaN while there is a vacancy.
func (h heap) worst() float64 { return h[0].value() }

// offer reports whether e got in.
func (h heap) offer(e entry) bool {
	if e.before(h[0]) == 0 {
		return false
	}
	h.replace(e)
	return true
}

// replace drops the worst entry for e. It sinks the gap to a leaf and lets e
// rise from there, which is seldom far and leaves few branches to mispredict.
func (h heap) replace(e entry) {
	i := 0
	for child := 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) {
			child += int(h[child].before(h[child+1]))
		}
		h[i] = h[child]
	}
	for ; i > 0 && h[(i-1)/2].before(e) != 0; i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i] = e
}

// sort puts the entries in order, best first.
func (h heap) sort() {
	for n := len(h) - 1; n > 0; n-- {
		last := h[n]
		h[n] = h[0]
		h[:n].replace(last)
	}
}

// candidates is a heap of k for each of some queries.
type candidates struct {
	entries []entry
	k       int
}

func (c candidates) queries() int { return len(c.entries) / c.k }

func (c candidates) of(query int) heap { return c.entries[query*c.k:][:c.k] }

func (c candidates) from(query, n int) candidates {
	return candidates{c.entries[query*c.k:][:n*c.k], c.k}
}

func (c candidates) clear() {
	for i := range c.entries {
		c.entries[i] = vacant
	}
}

func (c candidates) merge(other candidates) {
	for q := range c.queries() {
		for _, e := range other.of(q) {
			c.of(q).offer(e)
		}
	}
}
