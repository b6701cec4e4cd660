// Package bitmap reduces any array to one bit per element: whether it is not zero. It does
// the same for a condition: whether it holds.
package bitmap

import (
	"math/bits"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// longRow is the length from which contiguous rows are read where they lie.
	// Each costs two extra words of work, so shorter ones are gathered first.
	longRow = 256

	// gatherBytes of gathered elements stay in the first cache.
	gatherBytes = 16 << 10
)

// A Test tells zero from the rest by the bits alone. That takes one kernel per
// size, and holds for subnormals in any floating-point mode.
type Test struct {
	Size int
	mask uint64 // all bits but the signs of floats
}

// TestOf returns the test for a numeric type.
func TestOf(t array.Type) Test {
	var signs uint64
	if t.DType.Kind() >= array.Float {
		width := 8 * t.DType.Part().Size()
		sign := width - 1
		if t.Swapped {
			sign = 7
		}
		for ; sign < 64; sign += width {
			signs |= 1 << sign
		}
	}
	return Test{t.Size, ^signs}
}

// Row counts the true ones among n contiguous elements. Unless dst is nil, it
// also writes their bits to dst from bit start on, and clears the rest of the
// last word.
func (t Test) Row(dst []uint64, start int, src unsafe.Pointer, n int) (count int) {
	kernel := simd.Active().Bits[bits.TrailingZeros(uint(t.Size))]
	// part returns the bits of fewer than 64 elements, if it can from a whole word.
	part := func(from, length int) (w uint64) {
		if n < 64 {
			w = simd.Word(unsafe.Add(src, from*t.Size), length, t.Size, t.mask)
		} else {
			first := min(from, n-64)
			_, w = kernel(nil, unsafe.Add(src, first*t.Size), 1, t.mask)
			w = w >> (from - first) & (1<<length - 1)
		}
		count += bits.OnesCount64(w)
		return w
	}
	done := 0
	if dst != nil && start%64 != 0 {
		done = min(64-start%64, n)
		dst[start/64] |= part(0, done) << (start % 64)
	}
	if words := (n - done) / 64; words > 0 {
		var first *uint64
		if dst != nil {
			first = &dst[(start+done)/64:][:words][0]
		}
		ones, _ := kernel(first, unsafe.Add(src, done*t.Size), words, t.mask)
		count += ones
		done += 64 * words
	}
	if done < n {
		if w := part(done, n-done); dst != nil {
			dst[(start+done)/64] = w
		}
	}
	return count
}

// A Source is a sequence of elements: those that Nest visits, as input A.
type Source struct {
	Test
	Data unsafe.Pointer
	Nest array.Nest

	// If Program is set, the elements are its truths, and Nest counts positions from Start.
	Program *Program
	Start   int
}

// Part returns the elements that nest visits, from an offset into s.
func (s *Source) Part(offset int, nest array.Nest) Source {
	if s.Program != nil {
		return Source{Nest: nest, Program: s.Program, Start: s.Start + offset}
	}
	return Source{Test: s.Test, Data: unsafe.Add(s.Data, offset), Nest: nest}
}

// Fill counts the true ones among elements [lo, hi). Unless dst is nil, it also
// writes their bits to the start of dst, and clears the rest of the last word.
func (s *Source) Fill(w *parallel.Worker, dst []uint64, lo, hi int) (count int) {
	if s.Program != nil {
		return s.evaluate(w, dst, lo, hi)
	}
	if s.inPlace() {
		for i := lo; i < hi; {
			at, run := s.Nest.Run(i, hi)
			count += s.Row(dst, i-lo, unsafe.Add(s.Data, at.A), run.N)
			i += run.N
		}
		return count
	}
	mark, block := w.Mark(), gatherBytes/s.Size
	buf := w.Alloc(gatherBytes)
	for i := lo; i < hi; i += block {
		n := min(block, hi-i)
		strided.Read(buf, s.Data, s.Size, s.Nest, i, i+n)
		count += s.Row(dst, i-lo, buf, n)
	}
	w.Release(mark)
	return count
}

func (s *Source) inPlace() bool {
	outer, row := s.Nest.Pop()
	return row.N == 1 || row.A == s.Size && (len(outer) == 0 || row.N >= longRow)
}

// Cost estimates the nanoseconds that Fill takes for n elements.
func (s *Source) Cost(n int) int {
	if s.Program != nil {
		return n / 64 * s.Program.cost
	}
	if s.inPlace() {
		return n * s.Size / (2 * strided.BytesPerNanosecond)
	}
	return n/4 + n*s.Size/strided.BytesPerNanosecond
}

// Cost estimates Source.Cost for v before its loops are known.
func Cost(v *array.View) int { return v.Len() / 8 * (1 + v.Type.Size/8) }

// WordAt returns the 64 bits from any bit on. Those beyond the end of words are unspecified.
func WordAt(words []uint64, bit int) uint64 {
	i, shift := uint(bit)/64, uint(bit)%64
	return words[i]>>shift | words[min(i+1, uint(len(words)-1))]<<1<<(63-shift)
}

// Mask returns the bits that count in 8 bytes of elements.
func (t Test) Mask() uint64 { return t.mask }
