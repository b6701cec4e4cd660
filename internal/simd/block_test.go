package simd_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
	"gokern/pkg/array"
)

type number interface {
	float32 | float64 | int32 | int64
}

func dtypeOf[T number]() array.DType { return array.Of([]T{}, 0).Type.DType }

// values returns small integers, with which most steps are exact in any order, or
// any integers at all. With odd, a few floats are not finite.
func values[T number](a *testkit.Arena, n, least int, odd bool) []T {
	s := testkit.Slice[T](a, n)
	if dtypeOf[T]().Integer() {
		return s
	}
	for i := range s {
		if s[i] = T(least + a.Rand.IntN(8)); odd && a.Rand.IntN(50) == 0 {
			s[i] = T(testkit.Pick(a, math.NaN(), math.Inf(1), math.Inf(-1)))
		}
	}
	return s
}

// near compares floats within ulps rounding errors of scale plus their size.
func near[T number](t *testing.T, got, want []T, ulps, scale float64, what string) {
	t.Helper()
	unit := map[array.DType]float64{array.Float32: 0x1p-24, array.Float64: 0x1p-53}[dtypeOf[T]()]
	for i := range want {
		g, w := float64(got[i]), float64(want[i])
		if got[i] != want[i] && !(g != g && w != w) && !(ulps > 0 && math.Abs(g-w) <= ulps*unit*(scale+math.Abs(w)) && !math.IsInf(w, 0)) {
			t.Fatalf("%s: [%d] is %v, want %v", what, i, got[i], want[i])
		}
	}
}

// checkBlock compares a kernel with the portable tile on one shape. All strides
// are padded, and the padding of C must survive.
func checkBlock[T number](t *testing.T, a *testkit.Arena, set *simd.Set, step simd.Step, kind string, m, n, k int) {
	defer a.Free()
	arith, size := set.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	inexact := slices.Contains([]simd.Step{simd.Canberra, simd.Power, simd.WrappedPower, simd.ThreeHalves, simd.Cube, simd.Fourth, simd.Entropy, simd.GradientPower}, step)
	batch, pad, odd, least := 1+a.Rand.IntN(2), a.Rand.IntN(3), !inexact && a.Rand.IntN(4) == 0, -3
	if step == simd.Entropy {
		least = 0
	}
	// matrices returns a batch of rows × cols, and the strides of its axes.
	matrices := func(rows, cols int, byColumn bool) (data []T, each, row, col int) {
		if row, col = cols+pad, 1; byColumn {
			row, col = 1, rows+pad
		}
		each = (rows-1)*row + (cols-1)*col + 1 + pad
		return values[T](a, batch*each-pad, least, odd), each * size, row * size, col * size
	}
	b := simd.Block{Batch: batch, M: m, N: n, K: k, Flags: a.Rand.IntN(2 * simd.StreamB)}
	if dtypeOf[T]().Integer() || inexact {
		b.Flags &^= simd.TakeRoot
	}
	var left, right, got []T
	var bCol int
	left, b.ABatch, b.ARow, b.AStep = matrices(m, k, kind != "Dot" && a.Rand.IntN(2) == 0)
	right, b.BBatch, b.BStep, bCol = matrices(k, n, kind == "Dot")
	got, b.CBatch, b.CRow, b.CCol = matrices(m, n, false)
	scales, weights := values[T](a, len(got), 7, false), values[T](a, k, 0, false)
	if step >= simd.Gradient {
		scales, weights = values[T](a, len(got), least, false), values[T](a, k, 1, false)
	}
	if step == simd.GradientPower || step == simd.WrappedPower { // a distance, or a period, is at least each difference
		weights = values[T](a, k, 7, false)
	}
	b.A, b.B, b.W = testkit.Pointer(left), testkit.Pointer(right), testkit.Pointer(weights)
	b.P = testkit.Pointer(testkit.Clone(a, []T{T(testkit.Pick(a, 1.5, 3.0, 0.25))}))
	beside := func() []T { // a copy of got, which the scales precede if the step has any
		if !step.Scaled() {
			return testkit.Clone(a, got)
		}
		return testkit.Clone(a, slices.Concat(scales, got))[len(got):]
	}
	into := func(c []T) simd.Block {
		b.C, b.Scales = testkit.Pointer(c), -len(c)*size
		return b
	}

	got, want := beside(), beside()
	for j := range n { // a column at a time, which suits every layout of B
		column := into(want)
		column.N, column.B, column.C = 1, unsafe.Add(b.B, j*bCol), unsafe.Add(b.C, j*size)
		portable.In(dtypeOf[T]()).Steps[step].Tile(column)
	}
	if b.BPanel = arith.Panel * size; kind == "Dot" {
		b.BPanel = bCol
	}
	kernels := arith.Steps[step]
	map[string]func(simd.Block){"Tile": kernels.Tile, "Dot": kernels.Dot, "Tiny": kernels.Tiny}[kind](into(got))
	ulps := 0.0
	if inexact {
		ulps = 32
	}
	near(t, got, want, ulps, float64(10*k), fmt.Sprintf("%s of step %d in %v, %d×%d×%d, flags %d", kind, step, dtypeOf[T](), m, n, k, b.Flags))
}

