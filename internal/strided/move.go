// Package strided copies and converts elements between any two layouts. Packing,
// gathering and writing to a strided result all come down to it.
//
// In a nest, Out is the destination and A the source. The two may not overlap.
package strided

import (
	"math/bits"
	"slices"
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
)

const (
	// shortLoop is the length below which a loop is mostly overhead.
	shortLoop = 8

	// tileSide bounds the cache lines that a transposing copy keeps open.
	tileSide = 256

	// longItem is the size from which the runtime's copy beats CopyRows.
	longItem = 2048
)

// Move copies the items of size bytes that nest visits, in whatever order is fastest.
func Move(dst, src unsafe.Pointer, size int, nest array.Nest) {
	var buf [6]array.Loop
	nest = append(array.Nest(buf[:0]), nest...).Sorted(func(l array.Loop) int { return array.Abs(l.Out) })
	if outer, l := nest.Pop(); l.Out == size && l.A == size {
		nest, size = outer, size*l.N
	}
	if len(nest) == 0 {
		Bytes(dst, src, size)
		return
	}
	nest, cols := nest.Pop()
	rows := array.Loop{N: 1}
	if len(nest) > 0 {
		i := partner(nest, cols, size)
		rows = nest[i]
		nest = slices.Delete(nest, i, i+1)
	}
	for i := range nest.Len() {
		at := nest.At(i)
		movePlane(unsafe.Add(dst, at.Out), unsafe.Add(src, at.A), size, rows, cols)
	}
}

// Bytes copies n contiguous bytes.
func Bytes(dst, src unsafe.Pointer, n int) {
	copy(unsafe.Slice((*byte)(dst), n), unsafe.Slice((*byte)(src), n))
}

// partner picks the loop that makes the best plane with the innermost one.
func partner(nest array.Nest, cols array.Loop, size int) int {
	best := len(nest) - 1
	for i, l := range nest {
		switch {
		case transposer(size, l, cols) != nil:
			return i
		case cols.N < shortLoop:
			if l.N > nest[best].N {
				best = i
			}
		case l.N >= shortLoop && array.Abs(l.A) < min(array.Abs(cols.A), array.Abs(nest[best].A)):
			best = i
		}
	}
	return best
}

// transposer returns the kernel that copies a plane by transposing it, if one does.
func transposer(size int, rows, cols array.Loop) func(dst, src unsafe.Pointer, dstRow, srcRow, rows, cols int) {
	if cols.Out != size || rows.A != size || size > 8 || size&(size-1) != 0 || cols.N < simd.TransposeMin(size) || rows.N*cols.N < 48 {
		return nil
	}
	switch set, class := simd.Active(), bits.TrailingZeros(uint(size)); {
	case rows.N >= simd.TransposeMin(size):
		return set.Transpose[class]
	case rows.N*size >= 16:
		return set.TransposeNarrow[class]
	}
	return nil
}

// broadcaster returns the kernel that repeats items of size bytes, if one does.
func broadcaster(size int) func(simd.Elementwise) {
	if size != 4 && size != 8 {
		return nil
	}
	return simd.Active().Broadcast[bits.TrailingZeros(uint(size))]
}

// movePlane copies rows of cols, where cols has the smaller step in dst.
func movePlane(dst, src unsafe.Pointer, size int, rows, cols array.Loop) {
	set := simd.Active()
	switch transpose := transposer(size, rows, cols); {
	case transpose != nil:
		for i, n := 0, 0; i < rows.N; i += n {
			if n = rows.N - i; n >= 2*tileSide {
				n = tileSide
			}
			transpose(unsafe.Add(dst, i*rows.Out), unsafe.Add(src, i*size), rows.Out, cols.A, cols.N, n)
		}
		return
	case cols.Out == size && cols.A == 0 && cols.N > 2 && broadcaster(size) != nil:
		broadcaster(size)(simd.Elementwise{A: src, C: dst, M: rows.N, N: cols.N, ARow: rows.A, CRow: rows.Out})
		return
	case cols.Out == size && cols.A == 0 && size <= 2 && cols.N >= 8 && cols.N*size <= maxWordFill:
		broadcastWords(dst, src, size, rows, cols.N*size)
		return
	case cols.Out == size && cols.A == 0 && cols.N >= 64:
		for i := range rows.N {
			Repeat(unsafe.Add(dst, i*rows.Out), unsafe.Add(src, i*rows.A), size, cols.N)
		}
		return
	case cols.Out == size && cols.N >= 32 && Picks(size, cols.A):
		pickPlane(dst, src, size, rows, cols)
		return
	case cols.Out == size && cols.N >= 48 && set.Shuffle != nil:
		done := shufflePlane(dst, src, size, rows, cols)
		if done == cols.N {
			return
		}
		dst, src, cols.N = unsafe.Add(dst, done*size), unsafe.Add(src, done*cols.A), cols.N-done
	}
	tile := cols.N
	if cols.N < shortLoop && rows.N > cols.N {
		rows, cols, tile = cols, rows, tileSide
	} else if array.Abs(rows.A) < array.Abs(cols.A) && rows.N > 1 {
		tile = tileSide / 8
	}
	for j := 0; j < cols.N; j += tile {
		part := array.Over(min(tile, cols.N-j), cols.Out, cols.A)
		moveItems(unsafe.Add(dst, j*cols.Out), unsafe.Add(src, j*cols.A), size, rows, part)
	}
}

