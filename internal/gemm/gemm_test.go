package gemm_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// integers returns a matrix of small integers, whose sums are exact in any order.
func integers(rows, cols int) (gemm.Matrix, []float32) {
	r, data := rand.New(rand.NewPCG(uint64(rows), uint64(cols))), make([]float32, rows*cols)
	for i := range data {
		data[i] = float32(r.IntN(9) - 4)
	}
	v := array.Of(data, rows, cols)
	return gemm.Of(&v), data
}

func newProduct(step simd.Step, m, n, k int) (p gemm.Product, a, b, c []float32) {
	p = gemm.Product{M: m, N: n, K: k, Step: step, Via: array.Float32, Work: array.Float32}
	p.A, a = integers(m, k)
	p.B, b = integers(k, n)
	p.C, c = integers(m, n)
	return p, a, b, c
}

func TestEachStepIsItsFoldOnEveryKindOfShape(t *testing.T) {
	folds := map[simd.Step]func(sum, a, b float64) float64{
		simd.Product: func(sum, a, b float64) float64 { return sum + a*b },
		simd.SqDiff:  func(sum, a, b float64) float64 { return sum + (a-b)*(a-b) },
		simd.AbsDiff: func(sum, a, b float64) float64 { return sum + math.Abs(a-b) },
		simd.MaxDiff: func(sum, a, b float64) float64 { return max(sum, math.Abs(a-b)) },
	}
	simdtest.OnEverySet(t, func(t *testing.T, _ *testkit.Arena) {
		for step, fold := range folds {
			for _, s := range [][3]int{{1, 1, 1}, {4, 4, 4}, {50, 1, 70}, {1, 50, 70}, {67, 131, 45}, {2, 2, 50000}} {
				m, n, k := s[0], s[1], s[2]
				p, a, b, c := newProduct(step, m, n, k)
				testkit.Must(t, gemm.Run(new(parallel.Context), &p, nil))
				for i, got := range c {
					want := 0.0
					for j := range k {
						want = fold(want, float64(a[i/n*k+j]), float64(b[j*n+i%n]))
					}
					if float64(got) != want {
						t.Fatalf("step %d on %v: element %d is %v, want %v", step, s, i, got, want)
					}
				}
			}
		}
	})
}

func BenchmarkProduct(b *testing.B) {
	p, _, _, _ := newProduct(simd.Product, 512, 512, 512)
	for b.Loop() {
		if err := gemm.Run(new(parallel.Context), &p, nil); err != nil {
			b.Fatal(err)
		}
	}
}
