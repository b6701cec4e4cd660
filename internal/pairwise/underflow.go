package pairwise

import (
	"math"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd"
	"gokern/pkg/array"
)

// A sum of squares can be a normal number although its terms are subnormal. Each
// term then errs by a fixed amount, and in float32 enough of them add up to more
// than the promised bound. Such sums are redone in float64.

func (p *Problem) mayUnderflow() bool {
	return p.D > 2*sumDepth && p.Work == array.Float32 && p.step == simd.SqDiff && p.Formula == metric.Fold
}

// trusted returns the least sum, or its root, for which those errors are harmless.
func (p *Problem) trusted(root bool) float64 {
	_, least := p.roundoff()
	if least *= float64(p.D) / sumDepth; root {
		return math.Sqrt(least)
	}
	return least
}

func (t *Tiler) mendUnderflow(c gemm.Matrix, root bool) {
	defer t.w.Release(t.w.Mark())
	negated := t.vector(t.Down.Len).Fill(t.Down.Len, -t.trusted(root))
	for _, hit := range t.hits[:t.below(c, negated, t.zeros, len(t.hits))] {
		i, j := hit.Row(), hit.Col()
		distance := c.RowOf(i).From(j)
		if t.kernel == pairsKernel {
			i = j
		}
		t.mendPair(distance, i, j, root)
	}
}

// mendPair redoes the first of distances, between two rows of the windows, if it is in doubt.
func (t *Tiler) mendPair(distances gemm.Vector, i, j int, root bool) {
	if d := distances.Get(0); !(d > 0 && d < t.trusted(root)) {
		return
	}
	defer t.w.Release(t.w.Mark())
	sum := gemm.NewVector(t.w, array.Float64, 1)
	t.pairIn(array.Float64, sum.Data, i, j, root)
	distances.Set(0, sum.Get(0))
}
