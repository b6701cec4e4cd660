package pairwise

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestSinCos(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 100_000 {
		x := math.Ldexp(2*random.Float64()-1, random.IntN(30)-8)
		if i < 100 {
			x = float64(i-50) * math.Pi / 4
		}
		sin, cos := sinCos(x)
		if wantSin, wantCos := math.Sincos(x); !(max(math.Abs(sin-wantSin), math.Abs(cos-wantCos)) <= 0x1p-52) {
			t.Fatalf("sinCos(%v) is %v, %v, not %v, %v", x, sin, cos, wantSin, wantCos)
		}
	}
	if sin, cos := sinCos(1e-300); sin != 1e-300 || cos != 1 {
		t.Errorf("sinCos(1e-300) is %v, %v", sin, cos)
	}
	if sin, cos := sinCos(math.Inf(1)); !math.IsNaN(sin) || !math.IsNaN(cos) {
		t.Errorf("sinCos(+Inf) is %v, %v", sin, cos)
	}
}
