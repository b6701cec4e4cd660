package mask

import (
	"math/bits"
	"unsafe"

	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// minBlock is the fewest items that pay for finding the positions of a block.
	minBlock = 256

	// A handful of items, in as many words, is moved before tasks could be arranged.
	handful = 48

	// sliceBytes of each array stay in L1 while the positions take their turns.
	sliceBytes = 16 << 10
)

// hasFewItems reports whether blocks would be tiny and many: the mask has few true elements,
// and the rows are short and do not merge, as when they are reversed.
func (r *route) hasFewItems() bool {
	outer, row := r.others.Pop()
	return outer.Len() >= minBlock && r.n*row.N < minBlock && (row.N >= minTile || r.n < minTile)
}

// fewItems copies the whole slice at each true position, a part of it at a time.
func (r *route) fewItems(ctx *parallel.Context) error {
	_, row := r.others.Pop()
	r.taskRows = array.RoundUp(max(sliceBytes/r.size/r.n, minBlock), row.N)
	if r.scatter {
		r.others = reversed(r.others)
	}
	rows := r.others.Len()
	return parallel.SplitWith(ctx, rows, r.taskRows, rows*r.n*(1+r.size/strided.BytesPerNanosecond), r, (*route).moveSlices)
}

func (r *route) moveSlices(w *parallel.Worker, lo, hi int) {
	offsets := parallel.Make[int](w, r.n)
	for rank := range offsets {
		offsets[rank] = r.masked.At(r.bitmap.Select(rank)).A
	}
	for ; lo < hi; lo += r.taskRows {
		for rank, offset := range offsets {
			dst, src := unsafe.Add(r.packed, rank*r.step), unsafe.Add(r.full, offset)
			if r.scatter {
				dst, src = src, dst
			}
			strided.MoveRange(dst, src, r.size, r.others, lo, min(lo+r.taskRows, hi))
		}
	}
}

// oneByOne moves the items of a mask that has one row.
func (r *route) oneByOne() {
	rank := 0
	for i, word := range r.bitmap.Words {
		for ; word != 0 && rank < r.n; word, rank = word&(word-1), rank+1 {
			dst, src := unsafe.Add(r.packed, rank*r.step), unsafe.Add(r.full, (64*i+bits.TrailingZeros64(word))*r.position.A)
			if r.scatter {
				dst, src = src, dst
			}
			switch r.size {
			case 4:
				*(*uint32)(dst) = *(*uint32)(src)
			case 8:
				*(*uint64)(dst) = *(*uint64)(src)
			default:
				strided.Bytes(dst, src, r.size)
			}
		}
	}
}
