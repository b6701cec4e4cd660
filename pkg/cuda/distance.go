//go:build cgo

package cuda

import (
	"cmp"

	"gokern/pkg/array"
	"gokern/pkg/distance"
	"gokern/pkg/internal/tiled"
)

// A formula is what the kernels sum. The values are those of distance.cuh.
type formula int

const (
	squares formula = iota
	cityblock
	chebyshev
	unequal
	minkowski
	cosine
)

var formulaNames = [...]string{"squares", "cityblock", "chebyshev", "unequal", "minkowski", "cosine"}

var formulas = map[string]formula{"euclidean": squares, "sqeuclidean": squares, "cityblock": cityblock,
	"chebyshev": chebyshev, "minkowski": minkowski, "cosine": cosine}

const (
	// Beyond maxOrder every power is 0 or 1, and float32 still has it and its inverse.
	maxOrder = 1e30

	candidateBytes = 16

	// minPoints is the fewest points in a part of a search, so that filling its
	// heaps is a small share of its work.
	minPoints = 4 * tile

	gradientCoordinates = 4
)

type distanceArgs struct {
	pairing
	order  float64
	root   int
	scales uintptr
}

type nearestArgs struct {
	distanceArgs
	heaps          uintptr
	k, parts, span int
}

type rankArgs struct {
	distances, indices matrix
	heaps              uintptr
	k, parts, root     int
	queries            nest
}

type gradientArgs struct {
	pairing
	weights, distances matrix
	order              float64
	formula            formula
	pairs              nest
}

// A measure is a planned computation of distances.
type measure struct {
	plan
	formula formula
	order   float64
	root    bool
	scales  int // their offset in the workspace
}

// planMeasure continues the CPU's plan for the distances between the rows of x and y.
func planMeasure(cpu array.Plan, metric distance.Metric, out *array.View, x, y input, more ...input) (m measure, err error) {
	name, _ := metric.Resolve()
	var ok bool
	if m.formula, ok = formulas[name]; !ok {
		return m, array.Unsupported.Errorf("the %s metric has no CUDA kernel; the p-norms, sqeuclidean and cosine have", name)
	}
	if m.root = name == "euclidean"; m.formula == minkowski {
		if m.order = min(*metric.P, maxOrder); m.order == 0 {
			m.formula = unequal
		}
	}
	m.plan, err = adopt(cpu, 0, out, append(more, x, y)...)
	if m.formula == cosine {
		m.scales = m.Reserve(array.Product(m.matrices(), rows(x.View)+rows(y.View)), 8)
	}
	return m, err
}

func (m *measure) matrices() int { return array.Product(m.Shape[:len(m.Shape)-2]...) }

// kernel ends a kernel's name. Small orders can leave float32's range where the result does not.
func (m *measure) kernel() string {
	work := m.Type.DType
	if m.formula == minkowski && m.order < 1 {
		work = array.Float64
	}
	return formulaNames[m.formula] + "_" + work.String()
}

// prepare queues what comes before the tiles, and returns their arguments.
func (m *measure) prepare(q *queue, x, y, out *array.View) distanceArgs {
	args := distanceArgs{q.pair(x, y, out), m.order, flag(m.root), q.Workspace + uintptr(m.scales)}
	if m.formula == cosine {
		launch(q, "measure_rows", array.Ceil(args.batch.length*(args.m+args.n), warps), &args)
	}
	return args
}

// All is cdist, for the p-norms, sqeuclidean and cosine, without weights.
type All distance.All

// Plan describes the result, and checks out unless it is nil.
func (a All) Plan(out *array.View) (array.Plan, error) {
	m, err := a.plan(out)
	return m.Plan, err
}

func (a All) plan(out *array.View) (measure, error) {
	cpu, err := distance.All(a).Plan(out)
	if err == nil && a.W != nil {
		err = array.Unsupported.Errorf("weighted distances have no CUDA kernel")
	}
	if err != nil {
		return measure{}, err
	}
	return planMeasure(cpu, a.Metric, out, input{a.XA, "XA"}, input{a.XB, "XB"})
}

