package simd

import "unsafe"

// copyRows copies rows >= 1 rows of bytes >= 1 bytes.
func copyRows(dst, src unsafe.Pointer, dstRow, srcRow, rows, bytes int) {
	for i := range rows {
		copyItem(unsafe.Add(dst, i*dstRow), unsafe.Add(src, i*srcRow), bytes)
	}
}

// take copies the items that x names from Full to Packed.
func take(x Indexed) { x.copy(false) }

// put copies them from Packed to Full.
func put(x Indexed) { x.copy(true) }

func (x *Indexed) copy(put bool) {
	for r := range x.Rows {
		for i, index := range unsafe.Slice(x.Index, x.N) {
			dst := unsafe.Add(x.Packed, r*x.PackedRow+i*x.PackedStep)
			src := unsafe.Add(x.Full, x.FullStart+r*x.FullRow+index*x.FullStep)
			if put {
				dst, src = src, dst
			}
			copyItem(dst, src, x.Size)
		}
	}
}

func copyItem(dst, src unsafe.Pointer, size int) {
	switch size {
	case 1:
		*(*uint8)(dst) = *(*uint8)(src)
	case 4:
		*(*uint32)(dst) = *(*uint32)(src)
	case 8:
		*(*uint64)(dst) = *(*uint64)(src)
	default:
		copy(unsafe.Slice((*byte)(dst), size), unsafe.Slice((*byte)(src), size))
	}
}
