package distance

import (
	"gokern/internal/neighbors"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// KNearest finds the K nearest points to each query. Its results are the distances and the int64
// indices, both (..., m, K): nearest first, then by index, with NaN last.
type KNearest struct {
	Search
	K int

	// Radius, if set, leaves out the points that are farther, once it is rounded to the
	// dtype. Their places have the distance +Inf and the index -1, and K may exceed n. The same
	// goes for a search with a filter.
	Radius *float64
}

// A nearestCall is a prepared KNearest.
type nearestCall struct {
	plans  [2]array.Plan
	search neighbors.Nearest
}

// Prepare is that of operation.Operation.
func (n KNearest) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[nearestCall](arena)
	s := &c.search
	shape, err := n.bind(arena, &s.Search)
	switch pads := n.Radius != nil || n.filters(); {
	case err != nil:
		return nil, err
	case pads && n.K < 1:
		return nil, array.BadValue.Errorf("k must be at least 1, but is %d", n.K)
	case !pads && n.Self && (n.K < 1 || n.K >= s.N):
		return nil, array.BadValue.Errorf("k must be from 1 to the number of other points, %d, but is %d", max(s.N-1, 0), n.K)
	case !pads && (n.K < 1 || n.K > s.N):
		return nil, array.BadValue.Errorf("k must be from 1 to the number of points, %d, but is %d", s.N, n.K)
	}
	s.K, s.Radius, shape = n.K, n.Radius, append(shape, n.K)
	c.plans[0].Type, c.plans[0].Shape = s.Search.Result.Type(), shape
	c.plans[1].Type, c.plans[1].Shape = array.Int64.Type(), shape
	if err := n.checkResults(c.plans[:], out, nil); err != nil {
		return nil, err
	}
	if err := s.Plan(arena, &c.plans[0]); err != nil {
		return nil, err
	}
	return c, c.plans[0].Finish(nil)
}

func (c *nearestCall) Result(i int) *array.Plan { return resultOf(c.plans[:], i) }

func (c *nearestCall) Count(*parallel.Context) (int, error) { return 0, nil }

func (c *nearestCall) Run(ctx *parallel.Context, out operation.Results) error {
	if out[0].Len() == 0 {
		return c.search.ReadBox(ctx)
	}
	return c.search.Run(ctx, out[0], out[1])
}
