package distance

import (
	"cmp"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/neighbors"
	"gokern/pkg/array"
	"gokern/pkg/operation"
)

// A Search is the arguments that KNearest, Within and CountWithin share.
//
// Each picks its own method, a tree, lower bounds or all pairs, and that never changes a result.
// One pair has one distance, to the bit, in every search of the same metric and dtype.
type Search struct {
	Queries, Points *array.View // (..., m, d) and (..., n, d). One query may be (d,), which drops the axis of m
	Metric          Metric      // any that needs no V or VI
	DType           array.DType // Float32, Float64, or Auto for the inputs'
	Packed          bool        // as in All
	Self            bool        // the points are the queries, which must be nil, and each leaves out its own index
	Index           *array.View // if set, the result of an Index, in place of Points, Metric, DType and Packed
}

// bind checks r, and sets s up for it. It returns the shape of the queries, with the whole
// batch and without their coordinates. That has room for one more length.
func (r *Search) bind(arena *array.Arena, s *neighbors.Search) (shape []int, err error) {
	points, m, err := r.source(arena, s)
	if err != nil {
		return nil, err
	}
	queries, lone := r.Queries, false
	switch {
	case r.Self && queries != nil:
		return nil, array.BadValue.Errorf("a search of the points against themselves takes no queries")
	case r.Self:
		queries = points
	case queries != nil && len(queries.Shape) == 1:
		if err := queries.Check("queries"); err != nil {
			return nil, err
		}
		queries, lone = arena.WithAxis(queries, 0), true
	}
	if r.Self {
		err = checkRows(points, "points")
	}
	var p pairing
	if err == nil {
		p, err = pair(arena, "queries", queries, "points", points)
	}
	if err == nil && r.Packed {
		err = p.unpack(m, "queries", queries, "points", points)
	}
	if err == nil {
		err = p.chooseDType(r.DType, nil)
	}
	if err != nil {
		return nil, err
	}
	s.Init(m, metric.Values{}, p.operands(gemm.Of(queries), gemm.Of(points)))
	s.Self, s.Batch = r.Self, arena.Batch(p.batch, nil, queries, points)
	if lone {
		return p.batch, nil
	}
	return append(p.batch, p.m), nil
}

// source returns the points and the metric: those that were given, or else the index's, whose
// DType and Packed it copies to r.
func (r *Search) source(arena *array.Arena, s *neighbors.Search) (*array.View, metric.Metric, error) {
	if r.Index == nil {
		m, err := metric.Resolve(r.Metric.Name, r.Metric.P, true)
		return r.Points, m, err
	}
	if r.Points != nil || r.Metric != (Metric{}) || r.DType != array.Auto || r.Packed {
		return nil, metric.Metric{}, array.BadValue.Errorf("an index has its own points, metric, dtype and packing")
	}
	x, err := neighbors.OpenIndex(r.Index)
	if err != nil {
		return nil, metric.Metric{}, err
	}
	var rows gemm.Matrix
	rows, s.Tree = x.Points(arena)
	n, d := x.Shape()
	points := array.New[array.View](arena)
	*points = array.View{Data: rows.Data, Type: rows.Type, Shape: append(arena.Ints(2), n, d), Strides: append(arena.Ints(2), rows.Row, rows.Col)}
	s.Codes, r.DType, r.Packed = x.Codes(arena), x.Result(), x.Packed()
	m, err := x.Metric()
	return points, m, err
}

// checkResults finishes the plans of a search, whose results may overlap nothing.
func (r *Search) checkResults(plans []array.Plan, out operation.Results, radii *array.View) error {
	for i := range plans {
		if err := plans[i].Finish(out[i]); err != nil {
			return err
		}
	}
	for i, result := range out {
		for _, other := range [...]*array.View{r.Queries, cmp.Or(r.Points, r.Index), radii, out[(i+1)%len(out)]} {
			if result != nil && other != nil && result.Overlaps(other) {
				return array.BadValue.Errorf("the results may not overlap each other or an input")
			}
		}
	}
	return nil
}

// resultOf is operation.Call's Result for a call with several plans.
func resultOf(plans []array.Plan, i int) *array.Plan {
	if i >= len(plans) {
		return nil
	}
	return &plans[i]
}
