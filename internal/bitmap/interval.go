package bitmap

import (
	"math"
	"math/bits"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/condition"
)

// Every comparison with a scalar is a closed interval of the array's own values, or the
// complement of one. So the array is not promoted, and two bounds on it take one test.

// An interval uses first and last for integers, and low and high for floats.
type interval struct {
	first, last uint64  // as keys; it is empty if first > last
	low, high   float64 // it is empty if either is NaN
}

var noInterval = interval{1, 0, math.NaN(), math.NaN()}

func (a interval) empty() bool { return a.first > a.last || !(a.low <= a.high) }

func (a interval) intersect(b interval) interval {
	return interval{max(a.first, b.first), min(a.last, b.last), max(a.low, b.low), min(a.high, b.high)}
}

// A key is an integer plus the bias of its dtype, which orders signed ones as unsigned.
const signedBias = 1 << 63

// keys is the range of an integer dtype, or of bool.
type keys struct{ bias, least, most uint64 }

func keysOf(d array.DType) keys {
	most := uint64(math.MaxUint64) >> (64 - 8*d.Size())
	switch d.Kind() {
	case array.Boolean:
		return keys{0, 0, 1}
	case array.Signed:
		return keys{signedBias, signedBias - most/2 - 1, signedBias + most/2}
	}
	return keys{0, 0, most}
}

// A scalar is a number of any real dtype.
type scalar struct {
	float              float64 // rounded, if it is a large integer
	integer            uint64  // in two's complement
	integral, negative bool
}

func integerScalar(n int64) scalar { return scalar{float64(n), uint64(n), true, n < 0} }

// A converter reads and rounds scalars. The kernels need its fields to be off the stack.
type converter struct {
	raw    uint64
	single float32
}

// read returns the first element of v.
func (c *converter) read(v *array.View) scalar {
	c.raw = 0
	strided.Bytes(unsafe.Pointer(&c.raw), v.Data, v.Type.Size)
	unused := 64 - 8*v.Type.Size
	if v.Type.Swapped {
		c.raw = bits.ReverseBytes64(c.raw) >> unused
	}
	switch d := v.Type.DType; {
	case d == array.Bool:
		return integerScalar(int64(min(c.raw, 1)))
	case d.Kind() == array.Signed:
		return integerScalar(int64(c.raw) << unused >> unused)
	case d.Kind() == array.Unsigned:
		return scalar{float: float64(c.raw), integer: c.raw, integral: true}
	case d == array.Float64:
		return scalar{float: math.Float64frombits(c.raw)}
	case d == array.Float32:
		return scalar{float: float64(math.Float32frombits(uint32(c.raw)))}
	}
	return c.widen(v.Type.DType)
}

// widen returns the 16-bit float in raw.
func (c *converter) widen(d array.DType) scalar {
	simd.Active().Convert[d][array.Float32](unsafe.Pointer(&c.single), unsafe.Pointer(&c.raw), 1)
	return scalar{float: float64(c.single)}
}

// encode returns the bits of the float of dtype d that is nearest to x, and its value.
func (c *converter) encode(x float64, d array.DType) (raw uint64, rounded float64) {
	convert, dst := &simd.Active().Convert, unsafe.Pointer(&c.raw)
	c.raw, c.single = math.Float64bits(x), float32(x)
	switch d {
	case array.Float64:
		return c.raw, x
	case array.Float32:
		return uint64(math.Float32bits(c.single)), float64(c.single)
	case array.Float16:
		convert[array.Float64][d](dst, dst, 1)
	default:
		convert[array.Float32][d](dst, unsafe.Pointer(&c.single), 1)
	}
	return c.raw & math.MaxUint16, c.widen(d).float
}

// weak returns a Term's Value, for an array of dtype d.
func (c *converter) weak(value float64, d array.DType) scalar {
	if d.Kind() == array.Float {
		_, value = c.encode(value, d)
	}
	return scalar{float: value}
}

// intervalOf returns the x of dtype d for which x op s holds. op is not NotEqual.
func intervalOf(d array.DType, op condition.Op, s scalar) interval {
	switch {
	case math.IsNaN(s.float):
		return noInterval
	case d.Kind() == array.Float:
		return floatInterval(d, op, s.float)
	}
	k := keysOf(d)
	found := interval{first: k.least, last: k.most}
	if op != condition.Less && op != condition.LessEqual {
		first, ok := k.firstFrom(s, op == condition.Greater)
		if !ok {
			return noInterval
		}
		found.first = first
	}
	if op != condition.Greater && op != condition.GreaterEqual {
		switch beyond, ok := k.firstFrom(s, op != condition.Less); {
		case ok && beyond == k.least:
			return noInterval
		case ok:
			found.last = beyond - 1
		}
	}
	return found
}

