package metric

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestEveryAliasLeadsToItsOwnRow(t *testing.T) {
	for _, d := range table {
		want := d
		if d == minkowski {
			want = euclidean // p is 2 by default
		}
		for _, name := range d.Names {
			if m, err := Resolve(strings.ToUpper(name), nil, false); err != nil || m.Definition != want {
				t.Errorf("%s does not resolve to %s: %v", name, want.Name(), err)
			}
		}
	}
}

func TestAnOrderPicksTheCheapestMetric(t *testing.T) {
	for p, want := range map[float64]*Definition{0: unequal, 1: cityblock, 2: euclidean, 3: minkowski, math.Inf(1): chebyshev} {
		if m, err := Resolve("", &p, false); err != nil || m != (Metric{want, p}) {
			t.Errorf("p = %v: got %v, %v", p, m, err)
		}
	}
	for name, p := range map[string]float64{"minkowski": -1, "euclidean": math.NaN(), "cosine": 2} {
		if _, err := Resolve(name, &p, false); err == nil {
			t.Errorf("%s takes p = %v", name, p)
		}
	}
}

func TestASearchRefusesOnlyTheMetricsThatNeedStatistics(t *testing.T) {
	for _, name := range Names(false) {
		want := name != "seuclidean" && name != "mahalanobis"
		_, err := Resolve(name, nil, true)
		if listed := slices.Contains(Names(true), name); listed != want || (err == nil) != want {
			t.Errorf("%s: listed is %v, and the error %v", name, listed, err)
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	for b.Loop() {
		if _, err := Resolve("sqeuclidean", nil, false); err != nil {
			b.Fatal(err)
		}
	}
}
