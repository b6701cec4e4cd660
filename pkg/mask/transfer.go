package mask

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/bitmap"
	"gokern/pkg/internal/strided"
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
	bitmap       bitmap.Bitmap
	packed, full unsafe.Pointer
	scatter      bool

	n            int // how many of the true positions take part
	step         int // of the packed axis
	outer, inner array.Nest
	masked       array.Nest
	position     array.Loop       // the innermost of masked
	loops        [3][2]array.Loop // room for the nests of most arrays
	size         int              // of an item, which takes in the contiguous end of inner
}

// transfer copies the first n selected rows from full to packed, or back.
func transfer(ctx *parallel.Context, b bitmap.Bitmap, packed, full *array.View, axis, n int, scatter bool) error {
	if n == 0 {
		return nil
	}
	r := &route{bitmap: b, packed: packed.Data, full: full.Data, scatter: scatter,
		n: n, step: packed.Strides[axis], size: full.Type.Size}
	r.outer, r.masked, r.inner = r.loops[0][:0], r.loops[1][:0], r.loops[2][:0]
	k := len(full.Shape) - len(packed.Shape) + 1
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
	return r.items(ctx)
}

// wideRows shares out pieces of rows by rank, which balances any mask.
func (r *route) wideRows(ctx *parallel.Context) error {
	row := r.inner
	if r.scatter {
		row = reversed(row)
	}
	length := row.Len()
	each := min(max(piece/r.size, 1), length)
	pieces, rows := array.Ceil(length, each), r.outer.Len()*r.n
	return ctx.Split(rows*pieces, 1, rows*length*r.size/strided.BytesPerNanosecond, func(_ *parallel.Worker, lo, hi int) {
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
			strided.MoveRange(dst, src, r.size, row, part*each, min(part*each+each, length))
		}
	})
}
