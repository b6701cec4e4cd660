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

// Copy copies src to dst, which has the same shape and type, on all threads.
func Copy(ctx *parallel.Context, dst, src *array.View) error {
	var nest array.Nest
	for i, n := range dst.Shape {
		nest = nest.Push(array.Over(n, dst.Strides[i], src.Strides[i]))
	}
	nest = nest.Sorted(func(l array.Loop) int { return array.Abs(l.Out) })
	to, from, size, n := dst.Data, src.Data, dst.Type.Size, nest.Len()
	if size == 0 {
		return nil
	}
	return ctx.Split(n, 1, n*size/BytesPerNanosecond, func(_ *parallel.Worker, lo, hi int) {
		MoveRange(to, from, size, nest, lo, hi)
	})
}

// Fill sets every element of dst to the item at value.
func Fill(ctx *parallel.Context, dst *array.View, value unsafe.Pointer) error {
	return Copy(ctx, dst, &array.View{Data: value, Strides: make([]int, len(dst.Shape))})
}

// Clear sets every element of a numeric dst to zero.
func Clear(ctx *parallel.Context, dst *array.View) error {
	return Fill(ctx, dst, unsafe.Pointer(new(complex128)))
}
