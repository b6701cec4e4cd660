package simd

import (
	"math"
	"unsafe"

	"gokern/pkg/array"
)

// portableConversions installs the conversions of n >= 1 contiguous elements.
// They round to nearest even, and integers wrap.
func portableConversions(s *Set) {
	c := &s.Convert
	c[array.Bool][array.Int32] = truth[uint8, int32]
	c[array.Int8][array.Int16] = cast[int8, int16]
	c[array.Uint8][array.Int16] = cast[uint8, int16]
	c[array.Int8][array.Int32] = cast[int8, int32]
	c[array.Int8][array.Float32] = cast[int8, float32]
	c[array.Uint8][array.Float32] = cast[uint8, float32]
	c[array.Int16][array.Int32] = cast[int16, int32]
	c[array.Uint8][array.Int32] = cast[uint8, int32]
	c[array.Uint8][array.Int64] = cast[uint8, int64]
	c[array.Uint16][array.Int32] = cast[uint16, int32]
	c[array.Uint32][array.Int64] = cast[uint32, int64]
	c[array.Uint64][array.Float32] = cast[uint64, float32]
	c[array.Uint64][array.Float64] = cast[uint64, float64]

	c[array.Int32][array.Int8] = cast[int32, int8]
	c[array.Int32][array.Int16] = cast[int32, int16]
	c[array.Int32][array.Int64] = cast[int32, int64]
	c[array.Int32][array.Float32] = cast[int32, float32]
	c[array.Int32][array.Float64] = cast[int32, float64]
	c[array.Int64][array.Bool] = truth[int64, uint8]
	c[array.Int64][array.Int32] = cast[int64, int32]
	c[array.Int64][array.Float32] = cast[int64, float32]
	c[array.Int64][array.Float64] = cast[int64, float64]

	c[array.Float16][array.Float32] = each(fromFloat16)
	c[array.BFloat16][array.Float32] = each(func(h uint16) uint32 { return uint32(h) << 16 })
	c[array.Float32][array.Bool] = truth[float32, uint8]
	c[array.Float32][array.Float16] = each(toFloat16)
	c[array.Float32][array.BFloat16] = each(toBFloat16)
	c[array.Float32][array.Float64] = cast[float32, float64]
	c[array.Float32][array.Complex64] = each(func(x float32) complex64 { return complex(x, 0) })
	c[array.Float64][array.Float16] = each(func(x float64) uint16 { return toFloat16(roundToOdd(x)) })
	c[array.Float64][array.Float32] = cast[float64, float32]
	c[array.Float64][array.Complex128] = each(func(x float64) complex128 { return complex(x, 0) })
	c[array.Complex64][array.Complex128] = func(dst, src unsafe.Pointer, n int) { cast[float32, float64](dst, src, 2*n) }
	c[array.Complex128][array.Complex64] = func(dst, src unsafe.Pointer, n int) { cast[float64, float32](dst, src, 2*n) }
}

type number interface {
	unsigned | int8 | int16 | int32 | int64 | float32 | float64
}

func cast[S, D number](dst, src unsafe.Pointer, n int) {
	d := span[D](dst, 0, n)
	for i, x := range span[S](src, 0, n) {
		d[i] = D(x)
	}
}

func truth[S, D number](dst, src unsafe.Pointer, n int) {
	d := span[D](dst, 0, n)
	for i, x := range span[S](src, 0, n) {
		var t D
		if x != 0 {
			t = 1
		}
		d[i] = t
	}
}

func each[S, D any](f func(S) D) func(dst, src unsafe.Pointer, n int) {
	return func(dst, src unsafe.Pointer, n int) {
		d := span[D](dst, 0, n)
		for i, x := range span[S](src, 0, n) {
			d[i] = f(x)
		}
	}
}

const (
	signBit32  = 1 << 31
	infinity32 = 0x7f800000
	infinity16 = 0x7c00
)

func fromFloat16(h uint16) uint32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case magnitude >= infinity16:
		return sign | infinity32 | magnitude<<13
	case magnitude < 1<<10: // subnormal
		return sign | math.Float32bits(float32(magnitude)*0x1p-24)
	}
	return sign | (magnitude<<13 + (127-15)<<23)
}

func toFloat16(x uint32) uint16 {
	sign, magnitude := uint16(x>>16&0x8000), x&^signBit32
	switch {
	case magnitude > infinity32:
		return sign | infinity16 | 1<<9 | uint16(magnitude>>13&0x3ff)
	case magnitude < (127-14)<<23: // subnormal
		return sign | uint16(math.RoundToEven(float64(math.Float32frombits(magnitude))*0x1p24))
	}
	return sign | uint16(min(shiftToEven(magnitude-(127-15)<<23, 13), infinity16))
}

func toBFloat16(x uint32) uint16 {
	if x&^signBit32 > infinity32 {
		return 0x7fc0
	}
	return uint16(shiftToEven(x, 16))
}

// shiftToEven returns x >> n, rounded to nearest even.
func shiftToEven(x uint32, n int) uint32 { return (x + 1<<(n-1) - 1 + x>>n&1) >> n }

// roundToOdd returns the bits of a float32 that a second, coarser rounding takes
// to the same value as x itself.
func roundToOdd(x float64) uint32 {
	f := float32(x)
	b := math.Float32bits(f)
	switch {
	case math.Abs(float64(f)) > math.Abs(x):
		return (b - 1) | 1
	case float64(f) != x:
		return b | 1
	}
	return b
}

// unlessShort completes a vector conversion, which needs at least so many elements.
func unlessShort(least int, vector, short func(dst, src unsafe.Pointer, n int)) func(dst, src unsafe.Pointer, n int) {
	return func(dst, src unsafe.Pointer, n int) {
		if n < least {
			short(dst, src, n)
		} else {
			vector(dst, src, n)
		}
	}
}
