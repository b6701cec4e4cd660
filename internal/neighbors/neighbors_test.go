package neighbors

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

var (
	lone    = &method{traversal: byTree}
	packets = &method{traversal: byTree, packets: true}

	// methods starts with nil, which leaves the choice to the search.
	methods = []*method{nil, {traversal: bySmall}, lone, packets, scanBy(0, 0), scanBy(0, pairwise.GEMVBound), scanBy(0, pairwise.GEMMBound),
		scanBy(0, pairwise.Int16Bound), scanBy(0, pairwise.PowerBound), scanBy(pairwise.Int8Bound, 0),
		scanBy(pairwise.Int8Bound, pairwise.GEMVBound), scanBy(pairwise.Int8Bound, pairwise.GEMMBound)}
)

func scanBy(first, second pairwise.Bound) *method {
	return &method{bounds: [2]pairwise.Bound{first, second}}
}

func (m method) String() string {
	name := [...]string{byScan: "scan", bySmall: "small", byTree: "tree"}[m.traversal]
	if m.packets {
		name += ", packets"
	}
	for _, bound := range m.bounds {
		if bound != pairwise.NoBound {
			name += ", " + bound.String()
		}
	}
	return name
}

func valuesOf(v *array.View) (all []float64) {
	if v.Type.DType == array.Float64 {
		return testkit.Values[float64](v)
	}
	for _, x := range testkit.Values[float32](v) {
		all = append(all, float64(x))
	}
	return all
}

func same(t *testing.T, label string, distances []float64, indices []int, want []found) {
	t.Helper()
	if len(indices) != len(want) {
		t.Fatalf("%s has %d points, want %d", label, len(indices), len(want))
	}
	for i, w := range want {
		if byDistance(found{distances[i], indices[i]}, w) != 0 {
			t.Fatalf("%s, place %d is %v at %v, want %+v", label, i, indices[i], distances[i], w)
		}
	}
}

func TestNearestIsASortedMatrixByEveryMethod(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(150) {
			c := drawCase(t, a)
			others := len(c.want(c.queries()[0], c.problem.N, math.NaN()))
			k, radius, option := min(testkit.Pick(a, 1, 1, 2, 10, 30, 100, others), others), math.NaN(), (*float64)(nil)
			if c.where != nil && a.Rand.IntN(2) == 0 {
				k += 2
			} else if k == 0 || a.Rand.IntN(4) == 0 {
				k, radius, option = k+2, c.radius(a, 0), &radius
			}
			var wants [][]found
			for _, q := range c.queries() {
				want := c.want(q, k, radius)
				wants = append(wants, append(want, slices.Repeat([]found{{math.Inf(1), -1}}, k-len(want))...))
			}
			for _, forced := range c.methods() {
				n, plan := &Nearest{K: k, Radius: option}, array.Plan{}
				c.search(t, a, &n.Search, forced)
				testkit.Must(t, n.Plan(nil, &plan))
				distances, indices := a.View(n.Output.Type(), n.M, k), a.View(array.Int64.Type(), n.M, k)
				ctx := a.Context(plan)
				ctx.MaxThreads = a.Rand.IntN(4)
				testkit.Must(t, n.Run(ctx, distances, indices))
				gotDistances, gotIndices := valuesOf(distances), testkit.Values[int](indices)
				for q, want := range wants {
					label := fmt.Sprintf("%s, k = %d, radius %v, %v: query %d", c.label, k, radius, n.method, q)
					same(t, label, gotDistances[q*k:], gotIndices[q*k:][:k], want)
				}
			}
			a.Free()
		}
	})
}

