package matmul

import (
	"gokern/pkg/array"
	"gokern/pkg/operation"
)

// Affine is A @ B + Add.
type Affine struct {
	A, B, Add *array.View
	DType     array.DType
}

// Prepare is that of operation.Operation.
func (p Affine) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	if p.Add != nil {
		return nil, array.Unsupported.Errorf("add is not supported")
	}
	return Product{p.A, p.B, p.DType}.Prepare(arena, out)
}
