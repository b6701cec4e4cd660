package pairwise

import (
	"math"
	"slices"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
)

// distances fills the tile c with the metric, or with its square unless root.
func (t *Tiler) distances(c gemm.Matrix, root bool) {
	switch t.Formula {
	case metric.Fold:
		t.foldRaw(c, root)
	case metric.Rescaled:
		t.foldRaw(c, false)
		t.apply(simd.Root, c, c, c)
		t.rescale(c)
	case metric.Minkowski:
		t.minkowski(c)
	case metric.BrayCurtis:
		t.brayCurtis(c)
	case metric.Cosine:
		t.angle(c, scaled, 0)
	case metric.Correlation:
		t.angle(c, standard, 2)
	case metric.Dot:
		t.fold(t.spare[0], simd.Product, raw, raw, false)
		t.apply(simd.Subtract, c, gemm.Matrix{Data: t.zeros.Data}, t.spare[0])
	case metric.Hamming:
		t.hamming(c)
	case metric.JensenShannon:
		t.jensenShannon(c)
	case metric.Contingency:
		t.contingency(c)
	case metric.Dice:
		t.dice(c)
	case metric.Angle:
		t.angles(c)
	case metric.Mahalanobis:
		t.mahalanobis(c)
	}
}

func (t *Tiler) foldRaw(c gemm.Matrix, root bool) {
	if t.fold(c, t.step, raw, raw, root); !root && t.mayUnderflow() {
		t.mendUnderflow(c)
	}
}

// either returns the step that suits the presence of weights.
func (t *Tiler) either(plain, weighted simd.Step) simd.Step {
	if t.Weights == nil {
		return plain
	}
	return weighted
}

// maxStep returns the step that finds a pair's largest difference.
func (t *Tiler) maxStep() simd.Step {
	if t.Periodic {
		return simd.WrappedMaxDiff
	}
	return t.either(simd.MaxDiff, simd.WeightedMaxDiff)
}

// Beyond maxOrder or its inverse every power is 0 or 1, and float32 still has both.
const maxOrder = 1e30

// minkowski divides each pair's differences by their largest, so that no power overflows.
func (t *Tiler) minkowski(c gemm.Matrix) {
	largest, sums := t.spare[0], t.spare[1]
	t.fold(largest, t.maxStep(), raw, raw, false)
	if t.Ignores { // SciPy's sum has 0 × infinity and 0 × NaN in it all the same
		t.fold(sums, simd.WeightedAbsDiff, raw, raw, false)
		for _, hit := range t.hits[:t.below(sums, t.zeros, t.zeros, len(t.hits))] {
			largest.RowOf(hit.Row()).Set(hit.Col(), math.NaN())
		}
	}
	t.powers(c, max(min(t.Order, maxOrder), 1/maxOrder))
}

// powers completes Minkowski's distances, given each pair's largest difference in the first spare tile.
func (t *Tiler) powers(c gemm.Matrix, order float64) {
	largest, sums := t.spare[0], t.spare[1]
	t.constants.Set(0, order)
	if t.Periodic {
		t.fold(sums, simd.WrappedPower, raw, raw, false)
	} else {
		t.fold(sums, simd.Power, raw, raw, false)
	}
	t.constants.Set(0, 1/order)
	t.apply(simd.Unscale, c, sums, largest)
}

func (t *Tiler) brayCurtis(c gemm.Matrix) {
	t.fold(t.spare[0], t.either(simd.AbsDiff, simd.WeightedAbsDiff), raw, raw, false)
	t.fold(t.spare[1], simd.WeightedAbsSum, raw, raw, false)
	t.apply(simd.Divide, c, t.spare[0], t.spare[1])
}

// angle is 1 less the product of the unit rows. Where that is within its own error of 0 it is
// redone as half their squared distance, so equal rows are 0 apart, and near ones are in order.
func (t *Tiler) angle(c gemm.Matrix, f *form, shifts int) {
	t.measure(func(s *Window) { t.measureLengths(s, shifts) })
	t.fold(t.spare[0], simd.Product, f, f, false)
	if t.D == 0 {
		t.apply(simd.Divide, t.spare[0], t.spare[0], t.spare[0]) // no direction: 0/0
	}
	unit, _ := t.roundoff()
	t.constants.Set(0, 2*float64(t.sumRoundings()+4)*unit)
	near := t.hits[:t.Arith.Complement(simd.Elementwise{A: t.spare[0].Data, C: c.Data, U: t.constants.Data,
		M: t.height(), N: t.Across.Len, ARow: t.spare[0].Row, CRow: c.Row}, (*uint32)(&t.hits[0]), len(t.hits))]
	if near = t.zeroCopies(c, near); len(near) == 0 {
		return
	}
	t.fold(t.spare[0], simd.SqDiff, f, f, false)
	for _, hit := range near {
		c.RowOf(hit.Row()).Set(hit.Col(), t.spare[0].RowOf(hit.Row()).Get(hit.Col())/2)
	}
}

