package strided

import (
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Staging takes a result through a buffer in the workspace when out overlaps an input.
type Staging struct {
	needed bool
	offset int
}

// PlanStaging checks out, which may be nil, against p, and reserves the buffer if out
// overlaps one of the inputs that are not nil.
func PlanStaging(p *array.Plan, out *array.View, inputs ...*array.View) (Staging, error) {
	if err := p.Finish(out); err != nil || out == nil {
		return Staging{}, err
	}
	for _, in := range inputs {
		if in != nil && out.Overlaps(in) {
			return Staging{true, p.Reserve(out.Len(), out.Type.Size)}, nil
		}
	}
	return Staging{}, nil
}

// Run has compute write the result, and sees that it ends up in out. If
// partial, compute leaves some elements as they were.
func (s Staging) Run(ctx *parallel.Context, out *array.View, partial bool, compute func(out *array.View) error) error {
	if !s.needed {
		return compute(out)
	}
	temp := ctx.Arena.Contiguous(ctx.At(s.offset), out.Type, out.Shape)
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
