package farthest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gokern/internal/gemm"
	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// sampleBy runs one method on a (clouds, n, d) array.
func sampleBy(t testing.TB, byTree bool, points *array.View, k, start int, equip func(array.Plan) *parallel.Context) []int64 {
	j := Job{Clouds: points.Shape[0], N: points.Shape[1], D: points.Shape[2], K: k, Start: start, Work: points.Type.DType}
	var plan array.Plan
	j.plan(&plan, nil, byTree)
	chosen := make([]int64, j.Clouds*k)
	out := array.Of(chosen, j.Clouds, 1, k)
	testkit.Must(t, j.Run(equip(plan), gemm.Of(&out), gemm.Of(points), (*array.Arena)(nil).Batch(points.Shape[:1], &out, points, points)))
	return chosen
}

// byDefinition needs coordinates whose squared distances are exact.
func byDefinition(cloud []float64, d, k, start int) (chosen []int64) {
	least := slices.Repeat([]float64{math.Inf(1)}, len(cloud)/d)
	for i, x := range cloud {
		if x-x != 0 {
			least[i/d] = -1
		}
	}
	for next := start; len(chosen) < k; next = slices.Index(least, slices.Max(least)) {
		chosen, least[next] = append(chosen, int64(next)), -2
		for i := range least {
			sum := 0.0
			for c := range d {
				sum += (cloud[i*d+c] - cloud[next*d+c]) * (cloud[i*d+c] - cloud[next*d+c])
			}
			if sum < least[i] {
				least[i] = sum
			}
		}
	}
	return chosen
}

// checkGrid scales small integers by one of the exponents, which changes no result.
func checkGrid[T float32 | float64](t *testing.T, a *testkit.Arena, exponents ...int) {
	defer a.Free()
	clouds, n, d := 1+a.Rand.IntN(3), leafSize+a.Length(15*testkit.Trials(100)), testkit.Pick(a, 1, 2, 3, 3, 4, 5, 9, 40)
	k, start, side, odd := a.Length(n), a.Rand.IntN(n), testkit.Pick(a, 1, 2, 5, 127), testkit.Pick(a, 0, 0, 0.01, 0.5)
	grid, exponent := make([]float64, clouds*n*d), testkit.Pick(a, exponents...)
	for i := range grid {
		if grid[i] = float64(a.Rand.IntN(2*side) - side); a.Rand.Float64() < odd {
			grid[i] = testkit.Pick(a, math.NaN(), math.Inf(1), math.Inf(-1))
		}
	}
	var want []int64
	for cloud := range slices.Chunk(grid, n*d) {
		want = append(want, byDefinition(cloud, d, k, start)...)
	}
	points := testkit.Filled(a, func(i int) T { return T(math.Ldexp(grid[i], exponent)) }, clouds, n, d)
	for _, byTree := range []bool{false, true} {
		if got := sampleBy(t, byTree, points, k, start, a.Context); !slices.Equal(got, want) {
			t.Fatalf("%v %v at 2^%d, by a tree: %t: got %v, want %v", points.Type.DType, points.Shape, exponent, byTree, got, want)
		}
	}
}

func TestBothMethodsFollowTheDefinition(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(100) {
			checkGrid[float32](t, a, 0, 0, 0, -149, -83, -52, 60, 66, 121)
			checkGrid[float64](t, a, 0, 0, 0, -1074, -600, -482, 508, 700, 1017)
		}
	})
}

func checkRounding[T float32 | float64](t *testing.T, a *testkit.Arena, n, d int) {
	defer a.Free()
	points := testkit.Filled(a, func(int) T { return T(a.Rand.IntN(20)) / 10 }, 1, n, d) // ties, but for rounding
	if k := min(n, 20*testkit.Trials(100)); !slices.Equal(sampleBy(t, false, points, k, 0, a.Context), sampleBy(t, true, points, k, 0, a.Context)) {
		t.Errorf("the methods differ on %v %v", points.Type.DType, points.Shape)
	}
}

func TestBothMethodsRoundAlike(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for d := 2; d <= treeDepth; d += 2 {
			checkRounding[float32](t, a, 90*testkit.Trials(100), d)
			checkRounding[float64](t, a, 700, d+1)
		}
	})
}

func BenchmarkMethods(b *testing.B) {
	for _, shape := range [][3]int{ // n, d and k
		{512, 3, 128}, {1024, 3, 256}, {2048, 3, 512}, {4096, 3, 1024},
		{100_000, 3, 32}, {100_000, 3, 128}, {100_000, 3, 256}, {100_000, 3, 512}, {100_000, 3, 2048},
		{20_000, 4, 1000}, {20_000, 6, 1000}, {20_000, 8, 1000}, {20_000, 12, 1000},
	} {
		data := make([]float32, shape[0]*shape[1])
		for i := range data {
			data[i] = float32(rand.NormFloat64())
		}
		points, workspace := array.Of(data, 1, shape[0], shape[1]), make([]byte, 16<<20)
		for _, byTree := range []bool{false, true} {
			b.Run(fmt.Sprintf("%v/tree=%t", shape, byTree), func(b *testing.B) {
				for b.Loop() {
					sampleBy(b, byTree, &points, shape[2], 0, func(array.Plan) *parallel.Context { return &parallel.Context{Workspace: workspace} })
				}
			})
		}
	}
}
