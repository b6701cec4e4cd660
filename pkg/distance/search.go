package distance

import (
	"cmp"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/neighbors"
	"gokern/pkg/array"
	"gokern/pkg/operation"
)

// A request is the arguments that all searches have.
type request struct {
	queries, points, index *array.View
	self                   bool
	metric                 Metric
	dtype                  array.DType
	packed                 bool
}

// bind checks r, and sets s up for it. It returns the shape of the queries, with the whole
// batch and without their coordinates. That has room for one more length.
func (r *request) bind(arena *array.Arena, s *neighbors.Search) (shape []int, err error) {
	points, m, err := r.source(arena, s)
	if err != nil {
		return nil, err
	}
	queries, lone := r.queries, false
	switch {
	case r.self && queries != nil:
		return nil, array.BadValue.Errorf("a search of the points against themselves takes no queries")
	case r.self:
		queries = points
	case queries != nil && len(queries.Shape) == 1:
		if err := queries.Check("queries"); err != nil {
			return nil, err
		}
		queries, lone = arena.WithAxis(queries, 0), true
	}
	if r.self {
		err = checkRows(points, "points")
	}
	var p pairing
	if err == nil {
		p, err = pair(arena, "queries", queries, "points", points)
	}
	if err == nil && r.packed {
		err = p.unpack(m, "queries", queries, "points", points)
	}
	if err == nil {
		err = p.chooseDType(r.dtype, nil)
	}
	if err != nil {
		return nil, err
	}
	s.Init(m, metric.Values{}, p.operands(gemm.Of(queries), gemm.Of(points)))
	s.Self, s.Batch = r.self, arena.Nest(len(p.batch))
	for i, n := range p.batch {
		s.Batch = s.Batch.Push(array.Loop{N: n, Offsets: array.Offsets{A: queries.BatchStride(i, len(p.batch)), B: points.BatchStride(i, len(p.batch))}})
	}
	if lone {
		return p.batch, nil
	}
	return append(p.batch, p.m), nil
}

// source returns the points and the metric: those that were given, or else the index's.
func (r *request) source(arena *array.Arena, s *neighbors.Search) (*array.View, metric.Metric, error) {
	if r.index == nil {
		m, err := metric.Resolve(r.metric.Name, r.metric.P, true)
		return r.points, m, err
	}
	if r.points != nil || r.metric != (Metric{}) || r.dtype != array.Auto || r.packed {
		return nil, metric.Metric{}, array.BadValue.Errorf("an index has its own points, metric, dtype and packing")
	}
	x, err := neighbors.OpenIndex(r.index)
	if err != nil {
		return nil, metric.Metric{}, err
	}
	var rows gemm.Matrix
	rows, s.Tree = x.Points(arena)
	n, d := x.Shape()
	points := array.New[array.View](arena)
	*points = array.View{Data: rows.Data, Type: rows.Type, Shape: append(arena.Ints(2), n, d), Strides: append(arena.Ints(2), rows.Row, rows.Col)}
	s.Codes, r.dtype, r.packed = x.Codes(arena), x.Result(), x.Packed()
	m, err := x.Metric()
	return points, m, err
}

// checkResults finishes the plans of a search, whose results may overlap nothing.
func (r *request) checkResults(plans []array.Plan, out operation.Results, radii *array.View) error {
	for i := range plans {
		if err := plans[i].Finish(out[i]); err != nil {
			return err
		}
	}
	for i, result := range out {
		for _, other := range [...]*array.View{r.queries, cmp.Or(r.points, r.index), radii, out[(i+1)%len(out)]} {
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
