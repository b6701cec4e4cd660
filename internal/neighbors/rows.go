package neighbors

import (
	"math"
	"math/bits"
	"sort"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// sortRows puts the points of queries [lo, hi) in order of distance and index.
func (r *Within) sortRows(w *parallel.Worker, lo, hi int) {
	const most = scratchCandidateBytes / entryBytes
	entries, spare := parallel.Make[entry](w, most), parallel.Make[entry](w, most)
	for row := lo; row < hi; row++ {
		start, end := 0, int(r.ends[row])
		if row > 0 {
			start = int(r.ends[row-1])
		}
		if r.cursors[row] != r.ends[row] {
			panic(errChanged)
		}
		switch n := end - start; {
		case n == 0:
		case n <= shortRow && r.Result == array.Float32 && r.IDs <= math.MaxUint32:
			r.sortShortRow(start, n)
		case n > most:
			sort.Sort(longRow{r, w, start, n})
		default:
			list := entries[:n]
			for i := range list {
				list[i] = r.get(start + i)
			}
			sortEntries(w, list, spare)
			for i, e := range list {
				r.set(start+i, e.value(), e.index)
			}
		}
		if r.doubts() && !r.confirmsEnds(w, 0, row, end-start, func(i int) (int, float64) { return *r.indexAt(start + i), r.distanceAt(start + i).Get(0) }) {
			r.wrong.Store(true)
		}
	}
}

// shortRow is the most points for which comparing all pairs beats sortEntries.
const shortRow = 64

// sortShortRow packs each distance and index into a word, whose place is the number of lesser
// words. That has no branch to mispredict.
func (r *Within) sortShortRow(start, n int) {
	const sign = 1 << 31
	var words [shortRow + 4]uint64
	distances, indices := r.distanceAt(start).Data, unsafe.Pointer(r.indexAt(start))
	distanceStep, indexStep := r.distances.col, r.indices.col
	for i := range n {
		b := *(*uint32)(unsafe.Add(distances, i*distanceStep))
		if b == sign { // -0
			b = 0
		}
		words[i] = uint64(b^(uint32(int32(b)>>31)|sign))<<32 | *(*uint64)(unsafe.Add(indices, i*indexStep))
	}
	for i := 0; i < n; i += 4 {
		four := (*[4]uint64)(words[i:])
		places := countLess(words[:n], four[0], four[1], four[2], four[3])
		for j, word := range four[:min(n-i, 4)] {
			b := uint32(word >> 32)
			*(*uint32)(unsafe.Add(distances, int(places[j])*distanceStep)) = b ^ (uint32(int32(^b)>>31) | sign)
			*(*uint64)(unsafe.Add(indices, int(places[j])*indexStep)) = uint64(uint32(word))
		}
	}
}

// countLess returns how many words are less than each of four.
//
//go:noinline
func countLess(words []uint64, a, b, c, d uint64) [4]uint64 {
	var i, j, k, l uint64
	for _, word := range words {
		i, j, k, l = addLess(i, word, a), addLess(j, word, b), addLess(k, word, c), addLess(l, word, d)
	}
	return [...]uint64{i, j, k, l}
}

func addLess(count, x, y uint64) uint64 {
	_, less := bits.Sub64(x, y, 0)
	count, _ = bits.Add64(count, 0, less)
	return count
}

// A longRow is sorted where it lies.
type longRow struct {
	*Within
	w        *parallel.Worker
	start, n int
}

func (l longRow) Len() int { return l.n }

func (l longRow) Less(i, j int) bool {
	l.w.Pace(1)
	return l.get(l.start + i).before(l.get(l.start + j))
}

func (l longRow) Swap(i, j int) {
	a, b := l.get(l.start+i), l.get(l.start+j)
	l.set(l.start+i, b.value(), b.index)
	l.set(l.start+j, a.value(), a.index)
}
