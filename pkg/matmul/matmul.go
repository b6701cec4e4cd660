// Package matmul multiplies batches of matrices, by the rules of numpy.matmul.
package matmul

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Product is batched_matmul. Integers wrap, bool is an OR of ANDs, and the
// 16-bit floats accumulate in float32 and round once.
type Product struct {
	A, B *array.View

	// Add, if set, is added in the same pass. It broadcasts to the shape of the product, takes
	// part in promotion, and may be the result itself.
	Add *array.View

	DType array.DType // what all three are converted to first, unless it is Auto
}

// A call is a prepared Product.
type call struct {
	operation.Single
	args    Product
	a, b    *array.View // the operands, made into matrices
	m, n, k int
	staging strided.Staging
}

// Prepare is that of operation.Operation.
func (p Product) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[call](arena)
	var err error
	if c.a, err = operand(arena, p.A, "a", 0); err != nil {
		return nil, err
	}
	if c.b, err = operand(arena, p.B, "b", 1); err != nil {
		return nil, err
	}
	dtype, err := p.dtype()
	if err != nil {
		return nil, err
	}
	a, b := len(c.a.Shape)-2, len(c.b.Shape)-2
	c.args, c.m, c.k, c.n = p, c.a.Shape[a], c.a.Shape[a+1], c.b.Shape[b+1]
	shape, clash, ok := arena.BroadcastBatch(c.a, c.b, [2]int{c.k, c.b.Shape[b]})
	if !ok {
		return nil, array.Mismatch("a", p.A, "b", p.B, clash)
	}
	c.Cost = gemm.Cost(array.Product(shape...), c.m, c.n, c.k, workType(dtype))
	if len(p.A.Shape) > 1 {
		shape = append(shape, c.m)
	}
	if len(p.B.Shape) > 1 {
		shape = append(shape, c.n)
	}
	c.Type, c.Shape = dtype.Type(), shape
	if err := p.checkAdd(shape); err != nil {
		return nil, err
	}
	if p.InPlace(out[0]) {
		p.Add = nil
	}
	c.staging, err = strided.PlanStaging(&c.Plan, out[0], p.A, p.B, p.Add)
	return c, err
}

// operand checks v. If it is a vector, it gains an axis at the given place.
func operand(arena *array.Arena, v *array.View, name string, place int) (*array.View, error) {
	if err := v.CheckNumeric(name); err != nil {
		return nil, err
	}
	switch len(v.Shape) {
	case 0:
		return nil, array.BadValue.Errorf("%s is 0-dimensional, but needs at least 1 dimension", name)
	case 1:
		return arena.WithAxis(v, place), nil
	}
	return v, nil
}

// asMatrices gives an array of the result's shape the axes that vectors lack.
func (p Product) asMatrices(arena *array.Arena, out *array.View) *array.View {
	if len(p.B.Shape) == 1 {
		out = arena.WithAxis(out, len(out.Shape))
	}
	if len(p.A.Shape) == 1 {
		out = arena.WithAxis(out, len(out.Shape)-1)
	}
	return out
}

// Matrices returns the arrays of a product that Prepare accepts, with an axis of length 1
// wherever a vector lacks one, and the dtype of the sums. add is nil or has the shape of c.
func (p Product) Matrices(out *array.View) (a, b, c, add *array.View, work array.DType) {
	a, _ = operand(nil, p.A, "a", 0)
	b, _ = operand(nil, p.B, "b", 1)
	if p.Add != nil {
		add = p.addend(nil, out.Shape)
	}
	return a, b, p.asMatrices(nil, out), add, workType(out.Type.DType)
}

func (p Product) dtype() (array.DType, error) {
	if p.Add != nil {
		if err := p.Add.CheckNumeric("add"); err != nil {
			return 0, err
		}
	}
	if p.DType == array.Auto {
		dtype := array.Promote(p.A.Type.DType, p.B.Type.DType)
		if p.Add != nil {
			dtype = array.Promote(dtype, p.Add.Type.DType)
		}
		return dtype, nil
	}
	if !p.DType.Numeric() {
		return 0, array.BadType.Errorf("cannot multiply in %v", p.DType)
	}
	for i, v := range [...]*array.View{p.A, p.B, p.Add} {
		if v != nil && v.Type.DType.Kind() > p.DType.Kind() {
			name := [...]string{"a", "b", "add"}[i]
			return 0, array.BadType.Errorf("cannot cast %s from %v to %v with casting rule 'same_kind'", name, v.Type.DType, p.DType)
		}
	}
	return p.DType, nil
}

// workType returns the dtype in which a result of dtype d is summed. Integers
// wrap alike whatever their sign, and a float sum of zeros and ones is 0 only if
// every term is.
func workType(d array.DType) array.DType {
	switch {
	case d.Integer() && d.Size() == 8:
		return array.Int64
	case d.Integer():
		return array.Int32
	case d.Size() <= 2:
		return array.Float32
	}
	return d
}

var zero bool

func (c *call) Run(ctx *parallel.Context, results operation.Results) error {
	out := results[0]
	switch err := ctx.Check(c.Workspace); {
	case err != nil || out.Len() == 0:
		return err
	case c.k == 0 && c.args.Add == nil:
		return strided.Clear(ctx, out)
	}
	return c.staging.Run(ctx, out, false, func(out *array.View) error {
		out = c.args.asMatrices(ctx.Arena, out)
		p := gemm.Product{A: gemm.Of(c.a), B: gemm.Of(c.b), C: gemm.Of(out), M: c.m, N: c.n, K: c.k,
			Step: simd.Product, Via: c.Type.DType, Work: workType(c.Type.DType)}
		if c.args.Add == nil {
			return gemm.Run(ctx, &p, ctx.Arena.Batch(out.Shape[:len(out.Shape)-2], out, c.a, c.b))
		}
		if c.k == 0 { // a sum of no terms is that of one zero
			zeros := gemm.Matrix{Data: unsafe.Pointer(&zero), Type: array.Bool.Type()}
			p.A, p.B, p.K = zeros, zeros, 1
		}
		add := c.args.addend(ctx.Arena, c.Shape)
		batch, adds := gemm.BatchWith(ctx.Arena, out, c.a, c.b, add)
		p.Add, p.AddBatch = gemm.Of(add), adds
		return gemm.Run(ctx, &p, batch)
	})
}
