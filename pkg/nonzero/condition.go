package nonzero

import (
	"slices"

	"gokern/internal/bitmap"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/operation"
)

// CountIf is Count for the places where a condition holds.
type CountIf struct {
	Condition condition.Condition
	Axes      []int
	KeepDims  bool
}

// Prepare is that of operation.Operation.
func (c CountIf) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	a, err := bitmap.StandIn(arena, c.Condition)
	if err != nil {
		return nil, err
	}
	prepared, err := Count{a, c.Axes, c.KeepDims}.Prepare(arena, out)
	if err != nil {
		return nil, err
	}
	call := prepared.(*countCall)
	call.condition = c.Condition
	call.Cost += bitmap.ConditionCost(c.Condition, a.Len())
	if out[0] != nil {
		call.detour, err = strided.PlanDetour(&call.Plan, out[0], slices.Collect(c.Condition.Arrays)...)
	}
	return call, err
}

// conditionReduction reads the condition's arrays in memory order, unless that would make the
// runs of consecutive positions short.
func (c *countCall) conditionReduction(arena *array.Arena, out *array.View) *reduction {
	shape := c.a.Shape
	order := bitmap.MemoryOrder(arena, c.condition, len(shape))
	r := newReduction(arena, bitmap.Positions(arena, shape, order), out, c.counted, c.keepDims)
	if outer, run := r.inner.Pop(); len(outer) > 0 && run.N < longRow {
		c.joinKeptAxes(order)
		r = newReduction(arena, bitmap.Positions(arena, shape, order), out, c.counted, c.keepDims)
	}
	r.Program = bitmap.Compile(arena, c.condition, shape, order)
	return r
}

// joinKeptAxes moves the counted axes that lie between kept ones to the front.
func (c *countCall) joinKeptAxes(order []int) {
	for len(order) > 0 && (c.counted.has(order[len(order)-1]) || c.a.Shape[order[len(order)-1]] == 1) {
		order = order[:len(order)-1]
	}
	slices.SortStableFunc(order, func(a, b int) int { return int(c.counted>>b&1) - int(c.counted>>a&1) })
}

// FindIf is Find for the places where a condition holds.
type FindIf struct {
	Condition condition.Condition
	Form      Form
	Size      array.Size
	Fill      int
}

// Prepare is that of operation.Operation. The call's Count evaluates the condition.
func (f FindIf) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	a, err := bitmap.StandIn(arena, f.Condition)
	if err != nil {
		return nil, err
	}
	prepared, err := Find{a, f.Form, f.Size, f.Fill}.Prepare(arena, out)
	if err != nil {
		return nil, err
	}
	call := prepared.(*findCall)
	call.bitmap.Condition = f.Condition
	call.Cost += bitmap.ConditionCost(f.Condition, a.Len())
	return call, nil
}
