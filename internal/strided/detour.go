package strided

import (
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Detour takes a result through the workspace when out overlaps an input.
type Detour struct {
	needed bool
	offset int
}

// PlanDetour checks out, which may be nil, against p, and reserves the
// workspace for a detour if there has to be one.
func PlanDetour(p *array.Plan, out *array.View, inputs ...*array.View) (Detour, error) {
	if err := p.Finish(out); err != nil || out == nil {
		return Detour{}, err
	}
	for _, in := range inputs {
		if out.Overlaps(in) {
			return Detour{true, p.Reserve(out.Len(), out.Type.Size)}, nil
		}
	}
	return Detour{}, nil
}

// Run has compute write the result, and sees that it ends up in out. If
// partial, compute leaves some elements as they were.
func (d Detour) Run(ctx *parallel.Context, out *array.View, partial bool, compute func(out *array.View) error) error {
	if !d.needed {
		return compute(out)
	}
	temp := ctx.Arena.Contiguous(ctx.At(d.offset), out.Type, out.Shape)
	if partial {
		if err := Copy(ctx, temp, out); err != nil {
			return err
		}
	}
	if err := compute(temp); err != nil {
		return err
	}
	return Copy(ctx, out, temp)
}
