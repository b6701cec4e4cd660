//go:build cgo

package cuda

import (
	"gokern/pkg/array"
	"gokern/pkg/internal/tiled"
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
func (p Product) Plan(out *array.View) (array.Plan, error) {
	l, err := p.plan(out)
	return l.Plan, err
}

func (p Product) plan(out *array.View) (plan, error) {
	cpu, err := matmul.Product(p).Plan(out)
	if err != nil {
		return plan{}, err
	}
	return adopt(cpu, flag(p.suitsBLAS(cpu.Type.DType))*(blasWorkspace+alignment), out, input{p.A, "a"}, input{p.B, "b"})
}

// suitsBLAS reports whether the dtypes and the sizes are for cuBLAS. The strides may yet not be.
func (p Product) suitsBLAS(dtype array.DType) bool {
	side := 0
	for _, v := range [...]*array.View{p.A, p.B} {
		for _, n := range v.Shape[max(len(v.Shape)-2, 0):] {
			side = max(side, n)
		}
	}
	return dtype.Kind() >= array.Float && p.A.Type.DType == dtype && p.B.Type.DType == dtype && side > tinySide
}

// Run queues the work that writes the product to out.
func (p Product) Run(ctx *Context, out *array.View) error {
	l, err := p.plan(out)
	if err != nil {
		return err
	}
	return ctx.run(l.Workspace, func(q *queue) {
		q.deliver(l, out, false, func(out *array.View) { p.multiply(q, out) })
	})
}

func (p Product) multiply(q *queue, out *array.View) {
	a, b, c, work := matmul.Product(p).Matrices(out)
	batch := tiled.Batch(c, a, b)
	args := pairing{x: matrixOf(a), y: matrixOf(b).transposed(), out: matrixOf(c),
		m: rows(a), n: cols(b), d: cols(a), via: int(c.Type.DType)}
	if args.d == 0 {
		q.fill(out, nil)
		return
	}
	batch = args.fold(batch)
	args.batch = q.nest(batch)
	if p.suitsBLAS(c.Type.DType) && q.multiplyWithBLAS(&args, batch, productScratch) {
		return
	}
	switch {
	case min(args.m, args.n) >= thinSide:
		launch(q, "product_tiles_"+work.String(), args.cover(wide), &args)
	case args.d >= warpDepth:
		launch(q, "product_warps_"+work.String(), array.Ceil(args.cover(element), warps), &args)
	default:
		launch(q, "product_threads_"+work.String(), array.Ceil(args.cover(element), threads), &args)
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
