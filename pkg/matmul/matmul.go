// Package matmul multiplies batches of matrices, by the rules of numpy.matmul.
package matmul

import (
	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/strided"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

// Product is batched_matmul. Integers wrap, bool is an OR of ANDs, and the
// 16-bit floats accumulate in float32 and round once.
type Product struct {
	A, B  *array.View
	DType array.DType // what the operands are converted to first, unless it is Auto
}

// A layout is a product with both operands made into matrices.
type layout struct {
	array.Plan
	a, b    *array.View
	m, n, k int
	detour  strided.Detour
}

// Plan describes the result, and checks out unless it is nil.
func (p Product) Plan(out *array.View) (array.Plan, error) {
	l, err := p.plan(out)
	return l.Plan, err
}

func (p Product) plan(out *array.View) (l layout, err error) {
	if l.a, err = operand(p.A, "a", 0); err != nil {
		return l, err
	}
	if l.b, err = operand(p.B, "b", 1); err != nil {
		return l, err
	}
	dtype, err := p.dtype()
	if err != nil {
		return l, err
	}
	a, b := len(l.a.Shape)-2, len(l.b.Shape)-2
	l.m, l.k, l.n = l.a.Shape[a], l.a.Shape[a+1], l.b.Shape[b+1]
	shape, clash, ok := array.Broadcast(make([]int, 0, max(a, b)+2), l.a.Shape[:a], l.b.Shape[:b])
	if l.k != l.b.Shape[b] {
		clash, ok = [2]int{l.k, l.b.Shape[b]}, false
	}
	if !ok {
		return l, array.Mismatch("a", p.A, "b", p.B, clash)
	}
	l.Cost = tiled.Cost(array.Product(shape...), l.m, l.n, l.k, workType(dtype))
	if len(p.A.Shape) > 1 {
		shape = append(shape, l.m)
	}
	if len(p.B.Shape) > 1 {
		shape = append(shape, l.n)
	}
	l.Type, l.Shape = dtype.Type(), shape
	l.detour, err = strided.PlanDetour(&l.Plan, out, p.A, p.B)
	return l, err
}

// operand checks v. If it is a vector, it gains an axis at the given place.
func operand(v *array.View, name string, place int) (*array.View, error) {
	if err := v.CheckNumeric(name); err != nil {
		return nil, err
	}
	switch len(v.Shape) {
	case 0:
		return nil, array.BadValue.Errorf("%s is 0-dimensional, but needs at least 1 dimension", name)
	case 1:
		return withAxis(v, place), nil
	}
	return v, nil
}

// withAxis returns v with a new axis of length 1.
func withAxis(v *array.View, axis int) *array.View {
	u := new(struct { // one allocation, for all but deep batches
		array.View
		room [2][4]int
	})
	u.View = array.View{Data: v.Data, Type: v.Type,
		Shape:   append(append(append(u.room[0][:0], v.Shape[:axis]...), 1), v.Shape[axis:]...),
		Strides: append(append(append(u.room[1][:0], v.Strides[:axis]...), 0), v.Strides[axis:]...)}
	return &u.View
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

// Run writes the product to out.
func (p Product) Run(ctx *parallel.Context, out *array.View) error {
	l, err := p.plan(out)
	if err == nil {
		err = ctx.Check(l.Workspace)
	}
	switch {
	case err != nil || out.Len() == 0:
		return err
	case l.k == 0:
		return strided.Clear(ctx, out)
	}
	return l.detour.Run(ctx, out, false, func(out *array.View) error {
		out = p.asMatrices(out)
		return tiled.Run(ctx, tiled.Product{
			A: tiled.Of(l.a), B: tiled.Of(l.b), C: tiled.Of(out), M: l.m, N: l.n, K: l.k,
			Step: simd.Product, Via: l.Type.DType, Work: workType(l.Type.DType),
		}, tiled.Batch(out, l.a, l.b))
	})
}
