package distance

import (
	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// All is cdist: (..., m, d) and (..., n, d) give (..., m, n) distances.
type All struct {
	XA, XB *array.View
	Metric Metric
	DType  array.DType // Float32, Float64, or Auto: that of out, else the inputs'

	W  *array.View // (d,) weights, or nil
	V  *array.View // (d,) variances for seuclidean, or nil to estimate them
	VI *array.View // (d, d) inverse covariance for mahalanobis, likewise

	// Packed says that the rows are uint8 and each bit is a coordinate. It is for hamming and the
	// boolean metrics, without weights.
	Packed bool
}

// Condensed is pdist: (..., n, d) gives the (..., n(n-1)/2) distances from the first row to
// each later one, then from the second, and so on. Its options are those of All.
type Condensed struct {
	X        *array.View
	Metric   Metric
	DType    array.DType
	W, V, VI *array.View
	Packed   bool
}

// A matrixCall is a prepared All or Condensed.
type matrixCall struct {
	operation.Single
	pairing
	x, y       *array.View
	condensed  bool
	metric     metric.Metric
	parameters metric.Parameters
	staging    strided.Staging
}

// Prepare is that of operation.Operation.
func (a All) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[matrixCall](arena)
	var err error
	if c.pairing, err = pair(arena, "XA", a.XA, "XB", a.XB); err != nil {
		return nil, err
	}
	c.Shape = append(c.batch, c.m, c.n)
	return c, c.plan(&a, out[0])
}

// Prepare is that of operation.Operation.
func (p Condensed) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[matrixCall](arena)
	var err error
	if c.pairing, err = pair(arena, "X", p.X, "X", p.X); err != nil {
		return nil, err
	}
	c.Shape, c.condensed = append(c.batch, array.Product(c.n, max(c.n-1, 0))/2), true
	return c, c.plan(&All{p.X, p.X, p.Metric, p.DType, p.W, p.V, p.VI, p.Packed}, out[0])
}

// plan completes a plan that has its shape.
func (c *matrixCall) plan(a *All, out *array.View) (err error) {
	if c.metric, err = metric.Resolve(a.Metric.Name, a.Metric.P, false); err != nil {
		return err
	}
	if a.Packed {
		if err := c.unpack(a); err != nil {
			return err
		}
	}
	if err := c.chooseDType(a.DType, out); err != nil {
		return err
	}
	c.x, c.y, c.Type = a.XA, a.XB, c.dtype.Type()
	c.Cost = pairwise.Cost(c.count, c.m, c.n, c.d, c.dtype, c.metric.Effort)
	rows := c.sampleRows()
	c.parameters, err = c.metric.Plan(&c.Plan, [...]*array.View{a.W, a.V, a.VI}, c.pairs(), rows[0]+rows[1], c.d)
	if err != nil {
		return err
	}
	if c.staging, err = strided.PlanStaging(&c.Plan, out, c.x, c.y); err != nil {
		if e := err.(*array.Error); e.Code == array.BadType {
			e.Code = array.BadValue // as in SciPy
		}
	}
	return err
}

func (c *matrixCall) unpack(a *All) error {
	switch {
	case a.W != nil:
		return array.BadValue.Errorf("packed bits take no weights; unpack them first")
	case c.condensed:
		return c.pairing.unpack(c.metric, "X", a.XA, "X", a.XB)
	}
	return c.pairing.unpack(c.metric, "XA", a.XA, "XB", a.XB)
}

func (c *matrixCall) pairs() int { return array.Product(c.count, c.m, c.n) }

// sampleRows returns how many rows of each input V or VI would be estimated from.
func (c *matrixCall) sampleRows() [2]int {
	if c.condensed {
		return [2]int{c.m, 0}
	}
	return [2]int{c.m, c.n}
}

func (c *matrixCall) Run(ctx *parallel.Context, results operation.Results) error {
	if err := ctx.Check(c.Workspace); err != nil {
		return err
	}
	values, err := c.parameters.Load(ctx, c.pairs())
	if err != nil || results[0].Len() == 0 {
		return err
	}
	return c.staging.Run(ctx, results[0], false, func(out *array.View) error {
		if c.condensed {
			out = ctx.Arena.WithAxis(out, len(out.Shape)-1)
		}
		batch := ctx.Arena.Batch(c.batch, out, c.x, c.y)
		if c.parameters.Estimated {
			return c.runEstimated(ctx, gemm.Of(out), batch)
		}
		return c.compute(ctx, values, gemm.Of(out), array.Offsets{}, batch)
	})
}

// runEstimated gives each set of rows parameters of its own.
func (c *matrixCall) runEstimated(ctx *parallel.Context, out gemm.Matrix, batch array.Nest) error {
	estimate := func(i int) (metric.Values, error) {
		at := batch.At(i)
		return c.parameters.Estimate(ctx, metric.Sample{Rows: c.sampleRows(), Via: c.dtype,
			Matrices: [...]gemm.Matrix{gemm.Of(c.x).Moved(at.A), gemm.Of(c.y).Moved(at.B)}})
	}
	for i := 1; i < c.count && c.metric.Takes == "VI"; i++ { // a singular one must be found before anything is written
		if _, err := estimate(i); err != nil {
			return err
		}
	}
	for i := range c.count {
		values, err := estimate(i)
		if err == nil {
			err = c.compute(ctx, values, out, batch.At(i), nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compute does the matrices of a batch that starts at an offset.
func (c *matrixCall) compute(ctx *parallel.Context, values metric.Values, out gemm.Matrix, at array.Offsets, batch array.Nest) error {
	var p pairwise.Problem
	p.Init(c.metric, values, c.operands(gemm.Of(c.x).Moved(at.A), gemm.Of(c.y).Moved(at.B)))
	if c.condensed {
		return pairwise.Condensed(ctx, &p, out.Moved(at.Out), batch)
	}
	return pairwise.All(ctx, &p, out.Moved(at.Out), batch)
}
