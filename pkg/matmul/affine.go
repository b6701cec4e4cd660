package matmul

import (
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Affine is A @ B + Add, in one pass and otherwise as Product. Add, which may be nil, broadcasts
// to the shape of the product, takes part in promotion, and may be the result itself.
type Affine struct {
	A, B, Add *array.View
	DType     array.DType // what all three are converted to first, unless it is Auto
}

// Plan describes the result, and checks out unless it is nil.
func (p Affine) Plan(out *array.View) (array.Plan, error) { return operation.Plan(p, out) }

// Run writes the result to out.
func (p Affine) Run(ctx *parallel.Context, out *array.View) error { return operation.Run(ctx, p, out) }

// checkAdd takes the shape of the product.
func (p Affine) checkAdd(shape []int) error {
	if p.Add == nil {
		return nil
	}
	missing := len(shape) - len(p.Add.Shape)
	for i, n := range p.Add.Shape {
		if missing < 0 || n != 1 && n != shape[missing+i] {
			return array.BadValue.Errorf("add is %s, which does not broadcast to the product's %s",
				array.Tuple(p.Add.Shape), array.Tuple(shape))
		}
	}
	return nil
}

// addStride returns the stride of Add along an axis of a result that has ndim.
func (p Affine) addStride(axis, ndim int) int {
	axis -= ndim - len(p.Add.Shape)
	if axis < 0 || p.Add.Shape[axis] == 1 {
		return 0
	}
	return p.Add.Strides[axis]
}

// InPlace reports whether Add is out, element for element. Any other overlap needs a temporary result.
func (p Affine) InPlace(out *array.View) bool {
	if out == nil || p.Add == nil || p.Add.Data != out.Data || p.Add.Type != out.Type || len(out.Strides) != len(out.Shape) {
		return false
	}
	for axis, n := range out.Shape {
		if n > 1 && p.addStride(axis, len(out.Shape)) != out.Strides[axis] {
			return false
		}
	}
	return true
}
