//go:build cgo

package cuda

import (
	"gokern/pkg/array"
	"gokern/pkg/distance"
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
	redo             uintptr
}

// A measure is a planned computation of distances.
type measure struct {
	*call
	tuning
	formula           formula
	order             float64
	root              bool
	work              array.DType
	matrices, m, n, d int
	scales            buffer
}

// planMeasure plans the distances between the rows of x and y, whose batch has so many matrices.
func planMeasure(c *call, metric distance.Metric, matrices int, x, y input, more ...input) (m measure, err error) {
	described, _ := metric.Describe()
	name := described.Name
	var ok bool
	if m.formula, ok = formulas[name]; !ok {
		return m, array.Unsupported.Errorf("the %s metric has no CUDA kernel; the p-norms, sqeuclidean, cosine and dot have", name)
	}
	if m.tuning, err = tuned(); err != nil {
		return m, err
	}
	m.root, m.work = name == "euclidean", c.Type.DType
	if m.formula == minkowski {
		m.order = min(*metric.P, maxOrder)
		if m.order == 0 {
			m.formula = unequal
		}
	}
	m.call, m.matrices = c, matrices
	m.m, m.n, m.d = rows(x.View), rows(y.View), cols(x.View)
	err = c.accept(append(more, x, y)...)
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

const (
	packedBits    = "packed bits have no CUDA kernel; move the arrays to the CPU"
	periodicSpace = "box has no CUDA kernel; move the arrays to the CPU"
)

// A cdist takes the p-norms, sqeuclidean, cosine and dot, without weights.
type cdist distance.All

func (op cdist) plan(c *call) error {
	if op.W != nil {
		return refuse(true, "weighted distances have no CUDA kernel")
	}
	m, err := planMeasure(c, op.Metric, matricesIn(c.Shape), input{op.XA, "XA"}, input{op.XB, "XB"})
	if err != nil {
		return err
	}
	m.widen()
	var expansion *expansion // nil for direct differences
	if m.expandable() {
		expansion = m.planRefining()
	}
	c.deliver(false, func(q *queue, out *array.View) {
		x, y := op.XA, op.XB
		if m.n < m.m && m.n <= m.thinRows && expansion == nil { // the few rows must be those of x
			x, y, out = y, x, transposed(out)
		}
		if args := m.prepare(q, x, y, out); expansion != nil && q.startBLAS() {
			expansion.refine(q, args, batchOf(out, x, y))
		} else {
			m.direct(q, args, m.shapeFor(args.m))
		}
	})
	return nil
}

// matricesIn returns the number of matrices in a stack of that shape.
func matricesIn(shape []int) int { return array.Product(shape[:len(shape)-2]...) }
