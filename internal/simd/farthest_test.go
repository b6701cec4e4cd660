package simd_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

// checkFarthest uses small integers, whose scores are exact and often tie.
func checkFarthest[T float32 | float64](t *testing.T, set *simd.Set, a *testkit.Arena, depth int) {
	defer a.Free()
	kernels, twin, size := set.In(dtypeOf[T]()).Farthest, portable.In(dtypeOf[T]()).Farthest, int(unsafe.Sizeof(T(0)))
	runs, rows, count := testkit.Pick(a, 1, 3, simd.Fanout), simd.LeafSize*(1+a.Rand.IntN(2)), 1+a.Rand.IntN(3)
	n, which, p := runs*rows, a.Rand.IntN(1<<runs), testkit.Pointer[T]
	points, samples := values[T](a, depth*n, -3, depth < 9), values[T](a, count*depth, -3, a.Rand.IntN(8) == 0)
	scale, least, indices := testkit.Clone(a, []T{testkit.Pick[T](a, 1, 0.5, 4)}), values[T](a, n, 0, false), testkit.Slice[T](a, n)
	for i, index := range a.Rand.Perm(n) {
		indices[i] = T(index)
		least[i] *= testkit.Pick(a, 0, 1, T(4*depth))
		if a.Rand.IntN(4) == 0 {
			least[i] = T(math.Inf(1))
		}
	}
	standings := values[T](a, 2*simd.Fanout, 0, false)
	wantStandings, wantLeast := slices.Clone(standings), slices.Clone(least)
	kernels.Relax(p(standings), p(least), p(indices), p(points), n*size, depth, rows, which, p(samples), count, p(scale))
	twin.Relax(p(wantStandings), p(wantLeast), p(indices), p(points), n*size, depth, rows, which, p(samples), count, p(scale))
	same(t, least, wantLeast, "Relax's scores at depth %d", depth)
	same(t, standings, wantStandings, "Relax's standings at depth %d", depth)

	kernels.Greatest(p(standings), p(least), p(indices), n)
	twin.Greatest(p(wantStandings), p(least), p(indices), n)
	same(t, standings, wantStandings, "Greatest of %d", n)

	depth = min(depth, simd.RunningTerms)
	group := p(boxes[T](a, depth))
	got, want := kernels.Nearer(p(least), group, depth, p(samples), p(scale)), twin.Nearer(p(least), group, depth, p(samples), p(scale))
	same(t, []int{got}, []int{want}, "Nearer at depth %d", depth)
}

func TestFarthestKernels(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		depths := []int{1, 2, 3, 4, 5, 6, simd.RunningTerms, simd.RunningTerms + 1}
		for trial := range max(testkit.Trials(80), 2*len(depths)) {
			checkFarthest[float32](t, set, a, depths[trial%len(depths)])
			checkFarthest[float64](t, set, a, depths[trial%len(depths)])
		}
	})
}
