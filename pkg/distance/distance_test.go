package distance_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"gokern/internal/simd"
	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/distance"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

type float interface{ float32 | float64 }

func promise[T float]() float64 {
	if _, single := any(T(0)).(float32); single {
		return 1e-5
	}
	return 1e-12
}

// hardRows returns two sets of rows that share some centres, at any spread and
// offset, with a few duplicates. It also returns the rows in float64.
func hardRows[T float](a *testkit.Arena, m, n, d int) (x, y *array.View, rows [][]float64) {
	centres := mat.NewDense(testkit.Pick(a, 1, 1, 3, 200), d, nil)
	offset, spread := testkit.Pick(a, 0, 0, 1000.0), testkit.Pick(a, 1, 1, 0.3, 0.001)
	centres.Apply(func(int, int, float64) float64 { return a.Rand.NormFloat64() + offset }, centres)
	for i := range m + n {
		row := mat.Row(nil, a.Rand.IntN(centres.RawMatrix().Rows), centres)
		for k := range row {
			row[k] = float64(T(row[k] + spread*a.Rand.NormFloat64()))
		}
		if i > 0 && a.Rand.IntN(20) == 0 {
			row = rows[a.Rand.IntN(i)]
		}
		rows = append(rows, row)
	}
	from := func(first int) func(int) T { return func(i int) T { return T(rows[first+i/d][i%d]) } }
	return testkit.Filled(a, from(0), m, d), testkit.Filled(a, from(m), n, d), rows
}

// onEveryForm runs test with the product form of the Euclidean distance both on
// and off, whichever this CPU would choose.
func onEveryForm(t *testing.T, test func(t *testing.T, a *testkit.Arena, sizes func() (m, n, d int))) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		set := simd.Active()
		defer func(tuning simd.Tuning) { set.Tuning = tuning }(set.Tuning)
		set.ExpandDepth = math.MaxInt
		test(t, a, func() (m, n, d int) {
			s := a.Shape(3, 200_000)
			return min(s[0], 3000), min(s[1], 3000), min(s[2], 5000)
		})
		set.ExpandDepth, set.Int16Depth, set.BoundPoints, set.RerankWork = 8, 8, 1, 1
		test(t, a, func() (m, n, d int) {
			d = 8 + a.Length(200)
			return 128 + a.Rand.IntN(40), 128 + a.Rand.IntN(1+40_000/d), d
		})
	})
}

func checkNorms[T float](t *testing.T, a *testkit.Arena, sizes func() (m, n, d int)) {
	for range testkit.Trials(12) {
		m, n, d := sizes()
		p := 2.0
		if m*n*d <= 200_000 {
			p = testkit.Pick(a, 1, 2, 3.5, math.Inf(1))
		}
		x, y, rows := hardRows[T](a, m, n, d)
		for i, got := range testkit.Values[T](a.Run(distance.All{XA: x, XB: y, Metric: distance.Metric{P: &p}})) {
			if want := floats.Distance(rows[i/n], rows[m+i%n], p); !(math.Abs(float64(got)-want) <= promise[T]()*want) {
				t.Fatalf("p = %v, %+v to %+v: [%d, %d] is %v, want %v", p, x, y, i/n, i%n, got, want)
			}
		}
		a.Free()
	}
}

func TestNormsKeepThePromiseAgainstGonum(t *testing.T) {
	onEveryForm(t, func(t *testing.T, a *testkit.Arena, sizes func() (m, n, d int)) {
		checkNorms[float32](t, a, sizes)
		checkNorms[float64](t, a, sizes)
	})
}

