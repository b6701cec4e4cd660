package nonzero

import (
	"math/bits"
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// There are four ways to count along axes. Each reads the array about in memory
// order, and all but the first work on a block's bits.

const (
	// longRow is the length from which a row pays for a call of its own.
	longRow = 512

	// blockOutputs and blockBits keep a block's sums and bits in the first cache.
	blockOutputs = 2048
	blockBits    = 64 << 10

	// tileColumns makes a tile's rows long enough to stream, even in bytes.
	tileColumns = 8192

	// byteRows is the most rows whose ones a byte can count.
	byteRows = 255
)

func (r *reduction) chooseMethod(arena *array.Arena) {
	// The nest is: anything, then the last run of kept loops, then a tail of counted ones.
	end := len(r.Nest)
	for end > 0 && r.Nest[end-1].Out == 0 {
		end--
	}
	start := end
	for start > 0 && r.Nest[start-1].Out != 0 {
		start--
	}
	down, tail := countedLoops(arena, r.Nest[:start]), r.Nest[end:]
	width := r.Nest[start:].Len()
	r.each = tail.Len()
	switch {
	case r.each >= longRow || end == 0:
		r.method, r.inner = (*reduction).longRows, countedLoops(arena, r.Nest)
		r.depth = r.inner.Len()
		r.block = max(min(blockBits/r.depth, blockOutputs), 1)
	case len(down) == 0:
		r.method, r.inner = (*reduction).shortRows, reading(arena, r.kept, tail)
		r.depth, r.block = 1, min(blockBits/r.each, blockOutputs)
	case width < longRow && (down.Len() >= longRow || r.kept.Len()*r.each < max(minDepth, 2*down.Len())):
		r.method, r.outer, r.inner = (*reduction).narrowColumns, keptLoops(arena, r.Nest[:start]), reading(arena, down, r.Nest[start:])
		r.depth, r.block = down.Len(), width/r.each
	default:
		r.method, r.outer, r.inner = (*reduction).wideColumns, down, reading(arena, r.kept, tail)
		r.depth, r.block = down.Len(), tileColumns/r.each
		if r.depth < 16 {
			r.block = min(r.block, blockOutputs) // the sums are most of the traffic
		}
	}
}

// longRows counts each output on its own.
func (r *reduction) longRows(w *parallel.Worker, sums []int, first, lo, hi int) {
	for i := range sums {
		row := r.Part(r.kept.At(first+i).A, r.inner)
		sums[i] = row.Fill(w, nil, lo, hi)
	}
}

// shortRows makes the bits of many rows at once, and counts each row's field.
func (r *reduction) shortRows(w *parallel.Worker, sums []int, first, _, _ int) {
	rows := r.Part(0, r.inner)
	words := parallel.Make[uint64](w, len(sums)*r.each/64+2)
	rows.Fill(w, words, first*r.each, (first+len(sums))*r.each)
	countFields(sums, words, r.each)
}

// countFields counts consecutive fields of width bits. words has one to spare.
func countFields(sums []int, words []uint64, width int) {
	done := 0
	if width <= 8 && len(sums) >= 8 {
		simd.Active().Fields(unsafe.Pointer(&sums[0]), &words[0], width, len(sums)/8)
		done = len(sums) &^ 7
	}
	if width <= 56 { // a field lies within the 8 bytes from its first
		field := uint64(1)<<width - 1
		for i, bit := done, uint(done*width); i < len(sums); i, bit = i+1, bit+uint(width) {
			sums[i] = bits.OnesCount64(*(*uint64)(unsafe.Add(unsafe.Pointer(&words[0]), bit/8)) >> (bit % 8) & field)
		}
		return
	}
	// Take differences of the running count.
	word, whole, before := uint(0), 0, 0
	for i := range sums {
		end := uint((i + 1) * width)
		for ; word < end/64; word++ {
			whole += bits.OnesCount64(words[word])
		}
		upTo := whole + bits.OnesCount64(words[word]&(1<<(end%64)-1))
		sums[i], before = upTo-before, upTo
	}
}

// wideColumns adds rows of bits into one byte per column.
func (r *reduction) wideColumns(w *parallel.Worker, sums []int, first, lo, hi int) {
	c := columnCounter{sums: sums, each: r.each, columns: len(sums) * r.each}
	c.run(w, hi-lo, func(words []uint64, from, rows int) {
		for i := range rows {
			row := r.Part(r.outer.At(lo+from+i).A, r.inner)
			row.Fill(w, words[i*len(words)/rows:], first*r.each, first*r.each+c.columns)
		}
	})
}

// narrowColumns is wideColumns for short rows. It takes as many of them for one
// as make whole words, unless there are fewer in all.
func (r *reduction) narrowColumns(w *parallel.Worker, sums []int, first, lo, hi int) {
	width := r.block * r.each
	fold := 64 >> min(bits.TrailingZeros(uint(width)), 6)
	for fold*width < 256 {
		fold *= 2
	}
	fold = min(fold, hi-lo)
	s := r.Part(r.outer.At(first/r.block).A, r.inner)
	c := columnCounter{sums: sums, each: r.each, columns: fold * width}
	c.run(w, array.Ceil(hi-lo, fold), func(words []uint64, from, rows int) {
		start, end := (lo+from*fold)*width, min(lo+(from+rows)*fold, hi)*width
		clear(words[(end-start)/64:])
		s.Fill(w, words, start, end)
	})
}

// A columnCounter counts the ones in columns of bits. Column j belongs to
// sums[j/each%len(sums)].
type columnCounter struct {
	sums          []int
	each, columns int
}

// run sets the sums from n rows, whose bits fill provides a few rows at a time.
func (c *columnCounter) run(w *parallel.Worker, n int, fill func(words []uint64, from, rows int)) {
	defer w.Release(w.Mark())
	set, rowWords := simd.Active(), array.Ceil(c.columns, 64)
	batch := min(max(blockBits/64/rowWords, 4), byteRows)
	words, counters := parallel.Make[uint64](w, batch*rowWords), parallel.Make[uint8](w, 64*rowWords)
	for start := 0; start < n; start += byteRows {
		clear(counters)
		for i, end := start, min(start+byteRows, n); i < end; i += batch {
			rows := min(batch, end-i)
			fill(words[:rows*rowWords], i, rows)
			set.CountColumns(&counters[0], &words[0], rowWords, rows)
		}
		if start == 0 && c.columns == len(c.sums) {
			set.Convert[array.Uint8][array.Int64](unsafe.Pointer(&c.sums[0]), unsafe.Pointer(&counters[0]), c.columns)
			continue
		}
		if start == 0 {
			clear(c.sums)
		}
		c.flush(counters[:c.columns])
	}
}

func (c *columnCounter) flush(counters []uint8) {
	for sums := c.sums; len(counters) > 0; counters = counters[len(sums)*c.each:] {
		if c.each == 1 {
			for i, n := range counters[:len(sums)] {
				sums[i] += int(n)
			}
			continue
		}
		for i := range sums {
			sum := 0
			for _, n := range counters[i*c.each:][:c.each] {
				sum += int(n)
			}
			sums[i] += sum
		}
	}
}
