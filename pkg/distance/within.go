package distance

import (
	"slices"

	"gokern/internal/metric"
	"gokern/internal/neighbors"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Within finds all the points whose distance from each query is at most a radius, once that is
// rounded to the dtype. It takes no batch.
//
// Its three results are a sparse matrix in CSR form: the distances, the int64 indices, and the
// (m+1,) int64 offsets at which each query's start. A query's are nearest first, then by index.
// The length of the first two comes from the Count of its operation.Call.
type Within struct {
	Search
	Radius float64
	Radii  *array.View // if set, a radius for each query, in place of Radius
}

// CountWithin gives how many points Within would for each query, in int64. It stores no pair.
type CountWithin Within

// A withinCall is a prepared Within.
type withinCall struct {
	plans  [3]array.Plan
	search neighbors.Within
}

// A countCall is a prepared CountWithin. It has only the first plan.
type countCall struct{ withinCall }

// bind returns the shape of the counts.
func (c *withinCall) bind(arena *array.Arena, w *Within) (shape []int, err error) {
	if shape, err = w.bind(arena, &c.search.Search); err != nil {
		return nil, err
	}
	for i, v := range [...]*array.View{w.Queries, w.Points, c.search.Where} {
		if v != nil && len(v.Shape) > 2-i/2 {
			return nil, array.BadValue.Errorf("%s is %s, but a search by radius takes no batch; search each matrix by itself",
				[...]string{"queries", "points", "where"}[i], array.Tuple(v.Shape))
		}
	}
	if c.search.Radius = w.Radius; w.Radii == nil {
		return shape, nil
	}
	if err := metric.CheckReal(w.Radii, "radius"); err != nil {
		return nil, err
	}
	if len(w.Radii.Shape) > 0 && !slices.Equal(w.Radii.Shape, shape) {
		return nil, array.BadValue.Errorf("radius is %s, but must be one number, or one for each query: %s",
			array.Tuple(w.Radii.Shape), array.Tuple(shape))
	}
	c.search.Radii = w.Radii
	return shape, nil
}

// Prepare is that of operation.Operation.
func (w Within) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[withinCall](arena)
	if _, err := c.bind(arena, &w); err != nil {
		return nil, err
	}
	c.plans[0] = array.Plan{Type: c.search.Search.Result.Type(), Shape: append(arena.Ints(1), 0), Scanned: true}
	c.plans[1] = array.Plan{Type: array.Int64.Type(), Shape: append(arena.Ints(1), 0), Scanned: true}
	c.plans[2] = array.Plan{Type: array.Int64.Type(), Shape: append(arena.Ints(1), c.search.M+1)}
	if err := c.search.Plan(arena, &c.plans[0], true); err != nil {
		return nil, err
	}
	if err := w.checkResults(c.plans[:], out, w.Radii); err != nil {
		return nil, err
	}
	if out[0] != nil {
		c.plans[0].Cost += neighbors.ListingCost(out[0].Len())
	}
	return c, nil
}

func (c *withinCall) Result(i int) *array.Plan { return resultOf(c.plans[:], i) }

func (c *withinCall) Count(ctx *parallel.Context) (int, error) {
	total, err := c.search.Count(ctx)
	c.plans[0].Cost += neighbors.ListingCost(total)
	return total, err
}

func (c *withinCall) Run(ctx *parallel.Context, out operation.Results) error {
	total, err := c.search.Total(ctx)
	for i := 0; i < 2 && err == nil; i++ {
		err = c.plans[i].Resolve(total, out[i])
	}
	if err != nil {
		return err
	}
	return c.search.Run(ctx, out[0], out[1], out[2])
}

// Prepare is that of operation.Operation.
func (w CountWithin) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[countCall](arena)
	shape, err := c.bind(arena, (*Within)(&w))
	if err != nil {
		return nil, err
	}
	c.plans[0] = array.Plan{Type: array.Int64.Type(), Shape: shape}
	if err := c.search.Plan(arena, &c.plans[0], false); err != nil {
		return nil, err
	}
	return c, w.checkResults(c.plans[:1], out, w.Radii)
}

func (c *countCall) Result(i int) *array.Plan { return resultOf(c.plans[:1], i) }

func (c *countCall) Count(*parallel.Context) (int, error) { return 0, nil }

func (c *countCall) Run(ctx *parallel.Context, out operation.Results) error {
	if _, err := c.search.Count(ctx); err != nil {
		return err
	}
	return c.search.Counts(ctx, out[0])
}