func TestMahalanobisAgreesWithGonumAcrossBlocks(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for _, d := range []int{1, 64, 65, 150} {
			m, n := 12, 3*d+8
			rows := mat.NewDense(m+n, d, nil)
			rows.Apply(func(int, int, float64) float64 { return a.Rand.NormFloat64() }, rows)
			var covariance, inverse mat.SymDense
			var factor mat.Cholesky
			if stat.CovarianceMatrix(&covariance, rows, nil); !factor.Factorize(&covariance) {
				t.Fatal("the covariance is singular")
			}
			testkit.Must(t, factor.InverseTo(&inverse))
			x, y := array.OfDense(rows.Slice(0, m, 0, d).(*mat.Dense)), array.OfDense(rows.Slice(m, m+n, 0, d).(*mat.Dense))
			given := array.OfDense(mat.DenseCopyOf(&inverse))
			for _, vi := range []*array.View{nil, &given} {
				all := testkit.Values[float64](a.Run(distance.All{XA: &x, XB: &y, Metric: distance.Metric{Name: "mahalanobis"}, VI: vi}))
				for i := 0; i < len(all); i += 61 {
					if want := stat.Mahalanobis(rows.RowView(i/n), rows.RowView(m+i%n), &factor); !(math.Abs(all[i]-want) <= 1e-10*want) {
						t.Fatalf("d = %d, VI given: %t: [%d, %d] is %v, want %v", d, vi != nil, i/n, i%n, all[i], want)
					}
				}
			}
		}
	})
}

func nearest[T float](a *testkit.Arena, op distance.KNearest, threads int) ([]T, []int) {
	out := a.Perform(op, threads)
	return testkit.Values[T](out[0]), testkit.Values[int](out[1])
}

func checkNearest[T float](t *testing.T, a *testkit.Arena, sizes func() (m, n, d int)) {
	for range testkit.Trials(12) {
		m, n, d := sizes()
		x, y, rows := hardRows[T](a, m, n, d)
		op := distance.KNearest{Search: distance.Search{Queries: x, Points: y}, K: min(testkit.Pick(a, 1, 1, 2, 5, a.Length(n)), n)}
		distances, indices := nearest[T](a, op, 3)
		if alone, aloneIndices := nearest[T](a, op, 1); !slices.Equal(distances, alone) || !slices.Equal(indices, aloneIndices) {
			t.Fatalf("k = %d, %+v to %+v depends on the threads", op.K, x, y)
		}
		for q := range m {
			all := make([]float64, n)
			for j := range all {
				all[j] = floats.Distance(rows[q], rows[m+j], 2)
			}
			sorted, found := slices.Sorted(slices.Values(all)), indices[q*op.K:][:op.K]
			for place, j := range found {
				got := float64(distances[q*op.K+place])
				if !(math.Abs(got-all[j]) <= promise[T]()*all[j] && math.Abs(got-sorted[place]) <= 2*promise[T]()*got) {
					t.Fatalf("k = %d, %+v to %+v: query %d, place %d is %v for %v, want %v", op.K, x, y, q, place, got, all[j], sorted[place])
				}
				for twin := range j {
					if all[twin] == all[j] && slices.Equal(rows[m+twin], rows[m+j]) && !slices.Contains(found[:place], twin) {
						t.Fatalf("query %d has point %d before its equal, %d", q, j, twin)
					}
				}
			}
		}
		a.Free()
	}
}

func TestNearestAgreesWithSortingGonumsDistances(t *testing.T) {
	onEveryForm(t, func(t *testing.T, a *testkit.Arena, sizes func() (m, n, d int)) {
		checkNearest[float32](t, a, sizes)
		checkNearest[float64](t, a, sizes)
	})
}

