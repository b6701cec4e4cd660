package distance

import (
	"math"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

// A sum of squares can be a normal number although its terms are subnormal. Each
// term then errs by a fixed amount, and in float32 enough of them add up to more
// than the promised bound. Such sums are redone in float64.

func (p *problem) mayUnderflow() bool {
	return p.d > 2*sumDepth && p.work == array.Float32 && p.step == simd.SqDiff && p.compute == nil
}

// trusted returns the least sum, or its root, for which those errors are harmless.
func (p *problem) trusted(root bool) float64 {
	_, least := p.roundoff()
	if least *= float64(p.d) / sumDepth; root {
		return math.Sqrt(least)
	}
	return least
}

func (e *engine) mendUnderflow(c tiled.Matrix, root bool) {
	defer e.w.Release(e.w.Mark())
	negated := e.vector(e.x.n).fill(e.x.n, -e.trusted(root))
	for _, hit := range e.hits[:e.below(c, negated, e.zeros, len(e.hits))] {
		e.mendPair(vector{c.At(hit.row(), hit.col()), c.Col}, hit.row(), hit.col(), root)
	}
}

// mendPair redoes the first of distances, between two rows of the windows, if it is in doubt.
func (e *engine) mendPair(distances vector, i, j int, root bool) {
	if d := distances.get(0); !(d > 0 && d < e.trusted(root)) {
		return
	}
	defer e.w.Release(e.w.Mark())
	sum := vector{e.w.Alloc(8), 8}
	e.pairIn(array.Float64, sum.data, i, j, root)
	distances.set(0, sum.get(0))
}
