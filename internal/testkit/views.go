package testkit

import (
	"math"
	"unsafe"

	"gokern/pkg/array"
)

// Length returns a length from 1 to limit whose logarithm is uniform.
func (a *Arena) Length(limit int) int {
	return int(math.Pow(float64(max(limit, 1))+0.99, a.Rand.Float64()))
}

// Shape returns ndim lengths whose product is at most limit.
func (a *Arena) Shape(ndim, limit int) []int {
	shape := make([]int, ndim)
	for _, axis := range a.Rand.Perm(ndim) {
		shape[axis] = a.Length(limit)
		limit /= shape[axis]
	}
	return shape
}

// View returns an array of random bytes. Half are contiguous, and the others have
// their axes in any order, reversed, stepped or padded.
func (a *Arena) View(t array.Type, shape ...int) *array.View {
	plain := a.Rand.IntN(2) == 0
	strides, start, span := make([]int, len(shape)), 0, t.Size
	for i, axis := range a.Rand.Perm(len(shape)) {
		if plain {
			axis = len(shape) - 1 - i
		} else {
			span = span*Pick(a, 1, 1, 1, 2) + Pick(a, 0, 0, 0, t.Size, 1)
		}
		strides[axis] = span
		if !plain && a.Rand.IntN(4) == 0 {
			strides[axis], start = -span, start+span*max(shape[axis]-1, 0)
		}
		span *= max(shape[axis], 1)
	}
	bytes := t.Size
	for axis, n := range shape {
		bytes += array.Abs(strides[axis]) * max(n-1, 0)
	}
	return &array.View{Data: unsafe.Add(Pointer(a.Bytes(bytes)), start), Type: t, Shape: shape, Strides: strides}
}

// Each calls f on the elements of v in C order, by the plainest loop.
func Each(v *array.View, f func(i int, element unsafe.Pointer)) {
	for i := range v.Len() {
		offset := 0
		for axis, rest := len(v.Shape)-1, i; axis >= 0; axis-- {
			offset += rest % v.Shape[axis] * v.Strides[axis]
			rest /= v.Shape[axis]
		}
		f(i, unsafe.Add(v.Data, offset))
	}
}

// Values returns the elements of v, which are of type T, in C order.
func Values[T any](v *array.View) []T {
	values := make([]T, v.Len())
	Each(v, func(i int, p unsafe.Pointer) { values[i] = *(*T)(p) })
	return values
}

// Filled returns a View whose elements, in C order, come from value.
func Filled[T array.Element](a *Arena, value func(i int) T, shape ...int) *array.View {
	v := a.View(array.Of([]T{}, 0).Type, shape...)
	Each(v, func(i int, p unsafe.Pointer) { *(*T)(p) = value(i) })
	return v
}
