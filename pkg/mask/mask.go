// Package mask selects the parts of an array that a mask marks, and puts them back.
//
// A full array is (outer..., the mask's shape..., inner...), and its packed
// selection is (outer..., n, inner...). Both operations follow a nonzero.Scan
// of the mask, and do not read the mask again.
package mask

import (
	"slices"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/bitmap"
	"gokern/pkg/internal/strided"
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
func (s Select) Plan(out *array.View) (array.Plan, error) {
	p, _, err := s.plan(out)
	return p, err
}

func (s Select) plan(out *array.View) (p array.Plan, detour strided.Detour, err error) {
	axis, err := s.check("a", len(s.A.Shape))
	if err != nil {
		return p, detour, err
	}
	end := axis + len(s.Mask.Shape)
	if end > len(s.A.Shape) || !slices.Equal(s.A.Shape[axis:end], s.Mask.Shape) {
		return p, detour, array.BadMask.Errorf("a is %s and mask is %s: they do not match at axis %d",
			array.Tuple(s.A.Shape), array.Tuple(s.Mask.Shape), axis)
	}
	p.Shape, p.ScanAxis = slices.Concat(s.A.Shape[:axis], []int{0}, s.A.Shape[end:]), axis
	if err := p.Limit(s.Size); err != nil {
		return p, detour, err
	}
	detour, err = s.finish(&p, out)
	return p, detour, err
}

// check validates the inputs, and returns Axis for a full array of ndim axes.
func (s Select) check(name string, ndim int) (int, error) {
	if err := s.A.Check(name); err != nil {
		return 0, err
	}
	if err := s.Mask.CheckNumeric("mask"); err != nil {
		return 0, err
	}
	switch k := len(s.Mask.Shape); {
	case k == 0 && s.Axis == ndim: // a scalar mask adds an axis, which may be the last
		return ndim, nil
	case k > ndim && s.Axis == 0:
		return 0, nil // the mask is at fault, not the axis
	}
	return array.Axis(s.Axis, ndim)
}

func (s Select) finish(p *array.Plan, out *array.View) (strided.Detour, error) {
	bitmap.Reserve(p, s.Mask)
	p.Type = s.A.Type
	items := max(s.A.Len(), array.Product(p.Shape...))
	p.Cost = bitmap.Cost(s.Mask) + array.Product(items, 8+p.Type.Size)/strided.BytesPerNanosecond
	return strided.PlanDetour(p, out, s.A)
}

// open returns the scan, once the workspace is known to suit the plan.
func (s Select) open(ctx *parallel.Context, p *array.Plan) (bitmap.Bitmap, error) {
	if err := ctx.Check(p.Workspace); err != nil {
		return bitmap.Bitmap{}, err
	}
	return bitmap.Open(ctx, s.Mask)
}

// Run writes the selection to out.
func (s Select) Run(ctx *parallel.Context, out *array.View) error {
	p, detour, err := s.plan(out)
	if err != nil {
		return err
	}
	b, err := s.open(ctx, &p)
	if err == nil {
		err = p.Resolve(b.Count(), out)
	}
	if err != nil || out.Len()*out.Type.Size == 0 {
		return err
	}
	axis, n := p.ScanAxis, min(b.Count(), out.Shape[p.ScanAxis])
	padded := n < out.Shape[axis]
	return detour.Run(ctx, out, padded && s.Fill == nil, func(out *array.View) error {
		if err := transfer(ctx, b, out, s.A, axis, n, false); err != nil || !padded || s.Fill == nil {
			return err
		}
		rest := out.From(axis, n)
		return strided.Fill(ctx, &rest, s.Fill)
	})
}

// Plan describes the result, and checks out unless it is nil.
func (s Scatter) Plan(out *array.View) (array.Plan, error) {
	p, _, err := s.plan(out)
	return p, err
}

// plan leaves the axis in ScanAxis, although no length of the result waits for the scan.
func (s Scatter) plan(out *array.View) (p array.Plan, detour strided.Detour, err error) {
	axis, err := Select(s).check("values", max(len(s.A.Shape)-1, 0)+len(s.Mask.Shape))
	if err != nil {
		return p, detour, err
	}
	if axis >= len(s.A.Shape) {
		return p, detour, array.BadMask.Errorf("values is %s, with no axis %d to spread over a mask of %s",
			array.Tuple(s.A.Shape), axis, array.Tuple(s.Mask.Shape))
	}
	if s.Size.Fixed && s.Size.N != s.A.Shape[axis] {
		return p, detour, array.BadValue.Errorf("values is %s but size is %d", array.Tuple(s.A.Shape), s.Size.N)
	}
	p.Shape, p.ScanAxis = slices.Concat(s.A.Shape[:axis], s.Mask.Shape, s.A.Shape[axis+1:]), axis
	detour, err = Select(s).finish(&p, out)
	return p, detour, err
}

// Run writes the values to the true places of out.
func (s Scatter) Run(ctx *parallel.Context, out *array.View) error {
	p, detour, err := s.plan(out)
	if err != nil {
		return err
	}
	b, err := Select(s).open(ctx, &p)
	if err != nil {
		return err
	}
	axis := p.ScanAxis
	if err := s.CheckCount(axis, b.Count()); err != nil {
		return err
	}
	if out.Len()*out.Type.Size == 0 {
		return nil
	}
	n := min(b.Count(), s.A.Shape[axis])
	return detour.Run(ctx, out, s.Fill == nil, func(out *array.View) error {
		if s.Fill != nil && n < s.Mask.Len() {
			if err := strided.Fill(ctx, out, s.Fill); err != nil {
				return err
			}
		}
		return transfer(ctx, b, s.A, out, axis, n, true)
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
