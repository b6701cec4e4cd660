package simd_test

import (
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

// checkResults runs a kernel and its twin, each on its own copy of so many values at B and at C.
func checkResults[T float32 | float64](t *testing.T, a *testkit.Arena, name string, kernel, twin func(simd.Elementwise), s simd.Elementwise, n int) {
	got := [2][]T{values[T](a, n, 0, false), values[T](a, n, 0, false)}
	want := [2][]T{slices.Clone(got[0]), slices.Clone(got[1])}
	s.B, s.C = testkit.Pointer(got[0]), testkit.Pointer(got[1])
	kernel(s)
	s.B, s.C = testkit.Pointer(want[0]), testkit.Pointer(want[1])
	twin(s)
	near(t, slices.Concat(got[:]...), slices.Concat(want[:]...), 0, 0, fmt.Sprintf("%s of %d×%d", name, s.M, s.N))
}

func checkColumnSums[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena, m, n, row int) {
	size := int(unsafe.Sizeof(T(0)))
	s := simd.Elementwise{A: testkit.Pointer(values[T](a, (m-1)*row+n, -3, true)), U: testkit.Pointer(values[T](a, m, -3, false)),
		M: m, N: n, ARow: row * size, URow: size}
	checkResults[T](t, a, "ColumnSums", set.In(dtypeOf[T]()).ColumnSums, portable.In(dtypeOf[T]()).ColumnSums, s, n)
}

func checkTerms[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena, n int) {
	s := simd.Elementwise{A: testkit.Pointer(values[T](a, n, 0, true)), P: testkit.Pointer(values[T](a, simd.NumTerms, 1, false)), M: 1, N: n}
	results := func(set *simd.Set) []T {
		scales, biases, factors := testkit.Slice[T](a, n), testkit.Slice[T](a, n), testkit.Slice[T](a, n)
		s.C, s.B, s.U = testkit.Pointer(scales), testkit.Pointer(biases), testkit.Pointer(factors)
		set.In(dtypeOf[T]()).Terms(s)
		return slices.Concat(scales, biases, factors)
	}
	near(t, results(set), results(portable), 4, 0, fmt.Sprintf("Terms of %d", n))
}

func TestLengthKernelsAtEveryEdge(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for n := 1; n <= 3*set.F32.Lanes+3; n++ {
			m, row := 1+a.Rand.IntN(9), n+a.Rand.IntN(3)
			checkColumnSums[float32](t, set, a, m, n, row)
			checkColumnSums[float64](t, set, a, m, n, row)
			checkTerms[float32](t, set, a, n)
			checkTerms[float64](t, set, a, n)

			rows, scales := values[float32](a, (m-1)*row+n, -3, true), values[float64](a, m, 1, false)
			for i := range rows { // so that the scales are beyond float32
				rows[i] *= 0x1p-140
			}
			for i := range scales {
				scales[i] *= 0x1p140 / 3
			}
			s := simd.Elementwise{A: testkit.Pointer(rows), U: testkit.Pointer(scales), M: m, N: n, ARow: 4 * row, URow: 8, CRow: 4 * row}
			checkResults[float32](t, a, "WideScale", set.WideScale, portable.WideScale, s, len(rows))
			s.A, s.CRow = testkit.Pointer(values[float32](a, len(rows), -3, true)), 8
			checkResults[float64](t, a, "WideSquares", set.WideSquares, portable.WideSquares, s, m)
			a.Free()
		}
	})
}
