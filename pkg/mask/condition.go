package mask

import (
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/operation"
)

// SelectIf is Select with a condition for its mask.
type SelectIf struct {
	A         *array.View
	Condition condition.Condition
	Axis      int
	Size      array.Size
	Fill      unsafe.Pointer
}

// ScatterIf is Scatter with a condition for its mask.
type ScatterIf SelectIf

// Prepare is that of operation.Operation. The call's Count evaluates the condition.
func (s SelectIf) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	return prepareIf(arena, s.Condition, func(mask *array.View) (operation.Call, error) {
		return Select{s.A, mask, s.Axis, s.Size, s.Fill}.Prepare(arena, out)
	})
}

// Prepare is that of operation.Operation. The call's Count evaluates the condition.
func (s ScatterIf) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	return prepareIf(arena, s.Condition, func(mask *array.View) (operation.Call, error) {
		return Scatter{s.A, mask, s.Axis, s.Size, s.Fill}.Prepare(arena, out)
	})
}

// prepareIf has prepare plan with a mask of the condition's shape.
func prepareIf(arena *array.Arena, c condition.Condition, prepare func(mask *array.View) (operation.Call, error)) (operation.Call, error) {
	mask, err := bitmap.StandIn(arena, c)
	if err != nil {
		return nil, err
	}
	prepared, err := prepare(mask)
	if err != nil {
		return nil, err
	}
	planned := prepared.(*call)
	planned.bitmap.Condition = c
	planned.Cost += bitmap.ConditionCost(c, mask.Len())
	return planned, nil
}
