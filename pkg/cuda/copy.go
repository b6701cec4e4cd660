//go:build cgo

package cuda

import (
	"unsafe"

	"gokern/pkg/array"
)

type copyArgs struct {
	out, a uintptr
	unit   int
	units  nest
}

type fillArgs struct {
	out, first uintptr
	size       int
	value      [16]byte
	elements   nest
}

func byOut(l array.Loop) int { return array.Abs(l.Out) }

// inUnits turns loops over items into loops over the widest units, up to 16
// bytes, that suit them and the offsets, which are ORed together.
func inUnits(loops array.Nest, size, offsets int) (array.Nest, int) {
	outer, bytes := loops.Push(array.Over(size, 1, 1)).Pop()
	if bytes.Out != 1 || bytes.A != 1 { // single bytes, and apart
		return loops, 1
	}
	offsets |= bytes.N | 16 | strides(outer)
	unit := offsets & -offsets
	return outer.Push(array.Over(bytes.N/unit, unit, unit)), unit
}

// strides returns the OR of the steps of loops, whose lowest bit is their alignment.
func strides(loops array.Nest) (all int) {
	for _, l := range loops {
		all |= l.Out | l.A
	}
	return all
}

func (q *queue) copy(out, a *array.View) {
	loops := along(out, 0, a, 0, len(a.Shape)).Sorted(byOut)
	loops, unit := inUnits(loops, a.Type.Size, int(address(out)|address(a)))
	launch(q, "copy", array.Ceil(loops.Len(), threads), &copyArgs{address(out), address(a), unit, q.nest(loops)})
}

// fill sets out to the host's element at value, or to zero if that is nil.
func (q *queue) fill(out *array.View, value unsafe.Pointer) { q.fillFrom(out, value, -1, 0) }

// fillFrom is fill for the indices along an axis from the one at the device address first on.
func (q *queue) fillFrom(out *array.View, value unsafe.Pointer, axis int, first uintptr) {
	var loops array.Nest
	for i, n := range out.Shape {
		l := array.Over(n, out.Strides[i], 0)
		if i == axis {
			l.B = 1
		}
		loops = loops.Push(l)
	}
	args := fillArgs{out: address(out), first: first, size: out.Type.Size, elements: q.nest(loops.Sorted(byOut))}
	if value != nil {
		copy(args.value[:], unsafe.Slice((*byte)(value), args.size))
	}
	launch(q, "fill", array.Ceil(out.Len(), threads), &args)
}
