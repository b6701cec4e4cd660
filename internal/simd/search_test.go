package simd_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
	"gokern/pkg/array"
)

// checkRank compares kernel, which ranks the rows of its operand in its own way and returns
// their scores and biases, with the portable Rank on those.
func checkRank[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena, kernel func(s simd.Elementwise, places, base int) (scores, biases []T)) {
	arith, size := set.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	for range testkit.Trials(200) {
		places, m, n := testkit.Pick(a, 1, 1, 2, 3, 9), 1+a.Rand.IntN(40), arith.Lanes*(1+a.Rand.IntN(9))
		got, gotIndex := testkit.Slice[T](a, places*n), a.Bytes(places*n*size)
		for i := range got {
			got[i] = T(math.Inf(1))
		}
		want, wantIndex := slices.Clone(got), slices.Clone(gotIndex)
		for base := 0; base < 3*m; base += m {
			s := simd.Elementwise{B: testkit.Pointer(got), C: ptr(gotIndex), M: m, N: n, ARow: n * size, BRow: n * size, URow: size}
			scores, biases := kernel(s, places, base)
			s.A, s.U, s.B, s.C = testkit.Pointer(scores), testkit.Pointer(biases), testkit.Pointer(want), ptr(wantIndex)
			portable.In(dtypeOf[T]()).Rank(s, places, base)
		}
		same(t, got, want, "scores in %d places", places)
		same(t, gotIndex, wantIndex, "indices in %d places", places)
		a.Free()
	}
}

func testRanks[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena) {
	arith, size := set.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	checkRank(t, set, a, func(s simd.Elementwise, places, base int) (scores, biases []T) {
		scores, biases = values[T](a, s.M*s.N, 1, true), values[T](a, s.M, 0, false)
		s.A, s.U = testkit.Pointer(scores), testkit.Pointer(biases)
		arith.Rank(s, places, base)
		return scores, biases
	})
	if arith.RankShallow == nil {
		return
	}
	checkRank(t, set, a, func(s simd.Elementwise, places, base int) (scores, biases []T) {
		depth := 1 + a.Rand.IntN(simd.TinyDepth)
		rows, columns := values[T](a, s.M*depth, 0, true), values[T](a, depth*s.N, 0, true)
		for i := range rows {
			rows[i] /= 3 // so that the sums round
		}
		s.A, s.U, s.URow = testkit.Pointer(rows), testkit.Pointer(columns), s.N*size
		arith.RankShallow(s, places, base, depth)
		scores = make([]T, s.M*s.N)
		arith.Steps[simd.SqDiff].Tile(simd.Block{A: s.A, B: s.U, C: testkit.Pointer(scores), Batch: 1, M: s.M, N: s.N, K: depth,
			ARow: depth * size, AStep: size, BStep: s.URow, BPanel: arith.Panel * size, CRow: s.N * size})
		return scores, make([]T, s.M)
	})
}

func TestRankKernelsKeepTheLeastInOrder(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		testRanks[float32](t, set, a)
		testRanks[float64](t, set, a)
	})
}

func testThreshold[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena) {
	arith, size := set.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	for range testkit.Trials(100) {
		m, n := 1+a.Rand.IntN(40), arith.Lanes*(1+a.Rand.IntN(3))
		count, draw := 1+a.Rand.IntN(m+1), func() T { return T(testkit.Pick(a, math.Inf(1), float64(a.Rand.IntN(50)-9), 7, 0)) }
		scores, got := testkit.Slice[T](a, m*n), testkit.Slice[T](a, n)
		for i := range scores {
			scores[i], got[i%n] = draw(), draw()
		}
		want := slices.Clone(got)
		arith.Threshold(simd.Elementwise{A: testkit.Pointer(scores), C: testkit.Pointer(got), M: m, N: n, ARow: n * size}, count)
		for j := range want {
			column := []T{T(math.Inf(1))}
			for i := range m {
				column = append(column, scores[i*n+j])
			}
			slices.Sort(column)
			want[j], got[j] = min(want[j], column[count-1]), T(math.Floor(float64(got[j])))
		}
		same(t, got, want, "whole part of the threshold for %d of %d", count, m)
		a.Free()
	}
}

