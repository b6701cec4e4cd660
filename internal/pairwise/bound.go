package pairwise

import (
	"gokern/internal/metric"
	"gokern/internal/simd"
)

// A Bound is a cheap lower bound on a score. A search needs the exact scores of few pairs: for
// the rest it is enough to know that they are too far apart.
type Bound int

// The bounds.
const (
	NoBound    Bound = iota
	GEMVBound        // from the dot kernel, which reads the points where they lie
	GEMMBound        // from a product tile
	Int16Bound       // from a product tile on rows that are rounded to 16-bit integers
	Int8Bound        // from Quantised rows
	PowerBound       // from Minkowski's sum without its scaling, for orders that need no logarithm
)

// A Side is where a tile has the queries.
type Side int

// The sides.
const (
	EitherSide Side = iota
	DownSide        // they are X
	AcrossSide      // they are Y, and lie across the lanes
)

// A boundRow is what a search needs to know of a Bound.
type boundRow struct {
	name       string
	serves     func(p *Problem) bool
	queries    Side
	rerankCost int // of one pair, in pairs of the bound's own tile
}

var bounds = [...]boundRow{
	NoBound:    {name: "no"},
	GEMVBound:  {"GEMV", func(p *Problem) bool { return p.HasDot }, DownSide, 32},
	GEMMBound:  {"GEMM", (*Problem).isProduct, AcrossSide, 32},
	Int16Bound: {"int16", func(p *Problem) bool { return p.isProduct() && simd.Active().Int16Tile != nil }, AcrossSide, 32},
	Int8Bound:  {"int8", func(p *Problem) bool { return p.isProduct() && simd.Active().Quantised.Tile != nil }, EitherSide, 256},
	PowerBound: {"power", func(p *Problem) bool { return p.Formula == metric.Minkowski && powerSteps[p.Order] != 0 }, EitherSide, 32},
}

func (b Bound) String() string { return bounds[b].name }

// Queries returns the side on which the bound needs them.
func (b Bound) Queries() Side { return bounds[b].queries }

// RerankCost returns how many pairs can be bounded in the time that one is scored alone.
func (b Bound) RerankCost() int { return bounds[b].rerankCost }

// Has reports whether the metric has a bound on this CPU.
func (p *Problem) Has(b Bound) bool {
	return b == NoBound || p.D > 0 && p.D <= maxDepth && p.Weights == nil && !p.Periodic && bounds[b].serves(p)
}

// isProduct reports whether the score follows from a product of the two rows, and from their lengths.
func (p *Problem) isProduct() bool { return p.Angular() || p.HasDot && p.step == simd.SqDiff }

// A Scorer fills the Scores of a Tiler: with the scores, if it is the Tiler itself, or else with
// lower bounds on them. A bound is NaN only if the score is.
type Scorer interface{ Score() }

// A TwoSided is a Scorer whose bounds are so wide that it gives upper ones too.
type TwoSided interface {
	Scorer

	// Width returns how far the score of a query and a point of the windows can be above its lower bound.
	Width(query, point int) float64
}

// Bounder returns the Scorer of a bound. The queries are Y if inLanes, and else X. codes has the
// points in 8 bits, or is nil.
func (t *Tiler) Bounder(b Bound, inLanes bool, codes *Quantised) Scorer {
	if b == Int8Bound {
		return newInt8Bounder(t, inLanes, codes)
	}
	return newFloatBounder(t, b)
}
