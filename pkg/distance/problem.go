package distance

import (
	"math/bits"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

const (
	// sumDepth is the most terms in one running sum. With 4096 coordinates, a
	// term then meets at most 128 + 32 roundings, which in float32 stay under 1e-5.
	sumDepth = 128

	// dotDepth is the same for a dot kernel, which has at least 8 running sums.
	dotDepth = 8 * sumDepth

	// maxDepth coordinates of a row are prepared at a time, and the panels of a
	// tile take at most panelBytes.
	maxDepth   = 4096
	panelBytes = 2 << 20

	stripRows = simd.StripRows
)

// A problem is what the threads of one call share: the distances from the m rows
// of x to the n rows of y, for count pairs of matrices.
type problem struct {
	*metric
	pairing
	x, y   tiled.Matrix
	result array.DType
	order  float64 // Minkowski's p

	weights, roots []float64 // nil if there are none; roots are their square roots
	total          float64   // of the weights, or d
	ignores        bool      // some weight is 0
	heaviest       int       // the coordinate with the largest weight
	mixing         []float64 // d×d, for mahalanobis: VI, or if factored its factor
	factored       bool

	// settle fills in these,
	step  simd.Step
	work  array.DType
	arith *simd.Arithmetic

	// and size these.
	dot            bool // the rows of x are so few that y is not packed
	rows, cols, kc int  // the tile, and the coordinates that are prepared at a time
}

func newProblem(m *metric, named Metric, x, y *array.View, sizes pairing, result array.DType) *problem {
	p := &problem{metric: m, pairing: sizes, x: tiled.Of(x), y: tiled.Of(y), result: result, total: float64(sizes.d)}
	if m == minkowski {
		p.order = *named.P
	}
	return p
}

// settle chooses the step and the arithmetic, once the parameters are known.
// Weights and small orders can leave float32's range where the result does not.
func (p *problem) settle() {
	p.step, p.work = p.metric.step, p.result
	if p.weights != nil {
		p.step = p.weighted
	}
	if p.float64 || p.weights != nil || p.metric == minkowski && p.order < 1 || p.packsHamming() {
		p.work = array.Float64
	}
	p.arith = simd.Active().In(p.work)
}

// effort is the metric's, but for a mahalanobis that multiplies every pair by VI.
func (p *problem) effort() int {
	if p.mixing != nil && !p.factored {
		return p.d
	}
	return p.metric.effort
}

// boolean reports whether both inputs are bool and all coordinates count alike.
func (p *problem) boolean() bool {
	return p.x.Type.DType == array.Bool && p.y.Type.DType == array.Bool && p.weights == nil
}

// packsHamming reports whether counting bits beats comparing coordinates.
func (p *problem) packsHamming() bool { return p.names[0] == "hamming" && p.boolean() && p.d >= 32 }

// exchange swaps x and y. Every metric is symmetric.
func (p *problem) exchange(batch array.Nest) {
	p.x, p.y, p.m, p.n = p.y, p.x, p.n, p.m
	for i := range batch {
		batch[i].A, batch[i].B = batch[i].B, batch[i].A
	}
}

// fewRows returns up to how many rows of x the dot kernel beats packing y. For
// each it takes a horizontal sum, and about twice the tile's time.
func (p *problem) fewRows() int {
	return p.d * p.work.Size() / 8 / (4 + p.d/(2*p.arith.Lanes))
}

// plain reports whether the metric is one step that package tiled can take.
func (p *problem) plain() bool {
	return p.compute == nil && p.d > 0 && !p.step.Weighted() && !p.mayUnderflow()
}

// product returns the problem as a product into c. Only a plain one can be run so.
func (p *problem) product(c tiled.Matrix, root bool) tiled.Product {
	product := tiled.Product{A: p.x, B: p.y.T(), C: c, M: p.m, N: p.n, K: p.d,
		Step: p.step, Via: p.result, Work: p.work}
	if p.work == array.Float32 { // float64 has digits to spare
		product.Depth = sumDepth
	}
	if root {
		product.Flags = simd.TakeRoot
	}
	return product
}

// size chooses the kernel and the tile, which is at most cols wide.
func (p *problem) size(cols int) {
	size, panel := p.work.Size(), p.arith.Panel
	p.kc = min(max(p.d, 1), maxDepth)
	p.dot = p.metric.dot && p.weights == nil && p.m <= p.fewRows()

	// The scores fit the first cache, and the panels the second. If the panels
	// cannot, a taller strip makes up for it.
	const scoreBytes = 24 << 10
	p.rows = stripRows
	fit := simd.L2 / 2 / (p.kc * size)
	if wide := scoreBytes / size / stripRows; fit < wide && !p.dot {
		p.rows, fit = 2*stripRows, min(wide, panelBytes/(p.kc*size))
	}
	p.cols = min(fit, scoreBytes/size/min(p.m, stripRows), 2048)
	p.cols = min(max(p.cols/panel, 1)*panel, array.RoundUp(cols, panel))
	p.rows = min(p.rows*max(min(scoreBytes/size/p.cols/p.rows, simd.L1/(p.rows*p.kc*size)), 1), p.m)
}

// group returns how many rows to prepare before they are packed: a power of
// two, so that it divides a panel or a panel divides it.
func (p *problem) group() int {
	return max(1<<bits.Len(uint(simd.L1/4/(p.kc*p.work.Size()))), 16)
}
