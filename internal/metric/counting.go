package metric

import (
	"strings"

	"gokern/internal/simd"
	"gokern/pkg/array"
)

// A Table is the weight of the coordinates on which two rows are true and true,
// true and false, and so on.
type Table struct{ TT, TF, FT, FF float64 }

// A Sum is the multiples that it takes of the cells of a Table.
type Sum struct{ Both, Unequal, Neither float64 }

func (s Sum) of(t Table) float64 { return s.Both*t.TT + s.Neither*t.FF + s.Unequal*(t.TF+t.FT) }

// A Ratio is a metric that divides one Sum by another.
type Ratio struct {
	Over, Under Sum
	ZeroFirst   bool // 0/0 is 0
}

func (r *Ratio) of(t Table) float64 {
	over := r.Over.of(t)
	if r.ZeroFirst && over == 0 {
		return 0
	}
	return over / r.Under.of(t)
}

// OfCounts returns r in terms of the ones that two rows of d bits share, and the ones that they have.
func (r *Ratio) OfCounts(d float64) (q simd.Quotient) {
	terms := func(s Sum) [3]float64 {
		return [...]float64{s.Both - 2*s.Unequal + s.Neither, s.Unequal - s.Neither, s.Neither * d}
	}
	if q.Over, q.Under = terms(r.Over), terms(r.Under); r.ZeroFirst {
		q.Least = 1
	}
	return q
}

// counting returns a metric that is a Ratio, at least on bits.
func counting(f Formula, r Ratio, names ...string) *Definition {
	return &Definition{Names: names, Formula: f, OfTable: r.of, Ratio: &r, Takes: "w", Float64: f != Hamming, Effort: 2}
}

func yule(t Table) float64 {
	if t.TF*t.FT == 0 {
		return 0
	}
	return 2 * t.TF * t.FT / (t.TT*t.FF + t.TF*t.FT)
}

// CheckPacked returns an error unless m can be taken on packed bits.
func (m Metric) CheckPacked() error {
	if m.OfTable != nil {
		return nil
	}
	var names []string
	for _, d := range table {
		if d.OfTable != nil {
			names = append(names, d.Name())
		}
	}
	return array.BadValue.Errorf("the %s metric does not take packed bits; choose from %s", m.Name(), strings.Join(names, ", "))
}