// Run queues the work that writes the distances to out.
func (a All) Run(ctx *Context, out *array.View) error {
	m, err := a.plan(out)
	if err != nil {
		return err
	}
	return ctx.run(m.Workspace, func(q *queue) {
		q.deliver(m.plan, out, false, func(out *array.View) {
			args := m.prepare(q, a.XA, a.XB, out)
			launch(q, "cdist_"+m.kernel(), args.tiles(), &args)
		})
	})
}

// Nearest finds the nearest points, for the metrics that All takes.
type Nearest distance.Nearest

// A search is a planned Nearest. Its points are divided in parts of span each.
type search struct {
	measure
	heaps, parts, span int
}

// Plan describes the distances; the indices have the same shape, in int64. It
// checks the two unless they are nil.
func (n Nearest) Plan(distances, indices *array.View) (array.Plan, error) {
	s, err := n.plan(distances, indices)
	return s.Plan, err
}

func (n Nearest) plan(distances, indices *array.View) (s search, err error) {
	cpu, err := distance.Nearest(n).Plan(distances, indices)
	if err == nil {
		s.measure, err = planMeasure(cpu, n.Metric, distances,
			input{n.Queries, "queries"}, input{n.Points, "points"}, input{indices, "out[1]"})
	}
	if err != nil {
		return s, err
	}
	queries, points := rows(n.Queries), rows(n.Points)
	blocks := max(s.matrices()*array.Ceil(queries, tile), 1)
	s.span = array.RoundUp(max(array.Ceil(points, array.Ceil(busyBlocks, blocks)), minPoints, 16*n.K), tile)
	s.parts = array.Ceil(points, s.span)
	s.heaps = s.Reserve(array.Product(s.matrices(), queries, s.parts, n.K), candidateBytes)
	return s, s.Finish(nil)
}

// Run queues the work that writes the neighbours to distances and indices.
func (n Nearest) Run(ctx *Context, distances, indices *array.View) error {
	s, err := n.plan(distances, indices)
	if err != nil || distances.Len() == 0 {
		return err
	}
	return ctx.run(s.Workspace, func(q *queue) {
		heaps := q.Workspace + uintptr(s.heaps)
		args := nearestArgs{s.prepare(q, n.Queries, n.Points, distances), heaps, n.K, s.parts, s.span}
		launch(q, "search_"+s.kernel(), args.batch.length*array.Ceil(args.m, tile)*s.parts, &args)
		queries := along(distances, 0, indices, 0, len(indices.Shape)-1)
		launch(q, "rank_candidates", array.Ceil(queries.Len(), threads),
			&rankArgs{matrixOf(distances), matrixOf(indices), heaps, n.K, s.parts, args.root, q.nest(queries)})
	})
}

// Gradient is the gradient, by XA, of the weighted sum of the Minkowski distances.
type Gradient distance.Gradient

// Plan describes the result, and checks out unless it is nil.
func (g Gradient) Plan(out *array.View) (array.Plan, error) {
	m, err := g.plan(out)
	return m.Plan, err
}

func (g Gradient) plan(out *array.View) (measure, error) {
	cpu, err := distance.Gradient(g).Plan(out)
	if err != nil {
		return measure{}, err
	}
	return planMeasure(cpu, distance.Metric{P: &g.P}, out, input{g.XA, "XA"}, input{g.XB, "XB"},
		input{g.Weights, "weights"}, input{g.Distances, "distances"})
}

// Run queues the work that writes the gradient to out.
func (g Gradient) Run(ctx *Context, out *array.View) error {
	m, err := g.plan(out)
	if err != nil {
		return err
	}
	return ctx.run(m.Workspace, func(q *queue) {
		q.deliver(m.plan, out, false, func(out *array.View) {
			if m.formula == unequal { // piecewise constant
				q.fill(out, nil)
				return
			}
			args := gradientArgs{pairing: q.pair(g.XA, g.XB, out), weights: matrixOf(g.Weights), order: m.order,
				formula: m.formula, pairs: q.nest(tiled.Batch(out, g.Weights, cmp.Or(g.Distances, g.Weights)))}
			if g.Distances != nil && m.formula != cityblock {
				args.distances = matrixOf(g.Distances)
			}
			tasks := args.batch.length * args.m * array.Ceil(args.d, gradientCoordinates)
			launch(q, "gradient_"+m.Type.DType.String(), array.Ceil(tasks, warps), &args)
		})
	})
}
