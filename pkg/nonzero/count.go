// Package nonzero counts and finds the elements of an array that are not zero.
// -0.0 is zero; NaN and subnormals are not.
package nonzero

import (
	"slices"
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Count is count_nonzero. Its result is int64.
type Count struct {
	A         *array.View
	Condition condition.Condition // if set, in place of A: the places where it holds are counted
	Axes      []int               // nil counts along all of them, and an empty slice along none
	KeepDims  bool
}

// A countCall is a prepared Count.
type countCall struct {
	operation.Single
	a         *array.View
	condition condition.Condition // if not nil, a is its stand-in
	counted   array.AxisSet
	keepDims  bool
	staging   strided.Staging
}

// Prepare is that of operation.Operation.
func (c Count) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	var err error
	if c.A, err = bitmap.Subject(arena, c.A, c.Condition, "a"); err != nil {
		return nil, err
	}
	counted, err := array.Reduced(c.Axes, len(c.A.Shape))
	if err != nil {
		return nil, err
	}
	call := array.New[countCall](arena)
	call.a, call.condition, call.counted, call.keepDims = c.A, c.Condition, counted, c.KeepDims
	shape := arena.Ints(len(c.A.Shape))
	for i, n := range c.A.Shape {
		if !counted.Has(i) {
			shape = append(shape, n)
		} else if c.KeepDims {
			shape = append(shape, 1)
		}
	}
	call.Type, call.Shape = array.Int64.Type(), shape
	call.Cost = bitmap.Cost(c.A) + min(array.Product(shape...), 1<<50)/4
	inputs := []*array.View{c.A}
	if c.Condition != nil {
		call.Cost += bitmap.ConditionCost(c.Condition, c.A.Len())
		if out[0] != nil {
			inputs = slices.Collect(c.Condition.Arrays)
		}
	}
	call.staging, err = strided.PlanStaging(&call.Plan, out[0], inputs...)
	return call, err
}

func (c *countCall) Run(ctx *parallel.Context, results operation.Results) error {
	out := results[0]
	if err := ctx.Check(c.Workspace); err != nil || out.Len() == 0 {
		return err
	}
	if c.a.Len() == 0 {
		return strided.Clear(ctx, out)
	}
	if out.Len() == 1 && c.condition == nil && c.a.Contiguous() && ctx.Threads(c.Cost) == 1 && c.Cost < maxTaskCost {
		*(*int)(out.Data) = bitmap.TestOf(c.a.Type).Row(nil, 0, c.a.Data, c.a.Len()) // one row, with no loops to arrange
		return nil
	}
	if c.a.Len() <= fewElements && c.condition == nil && c.a.Contiguous() && out.Contiguous() && c.countFew(ctx.Arena, out) {
		return nil
	}
	return c.staging.Run(ctx, out, false, func(out *array.View) error {
		if c.condition != nil {
			return c.conditionReduction(ctx.Arena, out).run(ctx, out)
		}
		return newReduction(ctx.Arena, c.a, out, c.counted, c.keepDims).run(ctx, out)
	})
}

// fewElements are counted a bit at a time sooner than a reduction is arranged.
const fewElements = 256

// countFew counts between contiguous arrays, unless the counted axes lie apart.
func (c *countCall) countFew(arena *array.Arena, out *array.View) bool {
	depth, width := 1, 1
	for axis, n := range c.a.Shape {
		switch counted := c.counted.Has(axis); {
		case counted && width > 1 && n > 1:
			return false
		case counted:
			depth *= n
		case depth > 1:
			width *= n
		}
	}
	bits, sums := array.New[[fewElements/64 + 1]uint64](arena)[:], unsafe.Slice((*int)(out.Data), out.Len())
	if bitmap.TestOf(c.a.Type).Row(bits, 0, c.a.Data, c.a.Len()); width == 1 {
		countFields(sums, bits, depth)
		return true
	}
	for first := 0; first < len(sums); first += width {
		for j := range width {
			sum := 0
			for bit, end := uint(first*depth+j), uint((first+width)*depth); bit < end; bit += uint(width) {
				sum += int(bits[bit/64] >> (bit % 64) & 1)
			}
			sums[first+j] = sum
		}
	}
	return true
}

// Counts reports whether a count that Prepare accepts runs along an axis of A.
func (c Count) Counts(axis int) bool {
	set, _ := array.Reduced(c.Axes, len(c.A.Shape))
	return set.Has(axis)
}
