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

type product matmul.Product

// productArgs is a product, and the addend of each matrix in its batch, if it has one.
type productArgs struct {
	pairing
	add  matrix
	adds nest
}

func (p product) plan(c *call) error {
	if p.suitsBLAS(c.Type.DType) {
		c.buffer(blasWorkspace, 1) // productScratch
	}
	c.deliver(false, p.run)
	if matmul.Product(p).InPlace(c.out[0]) {
		p.Add = nil
	}
	return c.accept(input{p.A, "a"}, input{p.B, "b"}, input{p.Add, "add"})
}

// suitsBLAS reports whether the dtypes and the sizes are for cuBLAS. The strides may yet not be.
func (p product) suitsBLAS(dtype array.DType) bool {
	side := 0
	for _, v := range [...]*array.View{p.A, p.B} {
		for _, n := range v.Shape[max(len(v.Shape)-2, 0):] {
			side = max(side, n)
		}
	}
	alike := p.A.Type.DType == dtype && p.B.Type.DType == dtype && (p.Add == nil || p.Add.Type.DType == dtype)
	return dtype.Kind() >= array.Float && alike && side > tinySide
}

func (p product) run(q *queue, out *array.View) {
	a, b, c, add, work := matmul.Product(p).Matrices(out)
	args := pairing{x: matrixOf(a), y: matrixOf(b).transposed(), out: matrixOf(c),
		m: rows(a), n: cols(b), d: cols(a), via: int(c.Type.DType)}
	if add == nil {
		p.multiply(q, args, batchOf(c, a, b), c, work)
		return
	}
	// cuBLAS adds only to its result, and the copy would cost a shallow, thin product more than it gains.
	shallow := min(args.m, args.n) < thinSide && args.d < warpDepth
	if args.d > 0 && !shallow && p.suitsBLAS(c.Type.DType) && q.startBLAS() {
		if !matmul.Product(p).InPlace(out) {
			q.copy(c, add)
		}
		folded := args
		if q.multiplyWithBLAS(&folded, folded.fold(batchOf(c, a, b)), productScratch, true) {
			return
		}
	}
	batch, adds := gemm.BatchWith(nil, c, a, b, add)
	args.batch = q.nest(batch)
	q.product(&productArgs{args, matrixOf(add), q.nest(adds)}, work)
}

func (p product) multiply(q *queue, args pairing, batch array.Nest, out *array.View, work array.DType) {
	if args.d == 0 {
		q.fill(out, nil)
		return
	}
	batch = args.fold(batch)
	args.batch = q.nest(batch)
	if p.suitsBLAS(out.Type.DType) && q.multiplyWithBLAS(&args, batch, productScratch, false) {
		return
	}
	q.product(&productArgs{pairing: args}, work)
}

// product launches the kind of kernel that suits the shape.
func (q *queue) product(args *productArgs, work array.DType) {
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
