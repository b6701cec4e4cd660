package distance

import (
	"unsafe"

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

	// Box, if set, makes space periodic: it is one positive length, or (d,) of them, where +Inf leaves an
	// axis open. A pair's distance is that of its nearest images. It is for the Minkowski family, without weights.
	Box *array.View
}

// Condensed is pdist: (..., n, d) gives the (..., n(n-1)/2) distances from the first row to
// each later one, then from the second, and so on. Its options are those of All.
type Condensed struct {
	X        *array.View
	Metric   Metric
	DType    array.DType
	W, V, VI *array.View
	Packed   bool
	Box      *array.View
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

	// For a metric that embeds its rows:
	box             *array.View
	embedding       pairwise.Embedding
	boxAt, xAt, yAt int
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
	return c, c.plan(&All{p.X, p.X, p.Metric, p.DType, p.W, p.V, p.VI, p.Packed, p.Box}, out[0])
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
	if err := c.place(c.metric, a.Box); err != nil {
		return err
	}
	if c.box = a.Box; a.Box != nil && a.W != nil {
		return array.BadValue.Errorf("box takes no weights; scale the coordinates and the box instead")
	}
	c.x, c.y, c.Type = a.XA, a.XB, c.dtype.Type()
	c.Cost = pairwise.Cost(c.count, c.m, c.n, c.d, c.dtype, c.metric.Effort)
	rows := c.sampleRows()
	c.parameters, err = c.metric.Plan(&c.Plan, [...]*array.View{a.W, a.V, a.VI}, c.pairs(), rows[0]+rows[1], c.d)
	if err != nil {
		return err
	}
	c.planEmbedding()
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
	if c.box != nil && err == nil {
		err = pairwise.ReadBox(ctx, c.periods(ctx), c.box)
	}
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
	if c.embedding.Kind != metric.AsTheyAre {
		if err := c.embed(ctx, &p, batch); err != nil {
			return err
		}
	}
	if c.condensed {
		return pairwise.Condensed(ctx, &p, out.Moved(at.Out), batch)
	}
	return pairwise.All(ctx, &p, out.Moved(at.Out), batch)
}

func (c *matrixCall) planEmbedding() {
	if kind, _ := c.metric.Embedding(c.d, c.periodic, false); kind == metric.AsTheyAre {
		return
	}
	var p pairwise.Problem
	p.Init(c.metric, metric.Values{}, c.operands(gemm.Matrix{}, gemm.Matrix{}))
	c.embedding, c.boxAt = p.Embed(false), c.Reserve(c.d+1, 8)
	if c.xAt = c.embedding.Reserve(&c.Plan, c.x.Len()/max(c.d, 1)); !c.condensed {
		c.yAt = c.embedding.Reserve(&c.Plan, c.y.Len()/max(c.d, 1))
	}
}

func (c *matrixCall) periods(ctx *parallel.Context) []float64 {
	return unsafe.Slice((*float64)(ctx.At(c.boxAt)), c.d)
}

// embed turns p, and its steps in batch, to the embedded rows.
func (c *matrixCall) embed(ctx *parallel.Context, p *pairwise.Problem, batch array.Nest) error {
	e, x, y := &c.embedding, p.X, p.Y
	p.Embed(false)
	p.X.Data, p.Y.Data, p.Box = ctx.At(c.xAt), ctx.At(c.xAt), c.periods(ctx)
	xLoops, yLoops := e.Loops(ctx.Arena, x, p.M, batch, pairwise.StepOfX), e.Loops(ctx.Arena, y, p.N, batch, pairwise.StepOfY)
	if c.condensed {
		return e.Apply(ctx, p.X.Data, x, xLoops, p.Box, "X")
	}
	if err := e.Apply(ctx, p.X.Data, x, xLoops, p.Box, "XA"); err != nil {
		return err
	}
	p.Y.Data = ctx.At(c.yAt)
	return e.Apply(ctx, p.Y.Data, y, yLoops, p.Box, "XB")
}
