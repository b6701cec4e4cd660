//go:build cgo

package cuda

import (
	"cmp"

	"gokern/pkg/array"
	"gokern/pkg/distance"
)

// A block sums over minPartRows to maxPartRows rows of XB. The first pays for loading XA and for
// storing the sums. The second bounds a running sum's error, and a block's time.
const (
	minPartRows = 256
	maxPartRows = 4096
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

type gradient distance.Gradient

// A descent is a planned gradient. The rows of XB are divided in parts of span each.
type descent struct {
	gradient
	measure
	shape       shape
	span, parts int
	sums        buffer // of each part, if there are several
}

func (op gradient) plan(c *call) (err error) {
	d := &descent{gradient: op}
	d.measure, err = planMeasure(c, distance.Metric{P: &op.P}, matricesIn(c.Shape), input{op.XA, "XA"}, input{op.XB, "XB"},
		input{op.Weights, "weights"}, input{op.Distances, "distances"})
	c.deliver(false, d.run)
	if err != nil || d.formula == unequal {
		return err
	}
	d.shape = d.shapeFor(d.d)
	tiles := d.matrices * array.Ceil(d.d, d.shape.height) * array.Ceil(d.m, d.shape.width)
	if d.span, d.parts = divide(d.n, tiles, busyBlocks, minPartRows, maxPartRows); d.parts > 1 {
		d.sums = d.buffer(array.Product(d.parts, d.matrices, d.m, d.d), d.work.Size())
	}
	return nil
}

func (d *descent) run(q *queue, out *array.View) {
	switch {
	case d.formula == unequal: // piecewise constant
		q.fill(out, nil)
	case d.parts == 1:
		d.sumEachPart(q, out)
	default:
		sums := dense(q.at(d.sums), out.Type, out.Shape)
		d.sumEachPart(q, sums)
		launch(q, d.typed("sum_parts"), array.Ceil(out.Len(), threads),
			&sumArgs{address(out), address(sums), d.parts, q.nest(along(out, 0, sums, 0, len(out.Shape)))})
	}
}

// sumEachPart queues the sums of each part. Those of the first go to out, and the others follow it.
func (d *descent) sumEachPart(q *queue, out *array.View) {
	args := gradientArgs{pairing: q.pair(transposed(d.XB), d.Weights, transposed(out)), own: matrixOf(d.XA), order: d.order,
		span: d.span, partStep: out.Len() * out.Type.Size, parts: by(d.parts),
		others: q.nest(batchOf(out, d.XA, cmp.Or(d.Distances, d.Weights)))}
	if d.Distances != nil {
		args.distances = matrixOf(d.Distances)
	}
	launch(q, d.named("gradient_"+d.shape.name), args.cover(d.shape)*d.parts, &args)
}
