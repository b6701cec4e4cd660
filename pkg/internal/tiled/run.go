package tiled

import (
	"cmp"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/strided"
	"gokern/pkg/parallel"
)

const (
	cyclesPerNanosecond = 3

	// smallMatrix is the cost, in nanoseconds, below which a matrix is not split.
	smallMatrix = 8_000

	// tasksPerThread lets the threads even out a core that is slow or starts late.
	tasksPerThread = 8

	// packedRows is the height of a task from which packing B anew costs it under 3%.
	packedRows = 480

	// A product with few results and a long K is cut into at most maxSlices slices
	// of at least minSlice terms, whose results take at most sliceBytes.
	maxSlices  = 64
	minSlice   = 1024
	sliceBytes = 2 << 20
)

// Run computes p, whose sizes are not 0, at each offset of batch. It may change batch.
func Run(ctx *parallel.Context, product *Product, batch array.Nest) error {
	p := array.New[plan](ctx.Arena)
	p.Product = *product
	batch = p.choose(batch)
	batch.LongestLast(min(p.group, 16)) // for the kernel's own loop over the matrices
	_, last := batch.Pop()
	p.lookAhead(last.B)
	count := batch.Len()
	traffic := float64(p.size) * (float64(p.M+p.N)*float64(p.K) + float64(p.M)*float64(p.N))
	each := p.cost/cyclesPerNanosecond + traffic/(2*strided.BytesPerNanosecond)
	cost := int(min(each*float64(count), 1<<60))

	switch slices := p.slices(count, cost); {
	case slices > 1:
		return p.runSliced(ctx, batch, slices, cost)
	case each >= smallMatrix:
		return p.runSplit(ctx, batch, cost)
	}
	p.batch = batch
	return parallel.SplitWith(ctx, count, 1, cost, p, (*plan).runWhole)
}

// runWhole computes matrices [lo, hi) of the batch.
func (p *plan) runWhole(w *parallel.Worker, lo, hi int) {
	for lo < hi {
		part := p.part(p.batch.Run(lo, hi))
		p.serial(w, part)
		lo += part.Count
	}
}

// Serial computes a run of products on one thread, as they stand and with the tile kernel.
func Serial(w *parallel.Worker, product Product, at array.Offsets, run array.Loop) {
	p := &plan{Product: product}
	p.init()
	p.block()
	p.serial(w, p.part(at, run))
}

// part returns the whole matrices of a run of the batch.
func (p *plan) part(at array.Offsets, run array.Loop) region {
	part := region{p.A, p.B, p.C, run.N, p.M, p.N, p.K, p.Flags}
	part.A.Data, part.A.Batch = unsafe.Add(p.A.Data, at.A), run.A
	part.B.Data, part.B.Batch = unsafe.Add(p.B.Data, at.B), run.B
	part.C.Data, part.C.Batch = unsafe.Add(p.C.Data, at.Out), run.Out
	return part
}

// runSplit cuts each matrix into as many rectangles as the threads need. A
// rectangle packs its own block of B, so threads never wait for each other.
func (p *plan) runSplit(ctx *parallel.Context, batch array.Nest, cost int) error {
	threads, count := ctx.Threads(cost), batch.Len()
	rows, cols, panel := p.M, p.nc, p.arith.Panel
	tasks := func() int { return count * array.Ceil(p.M, rows) * array.Ceil(p.N, cols) }
	refine := func(size *int, whole, least, unit, wanted int) {
		for tasks() < wanted && *size >= 2*least {
			*size = array.RoundUp(array.Ceil(whole, 2*array.Ceil(whole, *size)), unit)
		}
	}
	if threads > 1 {
		many, least := min(tasksPerThread*threads, cost/smallMatrix), stripRows
		if p.stageB {
			least = packedRows
		}
		refine(&rows, p.M, least, stripRows, many)
		if !p.stageA {
			refine(&cols, p.N, 2*panel, panel, many)
		}
		refine(&rows, p.M, packedRows/4, stripRows, min(many, 2*threads))
		refine(&cols, p.N, panel, panel, threads)
		refine(&rows, p.M, stripRows/2, stripRows/4, threads)
	}
	down, across := array.Ceil(p.M, rows), array.Ceil(p.N, cols)
	return ctx.Run(tasks(), threads, func(w *parallel.Worker, task int) {
		part := p.part(batch.At(task/down/across), array.Loop{N: 1})
		i, j := task/across%down*rows, task%across*cols
		part.A, part.B, part.C = part.A.From(i, 0), part.B.From(0, j), part.C.From(i, j)
		part.M, part.N = min(rows, p.M-i), min(cols, p.N-j)
		p.serial(w, part)
	})
}

// slices returns into how many parts to cut K. That changes the sums, so it
// does not look at the number of threads.
func (p *plan) slices(count, cost int) int {
	if p.Step != simd.Product || count >= maxSlices/2 || p.dot && p.M >= 8*stripRows {
		return 1
	}
	return min(maxSlices/count, p.K/minSlice, sliceBytes/array.Product(count, p.M, p.N, p.size), cost/smallMatrix)
}

// runSliced computes a product for each slice of K, and adds them up.
func (p *plan) runSliced(ctx *parallel.Context, batch array.Nest, slices, cost int) (err error) {
	count, depth := batch.Len(), array.RoundUp(array.Ceil(p.K, slices), 64)
	slices = array.Ceil(p.K, depth)
	outer := ctx.Alone(func(w *parallel.Worker) {
		partial := p.scratch(w, count*slices, p.M, p.N)
		inner := *p
		inner.stageC = false
		err = ctx.Run(count*slices, ctx.Threads(cost), func(w *parallel.Worker, task int) {
			part, k := p.part(batch.At(task/slices), array.Loop{N: 1}), task%slices*depth
			part.A, part.B, part.C = part.A.From(0, k), part.B.From(k, 0), partial.From(task*p.M, 0)
			part.K = min(depth, p.K-k)
			inner.serial(w, part)
		})
		if err != nil {
			return
		}
		// The sum is the product with a row of ones, stored over the first slice.
		real, one := p.Work.Part(), uint8(1)
		ones := Matrix{Data: w.Alloc(8), Type: real.Type()}
		Convert(w, ones, Matrix{Data: unsafe.Pointer(&one), Type: array.Uint8.Type()}, 1, 1, array.Auto)
		for i := range count {
			sums := partial.From(i*slices*p.M, 0)
			p.kernels.Tile(simd.Block{A: ones.Data, B: sums.Data, C: sums.Data, Batch: 1, M: 1, N: p.M * p.N * p.parts, K: slices,
				BStep: partial.Batch, BPanel: p.arith.Panel * real.Size()})
			convert(w, p.writing(), p.part(batch.At(i), array.Loop{N: 1}).C, sums, 1, p.M, p.N)
		}
	})
	return cmp.Or(outer, err)
}
