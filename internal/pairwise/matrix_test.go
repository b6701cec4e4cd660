package pairwise

import (
	"math"
	"math/rand/v2"
	"testing"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

func matrix(rows, cols int) (gemm.Matrix, []float64) {
	data := make([]float64, rows*cols)
	v := array.Of(data, rows, cols)
	return gemm.Of(&v), data
}

// selfProblem returns the distances among n random rows.
func selfProblem(t testing.TB, name string, n, d int) *Problem {
	m, err := metric.Resolve(name, nil, false)
	if err != nil {
		t.Fatal(err)
	}
	x, data := matrix(n, d)
	r := rand.New(rand.NewPCG(1, 2))
	for i := range data {
		data[i] = float64(r.IntN(4))
	}
	p := new(Problem)
	p.Init(m, metric.Values{}, Operands{X: x, Y: x, M: n, N: n, D: d, Result: array.Float64})
	return p
}

func TestCondensedIsTheUpperTriangleOfAll(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, _ *testkit.Arena) {
		for _, name := range []string{"euclidean", "cityblock", "cosine", "jaccard", "dot"} {
			for _, n := range []int{2, 37, 300} {
				square, all := matrix(n, n)
				row, condensed := matrix(1, n*(n-1)/2)
				testkit.Must(t, All(new(parallel.Context), selfProblem(t, name, n, 70), square, nil))
				testkit.Must(t, Condensed(new(parallel.Context), selfProblem(t, name, n, 70), row, nil))
				for i := range n {
					for j := i + 1; j < n; j++ {
						if got, want := condensed[0], all[i*n+j]; !(math.Abs(got-want) <= 2e-12*max(math.Abs(want), 1)) {
							t.Fatalf("%s of %d rows: pair (%d, %d) is %v, want %v", name, n, i, j, got, want)
						}
						condensed = condensed[1:]
					}
				}
			}
		}
	})
}

func BenchmarkAll(b *testing.B) {
	const n = 1000
	out, _ := matrix(n, n)
	for _, name := range []string{"euclidean", "cosine", "jaccard"} {
		b.Run(name, func(b *testing.B) {
			p := selfProblem(b, name, n, 128)
			for b.Loop() {
				if err := All(new(parallel.Context), p, out, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
