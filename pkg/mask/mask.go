// Package mask selects the parts of an array that a mask marks, and puts them back.
//
// A full array is (outer..., the mask's shape..., inner...), and its packed
// selection is (outer..., n, inner...). The Count of either operation reads the mask, and
// its Run does not.
package mask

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

// Select is boolean_mask: A is the full array, and the result the packed one.
type Select struct {
	A         *array.View
	Mask      *array.View
	Condition condition.Condition // if set, in place of Mask
	Axis      int                 // the full array's first masked axis; negative counts from its end
	Size      array.Size          // of the packed axis

	// Fill is one element, stored as those of A are, or array.Zero. It is for the places in the
	// result that receive nothing from A. If it is nil they stay as they were.
	Fill unsafe.Pointer
}

// Scatter is boolean_scatter: A is the packed array, and the result the full one. Its plan has
// the masked axis in ScanAxis, although no length waits for the count.
//
// An A with no axes goes to every true place. A result that exists when that is prepared may
// have axes before and after the mask's, and any other has the mask's shape.
type Scatter Select

// A call is a prepared Select or Scatter.
type call struct {
	operation.Single
	args    Select
	staging strided.Staging
	route
}

// Prepare is that of operation.Operation.
func (s Select) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	if err := s.checkArrays(arena, "a"); err != nil {
		return nil, err
	}
	axis, end, err := s.maskedAxes("a", s.A.Shape)
	if err != nil {
		return nil, err
	}
	c := array.New[call](arena)
	c.Shape, c.ScanAxis = arena.Concat(s.A.Shape[:axis], []int{0}, s.A.Shape[end:]), axis
	if err := c.Limit(s.Size); err != nil {
		return nil, err
	}
	return c, c.finish(&s, out[0])
}

// Prepare is that of operation.Operation.
func (s Scatter) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	err := (*Select)(&s).checkArrays(arena, "values")
	if err == nil && len(s.A.Shape) == 0 {
		err = s.repeatScalar(arena, out[0])
	}
	if err != nil {
		return nil, err
	}
	axis, err := (*Select)(&s).axis(len(s.A.Shape) - 1 + len(s.Mask.Shape))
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
	return c, c.finish((*Select)(&s), out[0])
}

// repeatScalar broadcasts A to as many entries as there could be true places.
func (s *Scatter) repeatScalar(arena *array.Arena, out *array.View) error {
	if s.Size.Fixed {
		return array.BadValue.Errorf("values is a scalar, which takes no size, but size is %d", s.Size.N)
	}
	full := s.Mask.Shape
	if out != nil {
		if err := out.Check("out"); err != nil {
			return err
		}
		full = out.Shape
	}
	axis, end, err := (*Select)(s).maskedAxes("the result", full)
	if err != nil {
		return err
	}
	values := array.New[array.View](arena)
	values.Data, values.Type, values.Shape = s.A.Data, s.A.Type, arena.Concat(full[:axis], []int{s.Mask.Len()}, full[end:])
	values.Strides = arena.Concat(values.Shape)
	clear(values.Strides)
	s.A, s.Axis, s.Size = values, axis, array.Size{Fixed: true, N: s.Mask.Len()}
	return nil
}

// checkArrays checks A and the mask. It leaves a condition's stand-in in Mask.
func (s *Select) checkArrays(arena *array.Arena, name string) (err error) {
	if err = s.A.Check(name); err == nil {
		s.Mask, err = bitmap.Subject(arena, s.Mask, s.Condition, "mask")
	}
	return err
}

// maskedAxes returns the range of a full array's axes that the mask covers.
func (s *Select) maskedAxes(name string, full []int) (axis, end int, err error) {
	if axis, err = s.axis(len(full)); err != nil {
		return 0, 0, err
	}
	if end = axis + len(s.Mask.Shape); end > len(full) || !slices.Equal(full[axis:end], s.Mask.Shape) {
		return 0, 0, array.BadMask.Errorf("%s is %s and mask is %s: they do not match at axis %d",
			name, array.Tuple(full), array.Tuple(s.Mask.Shape), axis)
	}
	return axis, end, nil
}

// axis returns Axis for a full array of ndim axes.
func (s *Select) axis(ndim int) (int, error) {
	switch k := len(s.Mask.Shape); {
	case k == 0 && s.Axis == ndim: // a scalar mask adds an axis, which may be the last
		return ndim, nil
	case k > ndim && s.Axis == 0:
		return 0, nil // the mask is at fault, not the axis
	}
	return array.Axis(s.Axis, ndim)
}

// finish completes a plan that has its shape.
func (c *call) finish(s *Select, out *array.View) (err error) {
	c.args, c.Type, c.bitmap.Condition = *s, s.A.Type, s.Condition
	bitmap.Reserve(&c.Plan, s.Mask)
	scan := bitmap.Cost(s.Mask)
	if s.Condition != nil {
		scan += bitmap.ConditionCost(s.Condition, s.Mask.Len())
	}
	if c.Cost = scan + c.moveCost(max(s.A.Len(), array.Product(c.Shape...))); c.Scanned {
		c.CountCost = scan + 1 // 0 would leave it unset
	}
	var fill *array.View // an input too, which may lie in out
	if out != nil && s.Fill != nil && s.Fill != array.Zero {
		fill = &array.View{Data: s.Fill, Type: c.Type}
	}
	c.staging, err = strided.PlanStaging(&c.Plan, out, s.A, fill)
	return err
}

func (c *call) moveCost(items int) int {
	return array.Product(items, 8+c.Type.Size) / strided.BytesPerNanosecond
}

func (c *call) Count(ctx *parallel.Context) (int, error) {
	n, err := c.bitmap.Scan(ctx, c.args.Mask)
	if c.CountCost > 0 {
		c.Cost = c.CountCost + c.moveCost(array.Product(n, array.Product(c.Shape[:c.ScanAxis]...), array.Product(c.Shape[c.ScanAxis+1:]...)))
	}
	return n, err
}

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
	return c.staging.Run(ctx, out, padded && fill == nil, func(out *array.View) error {
		if err := c.transfer(ctx, out, c.args.A, axis); err != nil || !padded || fill == nil {
			return err
		}
		return strided.Fill(ctx, ctx.Arena.From(out, axis, c.n), fill)
	})
}

func (c *call) runScatter(ctx *parallel.Context, out *array.View) error {
	s, axis := (*Scatter)(&c.args), c.ScanAxis
	if err := s.CheckCount(axis, c.bitmap.Count()); err != nil || out.Len()*out.Type.Size == 0 {
		return err
	}
	c.n = min(c.bitmap.Count(), s.A.Shape[axis])
	return c.staging.Run(ctx, out, s.Fill == nil, func(out *array.View) error {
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
func (s *Scatter) CheckCount(axis, count int) error {
	if !s.Size.Fixed && count != s.A.Shape[axis] {
		return array.BadMask.Errorf("values is %s and mask has %d true elements: %d != %d",
			array.Tuple(s.A.Shape), count, s.A.Shape[axis], count)
	}
	return nil
}
