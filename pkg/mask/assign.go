package mask

import (
	"slices"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/operation"
)

// Assign is Scatter of one value to every true place: out[mask] = value. If out exists when it
// is prepared, that may have axes before and after the mask's. Otherwise the result has the
// mask's shape.
type Assign struct {
	Value     *array.View // with no axes
	Mask      *array.View
	Condition condition.Condition // if not nil, it stands for Mask
	Axis      int
	Fill      unsafe.Pointer
}

// Prepare is that of operation.Operation. The call's Count scans the mask.
func (a Assign) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	if a.Condition == nil {
		return a.prepare(arena, a.Mask, out[0])
	}
	return prepareIf(arena, a.Condition, func(mask *array.View) (operation.Call, error) {
		return a.prepare(arena, mask, out[0])
	})
}

// prepare plans a Scatter of the value, broadcast to as many entries as there could be true places.
func (a Assign) prepare(arena *array.Arena, mask, out *array.View) (operation.Call, error) {
	s := Select{A: a.Value, Mask: mask, Axis: a.Axis, Fill: a.Fill}
	if err := s.checkArrays("values"); err != nil {
		return nil, err
	}
	if len(a.Value.Shape) != 0 {
		return nil, array.BadValue.Errorf("values is %s, not a scalar", array.Tuple(a.Value.Shape))
	}
	full := mask.Shape
	if out != nil {
		if err := out.Check("out"); err != nil {
			return nil, err
		}
		full = out.Shape
	}
	axis, err := s.axis(len(full))
	if err != nil {
		return nil, err
	}
	end := axis + len(mask.Shape)
	if end > len(full) || !slices.Equal(full[axis:end], mask.Shape) {
		return nil, array.BadMask.Errorf("the result is %s and mask is %s: they do not match at axis %d",
			array.Tuple(full), array.Tuple(mask.Shape), axis)
	}
	s.A, s.Axis, s.Size = array.New[array.View](arena), axis, array.Size{Fixed: true, N: mask.Len()}
	s.A.Data, s.A.Type, s.A.Shape = a.Value.Data, a.Value.Type, arena.Concat(full[:axis], []int{mask.Len()}, full[end:])
	s.A.Strides = arena.Concat(s.A.Shape)
	clear(s.A.Strides)
	return Scatter(s).Prepare(arena, operation.Results{out})
}
