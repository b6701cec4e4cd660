package simd_test

import (
	"math"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

func testCentre(t *testing.T, q *simd.Quantised, a *testkit.Arena, n int) {
	const m = 3
	x, u, b := values[float32](a, m*n, -9, false), values[float32](a, m, 1, false), values[float32](a, n, -9, false)
	got, largest, norms := testkit.Slice[float32](a, m*n), testkit.Slice[float32](a, m), testkit.Slice[float32](a, m)
	want, wantLargest, wantNorms := make([]float32, m*n), make([]float32, m), make([]float32, m)
	for i := range x {
		want[i] = x[i]*u[i/n] - b[i%n]
		wantLargest[i/n] = max(wantLargest[i/n], want[i], -want[i])
		wantNorms[i/n] += want[i] * want[i]
	}
	q.Centre(simd.Elementwise{A: testkit.Pointer(x), B: testkit.Pointer(b), C: testkit.Pointer(got), U: testkit.Pointer(u),
		M: m, N: n, ARow: 4 * n, CRow: 4 * n, URow: 4}, &largest[0], &norms[0])
	same(t, got, want, "Centre of %d", n)
	same(t, largest, wantLargest, "the largest of %d", n)
	same(t, norms, wantNorms, "the norms of %d", n)
}

func testRound(t *testing.T, q *simd.Quantised, a *testkit.Arena, n int) {
	const m = 3
	x, u, flip := testkit.Slice[float32](a, 4*m*n), testkit.Clone(a, []float32{0.25, 0.25, 0.25}), testkit.Pick(a, 0, 0x80)
	got, losses := a.Bytes(4*m*n), testkit.Slice[float32](a, m)
	want, wantLosses := make([]byte, 4*m*n), make([]float32, m)
	for i := range x {
		x[i] = float32(a.Rand.IntN(8*127+1) - 4*127)
		row, k, code := i/(4*n), i%(4*n), math.RoundToEven(float64(x[i]/4))
		want[4*(row*n+k%n)+k/n] = byte(int(code) + 128 ^ flip)
		wantLosses[row] += (x[i]/4 - float32(code)) * (x[i]/4 - float32(code))
	}
	q.Round(simd.Elementwise{A: testkit.Pointer(x), C: ptr(got), U: testkit.Pointer(u), M: m, N: n, ARow: 16 * n, CRow: 4 * n, URow: 4},
		&losses[0], flip*0x01010101)
	same(t, got, want, "Round of %d", n)
	same(t, losses, wantLosses, "the losses of %d", n)
}

// testQuadProducts takes the extreme values, at which a sum of two products might saturate.
func testQuadProducts(t *testing.T, set *simd.Set, a *testkit.Arena, m, n, k int) {
	q := &set.Quantised
	x, rows, columns := testkit.Slice[[4]uint8](a, m*k), testkit.Slice[[4]int8](a, k*n), testkit.Slice[[4]int8](a, k*n)
	tile, dot, want := testkit.Slice[int32](a, m*n), testkit.Slice[int32](a, m*n), make([]int32, m*n)
	for lane := range 4 {
		for i := range rows {
			rows[i][lane] = int8(testkit.Pick(a, q.MostB, q.MostB, -q.MostB, 3))
			columns[i%n*k+i/n][lane] = rows[i][lane]
		}
		for i := range x {
			value := testkit.Pick(a, 127, 127, -127, 5) + q.OffsetA
			x[i][lane] = uint8(value)
			for j := range n {
				want[i/k*n+j] += int32(value) * int32(rows[i%k*n+j][lane])
			}
		}
	}
	b := simd.Block{A: testkit.Pointer(x), Batch: 1, M: m, N: n, K: k, ARow: 4 * k, AStep: 4, BStep: 4 * n, CRow: 4 * n, CCol: 4}
	b.B, b.BPanel, b.C = testkit.Pointer(rows), 4*set.I32.Panel, testkit.Pointer(tile)
	q.Tile(b)
	same(t, tile, want, "Tile of %d×%d×%d", m, n, k)
	b.B, b.BPanel, b.C = testkit.Pointer(columns), 4*k, testkit.Pointer(dot)
	q.Dot(b)
	same(t, dot, want, "Dot of %d×%d×%d", m, n, k)
}

func TestQuantisedKernelsAtEveryEdge(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for n := 1; set.Quantised.Tile != nil && n <= 2*set.I32.Panel+1; n++ {
			testCentre(t, &set.Quantised, a, n)
			testRound(t, &set.Quantised, a, n)
			testQuadProducts(t, set, a, 1+n%13, n, 1+a.Rand.IntN(50))
			a.Free()
		}
	})
}

func TestQuotient(t *testing.T) {
	q := simd.Quotient{Over: [3]float64{-2, 1, 3}, Under: [3]float64{1, 2, -40}, Least: 1}
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for n := 1; n <= 20; n++ {
			const m = 3
			counts, u, b := testkit.Slice[int](a, m*n), values[float64](a, m, 0, false), values[float64](a, n, 0, false)
			got, want := testkit.Slice[float64](a, m*n), make([]float64, m*n)
			for i := range counts {
				counts[i] = a.Rand.IntN(100)
				x, y := float64(counts[i]), b[i%n]+u[i/n]
				want[i] = (3 - 2*x + y) / max(x+2*y-40, 1)
			}
			set.Quotient(simd.Elementwise{A: testkit.Pointer(counts), B: testkit.Pointer(b), C: testkit.Pointer(got), U: testkit.Pointer(u),
				P: unsafe.Pointer(&q), M: m, N: n, ARow: 8 * n, CRow: 8 * n, URow: 8})
			same(t, got, want, "Quotient of %d", n)
		}
	})
}

func TestAConstantDenominatorRoundsAsDivisionDoes(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		const n = 1000
		for range testkit.Trials(200) {
			d := 1 + a.Rand.IntN(testkit.Pick(a, n, 1<<20, 1<<36))
			q := simd.Quotient{Over: [3]float64{1}, Under: [3]float64{2: float64(d)}}
			counts, zeros, got, want := testkit.Slice[int](a, n), make([]float64, n), testkit.Slice[float64](a, n), make([]float64, n)
			for i := range counts {
				counts[i] = a.Rand.IntN(d + 1)
				want[i] = float64(counts[i]) / float64(d)
			}
			set.Quotient(simd.Elementwise{A: testkit.Pointer(counts), B: testkit.Pointer(zeros), C: testkit.Pointer(got), U: testkit.Pointer(zeros),
				P: unsafe.Pointer(&q), M: 1, N: n})
			same(t, got, want, "counts over %d", d)
			a.Free()
		}
	})
}
