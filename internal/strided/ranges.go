package strided

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// BytesPerNanosecond is about what one thread moves through the caches. It
// turns sizes into the costs by which work is split.
const BytesPerNanosecond = 32

// Read gathers iterations [lo, hi) of nest from src into contiguous memory.
func Read(dst, src unsafe.Pointer, size int, nest array.Nest, lo, hi int) {
	var buf [6]array.Loop
	for i := lo; i < hi; {
		at, box := nest.Box(buf[:0], i, hi)
		n := 1
		for j := len(box) - 1; j >= 0; j-- {
			box[j].Offsets = array.Offsets{Out: n * size, A: box[j].A}
			n *= box[j].N
		}
		Move(unsafe.Add(dst, (i-lo)*size), unsafe.Add(src, at.A), size, box)
		i += n
	}
}

// Write scatters contiguous items to iterations [lo, hi) of nest in dst.
func Write(dst, src unsafe.Pointer, size int, nest array.Nest, lo, hi int) {
	var buf [6]array.Loop
	for i := lo; i < hi; {
		at, box := nest.Box(buf[:0], i, hi)
		n := 1
		for j := len(box) - 1; j >= 0; j-- {
			box[j].Offsets = array.Offsets{Out: box[j].Out, A: n * size}
			n *= box[j].N
		}
		Move(unsafe.Add(dst, at.Out), unsafe.Add(src, (i-lo)*size), size, box)
		i += n
	}
}

// MoveRange is Move for iterations [lo, hi).
func MoveRange(dst, src unsafe.Pointer, size int, nest array.Nest, lo, hi int) {
	var buf [6]array.Loop
	for lo < hi {
		at, box := nest.Box(buf[:0], lo, hi)
		Move(unsafe.Add(dst, at.Out), unsafe.Add(src, at.A), size, box)
		lo += box.Len()
	}
}

// A transfer is the arguments of MoveRange that threads share.
type transfer struct {
	dst, src unsafe.Pointer
	size     int
	nest     array.Nest
}

func (t *transfer) move(_ *parallel.Worker, lo, hi int) {
	MoveRange(t.dst, t.src, t.size, t.nest, lo, hi)
}

// spread copies to dst from src, whose strides are all 0 if they are nil.
func spread(ctx *parallel.Context, dst *array.View, src unsafe.Pointer, strides []int) error {
	if dst.Type.Size == 0 {
		return nil
	}
	nest := ctx.Arena.Nest(len(dst.Shape))
	for i, n := range dst.Shape {
		l := array.Over(n, dst.Strides[i], 0)
		if strides != nil {
			l.A = strides[i]
		}
		nest = nest.Push(l)
	}
	t := array.New[transfer](ctx.Arena)
	*t = transfer{dst.Data, src, dst.Type.Size, nest.Sorted(func(l array.Loop) int { return array.Abs(l.Out) })}
	n := t.nest.Len()
	return parallel.SplitWith(ctx, n, 1, n*t.size/BytesPerNanosecond, t, (*transfer).move)
}

// Copy copies src to dst, which has the same shape and type, on all threads.
func Copy(ctx *parallel.Context, dst, src *array.View) error {
	return spread(ctx, dst, src.Data, src.Strides)
}

// Fill sets every element of dst to the item at value, which may be array.Zero.
func Fill(ctx *parallel.Context, dst *array.View, value unsafe.Pointer) error {
	if value == array.Zero && dst.Type.DType == array.Opaque { // its items may be longer than any number
		dst = &array.View{Data: dst.Data, Type: array.Uint8.Type(),
			Shape: ctx.Arena.Concat(dst.Shape, []int{dst.Type.Size}), Strides: ctx.Arena.Concat(dst.Strides, []int{1})}
	}
	return spread(ctx, dst, value, nil)
}

// Clear sets every element of dst to zero.
func Clear(ctx *parallel.Context, dst *array.View) error { return Fill(ctx, dst, array.Zero) }
