package simd_test

import (
	"fmt"
	"slices"
	"testing"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

func TestStreamedGivesWhatTheKernelDoes(t *testing.T) {
	const size = 4
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		for m := 61; m <= 68; m++ { // with rows of 512 bytes, streams start at 64
			for _, squares := range []bool{false, true} {
				k, row, n, batch := 120+a.Rand.IntN(9), 128, 1+a.Rand.IntN(3), 1+a.Rand.IntN(4)/3
				kernel := set.F32.Steps[simd.Product].Dot
				if squares {
					kernel, n = set.F32.DotAndSquare, 2
				}
				got := values[float32](a, batch*m*n, 0, false)
				want := slices.Clone(got)
				b := simd.Block{A: testkit.Pointer(values[float32](a, (batch*m-1)*row+k, -3, false)),
					B: testkit.Pointer(values[float32](a, n*k, -3, false)), C: testkit.Pointer(want), Batch: batch, M: m, N: n, K: k,
					ABatch: m * row * size, ARow: row * size, BPanel: k * size, CBatch: m * n * size, CRow: size, CCol: m * size}
				if squares {
					b.Flags = simd.Accumulate
				} else {
					b.D, b.DRow, b.DCol = testkit.Pointer(values[float32](a, m*n, 0, false)), n*size, size
				}
				kernel(b)
				b.C = testkit.Pointer(got)
				simd.Streamed(kernel, b)
				near(t, got, want, 0, 0, fmt.Sprintf("%d×%d×%d×%d, squares %t", batch, m, n, k, squares))
				a.Free()
			}
		}
	})
}
