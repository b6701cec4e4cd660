package pairwise

import (
	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// A sum of squares can be a normal number although its terms are subnormal. Each
// term then errs by a fixed amount, and in float32 enough of them add up to more
// than the promised bound. Such sums are redone in float64. For their roots, see rescale.

func (p *Problem) mayUnderflow() bool {
	return p.D > 2*sumDepth && p.Work == array.Float32 && p.step == simd.SqDiff && (p.Formula == metric.Fold || p.Formula == metric.Rescaled)
}

// leastSum returns the least sum of squares for which those errors are harmless.
func (p *Problem) leastSum() float64 {
	_, least := p.roundoff()
	return least * max(float64(p.D)/sumDepth, 1)
}

// mendUnderflow redoes the sums of the tile c that need it.
func (t *Tiler) mendUnderflow(c gemm.Matrix) {
	defer t.w.Release(t.w.Mark())
	sum := gemm.NewVector(t.w, array.Float64, 1)
	for _, hit := range t.outside(c, 0, t.leastSum()) {
		i, j := hit.Row(), hit.Col()
		place := c.RowOf(i).From(j)
		if t.kernel == pairsKernel {
			i = j
		}
		if finite(place.Get(0)) {
			t.pair(array.Float64, sum.Data, i, j, false)
			place.Set(0, sum.Get(0))
		}
	}
}
