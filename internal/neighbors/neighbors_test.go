package neighbors

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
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

// cloud returns rows of one of the kinds that defeat a method, and the kind's name.
func cloud(a *testkit.Arena, n, d int) (rows []float64, kind string) {
	kind = testkit.Pick(a, "normal", "normal", "grid", "clusters", "duplicates", "equal", "offset", "scales", "line", "holes", "tiny", "huge")
	rows = make([]float64, n*d)
	for i := range rows {
		x, row := a.Rand.NormFloat64(), i/d
		switch kind {
		case "grid":
			x = math.Round(2 * x)
		case "clusters":
			x = x/1000 + math.Sin(float64(row%5*d+i%d))
		case "duplicates":
			x = math.Sin(float64(row%7*d + i%d))
		case "equal":
			x = 1 + float64(i%d)
		case "offset":
			x += 1e5
		case "scales":
			x *= math.Pow(10, float64(row%13-6))
		case "line":
			x = float64(n - row)
		case "holes":
			if a.Rand.IntN(4*d) == 0 {
				x = testkit.Pick(a, math.NaN(), math.Inf(1), math.Inf(-1), 0)
			}
		case "tiny":
			x *= 1e-21
		case "huge":
			x *= 5e18
		}
		rows[i] = x
	}
	return rows, kind
}

// A trial is a random search, and its matrix of scores.
type trialCase struct {
	problem pairwise.Problem
	self    bool
	scores  [][]float64
	label   string
}

