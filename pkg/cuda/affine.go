//go:build cgo

package cuda

import (
	"gokern/pkg/array"
	"gokern/pkg/matmul"
)

// Affine is matmul.Affine on a device.
type Affine matmul.Affine

// Plan is that of Product.
func (p Affine) Plan(out *array.View) (array.Plan, error) {
	if p.Add != nil {
		return array.Plan{}, array.Unsupported.Errorf("add is not supported")
	}
	return Product{p.A, p.B, p.DType}.Plan(out)
}

// Run is that of Product.
func (p Affine) Run(ctx *Context, out *array.View) error {
	return Product{p.A, p.B, p.DType}.Run(ctx, out)
}