func testBlocks[T number](t *testing.T, set *simd.Set, a *testkit.Arena) {
	arith := set.In(dtypeOf[T]())
	// sometimes thins the sweep under -short.
	sometimes := func(step simd.Step, kind string, m, n, k int) {
		if a.Rand.IntN(100) < testkit.Trials(100) {
			checkBlock[T](t, a, set, step, kind, m, n, k)
		}
	}
	for step, kernels := range arith.Steps {
		step := simd.Step(step)
		for n := 1; kernels.Tile != nil && n <= 2*arith.Panel+1; n += 1 + n/(arith.Panel+1)*(arith.Lanes+6) {
			for m := 1; m <= 2*kernels.Rows+1 || m <= 9 && n <= 3*arith.Lanes; m++ {
				sometimes(step, "Tile", m, n, testkit.Pick(a, 1, 2, 5, 17))
			}
		}
		for k := 1; kernels.Dot != nil && k <= max(4*arith.Lanes+1, 66); k++ {
			sometimes(step, "Dot", 1+a.Rand.IntN(9), 1+k%5, k)
			sometimes(step, "Dot", 4, 1, k)
		}
		for i := 0; kernels.Tiny != nil && i < simd.TinyDepth*arith.Lanes; i++ {
			sometimes(step, "Tiny", 1+a.Rand.IntN(4), 1+i%arith.Lanes, 1+i/arith.Lanes)
		}
	}
}

func TestBlockKernelsAtEveryEdge(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		testBlocks[float32](t, set, a)
		testBlocks[float64](t, set, a)
		testBlocks[int32](t, set, a)
		testBlocks[int64](t, set, a)
	})
}

func testElementwises[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena) {
	arith, twin, size := set.In(dtypeOf[T]()), portable.In(dtypeOf[T]()), int(unsafe.Sizeof(T(0)))
	for n := 1; n <= 4*arith.Lanes+3; n++ {
		m, row := 1+a.Rand.IntN(3), n+a.Rand.IntN(3)
		matrix := func(least int) []T { return values[T](a, (m-1)*row+n, least, true) }
		s := simd.Elementwise{M: m, N: n, ARow: row * size, BRow: testkit.Pick(a, 0, row*size), CRow: row * size, URow: size,
			U: testkit.Pointer(values[T](a, m, -3, true)), P: testkit.Pointer(testkit.Clone(a, []T{0.25, 1}))}
		for f := range simd.NumMaps {
			least, ulps := -3, 0.0
			if f == simd.Unscale {
				least, ulps = 0, 8
			} else if f == simd.ExpandRoot {
				least, ulps = 0, 2 // roundoffs, which make one ulp
			}
			got := matrix(0)
			want, s := slices.Clone(got), s
			s.A, s.B = testkit.Pointer(matrix(least)), testkit.Pointer(matrix(least))
			if f == simd.Unscale {
				s.A, s.B = testkit.Pointer(magnitudes(matrix(0))), testkit.Pointer(magnitudes(matrix(0)))
			}
			if f == simd.Lesser { // whose b has no NaN
				s.B = testkit.Pointer(values[T](a, (m-1)*row+n, least, false))
			}
			if (f == simd.TimesI || f == simd.Conjugate) && n%2 == 1 {
				continue
			}
			s.C = testkit.Pointer(got)
			arith.Maps[f](s)
			s.C = testkit.Pointer(want)
			twin.Maps[f](s)
			near(t, got, want, ulps, 0, fmt.Sprintf("map %d in %v, %d×%d", f, dtypeOf[T](), m, n))
		}

		s.A, s.B = testkit.Pointer(matrix(-3)), testkit.Pointer(matrix(-3))
		room := 1 + a.Rand.IntN(m*n)
		got, want := testkit.Slice[uint32](a, room), make([]uint32, room)
		listed := func(hits []uint32, count int) []uint32 {
			return append([]uint32{uint32(count)}, hits[:max(count, 0)]...)
		}
		same(t, listed(got, arith.Below(s, &got[0], room)), listed(want, twin.Below(s, &want[0], room)), "Below")
		same(t, listed(got, arith.Outside(s, &got[0], room)), listed(want, twin.Outside(s, &want[0], room)), "Outside")
		gotAll, wantAll, gotElementwise := testkit.Slice[uint32](a, m*n), make([]uint32, m*n), matrix(0)
		wantElementwise, twinElementwise := slices.Clone(gotElementwise), s
		s.C, twinElementwise.C = testkit.Pointer(gotElementwise), testkit.Pointer(wantElementwise)
		same(t, listed(gotAll, arith.Complement(s, &gotAll[0], m*n)), listed(wantAll, twin.Complement(twinElementwise, &wantAll[0], m*n)), "Complement")
		near(t, gotElementwise, wantElementwise, 0, 0, "Complement")
		s.B, s.U = testkit.Pointer(values[T](a, (m-1)*row+n, -3, false)), testkit.Pointer(values[T](a, m, -3, false)) // limits, so not NaN
		same(t, listed(got, arith.AtMost(s, &got[0], room)), listed(want, twin.AtMost(s, &want[0], room)), "AtMost")
		a.Free()
	}
}

func magnitudes[T float32 | float64](s []T) []T {
	for i, x := range s {
		s[i] = T(math.Abs(float64(x)))
	}
	return s
}

func TestElementwiseKernelsAtEveryEdge(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		testElementwises[float32](t, set, a)
		testElementwises[float64](t, set, a)
	})
}
