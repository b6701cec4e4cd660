package distance

import (
	"cmp"
	"slices"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/strided"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

// Gradient is the gradient, by XA, of the weighted sum of the Minkowski distances
// from XA to XB. It is (..., m, d), with the whole broadcast batch. A pair at
// distance 0 adds nothing, nor does a coordinate on which it agrees.
//
// It is as accurate at any offset from the origin.
type Gradient struct {
	XA, XB  *array.View
	Weights *array.View // (..., m, n)

	// Distances is what All gave. It may be nil for P = 0 or 1. For P = 2, nil
	// counts as all ones, which gives the gradient of half the squared distances.
	Distances *array.View
	P         float64
}

const (
	// A task has at most gradientRows rows and gradientCols coordinates, and takes
	// gradientDepth rows of XB at a time. Its weights then fit the second cache, and
	// are in long enough pieces whichever way they lie.
	gradientRows  = 192
	gradientCols  = 256
	gradientDepth = 256
)

// A descent is a planned Gradient.
type descent struct {
	array.Plan
	pairing
	step   simd.Step
	zero   bool // the distances are piecewise constant
	detour strided.Detour
}

// Plan describes the result, and checks out unless it is nil.
func (g Gradient) Plan(out *array.View) (array.Plan, error) {
	d, err := g.plan(out)
	return d.Plan, err
}

func (g Gradient) plan(out *array.View) (d descent, err error) {
	var dtype array.DType
	if d.pairing, d.Shape, dtype, err = pair("XA", g.XA, "XB", g.XB); err != nil {
		return d, err
	}
	m, err := Metric{P: &g.P}.resolve()
	if err != nil {
		return d, err
	}
	d.zero = m == unequal
	d.step = map[*metric]simd.Step{euclidean: simd.Pull, cityblock: simd.PullSign, chebyshev: simd.PullMax, minkowski: simd.PullPower}[m]
	if g.Distances == nil && d.step.Weighted() {
		return d, array.BadValue.Errorf("the gradient for p = %v needs the distances", g.P)
	}
	inputs, matrix := []*array.View{g.XA, g.XB}, append(slices.Clone(d.Shape), d.m, d.n)
	for i, v := range [...]*array.View{g.Weights, g.Distances} {
		if v == nil {
			continue
		}
		name := [...]string{"weights", "distances"}[i]
		switch err := checkReal(v, name); {
		case err != nil:
			return d, err
		case !slices.Equal(v.Shape, matrix):
			return d, array.BadValue.Errorf("%s is %s, but must be %s", name, array.Tuple(v.Shape), array.Tuple(matrix))
		}
		inputs = append(inputs, v)
	}
	d.Type, d.Shape, d.Cost = dtype.Type(), append(d.Shape, d.m, d.d), d.cost(dtype, 4*m.effort)
	d.detour, err = strided.PlanDetour(&d.Plan, out, inputs...)
	return d, err
}

// Run writes the gradient to out.
func (g Gradient) Run(ctx *parallel.Context, out *array.View) error {
	d, err := g.plan(out)
	if err == nil {
		err = ctx.Check(d.Workspace)
	}
	switch {
	case err != nil || out.Len() == 0:
		return err
	case d.zero || d.n == 0:
		return strided.Clear(ctx, out)
	}
	threads, rows := ctx.Threads(d.Cost), min(d.m, gradientRows)
	across := array.Ceil(d.d, gradientCols)
	for rows > stripRows && d.count*across*array.Ceil(d.m, rows) < 4*threads-3 {
		rows = array.RoundUp(rows/2, 8)
	}
	down, second := array.Ceil(d.m, rows), cmp.Or(g.Distances, g.Weights)
	return d.detour.Run(ctx, out, false, func(out *array.View) error {
		points, pairs := tiled.Batch(out, g.XA, g.XB), tiled.Batch(out, g.Weights, second)
		return ctx.Split(d.count*down*across, 1, d.Cost, func(w *parallel.Worker, lo, hi int) {
			for task := lo; task < hi; task++ {
				i, k := task/across%down*rows, task%across*gradientCols
				at, pairAt := points.At(task/across/down), pairs.At(task/across/down)
				t := pullTask{w: w, step: d.step, p: g.P, work: d.Type.DType, rows: min(rows, d.m-i), cols: min(gradientCols, d.d-k), n: d.n,
					y: tiled.Of(g.XB).Moved(at.B).From(0, k), weights: tiled.Of(g.Weights).Moved(pairAt.A).From(i, 0)}
				if g.Distances != nil && d.step != simd.PullSign {
					t.distances = tiled.Of(g.Distances).Moved(pairAt.B).From(i, 0)
				}
				result, x := tiled.Of(out).Moved(at.Out).From(i, k), tiled.Of(g.XA).Moved(at.A).From(i, k)
				if g.Distances != nil && d.suitsProduct() {
					t.runByProduct(result, x, tiled.Of(g.Distances).Moved(pairAt.B))
				} else {
					t.run(result, x)
				}
			}
		})
	})
}

// A pullTask is a product of the weights with y, in which each element of the
// result subtracts y from its own element of x.
type pullTask struct {
	w                     *parallel.Worker
	step                  simd.Step
	p                     float64
	work                  array.DType
	rows, cols, n         int
	y, weights, distances tiled.Matrix
}

func (t *pullTask) run(out, x tiled.Matrix) {
	defer t.w.Release(t.w.Mark())
	arith, size := simd.Active().In(t.work), t.work.Size()
	sums, own, exponent := scratch(t.w, t.work, t.rows, t.cols), scratch(t.w, t.work, t.rows, t.cols), vector{t.w.Alloc(size), size}
	tiled.Convert(t.w, own, x, t.rows, t.cols, array.Auto)
	exponent.set(0, min(t.p, maxOrder)-1)
	block := simd.Block{C: sums.Data, CRow: sums.Row, Scales: int(uintptr(own.Data) - uintptr(sums.Data)), P: exponent.data,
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
	tiled.Convert(t.w, out, sums, t.rows, t.cols, array.Auto)
}

// coefficients returns depth columns of the weights, over the distances if there
// are any. The tile takes them in either order, so they keep the one they have.
func (t *pullTask) coefficients(j, depth int) tiled.Matrix {
	weights, distances, rows, cols := t.weights.From(0, j), t.distances, t.rows, depth
	guide := weights
	if distances.Data != nil {
		distances = distances.From(0, j)
		guide = distances
	}
	turned := array.Abs(guide.Row) < array.Abs(guide.Col)
	if turned {
		weights, distances, rows, cols = weights.T(), distances.T(), cols, rows
	}
	a := scratch(t.w, t.work, rows, cols)
	if distances.Data == nil {
		tiled.Convert(t.w, a, weights, rows, cols, array.Auto)
	} else {
		weights, distances = t.dense(weights, rows, cols), t.dense(distances, rows, cols)
		simd.Active().In(t.work).Maps[simd.Ratio](simd.Sheet{A: weights.Data, B: distances.Data, C: a.Data,
			M: rows, N: cols, ARow: weights.Row, BRow: distances.Row, CRow: a.Row})
	}
	if turned {
		return a.T()
	}
	return a
}

func (t *pullTask) dense(m tiled.Matrix, rows, cols int) tiled.Matrix {
	return tiled.Dense(t.w, scratch(t.w, t.work, rows, cols), m, rows, cols, array.Auto)
}
