package distance

import (
	"gokern/internal/farthest"
	"gokern/internal/gemm"
	"gokern/internal/pairwise"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Farthest samples K of the (..., n, d) Points, and gives their (..., K) int64 indices: Start, and
// then each time the point whose Euclidean distance to the chosen ones is greatest. Ties go to the
// lowest index, and no index comes twice. Points with a NaN or an infinity come last.
type Farthest struct {
	Points   *array.View
	K, Start int
}

// A farthestCall is a prepared Farthest.
type farthestCall struct {
	operation.Single
	points  *array.View
	job     farthest.Job
	staging strided.Staging
}

// Prepare is that of operation.Operation.
func (f Farthest) Prepare(arena *array.Arena, out operation.Results) (_ operation.Call, err error) {
	if err := checkRows(f.Points, "points"); err != nil {
		return nil, err
	}
	axis, dtype := len(f.Points.Shape)-2, f.Points.Type.DType
	batch, n, d := f.Points.Shape[:axis], f.Points.Shape[axis], f.Points.Shape[axis+1]
	switch {
	case f.K < 0 || f.K > n:
		return nil, array.BadValue.Errorf("k must be from 0 to the number of points, %d, but is %d", n, f.K)
	case f.Start < 0 || f.Start >= max(n, 1):
		return nil, array.BadValue.Errorf("start must be the index of one of the %d points, but is %d", n, f.Start)
	case n > farthest.MaxPoints:
		return nil, array.BadValue.Errorf("a cloud may have at most %d points, but points is %s", farthest.MaxPoints, array.Tuple(f.Points.Shape))
	}
	c := array.New[farthestCall](arena)
	c.points, c.Type, c.Shape = f.Points, array.Int64.Type(), arena.Concat(batch, []int{f.K})
	c.job = farthest.Job{Clouds: array.Product(batch...), N: n, D: d, K: f.K, Start: f.Start, Work: pairwise.DefaultDType(dtype, dtype)}
	c.job.Plan(&c.Plan, arena)
	c.staging, err = strided.PlanStaging(&c.Plan, out[0], f.Points)
	return c, err
}

func (c *farthestCall) Run(ctx *parallel.Context, results operation.Results) error {
	if err := ctx.Check(c.Workspace); err != nil || results[0].Len() == 0 {
		return err
	}
	return c.staging.Run(ctx, results[0], false, func(out *array.View) error {
		axis := len(out.Shape) - 1
		out = ctx.Arena.WithAxis(out, axis)
		return c.job.Run(ctx, gemm.Of(out), gemm.Of(c.points), ctx.Arena.Batch(out.Shape[:axis], out, c.points, c.points))
	})
}