func drawCase(t *testing.T, a *testkit.Arena) *trialCase {
	budget := 3_000_000
	if simd.Active().Name == "portable" {
		budget /= 10
	}
	d := testkit.Pick(a, 1, 2, 3, 3, 5, 9, 17, 40, 130, 300, 1100)
	m := testkit.Pick(a, 1, 3, 17, 70, 300)
	n := a.Length(max(min(budget/(m*d), 20_000), 1))
	c := &trialCase{self: a.Rand.IntN(5) == 0}
	if c.self {
		n = min(n, int(math.Sqrt(float64(budget/d))))
		m = n
	}
	rows, kind := cloud(a, m+n, d)
	dtype := testkit.Pick(a, array.Float32, array.Float32, array.Float64)
	view := func(rows []float64, n int) gemm.Matrix {
		if a.Rand.IntN(4) == 0 {
			return gemm.Of(testkit.Filled(a, func(i int) float64 { return rows[i] }, n, d))
		}
		return gemm.Of(testkit.Filled(a, func(i int) float32 { return float32(rows[i]) }, n, d))
	}
	o := pairwise.Operands{X: view(rows, m), Y: view(rows[m*d:], n), M: m, N: n, D: d, Result: dtype}
	if c.self {
		o.X = o.Y
	}
	name := testkit.Pick(a, "euclidean", "euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "cosine", "correlation", "dot", "canberra")
	var order *float64
	if name == "minkowski" {
		order = new(testkit.Pick(a, 0.5, 1.5, 3, 4))
	}
	found, err := metric.Resolve(name, order, true)
	testkit.Must(t, err)
	c.problem.Init(found, metric.Values{}, o)
	c.label = fmt.Sprintf("%s %s (p = %v), %d×%d×%d %v, self: %t", kind, name, found.Order, m, n, d, dtype, c.self)

	testkit.Must(t, new(parallel.Context).Alone(func(w *parallel.Worker) {
		tiler := pairwise.NewTiler(w, &c.problem, c.problem.Tiling(1, n))
		tiler.Bind(array.Offsets{})
		c.scores = make([][]float64, m)
		for j := 0; j < n; j += tiler.Cols {
			tiler.Across.Show(j, min(tiler.Cols, n-j))
			for i := range m {
				tiler.Down.Show(i, 1)
				tiler.Score()
				for col := range tiler.Across.Len {
					c.scores[i] = append(c.scores[i], tiler.Scores.RowOf(0).Get(col))
				}
			}
		}
	}))
	return c
}

type found struct {
	distance float64
	index    int
}

// byDistance has NaN last.
func byDistance(a, b found) int {
	return cmp.Or(-cmp.Compare(-a.distance, -b.distance), a.index-b.index)
}

// want returns a query's best k within a radius, which is NaN for none.
func (c *trialCase) want(q, k int, radius float64) (best []found) {
	s := Search{Problem: c.problem}
	for j, score := range c.scores[q] {
		if !(c.self && j == q) && (radius != radius || s.distance(score) <= roundTo(s.Result, radius)) {
			best = append(best, found{score, j})
		}
	}
	slices.SortFunc(best, byDistance)
	best = best[:min(k, len(best))]
	for i := range best {
		best[i].distance = s.distance(best[i].distance)
	}
	return best
}

// radius returns a distance that occurs, so that some pair lies exactly on it.
func (c *trialCase) radius(a *testkit.Arena, q int) float64 {
	best := c.want(q, a.Length(60), math.Inf(1))
	if len(best) == 0 {
		return 1
	}
	return best[len(best)-1].distance
}

// search sets s up with a method forced, and now and then on an index.
func (c *trialCase) search(t *testing.T, a *testkit.Arena, s *Search, forced *method) {
	s.Problem, s.Self, s.forced = c.problem, c.self, forced
	if a.Rand.IntN(3) > 0 {
		return
	}
	bytes, _ := IndexBytes(&c.problem)
	buffer := array.Of(a.Context(array.Plan{Workspace: bytes}).Workspace, bytes)
	testkit.Must(t, BuildIndex(new(parallel.Context), &c.problem, buffer.Data))
	x, err := OpenIndex(&buffer)
	testkit.Must(t, err)
	s.Codes = x.Codes(nil)
	if s.Y, s.Tree = x.Points(nil); c.self {
		s.X = s.Y
	}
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
			others := c.problem.N
			if c.self {
				others--
			}
			k, radius, option := min(testkit.Pick(a, 1, 1, 2, 10, 30, 100, others), others), math.NaN(), (*float64)(nil)
			if k == 0 || a.Rand.IntN(4) == 0 {
				k, radius, option = k+2, c.radius(a, 0), &radius
			}
			var wants [][]found
			for q := range c.problem.M {
				want := c.want(q, k, radius)
				wants = append(wants, append(want, slices.Repeat([]found{{math.Inf(1), -1}}, k-len(want))...))
			}
			for _, forced := range methods {
				n, plan := &Nearest{K: k}, array.Plan{}
				c.search(t, a, &n.Search, forced)
				if testkit.Must(t, n.Plan(&plan, option)); forced != nil && n.method != *forced {
					continue
				}
				distances, indices := a.View(n.Result.Type(), n.M, k), a.View(array.Int64.Type(), n.M, k)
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
			radii, each := slices.Repeat([]float64{c.radius(a, 0)}, c.problem.M), a.Rand.IntN(3) == 0
			var wants [][]found
			for q := range radii {
				if each {
					radii[q] = c.radius(a, q)
				}
				wants = append(wants, c.want(q, c.problem.N, radii[q]))
				slices.SortFunc(wants[q], byDistance) // and not by score
			}
			for _, forced := range methods {
				r, plan := new(Within), array.Plan{}
				if c.search(t, a, &r.Search, forced); each {
					r.Radii = testkit.Filled(a, func(q int) float64 { return radii[q] }, len(radii))
				}
				if testkit.Must(t, r.Plan(&plan, radii[0], true)); forced != nil && r.method != *forced {
					continue
				}
				ctx := a.Context(plan)
				total, err := r.Count(ctx)
				testkit.Must(t, err)
				distances, indices := a.View(r.Result.Type(), total), a.View(array.Int64.Type(), total)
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
	testkit.Must(tb, s.Plan(&plan, nil))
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
