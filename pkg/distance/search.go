package distance

import (
	"gokern/internal/bitmap"
	"gokern/internal/gemm"
	"gokern/internal/index"
	"gokern/internal/metric"
	"gokern/internal/neighbors"
	"gokern/pkg/array"
	"gokern/pkg/condition"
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
	Box             *array.View // likewise
	Self            bool        // the points are the queries, which must be nil, and each leaves out its own index
	Index           Parts       // if set, in place of Points, Metric, DType, Packed and Box

	// Where, if set, is a mask of the points that may be found: (..., n), or for an Index one element
	// for each id that it has given. Its batch broadcasts. A Condition may stand in its place.
	Where     *array.View
	Condition condition.Condition
}

func (r *Search) filters() bool { return r.Where != nil || r.Condition != nil }

// bind checks r, and sets s up for it. It returns the shape of the queries, with the whole
// batch and without their coordinates. That has room for one more length.
func (r *Search) bind(arena *array.Arena, s *neighbors.Search) (shape []int, err error) {
	points, m, err := r.source(arena, s)
	if err == nil {
		err = checkRows(points, "points")
	}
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
		if queries, err = loneRow(arena, "queries", queries, points); err != nil {
			return nil, err
		}
		lone = true
	}
	p, err := pair(arena, "queries", queries, "points", points)
	if err == nil && r.Packed {
		err = p.unpack(m, "queries", queries, "points", points)
	}
	if err == nil {
		err = p.chooseDType(r.DType, nil)
	}
	if p.periodic, s.Periods = s.Periodic, r.Box; err == nil {
		err = p.place(m, r.Box)
	}
	if r.Index == nil {
		s.IDs = p.n
	}
	var whereRows *array.View
	if err == nil && r.filters() {
		whereRows, err = r.bindWhere(arena, s, &p)
	}
	if err != nil {
		return nil, err
	}
	operands := p.operands(gemm.Of(queries), gemm.Of(points))
	operands.Box = s.Box
	s.Init(m, metric.Values{}, operands)
	s.Self, s.Batch = r.Self, arena.Batch(p.batch, whereRows, queries, points)
	if lone {
		return p.batch, nil
	}
	return append(p.batch, p.m), nil
}

// source returns the points and the metric: those that were given, or else a stand-in for the index's,
// whose DType and Packed it copies to r.
func (r *Search) source(arena *array.Arena, s *neighbors.Search) (*array.View, metric.Metric, error) {
	if r.Index == nil {
		m, err := metric.Resolve(r.Metric.Name, r.Metric.P, true)
		return r.Points, m, err
	}
	if r.Points != nil || r.Metric != (Metric{}) || r.DType != array.Auto || r.Packed || r.Box != nil {
		return nil, metric.Metric{}, array.BadValue.Errorf("an index has its own points, metric, dtype, packing and box")
	}
	x, err := index.Open(arena, r.Index)
	if err != nil {
		return nil, metric.Metric{}, err
	}
	s.Segments, s.IDs, r.DType, r.Packed = x.Segments, x.NextID, x.Fixed, x.Packed
	s.Periodic, s.Box = x.Periodic, x.Box
	return standIn(arena, x, r.Index), x.Metric, nil
}

// bindWhere checks the filter, and widens the batch by its own. It returns the steps, in rows of
// the filter, along that batch.
func (r *Search) bindWhere(arena *array.Arena, s *neighbors.Search, p *pairing) (rows *array.View, err error) {
	if s.Where, err = bitmap.Subject(arena, r.Where, r.Condition, "where"); err != nil {
		return nil, err
	}
	shape, last := s.Where.Shape, len(s.Where.Shape)-1
	switch {
	case last >= 0 && shape[last] == s.IDs:
	case r.Index != nil:
		return nil, array.BadMask.Errorf("where is %s, but needs an element for each id that the index has given: %d", array.Tuple(shape), s.IDs)
	default:
		return nil, array.BadMask.Errorf("where is %s, but needs an element for each point: %d", array.Tuple(shape), s.IDs)
	}
	batch, clash, ok := array.Broadcast(arena.Ints(max(len(p.batch), last)+2), p.batch, shape[:last])
	if !ok {
		return nil, array.BadMask.Errorf("where is %s, but the batch is %s: %d != %d", array.Tuple(shape), array.Tuple(p.batch), clash[1], clash[0])
	}
	p.batch, s.Mask.Condition, rows = batch, r.Condition, array.New[array.View](arena)
	rows.Strides = arena.Ints(len(batch))[:len(batch)]
	clear(rows.Strides)
	for i, step := 1, 1; i <= last; i, step = i+1, step*shape[last-i] {
		if shape[last-i] > 1 {
			rows.Strides[len(batch)-i] = step
		}
	}
	return rows, nil
}

// checkResults finishes the plans of a search, whose results may overlap nothing.
func (r *Search) checkResults(plans []array.Plan, out operation.Results, radii *array.View) error {
	for i := range plans {
		if err := plans[i].Finish(out[i]); err != nil {
			return err
		}
	}
	return r.Index.checkApart(out, r.Queries, r.Points, radii)
}

// resultOf is operation.Call's Result for a call with several plans.
func resultOf(plans []array.Plan, i int) *array.Plan {
	if i >= len(plans) {
		return nil
	}
	return &plans[i]
}
