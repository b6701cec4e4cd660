package pairwise

import (
	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const (
	// A task has at most gradientRows rows and gradientCols coordinates, and takes
	// gradientDepth rows of XB at a time. Its weights then fit L2, and
	// are in long enough pieces whichever way they lie.
	gradientRows  = 264
	gradientCols  = 256
	gradientDepth = 256
)

// A Gradient is that, by X, of the weighted sum of the Minkowski distances from X to Y.
type Gradient struct {
	Operands
	Step               simd.Step // from GradientStep
	Order              float64
	Weights, Distances gemm.Matrix // the second has no Data if it was not given
	Out                gemm.Matrix
	Points, Pairs      array.Nest // the batch: of Out, X and Y, and of Out, Weights and Distances
	Cost               int

	rows, down, across int // of a task, and the tasks in a matrix
}

// GradientStep returns the step of the gradient for an order that is not 0.
func GradientStep(m metric.Metric) simd.Step {
	switch {
	case m.Formula == metric.Minkowski:
		return simd.GradientPower
	case m.Step == simd.AbsDiff:
		return simd.GradientSign
	case m.Step == simd.MaxDiff:
		return simd.GradientMax
	}
	return simd.Gradient
}

// Run computes the gradient. No size may be 0.
func (g *Gradient) Run(ctx *parallel.Context) error {
	threads, count := ctx.Threads(g.Cost), g.Points.Len()
	g.rows, g.across = min(g.M, array.RoundUp(array.Ceil(g.M, array.Ceil(g.M, gradientRows)), stripRows/4)), array.Ceil(g.D, gradientCols)
	for g.rows > stripRows && count*g.across*array.Ceil(g.M, g.rows) < 4*threads-3 {
		g.rows = array.RoundUp(g.rows/2, 8)
	}
	g.down = array.Ceil(g.M, g.rows)
	return parallel.SplitWith(ctx, count*g.down*g.across, 1, g.Cost, g, (*Gradient).compute)
}

// compute does tasks [lo, hi).
func (g *Gradient) compute(w *parallel.Worker, lo, hi int) {
	for task := lo; task < hi; task++ {
		i, k := task/g.across%g.down*g.rows, task%g.across*gradientCols
		at, pairAt := g.Points.At(task/g.across/g.down), g.Pairs.At(task/g.across/g.down)
		t := gradientTask{w: w, step: g.Step, p: g.Order, work: g.Result, rows: min(g.rows, g.M-i), cols: min(gradientCols, g.D-k), n: g.N,
			y: g.Y.Moved(at.B).From(0, k), weights: g.Weights.Moved(pairAt.A).From(i, 0)}
		if g.Distances.Data != nil && g.Step != simd.GradientSign {
			t.distances = g.Distances.Moved(pairAt.B).From(i, 0)
		}
		out, x := g.Out.Moved(at.Out).From(i, k), g.X.Moved(at.A).From(i, k)
		if g.suitsProduct() {
			t.runByProduct(out, x, g.Distances.Moved(pairAt.B))
		} else {
			t.run(out, x)
		}
	}
}

// A gradientTask is a product of the weights with y, in which each element of the
// result subtracts y from its own element of x.
type gradientTask struct {
	w                     *parallel.Worker
	step                  simd.Step
	p                     float64
	work                  array.DType
	rows, cols, n         int
	y, weights, distances gemm.Matrix
}

func (t *gradientTask) run(out, x gemm.Matrix) {
	defer t.w.Release(t.w.Mark())
	arith, size := simd.Active().In(t.work), t.work.Size()
	sums, own, exponent := gemm.Scratch(t.w, t.work, t.rows, t.cols), gemm.Scratch(t.w, t.work, t.rows, t.cols), gemm.NewVector(t.w, t.work, 1)
	gemm.Convert(t.w, own, x, t.rows, t.cols, array.Auto)
	exponent.Set(0, min(t.p, maxOrder)-1)
	block := simd.Block{C: sums.Data, CRow: sums.Row, Scales: int(uintptr(own.Data) - uintptr(sums.Data)), P: exponent.Data,
		Batch: 1, N: t.cols, BPanel: arith.Panel * size}
	for j, mark := 0, t.w.Mark(); j < t.n && !t.w.Stopped(); j += gradientDepth {
		block.K = min(gradientDepth, t.n-j)
		y := t.dense(t.y.From(j, 0), block.K, t.cols)
		block.B, block.BStep = y.Data, y.Row
		if t.step.Weighted() { // a row at a time, with its distances as the step's weights
			a, distances := t.dense(t.weights.From(0, j), t.rows, block.K), t.dense(t.distances.From(0, j), t.rows, block.K)
			for i := range t.rows {
				block.M, block.A, block.AStep, block.W, block.C = 1, a.At(i, 0), size, distances.At(i, 0), sums.At(i, 0)
				t.w.Pace(block.N * block.K / arith.Lanes)
				arith.Steps[t.step].Tile(block)
			}
		} else {
			a := t.coefficients(j, block.K)
			block.M, block.A, block.ARow, block.AStep = t.rows, a.Data, a.Row, a.Col
			arith.Steps[t.step].Tile(block)
		}
		block.Flags = simd.Accumulate
		t.w.Release(mark)
	}
	gemm.Convert(t.w, out, sums, t.rows, t.cols, array.Auto)
}

// coefficients returns depth columns of the weights, over the distances if there
// are any. The tile takes them in either order, so they keep the one they have.
func (t *gradientTask) coefficients(j, depth int) gemm.Matrix {
	weights, distances, rows, cols := t.weights.From(0, j), t.distances, t.rows, depth
	if distances.Data != nil {
		distances = distances.From(0, j)
	}
	turned := t.turned()
	if turned {
		weights, distances, rows, cols = weights.T(), distances.T(), cols, rows
	}
	a := gemm.Scratch(t.w, t.work, rows, cols)
	if distances.Data == nil {
		gemm.Convert(t.w, a, weights, rows, cols, array.Auto)
	} else {
		weights, distances = t.dense(weights, rows, cols), t.dense(distances, rows, cols)
		simd.Active().In(t.work).Maps[simd.Ratio](simd.Elementwise{A: weights.Data, B: distances.Data, C: a.Data,
			M: rows, N: cols, ARow: weights.Row, BRow: distances.Row, CRow: a.Row})
	}
	if turned {
		return a.T()
	}
	return a
}

// turned reports whether the pairs lie in Fortran order. All the tasks agree on that.
func (t *gradientTask) turned() bool {
	guide := &t.weights
	if t.distances.Data != nil {
		guide = &t.distances
	}
	return array.Abs(guide.Row) < array.Abs(guide.Col)
}

func (t *gradientTask) dense(m gemm.Matrix, rows, cols int) gemm.Matrix {
	return gemm.Dense(t.w, gemm.Scratch(t.w, t.work, rows, cols), m, rows, cols, array.Auto)
}
