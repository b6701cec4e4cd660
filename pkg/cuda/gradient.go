//go:build cgo

package cuda

import (
	"cmp"

	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/distance"
	"gokern/pkg/operation"
)

// A block sums over minPulls to maxPulls rows of XB. The first pays for loading XA and for
// storing the sums. The second bounds a running sum's error, and a block's time.
const (
	minPulls = 256
	maxPulls = 4096
)

type gradientArgs struct {
	pairing
	own, distances matrix
	order          float64
	span, partStep int
	parts          divisor
	others         nest
}

type sumArgs struct {
	out, sums uintptr
	parts     int
	elements  nest
}

// Gradient is the gradient, by XA, of the weighted sum of the Minkowski distances.
type Gradient distance.Gradient

// A descent is a planned Gradient. The rows of XB are divided in parts of span each.
type descent struct {
	measure
	shape       shape
	span, parts int
	sums        buffer // of each part, if there are several
}

// Plan describes the result, and checks out unless it is nil.
func (g Gradient) Plan(out *array.View) (array.Plan, error) {
	d, err := g.plan(out)
	return d.Plan, err
}

func (g Gradient) plan(out *array.View) (d descent, err error) {
	cpu, err := operation.Plan(distance.Gradient(g), out)
	if err == nil {
		d.measure, err = planMeasure(cpu, distance.Metric{P: &g.P}, out, input{g.XA, "XA"}, input{g.XB, "XB"},
			input{g.Weights, "weights"}, input{g.Distances, "distances"})
	}
	if err != nil || d.formula == unequal {
		return d, err
	}
	d.shape = d.shapeFor(d.d)
	tiles := d.matrices * array.Ceil(d.d, d.shape.height) * array.Ceil(d.m, d.shape.width)
	if d.span, d.parts = divide(d.n, tiles, busyBlocks, minPulls, maxPulls); d.parts > 1 {
		d.sums = d.buffer(array.Product(d.parts, d.matrices, d.m, d.d), d.work.Size())
	}
	return d, d.Finish(nil)
}

// Run queues the work that writes the gradient to out.
func (g Gradient) Run(ctx *Context, out *array.View) error {
	d, err := g.plan(out)
	if err != nil {
		return err
	}
	return ctx.run(d.Workspace, func(q *queue) {
		q.deliver(d.plan, out, false, func(out *array.View) {
			switch {
			case d.formula == unequal: // piecewise constant
				q.fill(out, nil)
			case d.parts == 1:
				g.pull(q, &d, out)
			default:
				sums := dense(q.at(d.sums), out.Type, out.Shape)
				g.pull(q, &d, sums)
				launch(q, d.typed("sum_parts"), array.Ceil(out.Len(), threads),
					&sumArgs{address(out), address(sums), d.parts, q.nest(along(out, 0, sums, 0, len(out.Shape)))})
			}
		})
	})
}

// pull queues the sums of each part. Those of the first go to out, and the others follow it.
func (g Gradient) pull(q *queue, d *descent, out *array.View) {
	args := gradientArgs{pairing: q.pair(transposed(g.XB), g.Weights, transposed(out)), own: matrixOf(g.XA), order: d.order,
		span: d.span, partStep: out.Len() * out.Type.Size, parts: by(d.parts),
		others: q.nest(gemm.Batch(out, g.XA, cmp.Or(g.Distances, g.Weights)))}
	if g.Distances != nil {
		args.distances = matrixOf(g.Distances)
	}
	launch(q, d.named("gradient_"+d.shape.name), args.cover(d.shape)*d.parts, &args)
}