func (t *Tiler) hamming(c gemm.Matrix) {
	if t.packsHamming() {
		t.contingency(c)
		return
	}
	t.fold(t.spare[0], simd.Unequal, raw, raw, false)
	t.constants.Set(0, t.Total)
	t.apply(simd.Fraction, c, t.spare[0], t.spare[0])
}

// jensenShannon follows SciPy, where a row that sums to 0 or has a negative
// coordinate is infinitely far from all. Such a row's sum is set to infinity.
func (t *Tiler) jensenShannon(c gemm.Matrix) {
	t.measure(func(s *Window) {
		t.sumRows(s, 0)
		for i, sum := range s.sums[:s.Len] {
			s.scales[i], s.sums[i] = 1/sum, 0
			if sum == 0 {
				s.sums[i] = math.Inf(1)
			}
		}
		t.eachPiece(s, func(p piece) {
			rows := t.wide(p, 0, nil)
			for i := range p.rows {
				if slices.ContainsFunc(floats(rows, i, p.cols), func(x float64) bool { return x < 0 }) {
					s.sums[p.i+i] = math.Inf(1)
				}
			}
		})
	})
	t.fold(c, simd.Entropy, scaled, scaled, false)
	for i, x := range t.Down.sums[:t.Down.Len] {
		row := floats(c, i, t.Across.Len)
		for j, y := range t.Across.sums[:t.Across.Len] {
			row[j] = math.Sqrt(max(row[j], 0) * (math.Ln2 / 2))
			if x+y > 0 {
				row[j] = math.Inf(1)
			}
		}
	}
}

// contingency applies the metric's f to each pair's table. Sums of weights round, and f needs
// their exact zeros, so each of the four has a fold of its own.
func (t *Tiler) contingency(c gemm.Matrix) {
	f := t.OfTable
	if t.Weights != nil {
		forms := [...]*form{isTrue, isFalse}
		for i, sums := range t.spare {
			t.fold(sums, simd.Product, forms[i/2], forms[i%2], false)
		}
		for i := range t.Down.Len {
			row := floats(c, i, t.Across.Len)
			tt, tf := floats(t.spare[0], i, len(row)), floats(t.spare[1], i, len(row))
			ft, ff := floats(t.spare[2], i, len(row)), floats(t.spare[3], i, len(row))
			for j := range row {
				row[j] = f(metric.Table{TT: tt[j], TF: tf[j], FT: ft[j], FF: ff[j]})
			}
		}
		return
	}
	t.countBits(c)
}

// dice is, in SciPy, a formula in the values unless they are bool.
func (t *Tiler) dice(c gemm.Matrix) {
	if t.boolean() {
		t.contingency(c)
		return
	}
	both, unequal := t.spare[0], t.spare[1]
	if t.Weights != nil {
		t.fold(both, simd.Product, isTrue, isTrue, false)
		t.fold(unequal, simd.Unequal, raw, raw, false)
	} else {
		t.measure(func(s *Window) { t.sumRows(s, 0) })
		t.fold(both, simd.Product, raw, raw, false)
	}
	for i, x := range t.Down.sums[:t.Down.Len] {
		row, tt, differ := floats(c, i, t.Across.Len), floats(both, i, t.Across.Len), floats(unequal, i, t.Across.Len)
		for j, y := range t.Across.sums[:len(row)] {
			if t.Weights == nil {
				differ[j] = x + y - 2*tt[j]
			}
			row[j] = differ[j] / (2*tt[j] + differ[j])
		}
	}
}

// angles fills the tile c with the angles between unit rows of three.
func (t *Tiler) angles(c gemm.Matrix) {
	t.fold(c, simd.SqDiff, raw, raw, false)
	t.w.Pace(16 * t.Down.Len * t.Across.Len)
	x, y := t.Down.shown(), t.Across.shown()
	for i := range t.Down.Len {
		row := floats(c, i, t.Across.Len)
		for j, sum := range row {
			if row[j] = metric.Arc(sum); row[j] > metric.TrustedArc {
				sum = 0
				for k := range t.D {
					both := *(*float64)(x.At(i, k)) + *(*float64)(y.At(j, k))
					sum += both * both
				}
				row[j] = max(math.Pi-metric.Arc(sum), metric.TrustedArc)
			}
		}
	}
}
