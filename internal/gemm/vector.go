package gemm

import (
	"math"
	"unsafe"

	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Vector is contiguous floats of 4 or 8 bytes.
type Vector struct {
	Data unsafe.Pointer
	Size int
}

// NewVector returns n floats of scratch memory.
func NewVector(w *parallel.Worker, d array.DType, n int) Vector {
	return Vector{w.Alloc(n * d.Size()), d.Size()}
}

// RowOf returns a row of a matrix whose rows are contiguous.
func (m *Matrix) RowOf(i int) Vector { return Vector{m.At(i, 0), m.Type.Size} }

// At returns the address of an element.
func (v Vector) At(i int) unsafe.Pointer { return unsafe.Add(v.Data, i*v.Size) }

// From returns the part of v from element i on.
func (v Vector) From(i int) Vector { return Vector{v.At(i), v.Size} }

// Get returns an element.
func (v Vector) Get(i int) float64 {
	if v.Size == 4 {
		return float64(*(*float32)(unsafe.Add(v.Data, 4*i)))
	}
	return *(*float64)(unsafe.Add(v.Data, 8*i))
}

// Set rounds x into an element.
func (v Vector) Set(i int, x float64) {
	if v.Size == 4 {
		*(*float32)(unsafe.Add(v.Data, 4*i)) = float32(x)
	} else {
		*(*float64)(unsafe.Add(v.Data, 8*i)) = x
	}
}

// Int returns an element that is an integer of the floats' size, as kernels keep indices.
func (v Vector) Int(i int) int {
	if v.Size == 4 {
		return int(*(*int32)(unsafe.Add(v.Data, 4*i)))
	}
	return *(*int)(unsafe.Add(v.Data, 8*i))
}

// SetInt stores what Int returns.
func (v Vector) SetInt(i, n int) {
	if v.Size == 4 {
		*(*int32)(unsafe.Add(v.Data, 4*i)) = int32(n)
	} else {
		*(*int)(unsafe.Add(v.Data, 8*i)) = n
	}
}

// Fill sets the first n elements to x.
func (v Vector) Fill(n int, x float64) Vector {
	const short = 32 // for which a loop beats doubling
	if n > short {
		v.Set(0, x)
		strided.Repeat(v.Data, v.Data, v.Size, n)
		return v
	}
	for i := range n {
		v.Set(i, x)
	}
	return v
}

// Next returns the float of v's size that is next to x in the direction of toward.
func (v Vector) Next(x, toward float64) float64 {
	if x == toward { // the usual case, an infinite limit, then costs no call
		return x
	}
	return v.step(x, toward)
}

func (v Vector) step(x, toward float64) float64 {
	if v.Size == 4 {
		return float64(math.Nextafter32(float32(x), float32(toward)))
	}
	return math.Nextafter(x, toward)
}

// Contiguous returns the matrix at data whose rows of cols elements follow each other.
func Contiguous(data unsafe.Pointer, d array.DType, cols int) Matrix {
	return Matrix{Data: data, Type: d.Type(), Row: cols * d.Size(), Col: d.Size()}
}

// Scratch returns a contiguous matrix of scratch memory.
func Scratch(w *parallel.Worker, d array.DType, rows, cols int) Matrix {
	return Contiguous(w.Alloc(rows*cols*d.Size()), d, cols)
}
