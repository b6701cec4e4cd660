package histogram

import (
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Adding to a cell takes a cycle or two, and several times that if it must wait for the addition before
// it. These are the ways round that: for runs of one label, for few classes, and for a label that
// recurs.

// ---- Runs ----

// addRuns adds a block of more than 64 elements a run at a time, if its runs are long.
func (r *reader) addRuns() bool {
	ends := r.runEnds()
	if minRun*simd.Active().Ones(&ends[0], len(ends)) > r.n {
		return false
	}
	defer r.w.Release(r.w.Mark())
	last := r.positions(ends)
	lengths, before := parallel.Make[int](r.w, len(last)), -1
	for i, end := range last {
		lengths[i], before = end-before, end
	}
	if r.kept != nil {
		last = keptRuns(last, lengths, r.kept)
	}
	if _, ok := r.keysAt(last); !ok {
		return true
	}
	switch keys := r.keys[:len(last)]; {
	case r.Weights == nil:
		countRuns(unsafe.Slice((*int)(r.table), r.hi)[r.lo:], uint32(r.lo), keys, lengths)
	case r.sumsFloat32():
		sumRuns[float32](r, keys, last, lengths)
	default:
		sumRuns[float64](r, keys, last, lengths)
	}
	return true
}

// keptRuns moves the runs that are kept to the front, and returns their last elements.
func keptRuns(last, lengths []int, kept []uint64) []int {
	n := 0
	for i, end := range last {
		last[n], lengths[n] = end, lengths[i]
		n += int(kept[uint(end)/64] >> (uint(end) % 64) & 1)
	}
	return last[:n]
}

// countRuns adds the lengths of those runs whose cells are among counts, which start at cell first.
// Inlined, it would keep its few values on the stack.
//
//go:noinline
func countRuns(counts []int, first uint32, keys []uint32, lengths []int) {
	for i, length := range lengths[:len(keys)] {
		if cell := int(keys[i] - first); cell < len(counts) {
			counts[cell] += length
		}
	}
}

// runEnds marks each element whose labels or truth differ from those of the next, and the last one.
func (r *reader) runEnds() []uint64 {
	pairs := r.n - 1
	ends, same := r.words[:pairs/64+1], unsafe.Slice((*uint64)(r.gathered), pairs/64+1)
	clear(ends)
	for _, d := range r.digits {
		equal := func(dst *uint64, first, words int) {
			simd.Active().Comparisons.Equal[d.class](dst, unsafe.Add(d.data, first<<d.class), unsafe.Add(d.data, (first+1)<<d.class), words, 0)
		}
		equal(&same[0], 0, pairs/64)
		equal(&same[pairs/64], pairs-64, 1)
		same[pairs/64] >>= 64 - pairs%64
		for i, w := range same[:len(ends)] {
			ends[i] |= ^w
		}
	}
	if r.kept != nil {
		for i := range ends {
			ends[i] |= r.kept[i] ^ (r.kept[i]>>1 | r.kept[i+1]<<63)
		}
	}
	ends[pairs/64] &= 2<<(pairs%64) - 1
	return ends
}

// sumRuns keeps four sums for a run, whose additions overlap.
func sumRuns[T float32 | float64](r *reader, keys []uint32, last, lengths []int) {
	weights, step := r.loadWeights()
	sums := unsafe.Slice((*float64)(r.table), r.hi)
	weight := func(row int) float64 { return float64(*(*T)(unsafe.Add(weights, row*step))) }
	for i, key := range keys {
		if int(key) < r.lo || int(key) >= r.hi {
			continue
		}
		var a, b, c, d float64
		row, end := last[i]+1-lengths[i], last[i]+1
		for ; row+4 <= end; row += 4 {
			a, b, c, d = a+weight(row), b+weight(row+1), c+weight(row+2), d+weight(row+3)
		}
		for ; row < end; row++ {
			a += weight(row)
		}
		sums[key] += (a + b) + (c + d)
	}
}

// ---- Few classes ----

// minCompared is the least number of elements that pay for adding up the lanes of CountEight.
const minCompared = 256

// hasBytes reports whether the block is bytes to count, which are their own keys.
func (r *reader) hasBytes() bool {
	return r.n >= minCompared && len(r.digits) == 1 && r.digits[0].class == 0 && r.Weights == nil && r.ranges <= 1
}

// countBytes counts such a block where it lies, if it has few classes.
func (r *reader) countBytes() bool {
	counts := r.countClasses(r.digits[0].data, r.n)
	if counts == nil {
		return false
	}
	if r.note(0, len(counts)); !r.outgrown.Load() {
		addTo(unsafe.Slice((*int)(r.table), len(counts)), counts)
	}
	return true
}

// countKeys counts keys that are less than FewClasses.
func (r *reader) countKeys(keys []uint32) {
	simd.Active().Convert[array.Int32][array.Int8](r.gathered, unsafe.Pointer(&keys[0]), len(keys))
	counts := r.countClasses(r.gathered, len(keys))
	addTo(unsafe.Slice((*int)(r.table), len(counts)), counts)
}

// countClasses compares n bytes with each class, eight at a time, until all are accounted for. It
// returns the counts up to the last that is not 0, or nil if there are more than FewClasses.
func (r *reader) countClasses(labels unsafe.Pointer, n int) []int {
	kernels, whole := &simd.Active().Labels, n-n%simd.CountEightStep
	counts, classes, found := r.rows[:kernels.FewClasses], 0, 0
	for ; found < whole && classes < len(counts); classes += 8 {
		eight := (*[8]int)(counts[classes:])
		kernels.CountEight(eight, labels, whole, classes)
		for _, count := range eight {
			found += count
		}
	}
	if found != whole {
		return nil
	}
	clear(counts[classes:])
	for _, label := range unsafe.Slice((*uint8)(labels), n)[whole:] {
		if int(label) >= len(counts) {
			return nil
		}
		counts[label]++
	}
	for counts[len(counts)-1] == 0 {
		counts = counts[:len(counts)-1]
	}
	return counts
}

// ---- A label that recurs ----

const (
	// copies is how many copies of a small table take turns, so that neighbours never share a cell.
	copies = 4

	// copiedSums is the most counts or sums in such a table, and copiedColumns its most columns.
	copiedSums    = 2048
	copiedColumns = 8

	// copiedDepth is the least number of elements for each cell that pays for adding the copies up.
	copiedDepth = 16
)

// turns says whose turn it is, for each element of a block.
var turns = func() (turns [blockLength]uint8) {
	for i := range turns {
		turns[i] = uint8(i % copies)
	}
	return turns
}()

// planCopies decides whether a read of n elements has copies of its table.
func (r *reader) planCopies(n int) {
	r.copied, r.copiesUsed = nil, false
	if r.hi > 0 && r.Columns <= copiedColumns && r.cells*r.Columns <= copiedSums && r.hi == r.cells && n >= copiedDepth*r.cells+minCompared {
		r.copied = parallel.Make[uint64](r.w, copies*r.cells*r.Columns)
	}
}

// takeTurns makes keys index the copies, and returns those.
func (r *reader) takeTurns(keys []uint32) unsafe.Pointer {
	if !r.copiesUsed {
		r.copiesUsed = true
		clear(r.copied)
	}
	simd.Active().Labels.Keys[0](&keys[0], unsafe.Pointer(&turns), len(keys), copies)
	return unsafe.Pointer(&r.copied[0])
}

func (r *reader) mergeCopies() {
	switch {
	case !r.copiesUsed:
	case r.Weights == nil:
		mergeCopies[int](r)
	default:
		mergeCopies[float64](r)
	}
}

func mergeCopies[T int | float64](r *reader) {
	table, all := unsafe.Slice((*T)(r.table), r.cells*r.Columns), unsafe.Slice((*T)(unsafe.Pointer(&r.copied[0])), len(r.copied))
	for cell, n := 0, r.Columns; cell < r.cells; cell++ {
		for j, c := 0, all[copies*cell*n:]; j < n; j++ {
			table[cell*n+j] += (c[j] + c[n+j]) + (c[2*n+j] + c[3*n+j])
		}
	}
}