func TestWithinIsAFilteredMatrixByEveryMethod(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(100) {
			c := drawCase(t, a)
			radii, each := slices.Repeat([]float64{c.radius(a, 0)}, len(c.queries())), a.Rand.IntN(3) == 0
			var wants [][]found
			for i, q := range c.queries() {
				if each {
					radii[i] = c.radius(a, q)
				}
				wants = append(wants, c.want(q, c.problem.N, radii[i]))
				slices.SortFunc(wants[i], byDistance) // and not by score
			}
			for _, forced := range c.methods() {
				r, plan := &Within{Radius: radii[0]}, array.Plan{}
				if c.search(t, a, &r.Search, forced); each {
					r.Radii = testkit.Filled(a, func(q int) float64 { return radii[q] }, len(radii))
				}
				testkit.Must(t, r.Plan(nil, &plan, true))
				ctx := a.Context(plan)
				total, err := r.Count(ctx)
				testkit.Must(t, err)
				distances, indices := a.View(r.Output.Type(), total), a.View(array.Int64.Type(), total)
				offsets := a.View(array.Int64.Type(), r.M+1)
				testkit.Must(t, r.Run(ctx, distances, indices, offsets))
				gotDistances, gotIndices, starts := valuesOf(distances), testkit.Values[int](indices), testkit.Values[int](offsets)
				for q, want := range wants {
					label := fmt.Sprintf("%s, radius %v, %v: query %d", c.label, radii[q], r.method, q)
					same(t, label, gotDistances[starts[q]:], gotIndices[starts[q]:starts[q+1]], want)
				}
			}
			a.Free()
		}
	})
}

func normal(n, d int) gemm.Matrix {
	data, random := make([]float32, n*d), rand.New(rand.NewPCG(uint64(n), 0))
	for i := range data {
		data[i] = float32(random.NormFloat64())
	}
	return gemm.Of(new(array.Of(data, n, d)))
}

func nearestFor(tb testing.TB, name string, x, y gemm.Matrix, m, n, d, k int, forced *method) (*Nearest, array.Plan) {
	found, err := metric.Resolve(name, nil, true)
	testkit.Must(tb, err)
	s, plan := &Nearest{K: k}, array.Plan{}
	s.Init(found, metric.Values{}, pairwise.Operands{X: x, Y: y, M: m, N: n, D: d, Result: array.Float32})
	s.forced = forced
	testkit.Must(tb, s.Plan(nil, &plan))
	return s, plan
}

func TestThreadsShareAScanEvenlyAndPrepareThePointsOnce(t *testing.T) {
	for _, forced := range []*method{scanBy(0, 0), scanBy(0, pairwise.GEMMBound)} {
		for _, n := range []int{5000, 12_000, 25_000, 42_000, 1e6} {
			s, _ := nearestFor(t, "cosine", gemm.Matrix{}, gemm.Matrix{}, 100, n, 1024, 1, forced)
			for threads := 1; threads <= 4; threads++ {
				if s.scan.cut(&s.Search, threads); s.scan.blocks != 1 || s.scan.parts%threads != 0 {
					t.Errorf("%v, %d points, %d threads: %d blocks by %d parts", forced, n, threads, s.scan.blocks, s.scan.parts)
				}
			}
		}
	}
}

func BenchmarkNearest(b *testing.B) {
	for _, c := range []struct {
		metric     string
		m, n, d, k int
		method     *method
	}{
		{"euclidean", 100_000, 100_000, 3, 1, packets},
		{"euclidean", 100_000, 100_000, 3, 1, lone},
		{"euclidean", 100_000, 100_000, 3, 16, packets},
		{"euclidean", 100_000, 100_000, 3, 16, lone},
		{"euclidean", 576, 8192, 4, 1, scanBy(0, 0)},
		{"euclidean", 100_000, 10, 64, 1, scanBy(0, 0)},
		{"euclidean", 100_000, 256, 64, 1, scanBy(0, 0)},
		{"euclidean", 100_000, 256, 64, 1, scanBy(0, pairwise.Int16Bound)},
		{"cosine", 1, 100_000, 384, 10, scanBy(0, pairwise.GEMVBound)},
		{"cosine", 100, 100_000, 384, 10, scanBy(0, pairwise.Int16Bound)},
	} {
		b.Run(fmt.Sprintf("%s/%dx%dx%d/k=%d/%v", c.metric, c.m, c.n, c.d, c.k, c.method), func(b *testing.B) {
			s, plan := nearestFor(b, c.metric, normal(c.m+1, c.d), normal(c.n, c.d), c.m, c.n, c.d, c.k, c.method)
			distances, indices := array.Of(make([]float32, c.m*c.k), c.m, c.k), array.Of(make([]int64, c.m*c.k), c.m, c.k)
			ctx := &parallel.Context{Workspace: make([]byte, plan.Workspace)}
			for b.Loop() {
				testkit.Must(b, s.Run(ctx, &distances, &indices))
			}
		})
	}
}
