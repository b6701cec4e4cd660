package strided

import (
	"unsafe"

	"gokern/pkg/array"
)

// An Indexed copy pairs item i of a packed array with item Index[i] of a full
// one, in each of several rows. In its offsets Out is always the packed array
// and A the full one, whichever way the copy goes.
type Indexed struct {
	Index   []int
	Step    array.Offsets // from one item to the next
	Rows    array.Loop
	Size    int
	Scatter bool // from packed to full
}

// Copy makes the copy.
func (x *Indexed) Copy(packed, full unsafe.Pointer) {
	switch size := x.Size; {
	case size < 2:
		indexedAs[uint8](x, packed, full)
	case size < 4:
		indexedAs[uint16](x, packed, full)
	case size < 8:
		indexedAs[uint32](x, packed, full)
	case size < 16:
		indexedAs[uint64](x, packed, full)
	case size <= 32:
		indexedAs[[16]byte](x, packed, full)
	default:
		for r := range x.Rows.N {
			for i, index := range x.Index {
				x.CopyBytes(unsafe.Add(packed, r*x.Rows.Out+i*x.Step.Out), unsafe.Add(full, r*x.Rows.A+index*x.Step.A), size)
			}
		}
	}
}

// CopyBytes copies n contiguous bytes in the direction of x.
func (x *Indexed) CopyBytes(packed, full unsafe.Pointer, n int) {
	if x.Scatter {
		packed, full = full, packed
	}
	Bytes(packed, full, n)
}

// indexedAs copies an item as one T, or as two that overlap.
func indexedAs[T any](x *Indexed, packed, full unsafe.Pointer) {
	var t T
	second, index, packedStep, fullStep := x.Size-int(unsafe.Sizeof(t)), x.Index, x.Step.Out, x.Step.A
	for r := range x.Rows.N {
		p, f, o := unsafe.Add(packed, r*x.Rows.Out), unsafe.Add(full, r*x.Rows.A), 0
		switch {
		case second == 0 && !x.Scatter:
			for _, i := range index {
				set[T](p, o, f, i*fullStep)
				o += packedStep
			}
		case second == 0:
			for _, i := range index {
				set[T](f, i*fullStep, p, o)
				o += packedStep
			}
		case !x.Scatter:
			for _, i := range index {
				set[T](p, o, f, i*fullStep)
				set[T](p, o+second, f, i*fullStep+second)
				o += packedStep
			}
		default:
			for _, i := range index {
				set[T](f, i*fullStep, p, o)
				set[T](f, i*fullStep+second, p, o+second)
				o += packedStep
			}
		}
	}
}
