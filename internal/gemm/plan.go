package gemm

import (
	"math"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
)

const (
	stripRows = simd.StripRows

	// reuseRows is the number of rows from which packing a B that is larger than
	// the first cache pays for itself.
	reuseRows = 48

	// streamRows is how many rows of an unpacked B that comes from memory are read
	// side by side: as many as the prefetchers follow, or if they are short, streamBytes.
	streamRows  = 8
	streamBytes = 16 << 10

	// shallow is the depth up to which B is packed as whole rows.
	shallow = 8

	// dotDepth keeps a column of B in the first cache while the rows of A pass.
	dotDepth = 16 << 10 // bytes

	// Addresses that are setsApart bytes apart compete for one set of the first cache.
	setsApart = 4 << 10

	// callSteps bounds one kernel call, in vector steps, to some 50 microseconds.
	callSteps = 1 << 19
)

// A plan is a Product with its method and block sizes chosen.
type plan struct {
	Product
	arith   *simd.Arithmetic
	kernels *simd.Kernels
	size    int // of an element in Work
	parts   int // reals in such an element

	words                  wording
	dot                    bool
	stageA, stageB, stageC bool // the operand passes through scratch memory
	stageAdd               bool // likewise
	streamB                bool // it comes from memory, for few rows
	mc, nc, kc, group      int  // the most rows, columns, terms and matrices in a kernel call
	cost                   float64

	nextB, aheadStep int        // see lookAhead
	batch            array.Nest // the loops that choose left
}

func (p *plan) init() {
	p.arith = simd.Active().In(p.Work.Part())
	p.kernels, p.size = &p.arith.Steps[p.Step], p.Work.Size()
	p.parts = p.size / p.Work.Part().Size()
}

// simplify folds what it can of batch into the matrices, and returns the loops that remain.
func (p *plan) simplify(batch array.Nest) array.Nest {
	batch = p.Fold(batch)
	p.A.normalise(p.M, p.K)
	p.B.normalise(p.K, p.N)
	p.C.normalise(p.M, p.N)
	return batch
}

// choose picks the cheapest kernel and orientation.
func (p *plan) choose(batch array.Nest) {
	if p.chooseWords(batch) {
		return
	}
	a, b, c := p.A.T(), p.B.T(), p.C.T()
	p.cost = p.tileCost(&p.A, &p.B, &p.C, p.M, p.N)
	turned, dotted := p.tileCost(&b, &a, &c, p.N, p.M), math.Inf(1)
	if p.Add.Data != nil && p.Add.Row != 0 && p.Add.Col != 0 {
		add := p.Add.T()
		p.cost += p.turnCost(&p.Add, p.M, p.N, true)
		turned += p.turnCost(&add, p.N, p.M, true)
	}
	if p.kernels.Dot != nil {
		dotted = p.dotCost(&b)
	}
	if p.dot = dotted < min(p.cost, turned); p.dot && p.N > p.M || !p.dot && turned < p.cost {
		p.transpose(batch)
	}
	p.cost = min(p.cost, turned, dotted)
	p.block()
}

// The costs are rough cycles for one matrix.

func (p *plan) tileCost(a, b, c *Matrix, rows, cols int) float64 {
	m, vectors, k := float64(rows), float64(array.Ceil(cols*p.parts, p.arith.Lanes)), float64(p.K*p.parts)
	cost := m * vectors * (k/2 + 1)
	if vectors == 1 {
		cost += m * (k/4 + 1) // a load for every step, and a partial store
	}
	const latency, overlap = 4, 16 // of a step, and how many steps of the next tile start early
	cost = max(cost, latency*(k-overlap)) + p.turnCost(b, p.K, cols, true) + p.turnCost(c, rows, cols, false)
	if p.parts > 1 || p.scattered(a, cols) {
		cost += p.turnCost(a, rows, p.K, true)
	}
	return cost + float64(p.parts-1)*2*k*vectors
}

// dotCost takes the columns of B as rows.
func (p *plan) dotCost(columns *Matrix) float64 {
	return float64(p.M)*float64(p.N*p.parts)*p.dotCycles(p.K*p.parts) +
		p.turnCost(&p.A, p.M, p.K, true) + p.turnCost(columns, p.N, p.K, true)
}

// dotCycles is the cost of one element of a Dot kernel.
func (p *plan) dotCycles(depth int) float64 {
	const horizontalSum = 4
	return 0.7*float64(array.Ceil(depth, p.arith.Lanes)) + horizontalSum
}

// turnCost is the cost of making the rows of m contiguous, to read or to write them.
func (p *plan) turnCost(m *Matrix, rows, cols int, read bool) float64 {
	elements := float64(rows) * float64(cols)
	switch size := m.Type.Size; {
	case m.Col == size:
		return 0
	case m.Row == size && min(rows, cols) >= 8:
		return elements * float64(max(size, 4)) / 16
	case read && cols >= 32 && strided.Picks(size, m.Col):
		return elements * float64(array.Abs(m.Col)) / 48
	}
	return elements
}

// scattered reports whether a strip of a would take a cache line for every
// step, and is used for enough panels to be worth gathering.
func (p *plan) scattered(a *Matrix, cols int) bool {
	return array.Abs(a.Col)*p.K > simd.L1 && array.Abs(a.Col) >= 256 && cols*p.parts > 2*p.arith.Panel
}

