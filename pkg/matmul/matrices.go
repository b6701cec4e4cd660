package matmul

import "gokern/pkg/array"

// Matrices returns the operands and the result of a product that Plan accepts,
// with an axis of length 1 wherever a vector lacks one, and the dtype of the sums.
func (p Product) Matrices(out *array.View) (a, b, c *array.View, work array.DType) {
	a, _ = operand(nil, p.A, "a", 0)
	b, _ = operand(nil, p.B, "b", 1)
	return a, b, p.asMatrices(nil, out), workType(out.Type.DType)
}

func (p Product) asMatrices(arena *array.Arena, out *array.View) *array.View {
	if len(p.B.Shape) == 1 {
		out = arena.WithAxis(out, len(out.Shape))
	}
	if len(p.A.Shape) == 1 {
		out = arena.WithAxis(out, len(out.Shape)-1)
	}
	return out
}
