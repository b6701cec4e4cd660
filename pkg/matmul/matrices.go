package matmul

import "gokern/pkg/array"

// Matrices returns the operands and the result of a product that Plan accepts,
// with an axis of length 1 wherever a vector lacks one, and the dtype of the sums.
func (p Product) Matrices(out *array.View) (a, b, c *array.View, work array.DType) {
	a, _ = operand(nil, p.A, "a", 0)
	b, _ = operand(nil, p.B, "b", 1)
	return a, b, Affine{A: p.A, B: p.B}.asMatrices(nil, out), workType(out.Type.DType)
}

// Addend returns Add with the shape of the result in Matrices.
func (p Affine) Addend(out *array.View) *array.View { return p.addend(nil, out.Shape) }

func (p Affine) addend(arena *array.Arena, shape []int) *array.View {
	v := array.New[array.View](arena)
	*v = array.View{Data: p.Add.Data, Type: p.Add.Type, Shape: shape, Strides: arena.Ints(len(shape))}
	for axis := range shape {
		v.Strides = append(v.Strides, p.addStride(axis, len(shape)))
	}
	return p.asMatrices(arena, v)
}

func (p Affine) asMatrices(arena *array.Arena, out *array.View) *array.View {
	if len(p.B.Shape) == 1 {
		out = arena.WithAxis(out, len(out.Shape))
	}
	if len(p.A.Shape) == 1 {
		out = arena.WithAxis(out, len(out.Shape)-1)
	}
	return out
}