// maxWordFill is the longest row, in bytes, that is filled a word at a time. It is an estimate
// of where the copies in Repeat get long enough to win.
const maxWordFill = 512

// broadcastWords fills rows of at least 8 bytes with their one item, of 1 or 2 bytes.
func broadcastWords(dst, src unsafe.Pointer, size int, rows array.Loop, bytes int) {
	for i := range rows.N {
		row, item := unsafe.Add(dst, i*rows.Out), unsafe.Add(src, i*rows.A)
		word := uint64(*(*uint8)(item)) * 0x0101_0101_0101_0101
		if size == 2 {
			word = uint64(*(*uint16)(item)) * 0x0001_0001_0001_0001
		}
		for j := 0; j < bytes-8; j += 8 {
			*(*uint64)(unsafe.Add(row, j)) = word
		}
		*(*uint64)(unsafe.Add(row, bytes-8)) = word
	}
}

// Repeat writes n copies of one item. Without a kernel, it doubles them up to a size that stays cached.
func Repeat(dst, src unsafe.Pointer, size, n int) {
	if broadcast := broadcaster(size); broadcast != nil && n > 0 {
		broadcast(simd.Elementwise{A: src, C: dst, M: 1, N: n})
		return
	}
	all, item := unsafe.Slice((*byte)(dst), n*size), unsafe.Slice((*byte)(src), size)
	if !slices.ContainsFunc(item, func(b byte) bool { return b != 0 }) {
		clear(all)
		return
	}
	pattern := all[:copy(all, item)]
	for done := size; done < len(all); {
		if done += copy(all[done:], pattern); done < longItem {
			pattern = all[:done]
		}
	}
}

// Picks reports whether items of size bytes that are step apart are gathered a vector at a time.
func Picks(size, step int) bool {
	return (size == 4 || size == 8) && step%size == 0 && step != 0 && simd.Active().Pick[2] != nil &&
		array.Abs(step) <= min(simd.MaxPick, 2*simd.Active().F32.Lanes/size)*size
}

// pickPlane gathers items that lie a few apart, and at least two vectors of them
// to a row. The loads take in the gap after each item, but for the last vector the
// gap before, so that they stay between the ends of the row.
func pickPlane(dst, src unsafe.Pointer, size int, rows, cols array.Loop) {
	set, step := simd.Active(), cols.A/size
	lanes, vectors, pick := set.F32.Lanes*4/size, array.Abs(step), set.Pick[bits.TrailingZeros(uint(size))]
	first, lastFirst, last := 0, vectors-1, cols.N-lanes
	if step < 0 {
		first, lastFirst = vectors*lanes-1, vectors*(lanes-1)
	}
	for i := range rows.N {
		d, s := unsafe.Add(dst, i*rows.Out), unsafe.Add(src, i*rows.A)
		pick(d, unsafe.Add(s, -first*size), lanes*cols.A, (cols.N-1)/lanes, vectors, first, step)
		pick(unsafe.Add(d, last*size), unsafe.Add(s, last*cols.A-lastFirst*size), 0, 1, vectors, lastFirst, step)
	}
}

// shufflePlane gathers items that lie close together, several to a 16-byte
// load. It stays between the ends of each row, so it leaves some columns; it
// returns how many it did.
func shufflePlane(dst, src unsafe.Pointer, size int, rows, cols array.Loop) int {
	const width = 16
	step := array.Abs(cols.A)
	if step < size || step+size > width {
		return 0
	}
	each := (width-size)/step + 1
	n := (cols.N-array.Ceil(width, size))/each + 1
	start := 0
	if cols.A < 0 {
		start = width - size
	}
	var order [2]uint64
	for i := range each * size {
		order[i/8] |= uint64(start+i/size*cols.A+i%size) << (i % 8 * 8)
	}
	for i := range rows.N {
		simd.Active().Shuffle(unsafe.Add(dst, i*rows.Out), unsafe.Add(src, i*rows.A-start),
			each*size, each*cols.A, n, order[0], order[1])
	}
	return n * each
}

func moveItems(dst, src unsafe.Pointer, size int, rows, cols array.Loop) {
	copyRows := simd.Active().CopyRows
	for i := range rows.N {
		d, s := unsafe.Add(dst, i*rows.Out), unsafe.Add(src, i*rows.A)
		if size < longItem {
			copyRows(d, s, cols.Out, cols.A, cols.N, size)
			continue
		}
		for j := range cols.N {
			Bytes(unsafe.Add(d, j*cols.Out), unsafe.Add(s, j*cols.A), size)
		}
	}
}
