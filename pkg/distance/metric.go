package distance

import (
	"math"
	"slices"
	"strings"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
)

// A Metric names a distance.
type Metric struct {
	Name string   // one of SciPy's names or aliases; empty means "euclidean"
	P    *float64 // Minkowski's order, or nil; it turns "euclidean" into "minkowski"
}

// A metric is a formula for the engine. The simplest are one step, and perhaps a root.
type metric struct {
	names []string // SciPy's name, then the aliases

	step, weighted simd.Step // without and with weights
	root           bool

	// compute fills a tile, for the metrics that take more than one step on the raw rows.
	compute func(e *engine, c tiled.Matrix)

	takes   string // the parameter that it accepts: w, V or VI
	float64 bool   // works in float64 whatever the result
	dot     bool   // needs no step that lacks a Dot kernel
	effort  int    // the time of a coordinate, relative to a product's
}

func norm(step, weighted simd.Step, root bool, names ...string) *metric {
	return &metric{names: names, step: step, weighted: weighted, root: root, takes: "w", dot: true, effort: 1}
}

// counting returns a metric of the boolean family.
func counting(f func(t table) float64, names ...string) *metric {
	return &metric{names: names, takes: "w", float64: true, effort: 2,
		compute: func(e *engine, c tiled.Matrix) { e.contingency(c, f) }}
}

var (
	euclidean = norm(simd.SqDiff, simd.WeightedSqDiff, true, "euclidean", "euclid", "eu", "e", "l2")
	cityblock = norm(simd.AbsDiff, simd.WeightedAbsDiff, false, "cityblock", "cblock", "cb", "c", "manhattan", "l1")
	chebyshev = norm(simd.MaxDiff, simd.WeightedMaxDiff, false, "chebyshev", "chebychev", "cheby", "cheb", "ch")
	minkowski = &metric{names: []string{"minkowski", "mi", "m", "pnorm"}, compute: (*engine).minkowski, takes: "w", effort: 64}
	unequal   = &metric{names: minkowski.names, step: simd.Unequal, weighted: simd.Unequal, takes: "w", effort: 2}
)

var metrics = []*metric{
	{names: []string{"braycurtis"}, compute: (*engine).brayCurtis, takes: "w", effort: 6},
	{names: []string{"canberra"}, step: simd.Canberra, weighted: simd.Canberra, takes: "w", effort: 10},
	chebyshev,
	cityblock,
	{names: []string{"correlation", "co"}, compute: (*engine).correlation, takes: "w", dot: true, effort: 2},
	{names: []string{"cosine", "cos"}, compute: (*engine).cosine, takes: "w", dot: true, effort: 2},
	{names: []string{"dice"}, compute: (*engine).dice, takes: "w", float64: true, effort: 2},
	euclidean,
	{names: []string{"hamming", "matching", "hamm", "ha", "h"}, compute: (*engine).hamming, takes: "w", effort: 2},
	counting(func(t table) float64 { return zeroOr(t.unequal(), t.tt+t.unequal()) }, "jaccard", "jacc", "ja", "j"),
	{names: []string{"jensenshannon", "js"}, compute: (*engine).jensenShannon, float64: true, effort: 64},
	{names: []string{"mahalanobis", "mahal", "mah"}, compute: (*engine).mahalanobis, takes: "VI", float64: true, effort: 3},
	minkowski,
	counting(func(t table) float64 { return 2 * t.unequal() / (t.total() + t.unequal()) }, "rogerstanimoto"),
	counting(func(t table) float64 { return (t.unequal() + t.ff) / t.total() }, "russellrao"),
	{names: []string{"seuclidean", "se", "s"}, weighted: simd.WeightedSqDiff, root: true, takes: "V", float64: true, effort: 2},
	counting(func(t table) float64 { return 2 * t.unequal() / (t.tt + 2*t.unequal()) }, "sokalsneath"),
	norm(simd.SqDiff, simd.WeightedSqDiff, false, "sqeuclidean", "sqe", "sqeuclid"),
	counting(func(t table) float64 { return zeroOr(2*t.tf*t.ft, t.tt*t.ff+t.tf*t.ft) }, "yule"),
}

// zeroOr is a/b, but 0 for a = 0.
func zeroOr(a, b float64) float64 {
	if a == 0 {
		return 0
	}
	return a / b
}

func (m Metric) resolve() (*metric, error) { return m.resolveSuggesting(Names) }

// resolveSuggesting lists choices() in the error for an unknown name.
func (m Metric) resolveSuggesting(choices func() []string) (*metric, error) {
	found := euclidean
	if m.Name != "" && m.Name != euclidean.names[0] {
		name := strings.ToLower(m.Name)
		i := slices.IndexFunc(metrics, func(m *metric) bool { return slices.Contains(m.names, name) })
		if i < 0 {
			return nil, array.BadValue.Errorf("unknown metric %q; choose from %s", m.Name, strings.Join(choices(), ", "))
		}
		found = metrics[i]
	}
	switch {
	case m.P == nil && found == minkowski:
		return euclidean, nil
	case m.P == nil:
		return found, nil
	case found != minkowski && found != euclidean:
		return nil, array.BadValue.Errorf("p belongs to the minkowski metric, not to %s", found.names[0])
	case !(*m.P >= 0):
		return nil, array.BadValue.Errorf("p must be at least 0, not %v", *m.P)
	}
	switch *m.P {
	case 0:
		return unequal, nil
	case 1:
		return cityblock, nil
	case 2:
		return euclidean, nil
	case math.Inf(1):
		return chebyshev, nil
	}
	return minkowski, nil
}

// Names lists the metrics, without their aliases.
func Names() (names []string) {
	for _, m := range metrics {
		names = append(names, m.names[0])
	}
	return names
}

// searchable reports whether a search takes m. It has no V or VI to give.
func (m *metric) searchable() bool { return m.takes != "V" && m.takes != "VI" }

func searchableNames() (names []string) {
	for _, m := range metrics {
		if m.searchable() {
			names = append(names, m.names[0])
		}
	}
	return names
}

// Resolve returns SciPy's name for the metric that m comes down to, so
// "cityblock" for p = 1.
func (m Metric) Resolve() (string, error) {
	found, err := m.resolve()
	if err != nil {
		return "", err
	}
	return found.names[0], nil
}
