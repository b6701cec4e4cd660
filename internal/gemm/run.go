package gemm

import (
	"cmp"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	cyclesPerNanosecond = 3

	// smallMatrix is the cost, in nanoseconds, below which a matrix is not split.
	smallMatrix = 8_000

	// tinyRows is the height up to which a single Tiny product goes without a plan.
	tinyRows = 32

	// tasksPerThread lets the threads even out a core that is slow or starts late.
	tasksPerThread = 8

	// packedRows is the height of a task from which packing B anew costs it under 3%.
	packedRows = 480

	// A product with few results and a long K is cut into at most maxSlices slices
	// of at least minSlice terms, whose results take at most sliceBytes.
	maxSlices  = 64
	minSlice   = 1024
	sliceBytes = 2 << 20

	// Slices of words are longer by the terms in a word, but by no more than this.
	maxSliceFactor = 16
)

// Run computes p, whose sizes are not 0, at each offset of batch. It may change batch
// and AddBatch.
func Run(ctx *parallel.Context, product *Product, batch array.Nest) error {
	if len(batch) == 0 && product.runTiny() {
		return nil
	}
	p := array.New[plan](ctx.Arena)
	p.Product = *product
	p.init()
	batch = p.simplify(batch)
	if narrow := p.permuted(ctx.Arena, batch); narrow != nil {
		return narrow.run(ctx)
	}
	if p.thin(batch) {
		return p.runInterleaved(ctx)
	}
	p.choose(batch)
	batch.LongestLast(min(p.group, 16)) // for the kernel's own loop over the matrices
	p.AddBatch.LongestLast(min(p.group, 16))
	_, last := batch.Pop()
	p.lookAhead(last.B)
	count := batch.Len()
	termSize := p.size
	if p.words.terms > 0 {
		termSize = p.words.term.Size()
	}
	traffic := float64(termSize)*float64(p.M+p.N)*float64(p.K) + float64(p.size)*float64(p.M)*float64(p.N)
	each := p.cost/cyclesPerNanosecond + traffic/(2*strided.BytesPerNanosecond)
	cost := int(min(each*float64(count), 1<<60))

	switch slices := p.slices(count, cost); {
	case slices > 1:
		return p.runSliced(ctx, batch, slices, cost)
	case each >= sharedCost && p.shares(count, ctx.Threads(cost), each):
		return p.runShared(ctx, batch, ctx.Threads(cost))
	case each >= smallMatrix:
		return p.runSplit(ctx, batch, cost)
	}
	p.batch = batch
	return parallel.SplitWith(ctx, count, 1, cost, p, (*plan).runWhole)
}

// runTiny computes one product that a Tiny kernel takes as it lies, and reports whether p is such.
// A plan would take longer than the product.
func (p *Product) runTiny() bool {
	if p.K > simd.TinyDepth || p.M > tinyRows || p.N == 1 || p.Step != simd.Product || !p.plain() {
		return false
	}
	arith, size := simd.Active().In(p.Work), p.C.Type.Size
	kernel := arith.Steps[simd.Product].Tiny
	if kernel == nil || p.N > arith.Lanes || p.B.Col != size || p.C.Col != size || p.Add.Data != nil && p.Add.Col != size {
		return false
	}
	kernel(simd.Block{A: p.A.Data, B: p.B.Data, C: p.C.Data, D: p.Add.Data, Batch: 1, M: p.M, N: p.N, K: p.K,
		ARow: p.A.Row, AStep: p.A.Col, BStep: p.B.Row, CRow: p.C.Row, DRow: p.Add.Row})
	return true
}

// runWhole computes matrices [lo, hi) of the batch.
func (p *plan) runWhole(w *parallel.Worker, lo, hi int) {
	for lo < hi {
		part := p.matrices(p.batch, lo, hi)
		p.serial(w, &part)
		lo += part.Count
	}
}

