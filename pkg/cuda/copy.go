//go:build cgo

package cuda

import (
	"slices"
	"strconv"
	"unsafe"

	"gokern/pkg/array"
)

type copyArgs struct {
	out, a uintptr
	units  nest
}

type fillArgs struct {
	out, first uintptr
	value      [16]byte
	units      nest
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
	launch(q, "copy_"+strconv.Itoa(unit), array.Ceil(loops.Len(), inFlight*threads),
		&copyArgs{address(out), address(a), q.nest(loops)})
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
	loops = loops.Sorted(byOut)
	size := out.Type.Size
	var pattern [16]byte
	for i := 0; value != nil && i < len(pattern); i += size {
		copy(pattern[i:], unsafe.Slice((*byte)(value), size))
	}
	put := func(at uintptr, loops array.Nest, unit int, value []byte) {
		args := fillArgs{out: at, first: first, units: q.nest(loops)}
		copy(args.value[:], value)
		launch(q, "fill_"+strconv.Itoa(unit), array.Ceil(loops.Len(), inFlight*threads), &args)
	}

	outer, row := loops.Pop()
	offsets := int(address(out)) | strides(outer) | 16
	unit := offsets & -offsets
	switch {
	case unit > size && row.Offsets == array.Offsets{Out: size}: // wider units, and then what is left of each row
		whole := row.N * size / unit
		put(address(out), slices.Clone(outer).Push(array.Over(whole, unit, 0)), unit, pattern[:])
		put(address(out)+uintptr(whole*unit), outer.Push(array.Over(row.N%(unit/size), size, 0)), size, pattern[:])
	case (offsets|row.Out)%size != 0: // 16 bytes that are aligned to 8
		put(address(out), loops, 8, pattern[:8])
		put(address(out)+8, loops, 8, pattern[8:])
	default:
		put(address(out), loops, size, pattern[:])
	}
}
