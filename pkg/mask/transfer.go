package mask

import (
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// wideRow is the size in bytes from which rows are shared out one by one,
	// and piece the size of the parts into which a longer row is cut.
	wideRow = 4 << 10
	piece   = 256 << 10
)

// A route leads between the packed array, which is Out in all its offsets, and
// the full one, which is A.
type route struct {
	bitmap       bitmap.Record
	packed, full unsafe.Pointer
	scatter      bool

	n            int // how many of the true positions take part
	step         int // of the packed axis
	outer, inner array.Nest
	masked       array.Nest
	position     array.Loop // the innermost of masked
	size         int        // of an item, which takes in the contiguous end of inner

	taskWords, taskRows int // see items
	others              array.Nest
}

// transfer copies the first n selected rows from full to packed, or back.
func (r *route) transfer(ctx *parallel.Context, packed, full *array.View, axis int) error {
	if r.n == 0 {
		return nil
	}
	r.packed, r.full, r.step, r.size = packed.Data, full.Data, packed.Strides[axis], full.Type.Size
	k := len(full.Shape) - len(packed.Shape) + 1
	r.outer = ctx.Arena.Nest(len(packed.Shape) - 1) // with room for inner
	r.masked, r.inner = ctx.Arena.Nest(k), ctx.Arena.Nest(len(packed.Shape)-1-axis)
	for i, length := range full.Shape {
		switch {
		case i < axis:
			r.outer = r.outer.Push(array.Over(length, packed.Strides[i], full.Strides[i]))
		case i < axis+k:
			r.masked = r.masked.Push(array.Over(length, 0, full.Strides[i]))
		default:
			r.inner = r.inner.Push(array.Over(length, packed.Strides[i-k+1], full.Strides[i]))
		}
	}
	_, r.position = r.masked.Pop()
	_, item := r.inner.Pop()
	if r.inner.Len()*r.size >= wideRow && (array.Abs(item.A) <= array.Abs(r.position.A) || r.position.A == 0) {
		return r.wideRows(ctx)
	}
	if item.Out == r.size && item.A == r.size {
		r.inner, r.size = r.inner[:len(r.inner)-1], r.size*item.N
	}
	if len(r.outer)+len(r.inner) == 0 && len(r.masked) <= 1 && r.n <= handful && len(r.bitmap.Words) <= handful {
		r.oneByOne()
		return nil
	}
	return r.items(ctx)
}

// wideRows shares out pieces of rows by rank, which balances any mask.
func (r *route) wideRows(ctx *parallel.Context) error {
	if r.scatter {
		r.inner = reversed(r.inner)
	}
	_, pieces := r.pieces()
	rows := r.outer.Len() * r.n
	return parallel.SplitWith(ctx, rows*pieces, 1, rows*r.inner.Len()*r.size/strided.BytesPerNanosecond, r, (*route).movePieces)
}

// pieces returns the items in a piece of a wide row, and the pieces in the row.
func (r *route) pieces() (each, count int) {
	length := r.inner.Len()
	each = min(max(piece/r.size, 1), length)
	return each, array.Ceil(length, each)
}

func (r *route) movePieces(_ *parallel.Worker, lo, hi int) {
	each, pieces := r.pieces()
	var position int
	for i := lo; i < hi; i++ {
		rank, part := i/pieces%r.n, i%pieces
		if i == lo || rank == 0 {
			position = r.bitmap.Select(rank)
		} else if part == 0 {
			position = r.bitmap.Next(position)
		}
		at := r.outer.At(i / pieces / r.n)
		dst, src := unsafe.Add(r.packed, at.Out+rank*r.step), unsafe.Add(r.full, at.A+r.masked.At(position).A)
		if r.scatter {
			dst, src = src, dst
		}
		strided.MoveRange(dst, src, r.size, r.inner, part*each, min(part*each+each, r.inner.Len()))
	}
}
