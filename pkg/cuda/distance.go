//go:build cgo

package cuda

import (
	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/distance"
	"gokern/pkg/operation"
)

// A formula is what the kernels sum. It is a part of their names.
type formula string

const (
	squares   formula = "squares"
	cityblock formula = "cityblock"
	chebyshev formula = "chebyshev"
	unequal   formula = "unequal"
	minkowski formula = "minkowski"
	cosine    formula = "cosine"
	dot       formula = "dot"
)

var formulas = map[string]formula{"euclidean": squares, "sqeuclidean": squares, "cityblock": cityblock,
	"chebyshev": chebyshev, "minkowski": minkowski, "cosine": cosine, "dot": dot}

// Beyond maxOrder every power is 0 or 1, and float32 still has it and its inverse.
const maxOrder = 1e30

type distanceArgs struct {
	pairing
	order            float64
	root             int
	xScales, yScales uintptr
	scaleStep        int
	doubts           uintptr
}

// A measure is a planned computation of distances.
type measure struct {
	plan
	tuning
	formula           formula
	order             float64
	root              bool
	work              array.DType
	matrices, m, n, d int
	scales            buffer
}

// planMeasure continues the CPU's plan for the distances between the rows of x and y.
func planMeasure(cpu array.Plan, metric distance.Metric, out *array.View, x, y input, more ...input) (m measure, err error) {
	described, _ := metric.Describe()
	name := described.Name
	var ok bool
	if m.formula, ok = formulas[name]; !ok {
		return m, array.Unsupported.Errorf("the %s metric has no CUDA kernel; the p-norms, sqeuclidean, cosine and dot have", name)
	}
	if m.tuning, err = tuned(); err != nil {
		return m, err
	}
	m.root, m.work = name == "euclidean", cpu.Type.DType
	if m.formula == minkowski {
		m.order = min(*metric.P, maxOrder)
		if m.order == 0 {
			m.formula = unequal
		}
	}
	m.matrices = array.Product(cpu.Shape[:len(cpu.Shape)-2]...)
	m.m, m.n, m.d = rows(x.View), rows(y.View), cols(x.View)
	m.plan, err = adopt(cpu, 0, out, append(more, x, y)...)
	if m.formula == cosine {
		m.scales = m.buffer(array.Product(m.matrices, m.m+m.n), 8)
	}
	return m, err
}

// widen has small orders work in float64. They can leave float32's range where the result does not.
func (m *measure) widen() {
	if m.formula == minkowski && m.order < 1 {
		m.work = array.Float64
	}
}

// typed and named complete a kernel's name: with the working dtype, and with the formula too.
func (m *measure) typed(kernel string) string { return kernel + "_" + m.work.String() }
func (m *measure) named(kernel string) string { return m.typed(kernel + "_" + string(m.formula)) }

// shapeFor returns the tile for that many rows of x.
func (m *measure) shapeFor(rows int) shape {
	if rows <= m.thinRows || m.formula == minkowski {
		return thin
	}
	return wide
}

// prepare queues what comes before the tiles, and returns their arguments.
func (m *measure) prepare(q *queue, x, y, out *array.View) distanceArgs {
	args := distanceArgs{pairing: q.pair(x, y, out), order: m.order, root: flag(m.root)}
	if m.formula == cosine {
		args.xScales, args.scaleStep = q.at(m.scales), args.m+args.n
		args.yScales = args.xScales + uintptr(8*args.m)
		launch(q, "measure_rows", array.Ceil(args.batch.length*args.scaleStep, warps), &args)
	}
	return args
}

// direct queues the direct differences.
func (m *measure) direct(q *queue, args distanceArgs, s shape) {
	launch(q, m.named("cdist_"+s.name), args.cover(s), &args)
}

// All is cdist, for the p-norms, sqeuclidean, cosine and dot, without weights.
type All distance.All

// An allPairs is a planned All.
type allPairs struct {
	measure
	expansion *expansion // nil for direct differences
}

// Plan describes the result, and checks out unless it is nil.
func (a All) Plan(out *array.View) (array.Plan, error) {
	p, err := a.plan(out)
	return p.Plan, err
}

func (a All) plan(out *array.View) (p allPairs, err error) {
	cpu, err := operation.Plan(distance.All(a), out)
	if err == nil && a.Packed {
		err = array.Unsupported.Errorf("packed bits have no CUDA kernel; move the arrays to the CPU")
	}
	if err == nil && a.W != nil {
		err = array.Unsupported.Errorf("weighted distances have no CUDA kernel")
	}
	if err == nil {
		p.measure, err = planMeasure(cpu, a.Metric, out, input{a.XA, "XA"}, input{a.XB, "XB"})
	}
	if err != nil {
		return p, err
	}
	p.widen()
	if p.expandable() {
		p.expansion = p.planRefining()
	}
	return p, p.Finish(nil)
}

// Run queues the work that writes the distances to out.
func (a All) Run(ctx *Context, out *array.View) error {
	p, err := a.plan(out)
	if err != nil {
		return err
	}
	return ctx.run(p.Workspace, func(q *queue) {
		q.deliver(p.plan, out, false, func(out *array.View) {
			x, y := a.XA, a.XB
			if p.n < p.m && p.n <= p.thinRows && p.expansion == nil { // the few rows must be those of x
				x, y, out = y, x, transposed(out)
			}
			if args := p.prepare(q, x, y, out); p.expansion != nil && q.startBLAS() {
				p.expansion.refine(q, args, gemm.Batch(out, x, y))
			} else {
				p.direct(q, args, p.shapeFor(args.m))
			}
		})
	})
}
