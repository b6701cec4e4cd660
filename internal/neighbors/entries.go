package neighbors

import (
	"math"
	"math/bits"

	"gokern/pkg/parallel"
)

// An entry is a point and its score, which is not NaN, as a key that is in the same order.
type entry struct {
	key   uint64
	index int
}

const entryBytes = 16

func entryOf(score float64, index int) entry {
	b := math.Float64bits(score + 0) // -0 becomes 0
	return entry{b ^ (uint64(int64(b)>>63) | 1<<63), index}
}

func (e entry) value() float64 {
	return math.Float64frombits(e.key ^ (uint64(int64(^e.key)>>63) | 1<<63))
}

// before orders entries by key, and then by index.
func (e entry) before(other entry) bool { return e.borrow(other) != 0 }

// borrow is before as 1 or 0.
func (e entry) borrow(other entry) int {
	_, borrow := bits.Sub64(uint64(e.index), uint64(other.index), 0)
	_, borrow = bits.Sub64(e.key, other.key, borrow)
	return int(borrow)
}

func worstOf(entries []entry) entry {
	worst := entries[0]
	for _, e := range entries[1:] {
		if worst.before(e) {
			worst = e
		}
	}
	return worst
}

// keyRange returns the least and the greatest of the keys from floor to ceiling, of which there must be one.
func keyRange(w *parallel.Worker, entries []entry, floor, ceiling uint64) (lo, hi uint64) {
	above, below := ceiling-floor, ceiling-floor
	for _, e := range parallel.Paced(w, entries) { // the other keys wrap around, or are too far
		above, below = min(above, e.key-floor), min(below, ceiling-e.key)
	}
	return floor + above, ceiling - below
}

// byIndex runs f with the indices as the keys of entries, which all have the same key.
func byIndex(w *parallel.Worker, entries []entry, f func()) {
	key := entries[0].key
	for i, e := range parallel.Paced(w, entries) {
		entries[i].key = uint64(e.index)
	}
	f()
	for i := range parallel.Paced(w, entries) {
		entries[i].key = key
	}
}

// thin moves from k to k+slack of the best entries to the front, and returns their number.
//
// It narrows in on the k-th key by histograms. Unlike a heap or quickselect,
// that has no branch that depends on the data.
func thin(w *parallel.Worker, entries []entry, k, slack int) (n int) {
	lo, hi := keyRange(w, entries, 0, math.MaxUint64)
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
		if hi, within = lo+min(hi-lo, 1<<shift-1), counts[bin]; below+within > k+slack { // perhaps they tie
			lo, hi = keyRange(w, entries, lo, hi)
		}
	}
	for _, e := range parallel.Paced(w, entries) {
		entries[n] = e
		_, above := bits.Sub64(hi, e.key, 0)
		n += 1 - int(above)
	}
	if n <= k+slack {
		return n
	}
	// Too many tie with the k-th.
	below = 0
	for i, e := range parallel.Paced(w, entries[:n]) {
		if e.key < hi {
			entries[i], entries[below] = entries[below], e
			below++
		}
	}
	ties := entries[below:n]
	byIndex(w, ties, func() { n = below + thin(w, ties, k-below, slack) })
	return n
}

// shortList is the most entries that are sorted by insertion alone.
const shortList = 16

// sortEntries spreads the entries over about as many bins as there are of them,
// which leaves little to do for an insertion sort.
func sortEntries(w *parallel.Worker, entries, spare []entry) {
	if len(entries) <= shortList {
		insert(w, entries, entries)
		return
	}
	lo, hi := keyRange(w, entries, 0, math.MaxUint64)
	if lo == hi {
		byIndex(w, entries, func() { sortEntries(w, entries, spare) })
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
		for ; i > 0 && e.before(dst[i-1]); i-- {
			dst[i] = dst[i-1]
		}
		dst[i] = e
	}
}
