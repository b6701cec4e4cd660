// Package gokern has fast kernels for selection, distances, neighbour searches and batched
// matrix products. It needs no cgo.
//
// Each operation is one call that reads an [Array] in place, allocates its result, and uses
// as many threads as the work is worth. Results do not depend on the number of threads, and
// any function may be called from many goroutines at once.
//
// A call looks at its context before it starts and about every 50 ms, and returns the context's
// error once that is done. Every other error matches one of the Err variables under [errors.Is].
//
// For strided arrays, mixed or 16-bit dtypes, or results in memory of your own, use the
// packages under gokern/pkg, which this one calls.
package gokern

import (
	"slices"

	"gokern/pkg/array"
)

// Element is the set of types that an Array can hold.
type Element = array.Element

// Float is the set of types in which distances are computed.
type Float interface{ float32 | float64 }

// An Array is an n-dimensional array in row-major order. The product of Shape must be
// len(Data), so an Array without a Shape has one element, and the zero Array is not valid.
type Array[T Element] struct {
	Data  []T
	Shape []int
}

// Of returns data as an Array, without copying it. With no shape it is a vector.
func Of[T Element](data []T, shape ...int) Array[T] {
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	return Array[T]{data, shape}
}

// Row returns the elements whose first index is i, without copying them. It panics if i is
// out of range.
func (a Array[T]) Row(i int) []T {
	if len(a.Shape) == 0 || i < 0 || i >= a.Shape[0] {
		panic("gokern: row out of range for shape " + array.Tuple(a.Shape))
	}
	n := len(a.Data) / a.Shape[0]
	return a.Data[i*n : (i+1)*n : (i+1)*n]
}

// view describes the argument of that name, or fails c if its shape does not fit its data.
func (a Array[T]) view(c *call, name string) *array.View {
	negative := slices.ContainsFunc(a.Shape, func(n int) bool { return n < 0 })
	if negative || array.Product(a.Shape...) != len(a.Data) {
		c.fail(array.BadValue.Errorf("%s has %d elements, but the shape %s", name, len(a.Data), array.Tuple(a.Shape)))
		return nil
	}
	v := array.Of(a.Data, a.Shape...)
	return &v
}

// The kinds of error, for errors.Is. An error's own message names the argument at fault.
var (
	ErrValue    = array.BadValue.Errorf("gokern: bad shape, size or option")
	ErrAxis     = array.BadAxis.Errorf("gokern: axis out of range")
	ErrMask     = array.BadMask.Errorf("gokern: the mask does not fit its array")
	ErrID       = array.BadKey.Errorf("gokern: no live point has that id")
	ErrSingular = array.Singular.Errorf("gokern: a matrix is singular, or not positive definite")
	ErrFault    = array.Fault.Errorf("gokern: an array's memory is not mapped")
	ErrInternal = array.Internal.Errorf("gokern: internal error")

	// ErrTooLarge is for a result that no machine could hold. One that only exceeds this
	// machine's memory ends the program, as any allocation in Go would.
	ErrTooLarge = array.NoMemory.Errorf("gokern: the result is too large")
)
