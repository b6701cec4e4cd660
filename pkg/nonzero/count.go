// Package nonzero counts and finds the elements of an array that are not zero.
// -0.0 is zero; NaN and subnormals are not.
package nonzero

import (
	"gokern/pkg/array"
	"gokern/pkg/internal/bitmap"
	"gokern/pkg/internal/strided"
	"gokern/pkg/parallel"
)

// Count is count_nonzero. Its result is int64.
type Count struct {
	A        *array.View
	Axes     []int // nil counts along all of them, and an empty slice along none
	KeepDims bool
}

// smallBytes is the size up to which a whole array is counted on the spot.
const smallBytes = 256 << 10

// An axisSet has bit i set for axis i.
type axisSet uint64

func (s axisSet) has(axis int) bool { return s>>axis&1 != 0 }

// Plan describes the result, and checks out unless it is nil.
func (c Count) Plan(out *array.View) (array.Plan, error) {
	p, _, _, err := c.plan(out)
	return p, err
}

func (c Count) plan(out *array.View) (p array.Plan, counted axisSet, detour strided.Detour, err error) {
	if err = c.A.CheckNumeric("a"); err == nil {
		counted, err = c.axes()
	}
	if err != nil {
		return p, 0, detour, err
	}
	p = array.Plan{Type: array.Int64.Type(), Cost: bitmap.Cost(c.A)}
	for i, n := range c.A.Shape {
		if !counted.has(i) {
			p.Shape = append(p.Shape, n)
		} else if c.KeepDims {
			p.Shape = append(p.Shape, 1)
		}
	}
	p.Cost += min(array.Product(p.Shape...), 1<<50) / 4
	detour, err = strided.PlanDetour(&p, out, c.A)
	return p, counted, detour, err
}

func (c Count) axes() (set axisSet, err error) {
	ndim := len(c.A.Shape)
	// NumPy lets a scalar be reduced along axis 0 or -1.
	if c.Axes == nil || ndim == 0 && len(c.Axes) == 1 && (c.Axes[0] == 0 || c.Axes[0] == -1) {
		return ^axisSet(0), nil
	}
	for _, axis := range c.Axes {
		if axis, err = array.Axis(axis, ndim); err != nil {
			return 0, err
		}
		if set.has(axis) {
			return 0, array.BadValue.Errorf("duplicate value in 'axis': %s", array.Tuple(c.Axes))
		}
		set |= 1 << axis
	}
	return set, nil
}

// small reports whether the call is a valid count of a whole small array, which
// takes less time than planning it would.
func (c Count) small(out *array.View) bool {
	return c.Axes == nil && !c.KeepDims && len(out.Shape)+len(out.Strides) == 0 && out.Type == array.Int64.Type() && out.Data != nil &&
		c.A.CheckNumeric("a") == nil && c.A.Contiguous() && c.A.Len()*c.A.Type.Size <= smallBytes
}

// Run writes the counts to out.
func (c Count) Run(ctx *parallel.Context, out *array.View) error {
	if c.small(out) {
		*(*int)(out.Data) = bitmap.TestOf(c.A.Type).Row(nil, 0, c.A.Data, c.A.Len())
		return nil
	}
	p, counted, detour, err := c.plan(out)
	if err == nil {
		err = ctx.Check(p.Workspace)
	}
	if err != nil || out.Len() == 0 {
		return err
	}
	if c.A.Len() == 0 {
		return strided.Clear(ctx, out)
	}
	return detour.Run(ctx, out, false, func(out *array.View) error {
		return newReduction(c.A, out, counted, c.KeepDims).run(ctx, out)
	})
}

// Counts reports whether a count that Plan accepts runs along an axis of A.
func (c Count) Counts(axis int) bool {
	set, _ := c.axes()
	return set.has(axis)
}