// crowded reports whether the rows of a strip of A would share the same few sets of
// the first cache, and are used for enough panels to be worth spreading out. Twelve ways hold them all.
func (p *plan) crowded() bool {
	return simd.L1/setsApart < 12 && p.A.Row != 0 && p.A.Row%setsApart == 0 && p.M >= reuseRows && p.N*p.parts >= 16*p.arith.Panel
}

// block decides what is staged, and sizes the blocks: a strip of A stays in the
// first cache, and a block of B in the second.
func (p *plan) block() {
	isComplex, panel := p.parts > 1, p.arith.Panel/p.parts
	p.stageA = !p.reading(&p.A).Trivial() || (p.dot || isComplex) && p.A.Col != p.size
	p.stageB = !p.reading(&p.B).Trivial() || isComplex
	p.stageC = !p.writing().Trivial() || (!p.dot || isComplex) && p.C.Col != p.size
	p.stageAdd = p.Add.Data != nil && (!p.reading(&p.Add).Trivial() || (!p.dot || isComplex) && p.Add.Col != p.size && p.N > 1)

	depth, limit := simd.L1/24/p.size&^15, p.Depth
	if p.K <= depth+depth/2 { // two short blocks would cost more in passes over C
		depth = max(depth, p.K)
	}
	if p.dot {
		p.stageB = p.stageB || p.B.Row != p.size
		depth, limit, panel = dotDepth/p.size, 8*p.Depth, 1
		if p.N*p.parts > 2 || p.stageA { // and the rows too, for the next columns
			depth /= 4
		}
	} else {
		bytes := array.Product(p.K, p.N, p.size)
		p.stageB = p.stageB || p.B.Col != p.size || p.M >= reuseRows && bytes > simd.L1/2
		p.stageA = p.stageA || p.scattered(&p.A, p.N) || p.crowded()
		if (p.M < reuseRows && bytes > simd.L2 || p.M < 4 && bytes > simd.L1) && p.N > 2*panel && p.B.Col == p.B.Type.Size && p.Depth == 0 {
			depth = max(streamRows*array.Ceil(p.M, p.kernels.Rows), streamBytes/(p.N*p.size))
			if p.M > 2*p.kernels.Rows && p.B.Row%setsApart == 0 { // it would not last from one strip to the next
				p.stageB, depth = true, max(depth, 8*streamRows)
			}
			p.streamB = !p.stageB && p.M < 2*p.kernels.Rows
		}
	}
	if limit > 0 {
		depth = min(depth, limit)
	}
	p.kc = evenly(p.K, depth, 1)
	p.nc = evenly(p.N, max(min(simd.L2/2/(p.kc*p.size*p.parts), 16<<10/p.size)/panel, 1)*panel, panel)

	steps := p.kc * p.parts * array.Ceil(p.nc*p.parts, p.arith.Lanes)
	rows, staged := callSteps/steps, 0
	if p.stageA {
		rows = min(rows, simd.L2/4/(p.kc*p.size))
		staged += p.M * p.kc
	}
	if p.stageAdd {
		rows = min(rows, simd.L2/4/(p.nc*p.size))
		staged += p.M * p.N
	}
	p.mc = min(max(rows/stripRows, 1)*stripRows, p.M)
	if p.dot && p.stageA { // each row is used at once, and once
		p.mc = min(max(simd.L1/2/(p.kc*p.size)&^3, 4), p.M)
		if p.stageAdd {
			p.mc = min(p.mc, max(rows, 4))
		}
	}
	if p.stageB {
		staged += p.kc * array.RoundUp(p.N, 4) * p.parts
	}
	if p.stageC {
		staged += p.M * p.N
	}
	p.group = max(min(callSteps/steps/p.M, simd.L1/2/max(staged*p.size, 1)), 1)
}

// lookAhead has the tiles of one matrix prefetch the next B, stride away, if the
// matrices are dense, in one block, and too small to hide fetching that otherwise.
func (p *plan) lookAhead(stride int) {
	bytes := array.Product(p.K, p.N, p.B.Type.Size)
	if p.dot || p.words.terms > 0 || p.N > p.nc || bytes > simd.L2/4 || stride < bytes || stride > 2*bytes || min(p.B.Row, p.B.Col) < 0 {
		return
	}
	rows := p.kernels.Rows
	if p.N*p.parts <= p.arith.Panel/2 {
		rows = 8 // narrow tiles are taller
	}
	steps := p.K * p.parts * array.Ceil(p.M, rows) * array.Ceil(p.N*p.parts, p.arith.Panel)
	p.nextB, p.aheadStep = stride, min(array.Ceil(stride, steps), 128)
}

// evenly returns the size of the fewest equal blocks that cover n, each at most
// limit and, if there are several, a multiple of unit, as limit is.
func evenly(n, limit, unit int) int {
	if n <= limit {
		return n
	}
	return array.RoundUp(array.Ceil(n, array.Ceil(n, limit)), unit)
}

// Cost estimates the nanoseconds that a batch of products takes in the given dtype.
func Cost(batch, m, n, k int, work array.DType) int {
	const bytesPerNanosecond = 256 // of one operand, in multiply-adds
	return array.Product(batch, m, n, k, work.Size())/bytesPerNanosecond +
		array.Product(batch, m, k)/8 + array.Product(batch, k, n)/8 + array.Product(batch, m, n)/8
}
