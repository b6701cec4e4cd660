package distance

import (
	"gokern/internal/neighbors"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// KNearest finds the K nearest points to each query. Its results are the distances and the int64
// indices, both (..., m, K): nearest first, then by index, with NaN last.
//
// It picks its own method, a tree, a filter or all pairs, and that never changes a result.
// One pair has one distance, to the bit, in every search of the same metric and dtype.
type KNearest struct {
	Queries, Points *array.View // (..., m, d) and (..., n, d). One query may be (d,), which drops the axis of m
	K               int
	Metric          Metric // any that needs no V or VI

	DType  array.DType // Float32, Float64, or Auto for the inputs'
	Packed bool        // as in PackedAll
	Self   bool        // the points are the queries, which must be nil, and each leaves out its own index
	Index  *array.View // if set, the result of an Index, in place of Points, Metric, DType and Packed

	// Radius, if set, leaves out the points that are farther, once it is rounded to the
	// dtype. Their places have the distance +Inf and the index -1, and K may exceed n.
	Radius *float64
}

// Plan describes the distances; the indices have the same shape, in int64. It
// checks the two unless they are nil.
func (n KNearest) Plan(distances, indices *array.View) (array.Plan, error) {
	return operation.Plan(n, distances, indices)
}

// Run writes the results.
func (n KNearest) Run(ctx *parallel.Context, distances, indices *array.View) error {
	return operation.Run(ctx, n, distances, indices)
}

// Nearest is KNearest without its options.
type Nearest struct {
	Queries, Points *array.View
	K               int
	Metric          Metric
}

// Full returns the same search as a KNearest.
func (n Nearest) Full() KNearest {
	return KNearest{Queries: n.Queries, Points: n.Points, K: n.K, Metric: n.Metric}
}

// Plan is that of KNearest.
func (n Nearest) Plan(distances, indices *array.View) (array.Plan, error) {
	return n.Full().Plan(distances, indices)
}

// Run writes the results.
func (n Nearest) Run(ctx *parallel.Context, distances, indices *array.View) error {
	return n.Full().Run(ctx, distances, indices)
}

// A nearestCall is a prepared KNearest.
type nearestCall struct {
	plans  [2]array.Plan
	search neighbors.Nearest
}

// Prepare is that of operation.Operation.
func (n KNearest) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c, r := array.New[nearestCall](arena), request{n.Queries, n.Points, n.Index, n.Self, n.Metric, n.DType, n.Packed}
	s := &c.search
	shape, err := r.bind(arena, &s.Search)
	switch {
	case err != nil:
		return nil, err
	case n.Radius != nil && n.K < 1:
		return nil, array.BadValue.Errorf("k must be at least 1, but is %d", n.K)
	case n.Radius == nil && n.Self && (n.K < 1 || n.K >= s.N):
		return nil, array.BadValue.Errorf("k must be from 1 to the number of other points, %d, but is %d", max(s.N-1, 0), n.K)
	case n.Radius == nil && (n.K < 1 || n.K > s.N):
		return nil, array.BadValue.Errorf("k must be from 1 to the number of points, %d, but is %d", s.N, n.K)
	}
	s.K, shape = n.K, append(shape, n.K)
	c.plans[0].Type, c.plans[0].Shape = s.Search.Result.Type(), shape
	c.plans[1].Type, c.plans[1].Shape = array.Int64.Type(), shape
	if err := r.checkResults(c.plans[:], out, nil); err != nil {
		return nil, err
	}
	if err := s.Plan(&c.plans[0], n.Radius); err != nil {
		return nil, err
	}
	return c, c.plans[0].Finish(nil)
}

func (c *nearestCall) Result(i int) *array.Plan { return resultOf(c.plans[:], i) }

func (c *nearestCall) Count(*parallel.Context) (int, error) { return 0, nil }

func (c *nearestCall) Run(ctx *parallel.Context, out operation.Results) error {
	if out[0].Len() == 0 {
		return nil
	}
	return c.search.Run(ctx, out[0], out[1])
}
