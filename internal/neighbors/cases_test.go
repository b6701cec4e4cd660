package neighbors

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/kdtree"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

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
	embedded          pairwise.Problem // the same, as it is measured
	box               *array.View
	problem           pairwise.Problem
	self, changed     bool
	scores, distances [][]float64
	ids               []int  // of the points
	live, where       []bool // for each point, and for each id; where may be nil
	label             string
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
		switch a.Rand.IntN(8) {
		case 0, 1:
			return gemm.Of(testkit.Filled(a, func(i int) float64 { return rows[i] }, n, d))
		case 2, 3: // in Fortran order
			return gemm.Of(testkit.Filled(a, func(i int) float32 { return float32(rows[i%n*d+i/n]) }, d, n)).T()
		}
		return gemm.Of(testkit.Filled(a, func(i int) float32 { return float32(rows[i]) }, n, d))
	}
	o := pairwise.Operands{X: view(rows, m), Y: view(rows[m*d:], n), M: m, N: n, D: d, Result: dtype}
	if c.self {
		o.X = o.Y
	}
	name := testkit.Pick(a, "euclidean", "euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "cosine", "correlation", "dot", "canberra")
	if d == 2 && kind == "normal" {
		name = "haversine"
		onGlobe(a, &o)
	}
	var order *float64
	if name == "minkowski" {
		order = new(testkit.Pick(a, 0.5, 1.5, 3, 4))
	}
	found, err := metric.Resolve(name, order, true)
	testkit.Must(t, err)
	if o.Periodic = found.Wrapped != 0 && a.Rand.IntN(3) == 0; o.Periodic {
		c.box = testkit.Filled(a, func(int) float64 { return testkit.Pick(a, 1, 2.5, 7, math.Inf(1)) }, d)
		kind += " in a box"
	}
	c.problem.Init(found, metric.Values{}, o)
	c.label = fmt.Sprintf("%s %s (p = %v), %d×%d×%d %v, self: %t", kind, name, found.Order, m, n, d, dtype, c.self)

	c.embed(t)
	c.scores = scoresOf(t, &c.embedded)
	if exact := c.embedded; exact.MayRescale() || exact.IsArc() && dtype == array.Float64 {
		exact.Init(exact.Exact(), metric.Values{}, exact.Operands)
		c.distances = scoresOf(t, &exact)
	}
	c.drawFilter(a)
	return c
}

// onGlobe replaces the rows by places, many of which are nearly opposite each other.
func onGlobe(a *testkit.Arena, o *pairwise.Operands) {
	spread := testkit.Pick(a, 1e-9, 0.01, 1)
	places := func(n int) gemm.Matrix {
		return gemm.Of(testkit.Filled(a, func(i int) float64 { return spread*(a.Rand.Float64()-0.5) + float64(i%2*a.Rand.IntN(2))*math.Pi }, n, 2))
	}
	if self := o.X == o.Y; self {
		o.X = places(o.N)
		o.Y = o.X
	} else {
		o.X, o.Y = places(o.M), places(o.N)
	}
}

func (c *trialCase) embed(t *testing.T) {
	c.embedded = c.problem
	p := &c.embedded
	e := p.Embed(true)
	if c.box != nil {
		p.Box = testkit.Values[float64](c.box)
	}
	apply := func(dst *gemm.Matrix, src gemm.Matrix, n int) {
		dst.Data = unsafe.Pointer(&make([]float64, n*e.Depth)[0])
		testkit.Must(t, e.Apply(new(parallel.Context), dst.Data, src, array.Nest{array.Over(n, 0, src.Row)}, p.Box, "rows"))
	}
	if e.Kind != metric.AsTheyAre {
		apply(&p.X, c.problem.X, p.M)
		apply(&p.Y, c.problem.Y, p.N)
	}
}

func scoresOf(t *testing.T, p *pairwise.Problem) [][]float64 {
	scores := make([][]float64, p.M)
	testkit.Must(t, new(parallel.Context).Alone(func(w *parallel.Worker) {
		tiler := pairwise.NewTiler(w, p, p.Tiling(1, p.N))
		tiler.Bind(array.Offsets{})
		for j := 0; j < p.N; j += tiler.Cols {
			tiler.Across.Show(j, min(tiler.Cols, p.N-j))
			for i := range p.M {
				tiler.Down.Show(i, 1)
				tiler.Score()
				for col := range tiler.Across.Len {
					scores[i] = append(scores[i], tiler.Scores.RowOf(0).Get(col))
				}
			}
		}
	}))
	return scores
}

// drawFilter may give the points ids with gaps, remove some, and let a mask pass only some.
func (c *trialCase) drawFilter(a *testkit.Arena) {
	changed, id := a.Rand.IntN(3) == 0, 0
	gaps, removed := changed && a.Rand.IntN(2) == 0, changed && a.Rand.IntN(2) == 0
	for i := range c.problem.N {
		if gaps {
			id += a.Rand.IntN(3)
		}
		c.ids, c.live, id = append(c.ids, id), append(c.live, i == 0 || !removed || a.Rand.IntN(5) > 0), id+1
	}
	c.changed = changed
	if a.Rand.IntN(2) == 0 {
		share, run, passes := testkit.Pick(a, 0, 0.01, 0.2, 0.5, 0.95, 1), testkit.Pick(a, 1, 1, 200), false
		for i := range id {
			if i%run == 0 {
				passes = a.Rand.Float64() < share
			}
			c.where = append(c.where, passes)
		}
		c.label += fmt.Sprintf(", where: %v in runs of %d", share, run)
	}
	c.label += fmt.Sprintf(", gaps: %t, removed: %t", gaps, removed)
}

