package distance

import (
	"math"
	"math/bits"

	"gokern/pkg/parallel"
)

// An entry is a point and its distance, as a key that orders like the distance
// but has NaN last. Entries are gathered in order of index, and everything done
// to them is stable, which is what ranks equal points.
type entry struct {
	key   uint64
	index int
}

const (
	entryBytes = 16
	nanKey     = math.MaxUint64
)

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

// candidates has room for the entries of each of some queries. A search leaves
// the best k of each at the start of its room, in order.
type candidates struct {
	entries []entry
	k, room int
	spare   []entry // one more room
}

// roomFor returns the room in which to pick k of n points. The more there is,
// the less often it has to be thinned out.
func roomFor(k, n int) int { return min(k+max(k, 32), n) }

func (c candidates) queries() int { return len(c.entries) / c.room }

func (c candidates) of(query int) []entry { return c.entries[query*c.room:][:c.room] }

func (c candidates) from(query, n int) candidates {
	c.entries = c.entries[query*c.room:][:n*c.room]
	return c
}

// merge takes in the results for later points.
func (c candidates) merge(w *parallel.Worker, later candidates) {
	for q := range c.queries() {
		a, b := c.spare, later.of(q)
		for i, e := range parallel.Paced(w, c.of(q)[:c.k]) {
			a[i] = e
		}
		for i := range parallel.Paced(w, c.of(q)[:c.k]) {
			if b[0].key < a[0].key {
				c.of(q)[i], b = b[0], b[1:]
			} else {
				c.of(q)[i], a = a[0], a[1:]
			}
		}
	}
}

func keyRange(w *parallel.Worker, entries []entry) (lo, hi uint64) {
	lo = math.MaxUint64
	for _, e := range parallel.Paced(w, entries) {
		lo, hi = min(lo, e.key), max(hi, e.key)
	}
	return lo, hi
}

// thin drops entries until from k to k+slack of the best are left. It returns
// their number and the worst of them.
//
// It narrows in on the k-th key by histograms. Unlike a heap or quickselect,
// that has no branch that depends on the data.
func thin(w *parallel.Worker, entries []entry, k, slack int) (n int, worst entry) {
	lo, hi := keyRange(w, entries)
	below, within := 0, len(entries) // how many keys are under lo, and from lo to hi
	for below+within > k+slack && lo < hi {
		var counts [129]int
		shift := max(bits.Len64(hi-lo)-7, 0)
		for _, e := range parallel.Paced(w, entries) {
			counts[min((e.key-lo)>>shift, 128)]++ // keys under lo wrap around
		}
		bin := 0
		for ; below+counts[bin] < k; bin++ {
			below += counts[bin]
		}
		lo += uint64(bin) << shift
		hi, within = lo+min(hi-lo, 1<<shift-1), counts[bin]
	}
	ties := len(entries) // how many of the keys equal to hi may stay
	if lo == hi {
		ties = k - below
	}
	for _, e := range parallel.Paced(w, entries) {
		entries[n] = e
		_, above := bits.Sub64(hi, e.key, 0)
		if n += 1 - int(above); e.key == hi {
			if ties--; ties < 0 {
				n--
			}
		}
	}
	_, worst.key = keyRange(w, entries[:n])
	return n, worst
}

// shortList is the most entries that are sorted by insertion alone.
const shortList = 24

// sortEntries spreads the entries over about as many bins as there are of them,
// which leaves little to do for an insertion sort.
func sortEntries(w *parallel.Worker, entries, spare []entry) {
	if len(entries) <= shortList {
		insert(w, entries, entries)
		return
	}
	lo, hi := keyRange(w, entries)
	if lo == hi {
		return
	}
	defer w.Release(w.Mark())
	digits := min(bits.Len(uint(len(entries)))+1, 13)
	shift, ends := max(bits.Len64(hi-lo)-digits, 0), parallel.Make[int](w, 1<<digits)
	ends = ends[:(hi-lo)>>shift+1]
	clear(ends)
	for _, e := range parallel.Paced(w, entries) {
		ends[(e.key-lo)>>shift]++
	}
	start, fullest := 0, 0
	for bin, n := range ends {
		ends[bin], start, fullest = start, start+n, max(fullest, n)
	}
	for _, e := range parallel.Paced(w, entries) {
		end := &ends[(e.key-lo)>>shift]
		spare[*end] = e
		*end++
	}
	for bin, start := 0, 0; fullest > shortList && bin < len(ends); bin, start = bin+1, ends[bin] {
		if ends[bin]-start > shortList {
			sortEntries(w, spare[start:ends[bin]], entries[start:])
		}
	}
	insert(w, entries, spare[:len(entries)])
}

// insert sorts src into dst, which may be src.
func insert(w *parallel.Worker, dst, src []entry) {
	for i, e := range parallel.Paced(w, src) {
		for ; i > 0 && dst[i-1].key > e.key; i-- {
			dst[i] = dst[i-1]
		}
		dst[i] = e
	}
}

// bestOf returns the entry that sorts first.
func bestOf(entries []entry) entry {
	key, index := entries[0].key, entries[0].index
	for _, e := range entries[1:] {
		_, less := bits.Sub64(e.key, key, 0)
		key, index = min(key, e.key), index+int(less)*(e.index-index)
	}
	return entry{key, index}
}
