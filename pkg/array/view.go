// Package array describes strided arrays in memory that somebody else owns,
// and holds the rules that all operations share: dtypes and their promotion,
// broadcasting, loop nests, plans and errors.
package array

import (
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"gonum.org/v1/gonum/mat"
)

// MaxDims is the most axes that a view may have.
const MaxDims = 64

// A View is an n-dimensional array. Its elements may lie at any alignment.
type View struct {
	Data    unsafe.Pointer // element [0, ..., 0]
	Type    Type
	Shape   []int
	Strides []int // in bytes, of any sign
}

// Zero stands for an element of any type whose bytes are all 0, as the value to fill an array with.
var Zero = unsafe.Pointer(new(complex128))

// Element is the set of Go types that have a dtype.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		float32 | float64 | complex64 | complex128
}

// Of returns a C-order view of data. It panics unless shape has as many
// elements as data.
func Of[T Element](data []T, shape ...int) View {
	if Product(shape...) != len(data) {
		panic("array: shape " + Tuple(shape) + " does not match the data")
	}
	d := Bool
	for d.String() != reflect.TypeFor[T]().Name() {
		d++
	}
	return Contiguous(unsafe.Pointer(unsafe.SliceData(data)), d.Type(), shape)
}

// OfDense returns a view of a gonum matrix.
func OfDense(m *mat.Dense) View {
	raw := m.RawMatrix()
	return View{unsafe.Pointer(unsafe.SliceData(raw.Data)), Float64.Type(),
		[]int{raw.Rows, raw.Cols}, []int{8 * raw.Stride, 8}}
}

// Contiguous returns a C-order view of the memory at data.
func Contiguous(data unsafe.Pointer, t Type, shape []int) View {
	return View{data, t, shape, DenseStrides(make([]int, len(shape)), shape, t.Size, false)}
}

// DenseStrides stores in room the strides of an array without gaps, in C or Fortran order.
func DenseStrides(room, shape []int, size int, fortran bool) []int {
	strides := room[:len(shape)]
	for i := range shape {
		if !fortran {
			i = len(shape) - 1 - i
		}
		strides[i] = size
		size *= max(shape[i], 1)
	}
	return strides
}

// Product multiplies sizes that are not negative. It saturates at math.MaxInt.
func Product(sizes ...int) int {
	p := 1
	for _, n := range sizes {
		hi, lo := bits.Mul64(uint64(p), uint64(n))
		if p = int(lo); hi != 0 || p < 0 {
			p = math.MaxInt
		}
	}
	return p
}

// Ceil returns n/d, rounded up.
func Ceil(n, d int) int { return (n + d - 1) / d }

// RoundUp returns the least multiple of d that is at least n.
func RoundUp(n, d int) int { return Ceil(n, d) * d }

// Abs returns the magnitude of a stride.
func Abs(n int) int { return max(n, -n) }

// Len returns the number of elements.
func (v *View) Len() int { return Product(v.Shape...) }

// Contiguous reports whether the elements follow each other in C order.
func (v *View) Contiguous() bool {
	for i, step := len(v.Shape)-1, v.Type.Size; i >= 0; i-- {
		if v.Shape[i] != 1 && v.Strides[i] != step {
			return false
		}
		step *= v.Shape[i]
	}
	return true
}

// Check returns an error if v cannot describe real memory. name is the
// argument's name.
func (v *View) Check(name string) error {
	if v == nil {
		return BadValue.Errorf("%s is nil", name)
	}
	t := v.Type
	switch {
	case !t.DType.Numeric() && t.DType != Opaque:
		return BadType.Errorf("%s has the unknown dtype %d", name, int(t.DType))
	case t.Size < 0 || t.DType != Opaque && t.Size != t.DType.Size():
		return BadValue.Errorf("%s cannot have %v items of %d bytes", name, t.DType, t.Size)
	case len(v.Shape) > MaxDims || len(v.Strides) != len(v.Shape):
		return BadValue.Errorf("%s has %d lengths and %d strides; they must agree and be at most %d",
			name, len(v.Shape), len(v.Strides), MaxDims)
	}
	// Most views are plainly too small for anything to overflow.
	all := t.Size
	for i, n := range v.Shape {
		all |= n | Abs(v.Strides[i])>>16
	}
	if uint(all) < 1<<15 && len(v.Shape) <= 3 && v.Data != nil {
		return nil
	}
	bytes, span, empty := max(t.Size, 1), uint(t.Size), false
	for i, n := range v.Shape {
		if n < 0 {
			return BadValue.Errorf("%s has a negative length: %s", name, Tuple(v.Shape))
		}
		empty = empty || n == 0
		if n > 1 {
			bytes = Product(bytes, n)
			span = min(span+uint(Product(n-1, Abs(v.Strides[i]))), math.MaxInt)
		}
	}
	switch {
	case bytes == math.MaxInt || span == math.MaxInt && !empty:
		return BadValue.Errorf("the size of %s overflows: shape %s, strides %s",
			name, Tuple(v.Shape), Tuple(v.Strides))
	case v.Data == nil && !empty:
		return BadValue.Errorf("%s has elements but null data", name)
	}
	return nil
}

// CheckNumeric is Check for an argument whose values matter.
func (v *View) CheckNumeric(name string) error {
	if v != nil && v.Type.DType == Opaque {
		return BadType.Errorf("%s must have a numeric dtype, not an opaque one", name)
	}
	return v.Check(name)
}

// Overlaps reports whether the address ranges of v and u meet.
func (v *View) Overlaps(u *View) bool {
	vlo, vhi := v.bounds()
	ulo, uhi := u.bounds()
	return vlo < uhi && ulo < vhi
}

// interleaved reports whether some axis of v steps within the span of those with smaller strides.
// Only then can two elements share a byte. Slicing and transposing never lead to that.
func (v *View) interleaved() bool {
	for i, n := range v.Shape {
		step, span := Abs(v.Strides[i]), v.Type.Size
		for j, m := range v.Shape {
			if other := Abs(v.Strides[j]); other < step || other == step && j < i {
				span += (m - 1) * other
			}
		}
		if n > 1 && step < span {
			return true
		}
	}
	return false
}

// bounds returns the range of addresses that v covers.
func (v *View) bounds() (lo, hi uintptr) {
	lo, hi = uintptr(v.Data), uintptr(v.Data)+uintptr(v.Type.Size)
	for i, n := range v.Shape {
		if n == 0 {
			return 0, 0
		}
		reach := (n - 1) * v.Strides[i]
		lo += uintptr(min(reach, 0))
		hi += uintptr(max(reach, 0))
	}
	return lo, hi
}

// Axis returns axis as an index into ndim axes, counting a negative one from the end.
func Axis(axis, ndim int) (int, error) {
	if axis < -ndim || axis >= ndim {
		return 0, BadAxis.Errorf("axis %d is out of bounds for array of dimension %d", axis, ndim)
	}
	if axis < 0 {
		axis += ndim
	}
	return axis, nil
}
