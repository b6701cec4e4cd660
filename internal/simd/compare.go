package simd

import (
	"math/bits"
	"unsafe"
)

// Comparisons is the kernels that conditions run on. Each makes words >= 1 whole words,
// stores them, and returns their number of ones. A scalar argument repeats in all 8 bytes.
type Comparisons struct {
	Between [NumLanes]func(dst *uint64, src unsafe.Pointer, words int, low, high uint64) int

	Less, AtMost, Equal [NumLanes]Comparer
}

// A Comparer compares two runs of elements. flip is 0 for floats and signed integers, and the
// sign bit for unsigned ones.
type Comparer func(dst *uint64, a, b unsafe.Pointer, words int, flip uint64) int

// The lanes that Comparisons is indexed by. Those of integers are the logarithm of their size.
const (
	Float32Lane = 4 + iota
	Float64Lane
	NumLanes
)

func portableComparisons(s *Set) {
	c := &s.Comparisons
	c.Between = [...]func(*uint64, unsafe.Pointer, int, uint64, uint64) int{
		betweenIntegers[uint8], betweenIntegers[uint16], betweenIntegers[uint32], betweenIntegers[uint64],
		betweenFloats[float32], betweenFloats[float64]}
	comparers[int8](c, 0)
	comparers[int16](c, 1)
	comparers[int32](c, 2)
	comparers[int64](c, 3)
	comparers[float32](c, Float32Lane)
	comparers[float64](c, Float64Lane)
}

func bit(truth bool) uint64 {
	if truth {
		return 1
	}
	return 0
}

// makeWords stores word(i) for each word, and counts the ones.
func makeWords(dst *uint64, words int, word func(i int) uint64) (count int) {
	all := unsafe.Slice(dst, words)
	for i := range all {
		all[i] = word(i)
		count += bits.OnesCount64(all[i])
	}
	return count
}

// betweenIntegers finds the elements that are met on counting up from low to high, both
// included. The count wraps around, so it serves signed integers too.
func betweenIntegers[T unsigned](dst *uint64, src unsafe.Pointer, words int, low, high uint64) int {
	first, width := T(low), T(high)-T(low)
	return makeWords(dst, words, func(i int) (w uint64) {
		for _, x := range span[T](src, 64*i*sizeOf[T](), 64) {
			w = w>>1 | bit(x-first <= width)<<63
		}
		return w
	})
}

// betweenFloats finds the elements with low <= x <= high.
func betweenFloats[T float32 | float64](dst *uint64, src unsafe.Pointer, words int, low, high uint64) int {
	first, last := *(*T)(unsafe.Pointer(&low)), *(*T)(unsafe.Pointer(&high))
	return makeWords(dst, words, func(i int) (w uint64) {
		for _, x := range span[T](src, 64*i*sizeOf[T](), 64) {
			w = w>>1 | bit(first <= x)&bit(x <= last)<<63
		}
		return w
	})
}

func comparers[T number](c *Comparisons, lane int) {
	comparer := func(less, equal uint64) Comparer {
		return func(dst *uint64, a, b unsafe.Pointer, words int, flip uint64) int {
			var shift T // adding the sign bit flips it
			if lane < Float32Lane {
				shift = T(flip)
			}
			return makeWords(dst, words, func(i int) (w uint64) {
				ys := span[T](b, 64*i*sizeOf[T](), 64)
				for j, x := range span[T](a, 64*i*sizeOf[T](), 64) {
					w = w>>1 | (bit(x+shift < ys[j]+shift)&less|bit(x == ys[j])&equal)<<63
				}
				return w
			})
		}
	}
	c.Less[lane], c.AtMost[lane], c.Equal[lane] = comparer(1, 0), comparer(1, 1), comparer(0, 1)
}
