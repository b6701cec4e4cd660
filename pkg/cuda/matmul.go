//go:build cgo

package cuda

import (
	"gokern/internal/gemm"
	"gokern/pkg/array"
	"gokern/pkg/matmul"
)

const (
	// A product with no side above tinySide gets a thread for each element of the
	// result: the tiles of cuBLAS, like ours, would be almost empty.
	tinySide = 8

	// So does one with a result narrower than thinSide, or a warp from a depth of warpDepth.
	thinSide  = 12
	warpDepth = 64

	// productScratch is cuBLAS's, at the start of a product's workspace.
	productScratch buffer = 0
)

// Product is batched_matmul.
type Product matmul.Product

// Plan describes the result, and checks out unless it is nil.
func (p Product) Plan(out *array.View) (array.Plan, error) { return p.affine().Plan(out) }

// Run queues the work that writes the product to out.
func (p Product) Run(ctx *Context, out *array.View) error { return p.affine().Run(ctx, out) }

func (p Product) affine() Affine { return Affine{A: p.A, B: p.B, DType: p.DType} }

// Affine is batched_matmul with an addend.
type Affine matmul.Affine

// affineArgs is a product, and the addend of each matrix in its batch, if it has one.
type affineArgs struct {
	pairing
	add  matrix
	adds nest
}

// Plan describes the result, and checks out unless it is nil.
func (p Affine) Plan(out *array.View) (array.Plan, error) {
	l, err := p.plan(out)
	return l.Plan, err
}

func (p Affine) plan(out *array.View) (plan, error) {
	cpu, err := matmul.Affine(p).Plan(out)
	if err != nil {
		return plan{}, err
	}
	add := input{p.Add, "add"}
	if matmul.Affine(p).InPlace(out) {
		add.View = nil
	}
	return adopt(cpu, flag(p.suitsBLAS(cpu.Type.DType))*(blasWorkspace+alignment), out, input{p.A, "a"}, input{p.B, "b"}, add)
}

// suitsBLAS reports whether the dtypes and the sizes are for cuBLAS. The strides may yet not be.
func (p Affine) suitsBLAS(dtype array.DType) bool {
	side := 0
	for _, v := range [...]*array.View{p.A, p.B} {
		for _, n := range v.Shape[max(len(v.Shape)-2, 0):] {
			side = max(side, n)
		}
	}
	alike := p.A.Type.DType == dtype && p.B.Type.DType == dtype && (p.Add == nil || p.Add.Type.DType == dtype)
	return dtype.Kind() >= array.Float && alike && side > tinySide
}

// Run queues the work that writes the result to out.
func (p Affine) Run(ctx *Context, out *array.View) error {
	l, err := p.plan(out)
	if err != nil {
		return err
	}
	return ctx.run(l.Workspace, func(q *queue) {
		q.deliver(l, out, false, func(out *array.View) {
			if p.Add == nil {
				p.multiply(q, out)
			} else {
				p.multiplyAndAdd(q, out)
			}
		})
	})
}

// matrices returns the pairing of one matrix, with the views that its batch comes from.
func (p Affine) matrices(out *array.View) (args pairing, a, b, c *array.View, work array.DType) {
	a, b, c, work = matmul.Product{A: p.A, B: p.B}.Matrices(out)
	return pairing{x: matrixOf(a), y: matrixOf(b).transposed(), out: matrixOf(c),
		m: rows(a), n: cols(b), d: cols(a), via: int(c.Type.DType)}, a, b, c, work
}

func (p Affine) multiply(q *queue, out *array.View) {
	args, a, b, c, work := p.matrices(out)
	if args.d == 0 {
		q.fill(out, nil)
		return
	}
	batch := args.fold(gemm.Batch(c, a, b))
	args.batch = q.nest(batch)
	if p.suitsBLAS(c.Type.DType) && q.multiplyWithBLAS(&args, batch, productScratch, false) {
		return
	}
	q.product(&affineArgs{pairing: args}, work)
}

func (p Affine) multiplyAndAdd(q *queue, out *array.View) {
	args, a, b, c, work := p.matrices(out)
	add := matmul.Affine(p).Addend(out)
	// cuBLAS adds only to its result, and the copy would cost a shallow, thin product more than it gains.
	shallow := min(args.m, args.n) < thinSide && args.d < warpDepth
	if args.d > 0 && !shallow && p.suitsBLAS(c.Type.DType) && q.startBLAS() {
		if !matmul.Affine(p).InPlace(out) {
			q.copy(c, add)
		}
		folded := args
		if q.multiplyWithBLAS(&folded, folded.fold(gemm.Batch(c, a, b)), productScratch, true) {
			return
		}
	}
	batch, adds := gemm.BatchWith(nil, c, a, b, add)
	args.batch = q.nest(batch)
	q.product(&affineArgs{args, matrixOf(add), q.nest(adds)}, work)
}

// product launches the kind of kernel that suits the shape.
func (q *queue) product(args *affineArgs, work array.DType) {
	switch {
	case min(args.m, args.n) >= thinSide:
		launch(q, "product_tiles_"+work.String(), args.cover(wide), args)
	case args.d >= warpDepth:
		launch(q, "product_warps_"+work.String(), array.Ceil(args.cover(element), warps), args)
	default:
		launch(q, "product_threads_"+work.String(), array.Ceil(args.cover(element), threads), args)
	}
}

// fold turns the loops over which y stays the same into more rows, where it can.
func (p *pairing) fold(batch array.Nest) (rest array.Nest) {
	for _, l := range batch {
		switch {
		case l.B == 0 && p.m == 1:
			p.x.row, p.out.row, p.m = l.A, l.Out, l.N
		case l.Offsets == array.Offsets{Out: p.m * p.out.row, A: p.m * p.x.row}:
			p.m *= l.N
		default:
			rest = rest.Push(l)
		}
	}
	return rest
}
