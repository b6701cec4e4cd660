package simd

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// A word holds the truth of 64 consecutive elements, the first in its low bit.

func portableSelection(s *Set) {
	s.Bits[0], s.Bits[1], s.Bits[2], s.Bits[3] = bitsOf[uint8], bitsOf[uint16], bitsOf[uint32], bitsOf[uint64]
	s.Bits[4] = bitsOf[[2]uint64]
	s.Compress[0], s.Compress[1] = compress[uint8], compress[uint16]
	s.Compress[2], s.Compress[3] = compress[uint32], compress[uint64]
	s.Take, s.Put, s.CopyRows = take, put, copyRows
	s.Ones, s.CountColumns, s.Fields, s.Indices, s.DivMod = ones, countColumns, fields, indices, divMod
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// Word returns the word of n <= 64 elements of size bytes. An element is true if
// it shares a bit with mask, which repeats every 8 bytes.
func Word(src unsafe.Pointer, n, size int, mask uint64) uint64 {
	switch size {
	case 1:
		return byteWord(span[uint8](src, 0, n), mask)
	case 2:
		return word(span[uint16](src, 0, n), mask)
	case 4:
		return word(span[uint32](src, 0, n), mask)
	case 8:
		return word(span[uint64](src, 0, n), mask)
	}
	var either [64]uint64
	for i, x := range span[[2]uint64](src, 0, n) {
		either[i] = x[0] | x[1]
	}
	return word(either[:n], mask)
}

// byteWord tests eight bytes at a time. The multiplication gathers their top bits.
func byteWord(src []uint8, mask uint64) uint64 {
	const low, gather = 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	whole := len(src) &^ 7
	w := word(src[whole:], mask)
	for i := whole - 8; i >= 0; i -= 8 {
		x := binary.LittleEndian.Uint64(src[i:]) & mask
		w = w<<8 | ((x&low+low|x)&^low)*gather>>56
	}
	return w
}

func word[T unsigned](src []T, mask uint64) (w uint64) {
	for i := len(src) - 1; i >= 0; i-- {
		_, borrow := bits.Sub64(0, uint64(src[i])&mask, 0)
		w = 2*w + borrow
	}
	return w
}

// bitsOf makes words >= 1 whole words as Word does, and stores them unless dst
// is nil. It returns their number of ones, and the last of them.
func bitsOf[T any](dst *uint64, src unsafe.Pointer, words int, mask uint64) (count int, last uint64) {
	for i := range words {
		last = Word(unsafe.Add(src, 64*i*sizeOf[T]()), 64, sizeOf[T](), mask)
		count += bits.OnesCount64(last)
		if dst != nil {
			*at[uint64](unsafe.Pointer(dst), 8*i) = last
		}
	}
	return count, last
}

// ones counts the ones in words >= 0 words.
func ones(src *uint64, words int) (count int) {
	for _, w := range unsafe.Slice(src, words) {
		count += bits.OnesCount64(w)
	}
	return count
}

// countColumns adds rows >= 1 rows, of words >= 1 words each, to one counter per
// column. No counter may pass 255.
func countColumns(counters *uint8, src *uint64, words, rows int) {
	eights := span[uint64](unsafe.Pointer(counters), 0, 8*words)
	for r := range rows {
		for i, b := range span[uint8](unsafe.Pointer(src), 8*words*r, 8*words) {
			// Give each bit a byte, and turn the bytes that are not 0 into 1.
			spread := uint64(b) * 0x0101010101010101 & 0x8040201008040201
			eights[i] += (spread + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101
		}
	}
}

// fields stores, as int64, the ones in each of 8×groups consecutive fields of
// width <= 8 bits. groups is at least 1. It may read 7 bytes past the fields.
func fields(dst unsafe.Pointer, src *uint64, width, groups int) {
	for g := range groups {
		w := *at[uint64](unsafe.Pointer(src), g*width)
		for i := range 8 {
			*at[int64](dst, 8*(8*g+i)) = int64(bits.OnesCount64(w >> (i * width) & (1<<width - 1)))
		}
	}
}

// Slack is how many items beyond limit Indices and Compress may write.
const Slack = 64

// indices stores, as int64, base plus the position of each one in src. It
// starts no word once it has limit of them, and returns the words done and the
// indices stored. What follows those, up to limit+Slack, may be overwritten.
func indices(dst unsafe.Pointer, src *uint64, words, base, limit int) (done, count int) {
	for ; done < words && count < limit; done++ {
		for w := *at[uint64](unsafe.Pointer(src), 8*done); w != 0; w &= w - 1 {
			*at[int](dst, 8*count) = base + 64*done + bits.TrailingZeros64(w)
			count++
		}
	}
	return done, count
}

// compress is indices, but it stores the items of src at those positions. It may
// read all 64 items of a word.
func compress[T unsigned](dst, src unsafe.Pointer, mask *uint64, words, limit int) (done, count int) {
	size := sizeOf[T]()
	for ; done < words && count < limit; done++ {
		for w := *at[uint64](unsafe.Pointer(mask), 8*done); w != 0; w &= w - 1 {
			*at[T](dst, size*count) = *at[T](src, size*(64*done+bits.TrailingZeros64(w)))
			count++
		}
	}
	return done, count
}

// divMod divides n >= 1 int64 values in [0, 2^50) by a positive integer. quo or
// rem may be src.
//
// It multiplies by the reciprocal. (x+½)/d is at least ½/d from any integer,
// which in that range is more than the rounding errors.
func divMod(quo, rem, src unsafe.Pointer, n int, divisor float64) {
	d, inverse := int(divisor), 1/divisor
	for i, x := range span[int](src, 0, n) {
		q := int((float64(x) + 0.5) * inverse)
		*at[int](quo, 8*i), *at[int](rem, 8*i) = q, x-q*d
	}
}
