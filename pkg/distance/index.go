package distance

import (
	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/neighbors"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Index prepares (n, d) points for any number of searches. Its result is contiguous bytes, aligned
// to 8, which hold a copy of the points. Searches only read them, so they serve many goroutines.
//
// The bytes are for this build of gokern on this CPU. To store an index, store its IndexPoints.
type Index struct {
	Points *array.View
	Metric Metric      // any that a Search takes
	DType  array.DType // that of the distances, and of queries once they are converted
	Packed bool        // as in All
}

// IndexPoints gives the points of an Index, from which the same one can be built.
type IndexPoints struct{ Index *array.View }

// An indexCall is a prepared Index.
type indexCall struct {
	operation.Single
	problem pairwise.Problem
}

// Prepare is that of operation.Operation.
func (x Index) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	p, err := pair(arena, "points", x.Points, "points", x.Points)
	if err != nil {
		return nil, err
	}
	if len(p.batch) > 0 {
		return nil, array.BadValue.Errorf("points is %s, but an index takes no batch", array.Tuple(x.Points.Shape))
	}
	m, err := metric.Resolve(x.Metric.Name, x.Metric.P, true)
	if err == nil && x.Packed {
		err = p.unpack(m, "points", x.Points, "points", x.Points)
	}
	if err == nil {
		err = p.chooseDType(x.DType, nil)
	}
	if err != nil {
		return nil, err
	}
	c := array.New[indexCall](arena)
	c.problem.Init(m, metric.Values{}, p.operands(gemm.Matrix{}, gemm.Of(x.Points)))
	bytes, cost := neighbors.IndexBytes(&c.problem)
	c.Type, c.Shape, c.Cost = array.Uint8.Type(), append(p.batch, bytes), cost
	if err := c.Finish(out[0]); err != nil {
		return nil, err
	}
	if v := out[0]; v != nil && (!v.Contiguous() || uintptr(v.Data)%8 != 0 || v.Overlaps(x.Points)) {
		return nil, array.BadValue.Errorf("out must be contiguous, aligned to 8 bytes, and apart from the points")
	}
	return c, nil
}

func (c *indexCall) Run(ctx *parallel.Context, out operation.Results) error {
	return neighbors.BuildIndex(ctx, &c.problem, out[0].Data)
}

// A pointsCall is a prepared IndexPoints.
type pointsCall struct {
	operation.Single
	index neighbors.Index
}

// Prepare is that of operation.Operation. bfloat16 points come as float32, which any reader has.
func (x IndexPoints) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[pointsCall](arena)
	var err error
	if c.index, err = neighbors.OpenIndex(x.Index); err != nil {
		return nil, err
	}
	n, d := c.index.Shape()
	c.Type, c.Shape, c.Cost = c.index.Stored().Type(), append(arena.Ints(2), n, d), n*d
	if c.Type.DType == array.BFloat16 {
		c.Type = array.Float32.Type()
	}
	if err := c.Finish(out[0]); err != nil {
		return nil, err
	}
	if out[0] != nil && out[0].Overlaps(x.Index) {
		return nil, array.BadValue.Errorf("out may not overlap the index")
	}
	return c, nil
}

func (c *pointsCall) Run(ctx *parallel.Context, out operation.Results) error {
	if out[0].Len() == 0 {
		return nil
	}
	return c.index.Restore(ctx, gemm.Of(out[0]))
}
