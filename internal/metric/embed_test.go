package metric

import (
	"math"
	"testing"
)

// A radius becomes a limit by bisection, and neighbours are ordered by their chords.
func TestArcNeverFalls(t *testing.T) {
	const reach = 1 << 12
	for exponent := -60; exponent <= 2; exponent++ { // its formula changes at a power of two
		middle, last := math.Float64bits(math.Ldexp(1, exponent)), 0.0
		for bits := middle - reach; bits < middle+reach; bits++ {
			sum := math.Float64frombits(bits)
			angle := Arc(sum)
			if want := 2 * math.Asin(math.Sqrt(sum)/2); angle < last || angle < TrustedArc && math.Abs(angle-want) > 1e-14*want {
				t.Fatalf("Arc(%v) is %v, after %v; want %v", sum, angle, last, want)
			}
			last = angle
		}
	}
}
