package simd_test

import (
	"slices"
	"testing"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

// checkInt16 gives a Tile the rows of B, and a Dot its columns.
func checkInt16(t *testing.T, set *simd.Set, a *testkit.Arena, kernel func(simd.Block), dot bool, m, n, k int) {
	defer a.Free()
	x, y, got := testkit.Slice[[2]int16](a, m*k), testkit.Slice[[2]int16](a, k*n), testkit.Slice[int32](a, m*n)
	b := simd.Block{A: testkit.Pointer(x), B: testkit.Pointer(y), C: testkit.Pointer(got), Batch: 1, M: m, N: n, K: k,
		ARow: 4 * k, AStep: 4, BStep: 4 * n, BPanel: 4 * set.I32.Panel, CRow: 4 * n, CCol: 4, Flags: simd.Accumulate}
	row, column := n, 1
	if dot {
		row, column, b.BStep, b.BPanel = 1, k, 4, 4*k
	}
	want := slices.Clone(got)
	for i := range m * n * k {
		u, v := x[i/k/n*k+i%k], y[i%k*row+i/k%n*column]
		want[i/k] += int32(u[0])*int32(v[0]) + int32(u[1])*int32(v[1])
	}
	kernel(b)
	same(t, got, want, "%d×%d×%d, dot: %t", m, n, k, dot)
}

func TestInt16Kernels(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for trial := 0; set.Words.Int16.Tile != nil && trial < testkit.Trials(400); trial++ {
			checkInt16(t, set, a, set.Words.Int16.Tile, false, 1+trial%13, a.Length(2*set.I32.Panel+1), testkit.Pick(a, 1, 2, 17))
			checkInt16(t, set, a, set.Words.Int16.Dot, true, 1+trial%9, 1+trial%5, a.Length(4*set.I32.Lanes+1))
		}
	})
}

func TestFlipSignsInvertsTheTopBitOfEachByte(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for n := 1; set.Words.FlipSigns != nil && n <= 50; n++ {
			row := 4*n + a.Rand.IntN(3)
			src, got := a.Bytes(2*4*n), a.Bytes(row+4*n)
			want := slices.Clone(got)
			for i, b := range src {
				want[i/(4*n)*row+i%(4*n)] = b ^ 0x80
			}
			set.Words.FlipSigns(simd.Elementwise{A: ptr(src), C: ptr(got), M: 2, N: n, ARow: 4 * n, CRow: row})
			same(t, got, want, "%d words", n)
			a.Free()
		}
	})
}