func TestAThresholdIsJustAboveTheLastThatIsWanted(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		testThreshold[float32](t, set, a)
		testThreshold[float64](t, set, a)
	})
}

func testRounding[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena) {
	round, size := set.In(dtypeOf[T]()).Round16, int(unsafe.Sizeof(T(0)))
	for n := 1; n <= 40; n++ {
		const m = 3
		padded := array.RoundUp(n, set.In(dtypeOf[T]()).Lanes)
		x, u := testkit.Slice[T](a, m*n), values[T](a, m, 1, false)
		got, want := testkit.Slice[int16](a, m*padded), make([]int16, m*padded)
		for i := range x {
			x[i] = T(8000*a.Rand.Float64() - 4000)
			want[i/n*padded+i%n] = int16(math.RoundToEven(float64(x[i] * u[i/n])))
		}
		round(simd.Elementwise{A: testkit.Pointer(x), C: testkit.Pointer(got), U: testkit.Pointer(u),
			M: m, N: n, ARow: n * size, CRow: 2 * padded, URow: size})
		same(t, got, want, "Round of %d", n)
	}
}

// testAffine uses small integers, whose arithmetic is exact.
func testAffine[T float32 | float64, A int32 | float32 | float64](t *testing.T, a *testkit.Arena, lanes int, kernel func(simd.Elementwise)) {
	size, small := int(unsafe.Sizeof(T(0))), func() int { return a.Rand.IntN(19) - 9 }
	for n := lanes; n <= 3*lanes; n += lanes {
		const m, most = 3, 100
		pitch := max(m, n)
		x, u, b := testkit.Slice[A](a, m*n), testkit.Slice[T](a, pitch+m), testkit.Slice[T](a, pitch+n)
		for _, terms := range [][]T{u, b} {
			for i := range terms {
				terms[i] = T(small())
			}
		}
		got, want := testkit.Slice[T](a, m*n), make([]T, m*n)
		for i := range x {
			x[i] = A(small())
			want[i] = min(T(x[i])*u[i/n]*b[i%n]+(u[pitch+i/n]+b[pitch+i%n]), most)
		}
		kernel(simd.Elementwise{A: testkit.Pointer(x), B: testkit.Pointer(b), C: testkit.Pointer(got), U: testkit.Pointer(u), P: testkit.Pointer([]T{most}),
			M: m, N: n, ARow: n * int(unsafe.Sizeof(A(0))), CRow: n * size, URow: size, Second: pitch * size})
		same(t, got, want, "Affine of %d", n)
	}
}

func TestAffineKernels(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		testAffine[float32, float32](t, a, set.F32.Lanes, set.F32.Affine)
		testAffine[float64, float64](t, a, set.F64.Lanes, set.F64.Affine)
		if set.F32.IntegerAffine != nil {
			testAffine[float32, int32](t, a, set.F32.Lanes, set.F32.IntegerAffine)
			testAffine[float64, int32](t, a, set.F64.Lanes, set.F64.IntegerAffine)
		}
	})
}

func testPairProducts(t *testing.T, set *simd.Set, a *testkit.Arena) {
	for m := 1; m <= 13; m++ {
		for n := 1; n <= 2*set.I32.Panel+1; n++ {
			checkInt16(t, set, a, set.Int16Tile, false, m, n, testkit.Pick(a, 1, 2, 17))
		}
	}
}

func TestInt16KernelsAtEveryEdge(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		if set.Int16Tile != nil {
			testRounding[float32](t, set, a)
			testRounding[float64](t, set, a)
			testPairProducts(t, set, a)
		}
	})
}
