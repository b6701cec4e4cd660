// Package pairwise computes tiles of distances: directly, by the product form, or on
// bits. It also has the whole matrices of cdist and pdist, and their gradient.
package pairwise

import (
	"math/bits"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/pkg/array"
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

// Operands are the M rows of X and the N rows of Y, each of length D.
type Operands struct {
	X, Y    gemm.Matrix
	M, N, D int
	Result  array.DType // the rows are rounded to this first
	Packed  bool        // X and Y are bytes, and each bit is a coordinate

	// Periodic space has a period for each coordinate in Box, which need not be set before a tile is
	// computed. The rows must then be embedded.
	Periodic bool
	Box      []float64
}

// Columns returns the elements in a row.
func (o *Operands) Columns() int {
	if o.Packed {
		return o.D / 8
	}
	return o.D
}

// A Problem is the distances between the rows of its Operands. The threads of a call share
// it, and do not change it.
type Problem struct {
	metric.Metric
	metric.Values
	Operands

	Work  array.DType // of the arithmetic
	Arith *simd.Arithmetic
	step  simd.Step // for metric.Fold
}

// Init sets p up.
func (p *Problem) Init(m metric.Metric, values metric.Values, operands Operands) {
	p.Metric, p.Values, p.Operands = m, values, operands
	p.step, p.Work = m.Step, p.Result
	if p.Weights == nil {
		p.Total = float64(p.D)
	} else {
		p.step = m.Weighted
	}
	if p.Periodic {
		p.step = m.Wrapped
	}
	// Weights can leave float32's range where the result does not.
	if m.Wide() || p.Weights != nil || p.packsHamming() {
		p.Work = array.Float64
	}
	p.Arith = simd.Active().In(p.Work)
}

// Norm is the metric's, in its space.
func (p *Problem) Norm() (step simd.Step, ok bool) {
	switch step, ok = p.Metric.Norm(); {
	case !p.Periodic:
		return step, ok
	case p.Formula == metric.Fold:
		return p.step, ok
	}
	return simd.WrappedMaxDiff, ok
}

// Exchange swaps X and Y, and their steps in batch. Every metric is symmetric.
func (p *Problem) Exchange(batch array.Nest) {
	p.X, p.Y, p.M, p.N = p.Y, p.X, p.N, p.M
	for i := range batch {
		batch[i].A, batch[i].B = batch[i].B, batch[i].A
	}
}

// Cost estimates the nanoseconds for count matrices of distances, if a step takes effort
// times as long as a product's.
func Cost(count, m, n, d int, dtype array.DType, effort int) int {
	return min(array.Product(gemm.Cost(count, m, n, d+2, dtype), effort), 1<<60)
}

// Cost estimates the nanoseconds for all pairs in count matrices.
func (p *Problem) Cost(count int) int {
	effort := p.Effort
	if p.Mixing != nil && !p.Factored { // every pair is multiplied by VI
		effort = p.D
	}
	if p.Packed {
		return Cost(count, p.M, p.N, p.D/32, p.Work, effort)
	}
	return Cost(count, p.M, p.N, p.D, p.Work, effort)
}

// boolean reports whether both inputs are bool and all coordinates count alike.
func (p *Problem) boolean() bool {
	return p.Packed || p.X.Type.DType == array.Bool && p.Y.Type.DType == array.Bool && p.Weights == nil
}

// packsHamming reports whether counting bits beats comparing coordinates.
func (p *Problem) packsHamming() bool {
	return p.Formula == metric.Hamming && p.boolean() && (p.Packed || p.D >= 32)
}

// CountsBits reports whether a tile is one fold of words of bits.
func (p *Problem) CountsBits() bool {
	return p.Weights == nil && p.Formula == metric.Contingency || p.packsHamming() || p.Formula == metric.Dice && p.boolean()
}

// FewRows returns up to how many rows of X the dot kernel beats packing Y. For
// each it takes a horizontal sum, and about twice the tile's time.
func (p *Problem) FewRows() int {
	if p.CountsBits() {
		return min(p.D/64/p.Arith.Lanes, 1) * 3
	}
	return p.D * p.Work.Size() / 8 / (4 + p.D/(2*p.Arith.Lanes))
}

// plain reports whether the metric is one step that package gemm can take.
func (p *Problem) plain() bool {
	return p.Formula == metric.Fold && p.D > 0 && !p.step.Weighted() && !p.mayUnderflow()
}

// OneRun reports whether the metric is plain and each distance one running sum. Any tile
// kernel then gives the bits of a Tiler.
func (p *Problem) OneRun() bool { return p.plain() && p.D <= sumDepth }

// Product returns the problem as a product into c. Only a plain one can be run so.
func (p *Problem) Product(c gemm.Matrix, root bool) gemm.Product {
	product := gemm.Product{A: p.X, B: p.Y.T(), C: c, M: p.M, N: p.N, K: p.D,
		Step: p.step, Via: p.Result, Work: p.Work}
	if p.Work == array.Float32 { // float64 has digits to spare
		product.Depth = sumDepth
	}
	if root {
		product.Flags = simd.Active().RootFlags
	}
	return product
}

// A kernel is the skeleton with which a Tiler folds.
type kernel int

const (
	tileKernel  kernel = iota // Y is packed across the lanes
	dotKernel                 // X has so few rows that Y is not packed
	pairsKernel               // a tile is one row: each row of X with that row of Y
)

// A Tiling is the size of the tiles of a Problem, and how they are computed.
type Tiling struct {
	Rows, Cols int
	depth      int // the coordinates that are prepared at a time
	kernel     kernel
	expands    bool // a tile may be tried in the product form
}

// Tiling sizes tiles of at most rows × cols, or a panel more. Their scores are the same, bit
// for bit, for any rows in any Tiling, which is what lets all searches agree.
func (p *Problem) Tiling(rows, cols int) Tiling { return p.tiling(rows, cols, tileKernel) }

func (p *Problem) tiling(rows, cols int, kernel kernel) Tiling {
	size, panel := p.Work.Size(), p.Arith.Panel
	t := Tiling{Rows: stripRows, depth: min(max(p.D, 1), maxDepth), kernel: kernel}
	if p.CountsBits() { // counts are exact, so the kernels agree
		if t.depth = min(array.Ceil(max(p.D, 1), 64), maxDepth); rows <= p.FewRows() {
			t.kernel = dotKernel
		}
	}

	// The scores fit L1, and the panels L2. If the panels cannot, a taller strip makes up for it.
	const scoreBytes = 24 << 10
	fit := simd.L2 / 2 / (t.depth * size)
	if wide := scoreBytes / size / stripRows; fit < wide && t.kernel == tileKernel {
		t.Rows, fit = 2*stripRows, min(wide, panelBytes/(t.depth*size))
	}
	t.Cols = min(fit, scoreBytes/size/min(rows, stripRows), 2048)
	t.Cols = min(max(t.Cols/panel, 1)*panel, array.RoundUp(cols, panel))
	strips := max(min(scoreBytes/size/t.Cols/t.Rows, simd.L1/(t.Rows*t.depth*size)), 1)
	t.Rows = min(t.Rows*strips, rows)
	return t
}

// LeafTiling is the Tiling for the leaves of a tree, as X, and packets of queries.
func (p *Problem) LeafTiling() Tiling {
	return Tiling{Rows: simd.LeafSize, Cols: p.Arith.Panel, depth: p.D}
}

// group returns how many rows to prepare before they are packed: a power of
// two, so that it divides a panel or a panel divides it.
func (t *Tiler) group() int {
	return max(1<<bits.Len(uint(simd.L1/4/(t.depth*t.Work.Size()))), 16)
}

// DefaultDType returns that of the distances between rows of two dtypes.
func DefaultDType(a, b array.DType) array.DType {
	narrow := func(d array.DType) bool { return d.Kind() == array.Float && d != array.Float64 }
	if narrow(a) && narrow(b) {
		return array.Float32
	}
	return array.Float64
}