// Serial computes a run of products on one thread, as they stand and with the tile kernel.
// They share the addend, if there is one.
func Serial(w *parallel.Worker, product Product, at array.Offsets, run array.Loop) {
	p := &plan{Product: product}
	p.init()
	p.block()
	part := p.part(at, run)
	p.serial(w, &part)
}

// matrices returns those of the batch from lo on, up to hi or the end of the innermost loop.
func (p *plan) matrices(batch array.Nest, lo, hi int) region {
	part := p.part(batch.Run(lo, hi))
	if len(p.AddBatch) > 0 {
		at, run := p.AddBatch.Run(lo, hi)
		part.Add.Data, part.Add.Batch = unsafe.Add(p.Add.Data, at.A), run.A
	}
	return part
}

// part returns the whole matrices of a run of the batch.
func (p *plan) part(at array.Offsets, run array.Loop) region {
	part := region{A: p.A, B: p.B, C: p.C, Add: p.Add, Count: run.N, M: p.M, N: p.N, K: p.K, Flags: p.Flags}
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
		if p.stageB && p.dot { // whose few columns are soon staged
			least = min(2*stripRows*p.N, packedRows)
		} else if p.stageB {
			least = packedRows
		}
		refine(&rows, p.M, least, stripRows, many)
		if !p.stageA {
			refine(&cols, p.N, 2*panel, panel, many)
		}
		refine(&rows, p.M, packedRows/4, stripRows, min(many, 2*threads))
		refine(&cols, p.N, panel, panel, threads)
		refine(&rows, p.M, stripRows/2, stripRows/4, threads)
		// If whole panels leave threads idle for over an eighth of the time, even bands of rows are worth packing B again.
		if busy := count * p.M * p.N; 8*busy < 7*array.RoundUp(tasks(), threads)*rows*cols && tasks() < 4*threads && p.M >= 2*stripRows*threads {
			rows, cols = array.RoundUp(array.Ceil(p.M, threads), stripRows/4), p.nc
		}
	}
	down, across := array.Ceil(p.M, rows), array.Ceil(p.N, cols)
	return ctx.Run(tasks(), threads, func(w *parallel.Worker, task int) {
		matrix := task / across / down
		i, j := task/across%down*rows, task%across*cols
		part := p.matrices(batch, matrix, matrix+1).window(i, j, rows, cols)
		p.serial(w, &part)
	})
}

// slices returns into how many parts to cut K. That changes the sums, so it
// does not look at the number of threads.
func (p *plan) slices(count, cost int) int {
	if p.Step != simd.Product || p.words.settles || count >= maxSlices/2 || p.dot && p.M >= 8*stripRows {
		return 1
	}
	least := minSlice * min(max(p.words.terms, 1), maxSliceFactor)
	return min(maxSlices/count, p.K/least, sliceBytes/array.Product(count, p.M, p.N, p.size), cost/smallMatrix)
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
			part, k := p.matrices(batch, task/slices, task/slices+1), task%slices*depth
			if k > 0 {
				part.Add = Matrix{}
			}
			part.A, part.B, part.C = part.A.From(0, k), part.B.From(k, 0), partial.From(task*p.M, 0)
			part.K = min(depth, p.K-k)
			inner.serial(w, &part)
		})
		if err != nil {
			return
		}
		// The sum is the product with a row of ones, stored over the first slice.
		real := p.Work.Part()
		ones, tile := ones(w, real), p.arith.Steps[simd.Product].Tile
		for i := range count {
			sums := partial.From(i*slices*p.M, 0)
			tile(simd.Block{A: ones.Data, B: sums.Data, C: sums.Data, Batch: 1, M: 1, N: p.M * p.N * p.parts, K: slices,
				BStep: partial.Batch, BPanel: p.arith.Panel * real.Size()})
			convert(w, p.writing(), p.part(batch.At(i), array.Loop{N: 1}).C, sums, 1, p.M, p.N)
		}
	})
	return cmp.Or(outer, err)
}
