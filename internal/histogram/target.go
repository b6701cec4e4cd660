package histogram

import (
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// convertedSums is the most weights that are converted to float64 at a time.
	convertedSums = 8192

	// longRun is the number of weights from which a block ends where their stride does.
	longRun = 256
)

// A target is the counts or sums that one unit of work adds to: cells [lo, hi) of a table, and a band
// of their columns. A read that only measures has none.
type target struct {
	table           unsafe.Pointer // the band's first column, in cell 0
	lo, hi          int
	column, columns int

	copied     []uint64 // see takeTurns
	copiesUsed bool
}

// clear zeroes the target, a piece at a time, as it may be gigabytes.
func (r *reader) clear() {
	first, end, piece, step := r.lo*r.Columns, r.hi*r.Columns, cachedSums, cachedSums
	if r.bands > 1 {
		piece, step = r.columns, r.Columns
	}
	for ; first < end; first += step {
		n := min(piece, end-first)
		r.w.Pace(n)
		clear(unsafe.Slice((*uint64)(unsafe.Add(r.table, 8*first)), n))
	}
}

// touch writes a zero to each page of a target that is zero already. A sum reads its cell first, so a
// fresh page would fault twice, and the second time interrupt every other thread.
func (r *reader) touch() {
	const page = 4096 / 8
	for cell := r.lo; cell < r.hi; cell += max(page/r.Columns, 1) {
		r.w.Pace(page)
		*(*uint64)(unsafe.Add(r.table, 8*cell*r.Columns)) = 0
	}
}

// add adds to the cells of keys: 1 each, or the weights in those rows. No key is above top.
func (r *reader) add(keys []uint32, rows []int, top int) {
	defer r.w.Release(r.w.Mark())
	table, kernels := r.table, &simd.Active().Labels
	switch {
	case r.ranges > 1:
		if keys, rows = r.owned(keys, rows); len(keys) == 0 {
			return
		}
	case r.Weights == nil && top < kernels.FewClasses && len(keys) >= minCompared:
		r.countKeys(keys)
		return
	case r.copied != nil:
		table = r.takeTurns(keys)
	}
	switch {
	case r.Weights == nil:
		count(table, keys)
	case r.sumsFloat32():
		sum[float32](r, kernels.AddRows[0], table, keys, rows)
	default:
		sum[float64](r, kernels.AddRows[1], table, keys, rows)
	}
}

// sum adds weights of type T. A whole block of one column needs none of the kernel's addressing.
func sum[T float32 | float64](r *reader, addRows simd.RowAdder, table unsafe.Pointer, keys []uint32, rows []int) {
	weights, step := r.loadWeights()
	if r.Columns > 1 || len(keys) < r.n || step != int(unsafe.Sizeof(T(0))) {
		addRows(table, weights, &keys[0], &rows[0], len(keys), r.columns, 8*r.Columns, step)
		return
	}
	for i, weight := range unsafe.Slice((*T)(weights), len(keys))[:len(keys)] {
		*(*float64)(unsafe.Add(table, 8*int(keys[i]))) += float64(weight)
	}
}

func count(table unsafe.Pointer, keys []uint32) {
	cell := func(key uint32) *int { return (*int)(unsafe.Add(table, 8*int(key))) }
	fours := unsafe.Slice((*[4]uint32)(unsafe.Pointer(&keys[0])), len(keys)/4)
	for i := range fours {
		four := &fours[i]
		*cell(four[0])++
		*cell(four[1])++
		*cell(four[2])++
		*cell(four[3])++
	}
	for _, key := range keys[4*len(fours):] {
		*cell(key)++
	}
}

// owned returns the keys that are in the target's range, and their rows.
func (r *reader) owned(keys []uint32, rows []int) ([]uint32, []int) {
	const everyLane = 1<<32 + 1
	set, words := simd.Active(), array.Ceil(len(keys), 64)
	set.Comparisons.Between[2](&r.words[0], unsafe.Pointer(&keys[0]), words, uint64(r.lo)*everyLane, uint64(r.hi-1)*everyLane)
	r.words[words-1] &= ^uint64(0) >> (-len(keys) & 63)
	_, n := set.Compress[2](r.gathered, unsafe.Pointer(&keys[0]), &r.words[0], words, len(keys))
	if r.Weights != nil {
		ours := parallel.Make[int](r.w, len(keys)+simd.Slack)
		set.Compress[3](unsafe.Pointer(&ours[0]), unsafe.Pointer(&rows[0]), &r.words[0], words, len(keys))
		rows = ours[:n]
	}
	return unsafe.Slice((*uint32)(r.gathered), n), rows
}

// sumsFloat32 reports whether loadWeights returns float32, and not float64.
func (s *sequence) sumsFloat32() bool { return s.inPlace && s.weights.typ.Size == 4 }

// limit shortens a block of n elements to what loadWeights can provide.
func (r *reader) limit(n int) int {
	switch {
	case r.Weights == nil || r.table == nil:
		return n
	case r.inPlace:
		_, run := r.weights.nest.Run(r.start, r.start+n)
		return run.N
	}
	return min(n, convertedSums/r.columns)
}

// loadWeights returns the block's weights in the target's band, and the stride of their rows.
func (r *reader) loadWeights() (weights unsafe.Pointer, step int) {
	o := &r.weights
	if r.inPlace {
		at, run := o.nest.Run(r.start, r.start+r.n)
		return unsafe.Add(o.data, at.A+r.column*o.typ.Size), run.A
	}
	weights = r.w.Alloc(8 * r.n * r.columns)
	convert, first := strided.Conversion{From: o.typ, To: array.Float64}, r.start*r.Columns+r.column
	if r.bands == 1 {
		convert.Read(r.w, weights, o.data, r.everyWeight, first, first+r.n*r.columns)
		return weights, 8 * r.columns
	}
	for i := range r.n {
		convert.Read(r.w, unsafe.Add(weights, 8*i*r.columns), o.data, r.everyWeight, first+i*r.Columns, first+i*r.Columns+r.columns)
	}
	return weights, 8 * r.columns
}
