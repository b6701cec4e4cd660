package simd_test

import (
	"math"
	"testing"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

// testRoots has a tile add nothing to some squares, and take their roots.
func testRoots(t *testing.T, set *simd.Set, a *testkit.Arena, square func() float64) {
	arith := &set.F64
	m, n := simd.StripRows, arith.Panel
	zeros, got, want := make([]float64, n), make([]float64, m*n), make([]float64, m*n)
	for range testkit.Trials(100) {
		for i := range got {
			got[i] = square()
			want[i] = math.Sqrt(got[i])
		}
		arith.Steps[simd.SqDiff].Tile(simd.Block{A: testkit.Pointer(zeros), B: testkit.Pointer(zeros), C: testkit.Pointer(got),
			Batch: 1, M: m, N: n, K: 1, CRow: 8 * n, Flags: simd.Accumulate | simd.TakeRoot | simd.SpareDivider})
		near(t, got, want, 0, 0, "roots")
	}
}

func TestRootsThatSpareTheDividerAreRightlyRounded(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		// The hardest roots lie midway between two floats, and the next hardest just off powers of two.
		testRoots(t, set, a, func() float64 { x := 1 + a.Rand.Float64(); return math.FMA(x, x, x*0x1p-52) })
		testRoots(t, set, a, func() float64 {
			return math.Float64frombits(uint64(a.Rand.IntN(2046)+1)<<52 + uint64(a.Rand.IntN(9)-4))
		})
		testRoots(t, set, a, func() float64 { return math.Float64frombits(a.Rand.Uint64() >> 1) })
		testRoots(t, set, a, func() float64 { return float64(a.Rand.IntN(400)) })
	})
}
