// Package metric is the table of distances: their names, formulas and error bounds,
// and the weights or covariance that they take.
package metric

import (
	"math"
	"slices"
	"strings"

	"gokern/internal/simd"
	"gokern/pkg/array"
)

// A Formula is a way to compute distances, which package pairwise carries out.
type Formula int

// The formulas.
const (
	Fold     Formula = iota // one Step over the rows as they are, and perhaps a root
	Rescaled                // the root of a Fold of squares, which is redone where their sum is out of range
	Minkowski
	BrayCurtis
	Cosine
	Correlation
	Dot
	Hamming
	JensenShannon
	Contingency // a function of each pair's Table
	Dice
	Mahalanobis
	Angle // between unit rows, from their chord, or near π from that to the opposite of one
)

// A Definition is a row of the table.
type Definition struct {
	Names   []string // SciPy's name, then the aliases
	Formula Formula

	Step, Weighted simd.Step // for Fold, without and with weights
	Wrapped        simd.Step // and in periodic space
	Root           bool
	Finish         func(sum float64) float64 // in place of a root; it never falls as the sum grows
	Embed          Embed                     // how the rows become unit vectors, where they do
	OfTable        func(Table) float64       // for the metrics that count
	Ratio          *Ratio                    // the same, for those that are one

	Takes   string // the parameter that it accepts: w, V or VI
	Float64 bool   // works in float64 whatever the result
	HasDot  bool   // needs no step that lacks a Dot kernel
	Effort  int    // the time of a coordinate, relative to a product's
}

// A Metric is a Definition with its order.
type Metric struct {
	*Definition
	Order float64 // Minkowski's p, or NaN for a metric that has none
}

func norm(step, weighted, wrapped simd.Step, root bool, names ...string) *Definition {
	return &Definition{Names: names, Step: step, Weighted: weighted, Wrapped: wrapped, Root: root, Takes: "w", HasDot: true, Effort: 1}
}

var (
	euclidean   = norm(simd.SqDiff, simd.WeightedSqDiff, simd.WrappedSqDiff, true, "euclidean", "euclid", "eu", "e", "l2")
	sqeuclidean = norm(simd.SqDiff, simd.WeightedSqDiff, simd.WrappedSqDiff, false, "sqeuclidean", "sqe", "sqeuclid")
	cityblock   = norm(simd.AbsDiff, simd.WeightedAbsDiff, simd.WrappedAbsDiff, false, "cityblock", "cblock", "cb", "c", "manhattan", "l1")
	chebyshev   = norm(simd.MaxDiff, simd.WeightedMaxDiff, simd.WrappedMaxDiff, false, "chebyshev", "chebychev", "cheby", "cheb", "ch")
	minkowski   = &Definition{Names: []string{"minkowski", "mi", "m", "pnorm"}, Formula: Minkowski, Wrapped: simd.WrappedPower, Takes: "w", Effort: 64}
	rescaled    = &Definition{Names: euclidean.Names, Formula: Rescaled, Step: simd.SqDiff, Wrapped: simd.WrappedSqDiff, Effort: 1}
	unequal     = &Definition{Names: minkowski.Names, Step: simd.Unequal, Weighted: simd.Unequal, Wrapped: simd.Unequal, Takes: "w", Effort: 2}
)

var table = []*Definition{
	{Names: []string{"braycurtis"}, Formula: BrayCurtis, Takes: "w", Effort: 6},
	{Names: []string{"canberra"}, Step: simd.Canberra, Weighted: simd.Canberra, Takes: "w", Effort: 10},
	chebyshev,
	cityblock,
	{Names: []string{"correlation", "co"}, Formula: Correlation, Embed: Standardise, Takes: "w", HasDot: true, Effort: 2},
	{Names: []string{"cosine", "cos"}, Formula: Cosine, Embed: Normalise, Takes: "w", HasDot: true, Effort: 2},
	counting(Dice, Ratio{Over: Sum{Unequal: 1}, Under: Sum{Both: 2, Unequal: 1}}, "dice"),
	{Names: []string{"dot", "inner_product"}, Formula: Dot, HasDot: true, Effort: 1},
	euclidean,
	counting(Hamming, Ratio{Over: Sum{Unequal: 1}, Under: Sum{1, 1, 1}}, "hamming", "matching", "hamm", "ha", "h"),
	counting(Contingency, Ratio{Over: Sum{Unequal: 1}, Under: Sum{Both: 1, Unequal: 1}, ZeroFirst: true}, "jaccard", "jacc", "ja", "j"),
	{Names: []string{"haversine"}, Formula: Angle, Embed: OntoSphere, Float64: true, Effort: 32},
	{Names: []string{"jensenshannon", "js"}, Formula: JensenShannon, Float64: true, Effort: 64},
	{Names: []string{"mahalanobis", "mahal", "mah"}, Formula: Mahalanobis, Takes: "VI", Float64: true, Effort: 3},
	minkowski,
	counting(Contingency, Ratio{Over: Sum{Unequal: 2}, Under: Sum{1, 2, 1}}, "rogerstanimoto"),
	counting(Contingency, Ratio{Over: Sum{Unequal: 1, Neither: 1}, Under: Sum{1, 1, 1}}, "russellrao"),
	{Names: []string{"seuclidean", "se", "s"}, Weighted: simd.WeightedSqDiff, Root: true, Takes: "V", Float64: true, Effort: 2},
	counting(Contingency, Ratio{Over: Sum{Unequal: 2}, Under: Sum{Both: 1, Unequal: 2}}, "sokalsneath"),
	sqeuclidean,
	{Names: []string{"yule"}, Formula: Contingency, OfTable: yule, Takes: "w", Float64: true, Effort: 2},
}

