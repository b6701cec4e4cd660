package array

import "strconv"

// A DType says how an element's bytes are read. The values are the C ABI's.
type DType int32

// The dtypes. Auto is not one: as an option it lets an operation choose.
const (
	Auto DType = iota
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
	Complex64
	Complex128
	Opaque // bytes that can be copied but have no value
)

// A Kind is a family of dtypes. Casting to a later kind is what NumPy's
// "same_kind" rule allows.
type Kind int

// The kinds, in that order.
const (
	NoKind Kind = iota
	Boolean
	Unsigned
	Signed
	Float
	Complex
)

var dtypes = [...]struct {
	name string
	kind Kind
	size int
}{
	Auto:       {"auto", NoKind, 0},
	Bool:       {"bool", Boolean, 1},
	Int8:       {"int8", Signed, 1},
	Int16:      {"int16", Signed, 2},
	Int32:      {"int32", Signed, 4},
	Int64:      {"int64", Signed, 8},
	Uint8:      {"uint8", Unsigned, 1},
	Uint16:     {"uint16", Unsigned, 2},
	Uint32:     {"uint32", Unsigned, 4},
	Uint64:     {"uint64", Unsigned, 8},
	Float16:    {"float16", Float, 2},
	BFloat16:   {"bfloat16", Float, 2},
	Float32:    {"float32", Float, 4},
	Float64:    {"float64", Float, 8},
	Complex64:  {"complex64", Complex, 8},
	Complex128: {"complex128", Complex, 16},
	Opaque:     {"opaque", NoKind, 0},
}

// Numeric reports whether d is one of Bool to Complex128.
func (d DType) Numeric() bool { return Bool <= d && d <= Complex128 }

// Kind returns the family of d.
func (d DType) Kind() Kind { return dtypes[d].kind }

// Size returns the bytes in an element of a numeric dtype.
func (d DType) Size() int { return dtypes[d].size }

// Integer reports whether d is a signed or unsigned integer.
func (d DType) Integer() bool { return d.Kind() == Signed || d.Kind() == Unsigned }

// Part returns the dtype of a complex number's real part, and any other d itself.
func (d DType) Part() DType {
	switch d {
	case Complex64:
		return Float32
	case Complex128:
		return Float64
	}
	return d
}

// Type returns the numeric dtype d in the host's byte order.
func (d DType) Type() Type { return Type{DType: d, Size: d.Size()} }

func (d DType) String() string {
	if d < 0 || int(d) >= len(dtypes) {
		return "dtype " + strconv.Itoa(int(d))
	}
	return dtypes[d].name
}

// A Type says how an array's elements are stored.
type Type struct {
	DType   DType
	Swapped bool // not in the host's byte order
	Size    int  // in bytes
}

// Promote returns the dtype in which NumPy multiplies a by b: the smallest
// that holds both. Beside any dtype but itself, bfloat16 counts as float32.
func Promote(a, b DType) DType {
	if a == b {
		return a
	}
	for _, d := range [...]DType{Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Uint64,
		Float16, Float32, Float64, Complex64} {
		if d.Holds(a) && d.Holds(b) {
			return d
		}
	}
	return Complex128
}

// Holds reports whether NumPy calls the cast from s to d safe.
func (d DType) Holds(s DType) bool {
	switch {
	case s == d || s == Bool:
		return true
	case d.Kind() < s.Kind():
		return false
	case s.Kind() >= Float:
		return d.Part().Size() > s.Part().Size() || d.Part() == s
	}
	// An integer needs more bytes than it has, but float64 counts as holding all.
	return d.Part().Size() > s.Size() || d.Part() == Float64
}
