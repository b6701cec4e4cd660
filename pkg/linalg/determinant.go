package linalg

import (
	"math"
	"math/cmplx"
	"unsafe"

	"gokern/pkg/array"
)

// determinant turns the signs in Values into the first result. Logarithms take the place of the pivots.
func (t *tile) determinant() {
	t.load(t.A, &t.a)
	t.kernels.Factor(t.Tile)
	logarithm := len(t.results) > 1
	switch t.work {
	case array.Float32:
		realDeterminants[float32](t, logarithm)
	case array.Float64:
		realDeterminants[float64](t, logarithm)
	default:
		complexDeterminant(t, logarithm)
	}
	t.store(&t.out[0], t.Values, t.work)
	if logarithm {
		t.store(&t.out[1], t.Pivots, t.work.Part())
	}
}

func realDeterminants[T float32 | float64](t *tile, logarithm bool) {
	lanes := t.kernels.Lanes
	a, values, logs := unsafe.Slice((*T)(t.A), t.N*t.N*lanes), unsafe.Slice((*T)(t.Values), lanes), unsafe.Slice((*T)(t.Pivots), lanes)
	step := (t.N + 1) * lanes
	for lane, sign := range values {
		det := product{fraction: float64(sign)}
		for i := lane; i < len(a) && sign != 0; i += step {
			if next := det.fraction * float64(a[i]); next*next > 0x1p-1000 && next*next < 0x1p1000 {
				det.fraction = next // as nearly always, far from the ends of the range
			} else {
				det = det.times(float64(a[i]))
			}
		}
		if logarithm {
			values[lane], logs[lane] = T(det.sign()), T(det.log())
		} else {
			values[lane] = T(det.value())
		}
	}
}

func complexDeterminant(t *tile, logarithm bool) {
	a, phase := unsafe.Slice((*complex128)(t.A), t.N*t.N), (*complex128)(t.Values)
	size := product{fraction: cmplx.Abs(*phase)}
	for i := 0; i < len(a) && *phase != 0; i += t.N + 1 {
		*phase, size = *phase*complexes.phase(a[i]), size.times(cmplx.Abs(a[i]))
	}
	if *(*float64)(t.Pivots) = size.log(); !logarithm {
		*phase = complex(product{size.fraction * real(*phase), size.exponent}.value(),
			product{size.fraction * imag(*phase), size.exponent}.value())
	}
}

// A product is fraction × 2^exponent. It neither overflows nor underflows on the way.
type product struct {
	fraction float64
	exponent int
}

func (p product) times(x float64) product {
	f, e := math.Frexp(p.fraction)
	g, h := math.Frexp(x)
	return product{f * g, p.exponent + e + h}
}

func (p product) value() float64 {
	switch {
	case p.fraction == 0:
		return 0 // and never -0
	case p.exponent == 0:
		return p.fraction
	}
	return math.Ldexp(p.fraction, p.exponent)
}

func (p product) sign() float64 {
	if math.Abs(p.fraction) > 0 {
		return math.Copysign(1, p.fraction)
	}
	return math.Abs(p.fraction)
}

func (p product) log() float64 { return math.Log(math.Abs(p.fraction)) + float64(p.exponent)*math.Ln2 }
