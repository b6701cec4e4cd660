// Package mask selects the parts of an array that a mask marks, and puts them back.
//
// A full array is (outer..., the mask's shape..., inner...), and its packed
// selection is (outer..., n, inner...). Both operations follow a nonzero.Scan
// of the mask, and do not read the mask again.
package mask

import (
	"slices"
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Select is boolean_mask: A is the full array, and the result the packed one.
type Select struct {
	A    *array.View
	Mask *array.View
	Axis int        // the full array's first masked axis; negative counts from its end
	Size array.Size // of the packed axis

	// Fill is one element, stored as those of A are, for the places in the result
	// that receive nothing from A. If it is nil they stay as they were. It may not
	// lie in the result.
	Fill unsafe.Pointer
}

// Scatter is boolean_scatter: A is the packed array, and the result the full one.
type Scatter Select

// Plan describes the result, and checks out unless it is nil.
func (s Select) Plan(out *array.View) (array.Plan, error) { return operation.Plan(s, out) }

// Run writes the selection to out.
func (s Select) Run(ctx *parallel.Context, out *array.View) error { return operation.Run(ctx, s, out) }

// Plan describes the result, and checks out unless it is nil. It leaves the masked
// axis in ScanAxis, although no length of the result waits for the scan.
func (s Scatter) Plan(out *array.View) (array.Plan, error) { return operation.Plan(s, out) }

// Run writes the values to the true places of out.
func (s Scatter) Run(ctx *parallel.Context, out *array.View) error { return operation.Run(ctx, s, out) }

// A call is a prepared Select or Scatter.
type call struct {
	operation.Single
	args   Select
	detour strided.Detour
	route
}

// Prepare is that of operation.Operation. The call's Count is a scan of Mask.
func (s Select) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	if err := s.checkArrays("a"); err != nil {
		return nil, err
	}
	axis, err := s.axis(len(s.A.Shape))
	if err != nil {
		return nil, err
	}
	end := axis + len(s.Mask.Shape)
	if end > len(s.A.Shape) || !slices.Equal(s.A.Shape[axis:end], s.Mask.Shape) {
		return nil, array.BadMask.Errorf("a is %s and mask is %s: they do not match at axis %d",
			array.Tuple(s.A.Shape), array.Tuple(s.Mask.Shape), axis)
	}
	c := array.New[call](arena)
	c.Shape, c.ScanAxis = arena.Concat(s.A.Shape[:axis], []int{0}, s.A.Shape[end:]), axis
	if err := c.Limit(s.Size); err != nil {
		return nil, err
	}
	return c, c.finish(s, out[0])
}

// Prepare is that of operation.Operation. The call's Count is a scan of Mask.
func (s Scatter) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	if err := Select(s).checkArrays("values"); err != nil {
		return nil, err
	}
	axis, err := Select(s).axis(max(len(s.A.Shape)-1, 0) + len(s.Mask.Shape))
	switch {
	case err != nil:
		return nil, err
	case axis >= len(s.A.Shape):
		return nil, array.BadMask.Errorf("values is %s, with no axis %d to spread over a mask of %s",
			array.Tuple(s.A.Shape), axis, array.Tuple(s.Mask.Shape))
	case s.Size.Fixed && s.Size.N != s.A.Shape[axis]:
		return nil, array.BadValue.Errorf("values is %s but size is %d", array.Tuple(s.A.Shape), s.Size.N)
	}
	c := array.New[call](arena)
	c.Shape, c.ScanAxis, c.scatter = arena.Concat(s.A.Shape[:axis], s.Mask.Shape, s.A.Shape[axis+1:]), axis, true
	return c, c.finish(Select(s), out[0])
}

func (s Select) checkArrays(name string) error {
	if err := s.A.Check(name); err != nil {
		return err
	}
	return s.Mask.CheckNumeric("mask")
}

// axis returns Axis for a full array of ndim axes.
func (s Select) axis(ndim int) (int, error) {
	switch k := len(s.Mask.Shape); {
	case k == 0 && s.Axis == ndim: // a scalar mask adds an axis, which may be the last
		return ndim, nil
	case k > ndim && s.Axis == 0:
		return 0, nil // the mask is at fault, not the axis
	}
	return array.Axis(s.Axis, ndim)
}

// finish completes a plan that has its shape.
func (c *call) finish(s Select, out *array.View) (err error) {
	c.args, c.Type = s, s.A.Type
	bitmap.Reserve(&c.Plan, s.Mask)
	items := max(s.A.Len(), array.Product(c.Shape...))
	c.Cost = bitmap.Cost(s.Mask) + array.Product(items, 8+c.Type.Size)/strided.BytesPerNanosecond
	c.detour, err = strided.PlanDetour(&c.Plan, out, s.A)
	return err
}

func (c *call) Count(ctx *parallel.Context) (int, error) { return c.bitmap.Scan(ctx, c.args.Mask) }

func (c *call) Run(ctx *parallel.Context, out operation.Results) error {
	if err := ctx.Check(c.Workspace); err != nil {
		return err
	}
	if err := c.bitmap.Open(ctx, c.args.Mask); err != nil {
		return err
	}
	if c.scatter {
		return c.runScatter(ctx, out[0])
	}
	return c.runSelect(ctx, out[0])
}

func (c *call) runSelect(ctx *parallel.Context, out *array.View) error {
	if err := c.Resolve(c.bitmap.Count(), out); err != nil || out.Len()*out.Type.Size == 0 {
		return err
	}
	axis, fill := c.ScanAxis, c.args.Fill
	c.n = min(c.bitmap.Count(), out.Shape[axis])
	padded := c.n < out.Shape[axis]
	return c.detour.Run(ctx, out, padded && fill == nil, func(out *array.View) error {
		if err := c.transfer(ctx, out, c.args.A, axis); err != nil || !padded || fill == nil {
			return err
		}
		return strided.Fill(ctx, ctx.Arena.From(out, axis, c.n), fill)
	})
}

func (c *call) runScatter(ctx *parallel.Context, out *array.View) error {
	s, axis := Scatter(c.args), c.ScanAxis
	if err := s.CheckCount(axis, c.bitmap.Count()); err != nil || out.Len()*out.Type.Size == 0 {
		return err
	}
	c.n = min(c.bitmap.Count(), s.A.Shape[axis])
	return c.detour.Run(ctx, out, s.Fill == nil, func(out *array.View) error {
		if s.Fill != nil && c.n < s.Mask.Len() {
			if err := strided.Fill(ctx, out, s.Fill); err != nil {
				return err
			}
		}
		return c.transfer(ctx, s.A, out, axis)
	})
}

// CheckCount returns an error unless the values suit a mask of count true
// elements. axis is the plan's ScanAxis.
func (s Scatter) CheckCount(axis, count int) error {
	if !s.Size.Fixed && count != s.A.Shape[axis] {
		return array.BadMask.Errorf("values is %s and mask has %d true elements: %d != %d",
			array.Tuple(s.A.Shape), count, s.A.Shape[axis], count)
	}
	return nil
}