// firstFrom returns the least key that is at least s, or above it if strict, if there is one.
func (k keys) firstFrom(s scalar, strict bool) (key uint64, ok bool) {
	switch {
	case s.integral:
	case math.Abs(s.float) >= 1<<53:
		return k.firstRoundingFrom(s.float, strict)
	case strict:
		s = integerScalar(int64(math.Floor(s.float)))
	default:
		s = integerScalar(int64(math.Ceil(s.float)))
	}
	key = s.integer + k.bias
	switch {
	case k.bias == 0 && s.negative:
		return k.least, true
	case k.bias != 0 && !s.negative && s.integer >= signedBias:
		return 0, false
	case key < k.least:
		return k.least, true
	case strict:
		return key + 1, key < k.most
	}
	return key, key <= k.most
}

// firstRoundingFrom is firstFrom for a float so large that many integers round to it.
func (k keys) firstRoundingFrom(s float64, strict bool) (key uint64, ok bool) {
	passes := func(key uint64) bool {
		x := float64(key)
		if k.bias != 0 {
			x = float64(int64(key - k.bias))
		}
		return x > s || x == s && !strict
	}
	lo, hi := k.least, k.most
	for lo < hi {
		if middle := lo + (hi-lo)/2; passes(middle) {
			hi = middle
		} else {
			lo = middle + 1
		}
	}
	return lo, passes(lo)
}

func floatInterval(d array.DType, op condition.Op, s float64) interval {
	found := interval{low: math.Inf(-1), high: math.Inf(1)}
	if op != condition.Less && op != condition.LessEqual {
		found.low = firstFloatFrom(d, s, op == condition.Greater)
	}
	if op != condition.Greater && op != condition.GreaterEqual {
		found.high = -firstFloatFrom(d, -s, op == condition.Less)
	}
	return found
}

// firstFloatFrom is firstFrom among the float64 for that dtype, and the float32 for the others. It gives NaN for none.
func firstFloatFrom(d array.DType, s float64, strict bool) float64 {
	switch nearest := float32(s); {
	case strict && math.IsInf(s, 1):
		return math.NaN()
	case d == array.Float64 && strict:
		return math.Nextafter(s, math.Inf(1))
	case d == array.Float64:
		return s
	case float64(nearest) < s || float64(nearest) == s && strict:
		return float64(math.Nextafter32(nearest, float32(math.Inf(1))))
	default:
		return float64(nearest)
	}
}

// numbersOf returns all the values of d but NaN, or NaT if they are times.
func numbersOf(d array.DType, times bool) interval {
	if d.Kind() == array.Float {
		return interval{low: math.Inf(-1), high: math.Inf(1)}
	}
	k := keysOf(d)
	if times {
		k.least++
	}
	return interval{first: k.least, last: k.most}
}

// finiteOf is numbersOf without the infinities.
func finiteOf(d array.DType, times bool) interval {
	if d.Kind() != array.Float {
		return numbersOf(d, times)
	}
	most := -firstFloatFrom(d, math.Inf(-1), true)
	return interval{low: -most, high: most}
}

// bounds returns the arguments of simd's Between, for an array of dtype d.
func (a interval) bounds(d array.DType) (low, high uint64) {
	switch {
	case d == array.Float64:
		return math.Float64bits(a.low), math.Float64bits(a.high)
	case d == array.Float32:
		return splat(uint64(math.Float32bits(float32(a.low))), 4), splat(uint64(math.Float32bits(float32(a.high))), 4)
	case d == array.Bool: // any byte but 0 is true
		return splat(a.first, 1), splat(a.last*math.MaxUint8, 1)
	}
	bias := keysOf(d).bias
	return splat(a.first-bias, d.Size()), splat(a.last-bias, d.Size())
}

// splat repeats the low size bytes of x.
func splat(x uint64, size int) uint64 {
	x &= math.MaxUint64 >> (64 - 8*size)
	for ; size < 8; size *= 2 {
		x |= x << (8 * size)
	}
	return x
}
