// Package matmul multiplies batches of matrices, by the rules of numpy.matmul.
package matmul

import (
	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/strided"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// Product is batched_matmul. Integers wrap, bool is an OR of ANDs, and the
// 16-bit floats accumulate in float32 and round once.
type Product struct {
	A, B  *array.View
	DType array.DType // what the operands are converted to first, unless it is Auto
}

// Plan describes the result, and checks out unless it is nil.
func (p Product) Plan(out *array.View) (array.Plan, error) { return operation.Plan(p, out) }

// Run writes the product to out.
func (p Product) Run(ctx *parallel.Context, out *array.View) error { return operation.Run(ctx, p, out) }

// A call is a prepared Product.
type call struct {
	operation.Single
	args    Product
	a, b    *array.View // the operands, made into matrices
	m, n, k int
	detour  strided.Detour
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
	shape, clash, ok := array.Broadcast(arena.Ints(max(a, b)+2), c.a.Shape[:a], c.b.Shape[:b])
	if c.k != c.b.Shape[b] {
		clash, ok = [2]int{c.k, c.b.Shape[b]}, false
	}
	if !ok {
		return nil, array.Mismatch("a", p.A, "b", p.B, clash)
	}
	c.Cost = tiled.Cost(array.Product(shape...), c.m, c.n, c.k, workType(dtype))
	if len(p.A.Shape) > 1 {
		shape = append(shape, c.m)
	}
	if len(p.B.Shape) > 1 {
		shape = append(shape, c.n)
	}
	c.Type, c.Shape = dtype.Type(), shape
	c.detour, err = strided.PlanDetour(&c.Plan, out[0], p.A, p.B)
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

func (p Product) dtype() (array.DType, error) {
	if p.DType == array.Auto {
		return array.Promote(p.A.Type.DType, p.B.Type.DType), nil
	}
	if !p.DType.Numeric() {
		return 0, array.BadType.Errorf("cannot multiply in %v", p.DType)
	}
	for i, d := range [...]array.DType{p.A.Type.DType, p.B.Type.DType} {
		if d.Kind() > p.DType.Kind() {
			return 0, array.BadType.Errorf("cannot cast %c from %v to %v with casting rule 'same_kind'", "ab"[i], d, p.DType)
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

func (c *call) Run(ctx *parallel.Context, results operation.Results) error {
	out := results[0]
	switch err := ctx.Check(c.Workspace); {
	case err != nil || out.Len() == 0:
		return err
	case c.k == 0:
		return strided.Clear(ctx, out)
	}
	return c.detour.Run(ctx, out, false, func(out *array.View) error {
		out = c.args.asMatrices(ctx.Arena, out)
		return tiled.Run(ctx, &tiled.Product{
			A: tiled.Of(c.a), B: tiled.Of(c.b), C: tiled.Of(out), M: c.m, N: c.n, K: c.k,
			Step: simd.Product, Via: c.Type.DType, Work: workType(c.Type.DType),
		}, tiled.BatchIn(ctx.Arena, out, c.a, c.b))
	})
}