// Names lists the metrics, without their aliases. If searchable, it leaves out those that a search refuses.
func Names(searchable bool) (names []string) {
	for _, d := range table {
		if !searchable || !d.NeedsStatistics() {
			names = append(names, d.Names[0])
		}
	}
	return names
}

// Name returns SciPy's name for the metric.
func (d *Definition) Name() string { return d.Names[0] }

// NeedsStatistics reports whether the metric takes variances or a covariance.
func (d *Definition) NeedsStatistics() bool { return d.Takes == "V" || d.Takes == "VI" }

// Resolve returns what a name, which may be empty, and an optional order come down to.
// searching says that the metric is for a search.
func Resolve(name string, p *float64, searching bool) (Metric, error) {
	found := euclidean
	if name != "" && name != euclidean.Name() {
		lower := strings.ToLower(name)
		i := slices.IndexFunc(table, func(d *Definition) bool { return slices.Contains(d.Names, lower) })
		if i < 0 {
			return Metric{}, array.BadValue.Errorf("unknown metric %q; choose from %s", name, strings.Join(Names(searching), ", "))
		}
		found = table[i]
	}
	switch {
	case searching && found.NeedsStatistics():
		return Metric{}, array.BadValue.Errorf("the %s metric needs %s, which only cdist and pdist take", found.Name(), found.Takes)
	case p == nil:
		return withOwnOrder(found), nil
	case found != minkowski && found != euclidean:
		return Metric{}, array.BadValue.Errorf("p belongs to the minkowski metric, not to %s", found.Name())
	case !(*p >= 0):
		return Metric{}, array.BadValue.Errorf("p must be at least 0, not %v", *p)
	}
	return ofOrder(*p), nil
}

func withOwnOrder(d *Definition) Metric {
	switch d {
	case euclidean, minkowski:
		return Metric{euclidean, 2}
	case cityblock:
		return Metric{d, 1}
	case chebyshev:
		return Metric{d, math.Inf(1)}
	}
	return Metric{d, math.NaN()}
}

func ofOrder(p float64) Metric {
	switch p {
	case 0:
		return Metric{unequal, p}
	case 1:
		return Metric{cityblock, p}
	case 2:
		return Metric{euclidean, p}
	case math.Inf(1):
		return Metric{chebyshev, p}
	}
	return Metric{minkowski, p}
}

// Norm returns the step of a norm that is never larger than the metric: its own if it is
// one. ok is false if there is none.
func (m Metric) Norm() (step simd.Step, ok bool) {
	if m.Formula == Minkowski || m.Formula == Rescaled || m.Formula == Angle {
		return simd.MaxDiff, true
	}
	return m.Step, m.Formula == Fold && m.HasDot
}

// Angular reports whether the metric is a product of rows, whose error does not shrink with it.
func (m Metric) Angular() bool {
	return m.Formula == Cosine || m.Formula == Correlation || m.Formula == Dot
}

// Error returns the bound on the error of a float32 or float64 distance. It is a fraction of the
// distance, or for the Angular metrics of the product of the rows' lengths as they are multiplied.
func (m Metric) Error(dtype array.DType) float64 {
	if m.Definition == sqeuclidean {
		return 2 * NormError(dtype)
	}
	return NormError(dtype)
}

// NormError is Error for the norms.
func NormError(dtype array.DType) float64 {
	if dtype == array.Float32 {
		return 1e-5
	}
	return 1e-12
}

// Wide reports whether the metric is computed in float64 for any result. A small order can
// leave float32's range where the result does not.
func (m Metric) Wide() bool { return m.Float64 || m.Formula == Minkowski && m.Order < 1 }
