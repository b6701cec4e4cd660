package simd_test

import (
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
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

func testDotAndSquare[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena) {
	arith, size := set.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	for k := 1; k <= 3*arith.Lanes+1; k++ {
		m, row, flags := 1+a.Rand.IntN(9), k+a.Rand.IntN(3), a.Rand.IntN(2)*simd.Accumulate
		rows, column, got := values[T](a, (m-1)*row+k, -3, false), values[T](a, k, -3, false), values[T](a, 2*m, 0, false)
		want := slices.Clone(got)
		if flags == 0 {
			clear(want)
		}
		for i := range m {
			for j, x := range rows[i*row:][:k] {
				want[i] += x * column[j]
				want[m+i] += x * x
			}
		}
		arith.DotAndSquare(simd.Block{A: testkit.Pointer(rows), B: testkit.Pointer(column), C: testkit.Pointer(got),
			Batch: 1, M: m, N: 2, K: k, ARow: row * size, CRow: size, CCol: m * size, Flags: flags})
		near(t, got, want, 0, 0, fmt.Sprintf("%v, %d×%d, flags %d", dtypeOf[T](), m, k, flags))
		a.Free()
	}
}

func TestDotAndSquareAtEveryDepth(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		testDotAndSquare[float32](t, set, a)
		testDotAndSquare[float64](t, set, a)
	})
}
