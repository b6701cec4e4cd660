package pairwise

import (
	"math"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// With c = weight/distance, a row of the Euclidean gradient is
//
//	Σ c (x - y) = (Σ c) (x - centre) + Σ c (centre - y),
//
// whose last sum is a GEMM. The two terms cancel for a pair that is close together
// beside its distance from the centre, so such near pairs take direct differences.
// The error is then small beside the length of each pair's term, if not its every coordinate.

const (
	// The GEMM serves from these sizes on, which repay centring and checking.
	// `python -m bench -g torch-backward p=2` times both sides of the first.
	minProductCols  = 64
	minProductRows  = 16
	minProductDepth = 32

	// A pair is near if its distance is under this fraction of x's from the centre.
	// Any other pair's terms then add up to at most 9 times its own size.
	nearFraction = 0.25

	// A row in which more than one pair in crowdedRow is near takes differences throughout.
	crowdedRow = 4
)

// suitsProduct reports whether the gradient is computed by GEMM. Only the shapes decide.
func (g *Gradient) suitsProduct() bool {
	return g.Step == simd.Gradient && g.Distances.Data != nil && g.D >= minProductCols && g.M >= minProductRows && g.N >= minProductDepth
}

// A productTask is a gradientTask that is computed by GEMM.
type productTask struct {
	*gradientTask
	arith     *simd.Arithmetic
	size      int
	sums, own gemm.Matrix // the result so far, and x
	centre    gemm.Matrix
	totals    gemm.Matrix // Σ c for each row, without the near pairs
	reach     gemm.Vector // the distance under which a pair of each row is near
	minus     gemm.Vector // -reach
	zeros     gemm.Vector
}

// runByProduct is run by GEMM. first is the distances of the matrix's first row. The row
// of y that is nearest to it is the centre: unlike their mean, it stays put if y is padded.
func (t *gradientTask) runByProduct(out, x, first gemm.Matrix) {
	defer t.w.Release(t.w.Mark())
	p := productTask{gradientTask: t, arith: simd.Active().In(t.work), size: t.work.Size()}
	p.sums, p.totals = p.cleared(t.rows, t.cols), p.cleared(t.rows, 1)
	p.zeros = gemm.Vector{Data: p.cleared(1, gradientDepth).Data, Size: p.size}
	p.own = gemm.Scratch(t.w, t.work, t.rows, t.cols)
	gemm.Convert(t.w, p.own, x, t.rows, t.cols, array.Auto)
	p.centreOn(p.nearest(first))

	for j := 0; j < t.n && !t.w.Stopped(); j += gradientDepth {
		p.addBlock(j, min(gradientDepth, t.n-j))
	}
	p.addGradient(0, t.rows, p.totals, p.centre, 1)
	gemm.Convert(t.w, out, p.sums, t.rows, t.cols, array.Auto)
}

func (p *productTask) cleared(rows, cols int) gemm.Matrix {
	m := gemm.Scratch(p.w, p.work, rows, cols)
	clear(unsafe.Slice((*byte)(m.Data), rows*cols*p.size))
	return m
}

// nearest returns the column of the least of a row of distances.
func (p *productTask) nearest(row gemm.Matrix) int {
	best, least := 0, math.Inf(1)
	for j := 0; j < p.n; j += gradientDepth {
		mark, depth := p.w.Mark(), min(gradientDepth, p.n-j)
		distances := gemm.Vector{Data: p.dense(row.From(0, j), 1, depth).Data, Size: p.size}
		for k := range depth {
			if distance := distances.Get(k); distance < least {
				best, least = j+k, distance
			}
		}
		p.w.Release(mark)
	}
	return best
}

func (p *productTask) centreOn(j int) {
	p.centre = p.dense(p.y.From(j, 0), 1, p.cols)
	radii := gemm.Vector{Data: p.dense(p.distances.From(0, j).T(), 1, p.rows).Data, Size: p.size}
	p.reach = gemm.NewVector(p.w, p.work, p.rows)
	p.minus = gemm.NewVector(p.w, p.work, p.rows)
	for i := range p.rows {
		p.reach.Set(i, nearFraction*radii.Get(i))
		p.minus.Set(i, -p.reach.Get(i))
	}
}

// addBlock adds the pairs with depth rows of y, from row j on.
func (p *productTask) addBlock(j, depth int) {
	defer p.w.Release(p.w.Mark())
	y, c := p.dense(p.y.From(j, 0), depth, p.cols), p.coefficients(j, depth)
	p.takeNearPairs(c, y, p.nearPairs(j, depth), depth)

	panel := p.arith.Panel
	centred := gemm.Scratch(p.w, p.work, array.Ceil(p.cols, panel)*depth, panel)
	for k := 0; k < p.cols; k += panel {
		p.arith.Maps[simd.Subtract](simd.Elementwise{
			A: p.centre.At(0, k), B: y.At(0, k), C: centred.At(k/panel*depth, 0),
			M: depth, N: min(panel, p.cols-k), BRow: y.Row, CRow: centred.Row,
		})
	}
	block := simd.Block{
		A: c.Data, ARow: c.Row, AStep: c.Col,
		B: centred.Data, BStep: centred.Row, BPanel: depth * centred.Row,
		C: p.sums.Data, CRow: p.sums.Row,
		Batch: 1, M: p.rows, N: p.cols, K: depth, Flags: simd.Accumulate,
	}
	p.arith.Steps[simd.Product].Tile(block)

	p.addTotals(c, depth)
}

// addTotals adds up each row of the coefficients.
func (p *productTask) addTotals(c gemm.Matrix, depth int) {
	kernels, ones := &p.arith.Steps[simd.Product], gemm.NewVector(p.w, p.work, depth).Fill(depth, 1)
	if !p.turned() {
		kernels.Dot(simd.Block{A: c.Data, ARow: c.Row, B: ones.Data, C: p.totals.Data, CRow: p.size,
			Batch: 1, M: p.rows, N: 1, K: depth, Flags: simd.Accumulate})
	} else {
		kernels.Tile(simd.Block{A: ones.Data, B: c.Data, BStep: c.Col, BPanel: p.arith.Panel * p.size, C: p.totals.Data,
			Batch: 1, M: 1, N: p.rows, K: depth, Flags: simd.Accumulate})
	}
}

// nearPairs lists the pairs of a block that are near or NaN, each as i<<16 | j.
func (p *productTask) nearPairs(j, depth int) []uint32 {
	pairs := parallel.Make[uint32](p.w, p.rows*depth)
	distances := p.distances.From(0, j)
	elementwise := simd.Elementwise{M: p.rows, N: depth, U: p.minus.Data, URow: p.size, B: p.zeros.Data}
	turned := p.turned()
	if turned {
		distances = distances.T()
		elementwise = simd.Elementwise{M: depth, N: p.rows, U: p.zeros.Data, B: p.reach.Data}
	}
	distances = p.dense(distances, elementwise.M, elementwise.N)
	elementwise.A, elementwise.ARow = distances.Data, distances.Row
	pairs = pairs[:p.arith.Below(elementwise, &pairs[0], len(pairs))]
	if turned {
		for n, pair := range pairs {
			pairs[n] = pair<<16 | pair>>16
		}
	}
	return pairs
}

// takeNearPairs adds pairs by their differences, and zeroes their coefficients in c.
func (p *productTask) takeNearPairs(c, y gemm.Matrix, pairs []uint32, depth int) {
	counts := parallel.Make[int](p.w, p.rows)
	clear(counts)
	for _, pair := range pairs {
		counts[pair>>16]++
	}
	take := func(i, j, n int) {
		p.addGradient(i, 1, c.From(i, j), y.From(j, 0), n)
		for k := range n {
			gemm.Vector{Data: c.At(i, j+k), Size: p.size}.Set(0, 0)
		}
	}
	for i, count := range counts {
		if count*crowdedRow > depth {
			take(i, 0, depth)
		}
	}
	for _, pair := range pairs {
		if i := int(pair >> 16); counts[i]*crowdedRow <= depth {
			take(i, int(pair&0xffff), 1)
		}
	}
}

// addGradient adds Σ c (x - y) over depth rows of y, to the given number of rows from row i on.
func (p *productTask) addGradient(i, rows int, c, y gemm.Matrix, depth int) {
	p.arith.Steps[simd.Gradient].Tile(simd.Block{
		A: c.Data, ARow: c.Row, AStep: c.Col,
		B: y.Data, BStep: y.Row, BPanel: p.arith.Panel * p.size,
		C: p.sums.At(i, 0), CRow: p.sums.Row, Scales: int(uintptr(p.own.Data) - uintptr(p.sums.Data)),
		Batch: 1, M: rows, N: p.cols, K: depth, Flags: simd.Accumulate,
	})
}
