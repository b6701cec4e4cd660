package matmul

import "gokern/pkg/array"

// checkAdd takes the shape of the product.
func (p Product) checkAdd(shape []int) error {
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

// InPlace reports whether Add is out, element for element. Any other overlap needs a temporary result.
func (p Product) InPlace(out *array.View) bool {
	if out == nil || p.Add == nil || p.Add.Data != out.Data || p.Add.Type != out.Type || len(out.Strides) != len(out.Shape) {
		return false
	}
	for axis, n := range out.Shape {
		if n > 1 && p.Add.BroadcastStride(axis, len(out.Shape)) != out.Strides[axis] {
			return false
		}
	}
	return true
}

// addend returns Add as matrices, for a result of that shape.
func (p Product) addend(arena *array.Arena, shape []int) *array.View {
	v := array.New[array.View](arena)
	*v = array.View{Data: p.Add.Data, Type: p.Add.Type, Shape: shape, Strides: arena.Ints(len(shape))}
	for axis := range shape {
		v.Strides = append(v.Strides, p.Add.BroadcastStride(axis, len(shape)))
	}
	return p.asMatrices(arena, v)
}
