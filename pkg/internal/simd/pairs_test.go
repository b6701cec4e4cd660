package simd_test

import (
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/testkit"
	"gokern/pkg/internal/simd"
)

func testPairs[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena) {
	arith, twin, size := set.In(dtypeOf[T]()), portable.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	for step, kernels := range arith.Steps {
		for k := 1; kernels.Pairs != nil && k <= 2*arith.Lanes+1; k++ {
			m, row := simd.PairRows*(1+a.Rand.IntN(2)), k+a.Rand.IntN(3)
			rows := func() unsafe.Pointer { return testkit.Pointer(values[T](a, (m-1)*row+k, -3, false)) }
			got := values[T](a, m, 0, false)
			want := slices.Clone(got)
			b := simd.Block{A: rows(), B: rows(), C: testkit.Pointer(got), Batch: 1, M: m, N: 1, K: k,
				ARow: row * size, CRow: size, Flags: a.Rand.IntN(4)}
			kernels.Pairs(b)
			b.C = testkit.Pointer(want)
			twin.Steps[step].Pairs(b)
			near(t, got, want, 0, 0, fmt.Sprintf("step %d in %v, %d×%d, flags %d", step, dtypeOf[T](), m, k, b.Flags))
			a.Free()
		}
	}
}

func TestPairKernelsAtEveryDepth(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		testPairs[float32](t, set, a)
		testPairs[float64](t, set, a)
	})
}
