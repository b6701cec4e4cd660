package gemm

import (
	"cmp"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// This file has the products that would leave most lanes of a tile empty.

const (
	// permutedItems is how many rows or matrices pay for the tables of a permutation.
	permutedItems = 128

	// permutedRows is the fewest rows of C in a vector at which permuting beats a Tiny kernel.
	permutedRows = 2

	// maxVector is the bytes in the widest vector of any set.
	maxVector = 64

	// A vector by a matrix of up to thinColumns is interleaved from a depth of interleavedDepth.
	thinColumns      = 4
	interleavedDepth = 1 << 13
)

// A permutation computes a run of equally spaced items, several to a vector. An item is a
// whole product, or one row of a product.
type permutation struct {
	Product // of an item. Batch leads to the next
	kernel  func(simd.Permuted)
	triples func(simd.Elementwise) // if set, it takes the whole vectors of a run
	size    int

	items        int // in a run
	each         int // items in a step of the kernel
	vectors      int // in a window
	spanA, spanB int // the bytes that an item covers

	runs, addRuns array.Nest
	index         [2 * simd.PermutedDepth * maxVector / 4]int32
}

// permuted returns the permutation for a folded batch, or nil if none suits it.
func (p *plan) permuted(arena *array.Arena, batch array.Nest) *permutation {
	_, run := batch.Pop()
	if p.K > simd.PermutedDepth || max(p.M, p.N, run.N) < permutedItems || p.Step != simd.Product ||
		p.arith.Permuted == nil || !p.plain() {
		return nil
	}
	q := array.New[permutation](arena)
	q.Product, q.kernel, q.size = p.Product, p.arith.Permuted, p.size
	if max(p.M, p.N) < permutedItems {
		var adds array.Loop
		q.runs, _ = batch.Pop()
		q.addRuns, adds = p.AddBatch.Pop()
		q.items, q.A.Batch, q.B.Batch, q.C.Batch, q.Add.Batch = run.N, run.A, run.B, run.Out, adds.A
	} else {
		q.runs, q.addRuns = append(arena.Nest(len(batch)), batch...), p.AddBatch
		if p.N > p.M {
			q.transpose(q.runs)
		}
		q.items, q.M = q.M, 1
		q.A.Batch, q.B.Batch, q.C.Batch, q.Add.Batch = q.A.Row, 0, q.C.Row, q.Add.Row
	}
	if !q.fit(p.arith.Lanes) {
		return nil
	}
	q.tabulate(p.arith.Lanes)
	if q.M*q.N == 1 && q.K == 3 && q.A.Col == q.size && q.A.Batch == 3*q.size && q.B.Batch == 0 && q.Add.Data == nil {
		q.triples = p.arith.Triples
	}
	return q
}

// span returns the bytes that a matrix covers, or 0 if its elements cannot be numbered from the first on.
func (q *permutation) span(m *Matrix, rows, cols int) int {
	m.normalise(rows, cols)
	if min(m.Row, m.Col, m.Batch) < 0 || (m.Row|m.Col|m.Batch)%q.size != 0 {
		return 0
	}
	return (rows-1)*m.Row + (cols-1)*m.Col + q.size
}

// fit sizes the steps, and reports whether they are worth taking.
func (q *permutation) fit(lanes int) bool {
	results := q.M * q.N
	q.spanA, q.spanB = q.span(&q.A, q.M, q.K), q.span(&q.B, q.K, q.N)
	dense := q.span(&q.C, q.M, q.N) == results*q.size && q.C.Batch == results*q.size
	if !dense || q.spanA == 0 || q.spanB == 0 {
		return false
	}
	if q.Add.normalise(q.M, q.N); q.Add.Data != nil && q.Add.Batch != 0 &&
		[3]int{q.Add.Row, q.Add.Col, q.Add.Batch} != [3]int{q.C.Row, q.C.Col, q.C.Batch} {
		return false
	}
	for vectors := 1; vectors <= 2; vectors++ {
		window, each := vectors*lanes*q.size, lanes/results
		for each > 0 && max((each-1)*q.A.Batch+q.spanA, (each-1)*q.B.Batch+q.spanB) > window {
			each--
		}
		if each > q.each {
			q.each, q.vectors = each, vectors
		}
	}
	return q.each*q.M >= permutedRows
}

// eachLane calls visit with every element of the results of a step, and its lane.
func (q *permutation) eachLane(visit func(lane, item, i, j int)) {
	for item := range q.each {
		for i := range q.M {
			for j := range q.N {
				visit((item*q.C.Batch+i*q.C.Row+j*q.C.Col)/q.size, item, i, j)
			}
		}
	}
}

func (q *permutation) tabulate(lanes int) {
	parts := q.size / 4
	q.eachLane(func(lane, item, i, j int) {
		for k := range q.K {
			a, b := item*q.A.Batch+i*q.A.Row+k*q.A.Col, item*q.B.Batch+k*q.B.Row+j*q.B.Col
			for part := range parts {
				q.index[(k*lanes+lane)*parts+part] = int32(a/4 + part)
				q.index[((q.K+k)*lanes+lane)*parts+part] = int32(b/4 + part)
			}
		}
	})
}

func (q *permutation) run(ctx *parallel.Context) error {
	total := q.runs.Len() * q.items
	traffic := array.Product(total, q.A.Batch+q.B.Batch+q.C.Batch+q.Add.Batch)
	return parallel.SplitWith(ctx, total, q.each, traffic/(2*strided.BytesPerNanosecond), q, (*permutation).compute)
}

// compute does items [lo, hi), counting through all the runs.
func (q *permutation) compute(w *parallel.Worker, lo, hi int) {
	window := q.vectors * simd.Active().F32.Lanes * 4
	copyA, copyB, sharedAdd := w.Alloc(window), w.Alloc(window), w.Alloc(maxVector)
	for lo < hi {
		run, item := lo/q.items, lo%q.items
		at, end := q.runs.At(run), min(q.items, item+hi-lo)
		a, b, c, add := q.A.Moved(at.A), q.B.Moved(at.B), q.C.Moved(at.Out), q.Add.Moved(q.addRuns.At(run).A)
		lo += end - item
		if lanes := window / q.vectors / q.size; q.triples != nil && end-item >= lanes {
			whole := (end - item) / lanes
			q.triples(simd.Elementwise{A: unsafe.Add(a.Data, item*a.Batch), B: b.Data, C: unsafe.Add(c.Data, item*c.Batch), M: whole, BRow: b.Row})
			item += whole * lanes
		}

		s := simd.Permuted{Index: unsafe.Pointer(&q.index), K: q.K, Vectors: q.vectors,
			AStep: q.each * a.Batch, BStep: q.each * b.Batch, CStep: q.each * c.Batch, DStep: q.each * add.Batch}
		if add.Data != nil && add.Batch == 0 {
			q.eachLane(func(lane, _, i, j int) { strided.Bytes(unsafe.Add(sharedAdd, lane*q.size), add.At(i, j), q.size) })
			add.Data = sharedAdd
		}
		// A window may not pass the last item. Those that would, and shared ones, are read from copies.
		within := func(m *Matrix, span int) int {
			if m.Batch == 0 {
				return q.items
			}
			return q.items - array.Ceil(window-span, m.Batch)
		}
		source := func(m *Matrix, span, count int, spare unsafe.Pointer) unsafe.Pointer {
			data := unsafe.Add(m.Data, item*m.Batch)
			if m.Batch != 0 && item < within(m, span) {
				return data
			}
			clear(unsafe.Slice((*byte)(spare), window))
			strided.Bytes(spare, data, (count-1)*m.Batch+span)
			return spare
		}
		safe := min(within(&a, q.spanA), within(&b, q.spanB))
		for item < end {
			count := min(q.each, end-item)
			s.Steps = max(min((end-item)/q.each, array.Ceil(safe-item, q.each)), 1)
			s.A, s.B = source(&a, q.spanA, count, copyA), source(&b, q.spanB, count, copyB)
			s.C, s.D = unsafe.Add(c.Data, item*c.Batch), unsafe.Add(add.Data, item*add.Batch)
			s.Lanes = count * q.M * q.N
			q.kernel(s)
			item += s.Steps * count
		}
	}
}

// thin reports whether p is one long vector by a dense matrix of a few columns. It may transpose p.
func (p *plan) thin(batch array.Nest) bool {
	if p.K < interleavedDepth || len(batch) > 0 || min(p.M, p.N) > 1 || p.M*p.N == 1 || p.M*p.N > thinColumns ||
		p.Step != simd.Product || p.Flags != 0 || p.Depth != 0 || p.Via != p.Work {
		return false
	}
	if p.N == 1 {
		p.transpose(nil)
	}
	return p.B.Col == p.B.Type.Size && p.B.Row == p.N*p.B.Col
}

// runInterleaved reads g rows of a thin B as one, and the vector as g rows that take turns.
// Their product has the sums of every g-th term on its diagonal, and they are added up.
func (p *plan) runInterleaved(ctx *parallel.Context) (err error) {
	g := min(max(p.arith.Lanes/(p.N*p.parts), 4), 6)
	depth := p.K / g
	outer := ctx.Alone(func(w *parallel.Worker) {
		blocks := p.scratch(w, 1, g+2, g*p.N)
		diagonal := blocks
		diagonal.Row += p.N * p.size

		whole := p.Product
		whole.Add = Matrix{}
		rest := whole
		whole.C, whole.M, whole.N, whole.K = blocks, g, g*p.N, depth
		whole.A.Row, whole.A.Col, whole.B.Row = p.A.Col, g*p.A.Col, g*p.B.Row
		if err = Run(ctx, &whole, nil); err != nil {
			return
		}
		sum := p.Product
		sum.A, sum.B, sum.K = ones(w, p.Work), diagonal, g
		if rest.K -= g * depth; rest.K > 0 {
			rest.A, rest.B, rest.C = p.A.From(0, g*depth), p.B.From(g*depth, 0), diagonal.From(g, 0)
			Serial(w, rest, array.Offsets{}, array.Loop{N: 1})
			sum.K++
		}
		Serial(w, sum, array.Offsets{}, array.Loop{N: 1})
	})
	return cmp.Or(outer, err)
}

// ones returns a matrix of any size whose elements are all 1.
func ones(w *parallel.Worker, d array.DType) Matrix {
	m, one := Matrix{Data: w.Alloc(d.Size()), Type: d.Type()}, uint8(1)
	Convert(w, m, Matrix{Data: unsafe.Pointer(&one), Type: array.Uint8.Type()}, 1, 1, array.Auto)
	return m
}
