package simd_test

import (
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

func checkPermuted[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena, depth, vectors int, shared bool) {
	defer a.Free()
	arith, size := set.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	steps, lanes, window, items := 1+a.Rand.IntN(3), 1+a.Rand.IntN(arith.Lanes), vectors*arith.Lanes, size/4
	aStep, bStep := 1+a.Rand.IntN(window), 1+a.Rand.IntN(window)
	if shared {
		bStep = 0
	}
	x, y := values[T](a, (steps-1)*aStep+window, -3, false), values[T](a, (steps-1)*bStep+window, -3, false)
	index := testkit.Slice[int32](a, 2*depth*arith.Lanes*items)
	for i := 0; i < len(index); i += items {
		first := a.Rand.IntN(window) * items
		for j := range items {
			index[i+j] = int32(first + j)
		}
	}
	picked := func(vector, lane int) int { return int(index[(vector*arith.Lanes+lane)*items]) / items }

	got, want := values[T](a, steps*lanes, 0, false), make([]T, steps*lanes)
	p := simd.Permuted{A: testkit.Pointer(x), B: testkit.Pointer(y), C: testkit.Pointer(got), Index: testkit.Pointer(index),
		Steps: steps, K: depth, Vectors: vectors, Lanes: lanes, AStep: aStep * size, BStep: bStep * size, CStep: lanes * size}
	if a.Rand.IntN(2) == 0 {
		p.D, p.DStep, want = p.C, p.CStep, slices.Clone(got)
	}
	for i := range want {
		for k := range depth {
			want[i] += x[i/lanes*aStep+picked(k, i%lanes)] * y[i/lanes*bStep+picked(depth+k, i%lanes)]
		}
	}
	arith.Permuted(p)
	same(t, got, want, "%v, %+v", dtypeOf[T](), p)
}

func TestPermutedKernelsAtEveryDepth(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for trial := 0; set.F32.Permuted != nil && trial < testkit.Trials(320); trial++ {
			shared, vectors, depth := trial%2 == 0, 1+trial/2%2, 1+trial/4%simd.PermutedDepth
			checkPermuted[float32](t, set, a, depth, vectors, shared)
			checkPermuted[float64](t, set, a, depth, vectors, shared)
		}
	})
}

func checkTriples[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena, vectors int) {
	defer a.Free()
	arith := set.In(dtypeOf[T]())
	n := vectors * arith.Lanes
	x, y, got, want := values[T](a, 3*n, -3, false), values[T](a, 5, -3, false), values[T](a, n, 0, false), make([]T, n)
	for i, coordinate := range x {
		want[i/3] += coordinate * y[i%3*2]
	}
	arith.Triples(simd.Elementwise{A: testkit.Pointer(x), B: testkit.Pointer(y), C: testkit.Pointer(got), M: vectors, BRow: 2 * int(unsafe.Sizeof(y[0]))})
	same(t, got, want, "%v, %d vectors", dtypeOf[T](), vectors)
}

func TestTriplesMultiplyEachRowByTheVector(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for vectors := 1; set.F32.Triples != nil && vectors <= 5; vectors++ {
			checkTriples[float32](t, set, a, vectors)
			checkTriples[float64](t, set, a, vectors)
		}
	})
}