func TestStatisticalMetricsAgreeWithGonum(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(10) {
			d := 2 + a.Length(120)
			m, n := d+a.Length(30), d+a.Length(30)
			all := mat.NewDense(m+n, d, nil)
			all.Apply(func(int, int, float64) float64 { return a.Rand.Float64() }, all)
			x, y := array.OfDense(all.Slice(0, m, 0, d).(*mat.Dense)), array.OfDense(all.Slice(m, m+n, 0, d).(*mat.Dense))
			var covariance mat.SymDense
			var factor mat.Cholesky
			stat.CovarianceMatrix(&covariance, all, nil)
			factor.Factorize(&covariance)
			share := func(u []float64) []float64 { return floats.ScaleTo(make([]float64, d), 1/floats.Sum(u), u) }
			for name, oracle := range map[string]func(u, v []float64) float64{
				"correlation":   func(u, v []float64) float64 { return 1 - stat.Correlation(u, v, nil) },
				"cosine":        func(u, v []float64) float64 { return 1 - floats.Dot(u, v)/floats.Norm(u, 2)/floats.Norm(v, 2) },
				"jensenshannon": func(u, v []float64) float64 { return math.Sqrt(stat.JensenShannon(share(u), share(v))) },
				"mahalanobis": func(u, v []float64) float64 {
					return stat.Mahalanobis(mat.NewVecDense(d, u), mat.NewVecDense(d, v), &factor)
				},
			} {
				got := testkit.Values[float64](a.Run(distance.All{XA: &x, XB: &y, Metric: distance.Metric{Name: name}}))
				for range 100 {
					i, j := a.Rand.IntN(m), a.Rand.IntN(n)
					if want := oracle(all.RawRowView(i), all.RawRowView(m+j)); !(math.Abs(got[i*n+j]-want) <= 1e-11*(1+want)) {
						t.Fatalf("%s, %d×%d×%d: [%d, %d] is %v, want %v", name, m, n, d, i, j, got[i*n+j], want)
					}
				}
			}
			a.Free()
		}
	})
}

func TestTheGradientIsTheSlopeOfTheDistances(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for trial := range testkit.Trials(40) {
			s, p := a.Shape(3, 30_000), testkit.Pick(a, 0.5, 1, 2, 3, math.Inf(1))
			if trial%8 == 0 { // embeddings, whose gradient is a GEMM
				s, p = []int{16 + a.Rand.IntN(10), 32 + a.Rand.IntN(300), 64 + a.Rand.IntN(250)}, 2
			}
			m, n, d := s[0], s[1], s[2]
			x, y, rows := hardRows[float64](a, m, n, d)
			weights := testkit.Filled(a, func(int) float64 { return a.Rand.Float64() }, m, n)
			distances := a.Run(distance.All{XA: x, XB: y, Metric: distance.Metric{P: &p}})
			got := testkit.Values[float64](a.Run(distance.Gradient{XA: x, XB: y, Weights: weights, Distances: distances, P: p}))
			want, scale := make([]float64, m*d), make([]float64, m*d)
			for pair, w := range testkit.Values[float64](weights) {
				u, v := rows[pair/n], rows[m+pair%n]
				length := floats.Distance(u, v, p)
				for k := range d {
					if gap := u[k] - v[k]; gap != 0 {
						term := w * math.Copysign(math.Pow(math.Abs(gap)/length, p-1), gap)
						want[pair/n*d+k] += term
						scale[pair/n*d+k] += math.Abs(term)
					}
				}
			}
			for i := range want {
				if !(math.Abs(got[i]-want[i]) <= 1e-11*scale[i]) {
					t.Fatalf("p = %v, %d×%d×%d: [%d, %d] is %v, want %v", p, m, n, d, i/d, i%d, got[i], want[i])
				}
			}
			a.Free()
		}
	})
}

func TestNearestMakesDoWithThePlannedWorkspace(t *testing.T) {
	a := testkit.NewArena(t)
	defer func(n int) { testkit.Must(t, parallel.SetThreads(n)) }(parallel.Threads())
	x, y, _ := hardRows[float32](a, 3, 20_000, 8)
	op := distance.KNearest{Search: distance.Search{Queries: x, Points: y}, K: 4}
	testkit.Must(t, parallel.SetThreads(1))
	_, want := nearest[float32](a, op, 1)
	call, err := op.Prepare(nil, operation.Results{})
	testkit.Must(t, err)
	p := *call.Result(0)

	testkit.Must(t, parallel.SetThreads(5))
	indices := a.View(array.Int64.Type(), p.Shape...)
	out := operation.Results{a.View(p.Type, p.Shape...), indices}
	call, err = op.Prepare(nil, out)
	testkit.Must(t, err)
	testkit.Must(t, call.Run(a.Context(p), out))
	if got := testkit.Values[int](indices); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
