package distance

import (
	"cmp"
	"slices"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Gradient is the gradient, by XA, of the weighted sum of the Minkowski distances
// from XA to XB. It is (..., m, d), with the whole broadcast batch. A pair at
// distance 0 adds nothing, nor does a coordinate on which it agrees.
//
// It is as accurate at any offset from the origin.
type Gradient struct {
	XA, XB  *array.View
	Weights *array.View // (..., m, n)

	// Distances is what All gave. It may be nil for P = 0 or 1. For P = 2, nil
	// counts as all ones, which gives the gradient of half the squared distances.
	Distances *array.View
	P         float64
}

// A gradientCall is a prepared Gradient.
type gradientCall struct {
	operation.Single
	args    Gradient
	job     pairwise.Gradient
	staging strided.Staging
}

// Prepare is that of operation.Operation.
func (g Gradient) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	p, err := pair(arena, "XA", g.XA, "XB", g.XB)
	if err != nil {
		return nil, err
	}
	m, err := metric.Resolve("", &g.P, false)
	if err != nil {
		return nil, err
	}
	step := pairwise.GradientStep(m)
	if g.Distances == nil && step.Weighted() {
		return nil, array.BadValue.Errorf("the gradient for p = %v needs the distances", m.Order)
	}
	matrix, second := arena.Concat(p.batch, []int{p.m, p.n}), cmp.Or(g.Distances, g.Weights)
	for i, v := range [...]*array.View{g.Weights, second} {
		name := [...]string{"weights", "distances"}[i]
		switch err := metric.CheckReal(v, name); {
		case err != nil:
			return nil, err
		case !slices.Equal(v.Shape, matrix):
			return nil, array.BadValue.Errorf("%s is %s, but must be %s", name, array.Tuple(v.Shape), array.Tuple(matrix))
		}
	}
	c := array.New[gradientCall](arena)
	c.args, c.Type, c.Shape = g, p.dtype.Type(), append(p.batch, p.m, p.d)
	c.Cost = pairwise.Cost(p.count, p.m, p.n, p.d, p.dtype, 4*m.Effort)
	c.job.Operands = pairwise.Operands{X: gemm.Of(g.XA), Y: gemm.Of(g.XB), M: p.m, N: p.n, D: p.d, Result: p.dtype}
	c.job.Step, c.job.Order, c.job.Cost, c.job.Weights = step, g.P, c.Cost, gemm.Of(g.Weights)
	if g.Distances != nil {
		c.job.Distances = gemm.Of(g.Distances)
	}
	c.staging, err = strided.PlanStaging(&c.Plan, out[0], g.XA, g.XB, g.Weights, second)
	return c, err
}

func (c *gradientCall) Run(ctx *parallel.Context, results operation.Results) error {
	g, out := &c.args, results[0]
	switch err := ctx.Check(c.Workspace); {
	case err != nil || out.Len() == 0:
		return err
	case g.P == 0 || c.job.N == 0: // the distances are piecewise constant, or there are none
		return strided.Clear(ctx, out)
	}
	return c.staging.Run(ctx, out, false, func(out *array.View) error {
		batch := c.Shape[:len(c.Shape)-2]
		c.job.Out, c.job.Points = gemm.Of(out), ctx.Arena.Batch(batch, out, g.XA, g.XB)
		c.job.Pairs = ctx.Arena.Batch(batch, out, g.Weights, cmp.Or(g.Distances, g.Weights))
		return c.job.Run(ctx)
	})
}
