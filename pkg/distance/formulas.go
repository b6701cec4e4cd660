package distance

import (
	"math"
	"unsafe"

	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

// These are the metrics that take more than one step. Each fills the tile c.

// either returns the step that suits the presence of weights.
func (e *engine) either(plain, weighted simd.Step) simd.Step {
	if e.weights == nil {
		return plain
	}
	return weighted
}

// Beyond maxOrder or its inverse every power is 0 or 1, and float32 still has both.
const maxOrder = 1e30

// minkowski divides each pair's differences by their largest, so that no power overflows.
func (e *engine) minkowski(c tiled.Matrix) {
	largest, sums := e.spare[0], e.spare[1]
	e.sum(largest, e.either(simd.MaxDiff, simd.WeightedMaxDiff), raw, raw, false)
	if e.ignores { // SciPy's sum has 0 × infinity and 0 × NaN in it all the same
		e.sum(sums, simd.WeightedAbsDiff, raw, raw, false)
		for _, hit := range e.hits[:e.below(sums, e.zeros, e.zeros, len(e.hits))] {
			rowOf(&largest, hit.row()).set(hit.col(), math.NaN())
		}
	}
	order := max(min(e.order, maxOrder), 1/maxOrder)
	e.constants.set(0, order)
	e.sum(sums, simd.Power, raw, raw, false)
	e.constants.set(0, 1/order)
	e.apply(simd.Unscale, c, sums, largest)
}

func (e *engine) brayCurtis(c tiled.Matrix) {
	e.sum(e.spare[0], e.either(simd.AbsDiff, simd.WeightedAbsDiff), raw, raw, false)
	e.sum(e.spare[1], simd.WeightedAbsSum, raw, raw, false)
	e.apply(simd.Divide, c, e.spare[0], e.spare[1])
}

func (e *engine) cosine(c tiled.Matrix) { e.angle(c, scaled, 0) }

func (e *engine) correlation(c tiled.Matrix) { e.angle(c, standard, 2) }

func (e *engine) angle(c tiled.Matrix, f *form, shifts int) {
	e.measure(func(s *side) { e.measureLengths(s, shifts) })
	e.sum(e.spare[0], simd.Product, f, f, false)
	if e.d == 0 {
		e.apply(simd.Divide, e.spare[0], e.spare[0], e.spare[0]) // no direction: 0/0
	}
	e.apply(simd.Complement, c, e.spare[0], e.spare[0])
}

func (e *engine) hamming(c tiled.Matrix) {
	if e.packsHamming() {
		e.contingency(c, func(t table) float64 { return t.unequal() / t.total() })
		return
	}
	e.sum(e.spare[0], simd.Unequal, raw, raw, false)
	e.constants.set(0, e.total)
	e.apply(simd.Fraction, c, e.spare[0], e.spare[0])
}

// jensenShannon follows SciPy, where a row that sums to 0 or has a negative
// coordinate is infinitely far from all. Its mean is set to infinity, and that
// of the other rows to 0.
func (e *engine) jensenShannon(c tiled.Matrix) {
	e.measure(func(s *side) {
		e.sumRows(s, 0)
		for i, sum := range s.mean[:s.n] {
			if s.scale[i], s.mean[i] = 1/sum, 0; sum == 0 {
				s.mean[i] = math.Inf(1)
			}
		}
		e.scan(s, func(p piece) {
			rows := e.wide(p, 0, nil)
			for i := range p.rows {
				for _, x := range floats(rows, i, p.cols) {
					if x < 0 {
						s.mean[p.i+i] = math.Inf(1)
					}
				}
			}
		})
	})
	e.sum(c, simd.Entropy, scaled, scaled, false)
	for i, x := range e.x.mean[:e.x.n] {
		row := floats(c, i, e.y.n)
		for j, y := range e.y.mean[:e.y.n] {
			if row[j] = math.Sqrt(max(row[j], 0) * (math.Ln2 / 2)); x+y > 0 {
				row[j] = x + y
			}
		}
	}
}

// A table is the weight of the coordinates on which two rows are true and true,
// true and false, and so on.
type table struct{ tt, tf, ft, ff float64 }

func (t table) unequal() float64 { return t.tf + t.ft }

func (t table) total() float64 { return t.tt + t.ff + t.unequal() }

// contingency applies f to each pair's table. Counts are exact, so three of them
// follow from the fourth. Sums of weights are not, and f needs their exact zeros.
func (e *engine) contingency(c tiled.Matrix, f func(table) float64) {
	if e.weights != nil {
		forms := [...]*form{isTrue, isFalse}
		for i, sums := range e.spare {
			e.sum(sums, simd.Product, forms[i/2], forms[i%2], false)
		}
		for i := range e.x.n {
			row := floats(c, i, e.y.n)
			tt, tf := floats(e.spare[0], i, len(row)), floats(e.spare[1], i, len(row))
			ft, ff := floats(e.spare[2], i, len(row)), floats(e.spare[3], i, len(row))
			for j := range row {
				row[j] = f(table{tt[j], tf[j], ft[j], ff[j]})
			}
		}
		return
	}
	e.measure(func(*side) {}) // preparing the bits counts them
	e.sum(e.spare[0], simd.CommonBits, packedBits, packedBits, false)
	for i, x := range e.x.mean[:e.x.n] {
		row, common, rest := floats(c, i, e.y.n), unsafe.Slice((*int)(e.spare[0].At(i, 0)), e.y.n), e.total-x
		for j, y := range e.y.mean[:len(row)] {
			tt := float64(common[j])
			row[j] = f(table{tt, x - tt, y - tt, rest - (y - tt)})
		}
	}
}

// dice is, in SciPy, a formula in the values unless they are bool.
func (e *engine) dice(c tiled.Matrix) {
	if e.boolean() {
		e.contingency(c, func(t table) float64 { return t.unequal() / (2*t.tt + t.unequal()) })
		return
	}
	both, unequal := e.spare[0], e.spare[1]
	if e.weights != nil {
		e.sum(both, simd.Product, isTrue, isTrue, false)
		e.sum(unequal, simd.Unequal, raw, raw, false)
	} else {
		e.measure(func(s *side) { e.sumRows(s, 0) })
		e.sum(both, simd.Product, raw, raw, false)
	}
	for i, x := range e.x.mean[:e.x.n] {
		row, tt, differ := floats(c, i, e.y.n), floats(both, i, e.y.n), floats(unequal, i, e.y.n)
		for j, y := range e.y.mean[:len(row)] {
			if e.weights == nil {
				differ[j] = x + y - 2*tt[j]
			}
			row[j] = differ[j] / (2*tt[j] + differ[j])
		}
	}
}