// methods returns those that serve the points themselves.
func (c *trialCase) methods() []*method {
	s := Search{Problem: c.embedded, pass: pass{segment: new(Segment)}}
	return slices.DeleteFunc(slices.Clone(methods), func(m *method) bool { return m != nil && !s.can(*m) })
}

// queries returns the rows of the scores that ask.
func (c *trialCase) queries() (rows []int) {
	for q := range c.problem.M {
		if !c.self || c.live[q] {
			rows = append(rows, q)
		}
	}
	return rows
}

type found struct {
	distance float64
	index    int
}

// byDistance has NaN last.
func byDistance(a, b found) int {
	return cmp.Or(-cmp.Compare(-a.distance, -b.distance), a.index-b.index)
}

// want returns a query's best k within a radius, which is NaN for none. They are in order of score,
// unless the plain sum of one of them is out of range.
func (c *trialCase) want(q, k int, radius float64) (best []found) {
	s := Search{Problem: c.embedded, Output: c.problem.Result}
	distance := func(j int) float64 {
		if c.distances != nil {
			return pairwise.RoundTo(s.Output, c.distances[q][j])
		}
		return s.distance(c.scores[q][j])
	}
	for j, score := range c.scores[q] {
		allowed := c.live[j] && (c.where == nil || c.where[c.ids[j]]) && !(c.self && j == q)
		if allowed && (radius != radius || distance(j) <= pairwise.RoundTo(s.Output, radius)) {
			best = append(best, found{score, j})
		}
	}
	slices.SortFunc(best, byDistance)
	s.setTrusted()
	rescaled := c.distances != nil && slices.ContainsFunc(best[:min(k, len(best))], func(f found) bool {
		d := distance(f.index)
		return d == d && d != s.distance(f.distance) || 0 < d && d < s.least || s.IsArc() && d > s.most
	})
	for i, f := range best {
		best[i] = found{distance(f.index), c.ids[f.index]}
	}
	if rescaled {
		slices.SortFunc(best, byDistance)
	}
	return best[:min(k, len(best))]
}

// radius returns a distance that occurs, so that some pair lies exactly on it.
func (c *trialCase) radius(a *testkit.Arena, q int) float64 {
	best := c.want(q, a.Length(60), math.Inf(1))
	if len(best) == 0 {
		return 1
	}
	return best[len(best)-1].distance
}

// search sets s up with a method forced: on the points themselves, or on the segments of an index.
func (c *trialCase) search(t *testing.T, a *testkit.Arena, s *Search, forced *method) {
	s.Problem, s.Self, s.forced, s.forcesGather = c.problem, c.self, forced, a.Rand.IntN(2) == 0
	s.Periods = c.box
	if s.IDs = c.ids[s.N-1] + 1; c.where != nil {
		s.Where = testkit.Filled(a, func(i int) bool { return c.where[i] }, s.IDs)
	}
	if !c.changed && a.Rand.IntN(3) > 0 {
		return
	}
	s.N = 0
	for lo, hi := 0, 0; lo < c.problem.N; lo = hi {
		if hi = c.problem.N; c.changed && len(s.Segments) < 3 {
			hi = lo + 1 + a.Rand.IntN(hi-lo)
		}
		s.Segments = append(s.Segments, c.segment(t, a, lo, hi))
		s.N += s.Segments[len(s.Segments)-1].Count
	}
	if c.self {
		s.M = s.N
	}
}

// segment returns points [lo, hi), with whatever they can have prepared.
func (c *trialCase) segment(t *testing.T, a *testkit.Arena, lo, hi int) Segment {
	p, ctx := c.embedded, new(parallel.Context)
	p.Y, p.N = p.Y.From(lo, 0), hi-lo
	g := Segment{Rows: c.problem.Y.From(lo, 0), N: p.N, First: c.ids[lo], Live: make([]uint64, Words(p.N))}
	if c.ids[hi-1]-c.ids[lo] >= p.N {
		g.First, g.IDs = 0, c.ids[lo:hi]
	}
	for i, live := range c.live[lo:hi] {
		if live {
			g.Live[i/64] |= 1 << (i % 64)
			g.Count++
		}
	}
	if g.Count == g.N {
		g.Live = nil
	}
	memory := func(bytes int) unsafe.Pointer { return a.Context(array.Plan{Workspace: array.RoundUp(bytes, 8)}).At(0) }
	switch embeds := c.embedded.Y != c.problem.Y; {
	case Treeable(&p) && a.Rand.IntN(2) == 0:
		shape := kdtree.Shape{N: p.N, D: p.D, DType: p.Work}
		if p.Y.Type.DType == array.Float32 && !c.self { // wider queries have its leaves widened
			shape.DType = array.Float32
		}
		g.Tree, g.Positions = new(kdtree.Tree), make([]int32, p.N)
		testkit.Must(t, g.Tree.Build(ctx, memory(shape.Bytes()), shape, gemm.Rows{Matrix: p.Y}, p.Result))
		testkit.Must(t, g.Tree.Locate(ctx, g.Positions))
		g.Embedded, g.Source, g.Rows = embeds, g.Rows, g.Tree.Points
	case !embeds && p.Has(pairwise.Int8Bound):
		g.Codes = new(pairwise.QuantisedIn(memory(pairwise.QuantisedBytes(p.N, p.D, false)), p.N, p.D, false))
		testkit.Must(t, p.Quantise(ctx, g.Codes))
	}
	return g
}
