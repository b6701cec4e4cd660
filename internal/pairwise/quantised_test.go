package pairwise

import (
	"math"
	"testing"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// awkwardRows returns rows whose roundings to 8 bits add up rather than cancel, or that strain float32.
func awkwardRows(a *testkit.Arena, n, d int) (gemm.Matrix, string) {
	kind := testkit.Pick(a, "normal", "halfway", "offset", "lengths", "spike", "tiny", "ones", "bytes", "extreme bytes")
	value := func(i int) float64 {
		x, row, sign := a.Rand.NormFloat64(), i/d, float64(1-i/d%2*2) // opposite rows keep the centre at 0
		switch {
		case kind == "halfway" && i%d == 0:
			return 127 * sign
		case kind == "halfway":
			return sign * (float64(i%d%5) + 0.499)
		case kind == "offset":
			return x + 1e6
		case kind == "lengths":
			return x * math.Pow(10, float64(row%40-22))
		case kind == "spike" && i%d == row%d:
			return 1e5
		case kind == "tiny":
			return x * 1e-22
		case kind == "ones":
			return sign
		}
		return x
	}
	switch {
	case kind == "bytes":
		return gemm.Of(testkit.Filled(a, func(i int) int8 { return int8(a.Rand.Int()) >> (i / d % 9) }, n, d)), kind
	case kind == "extreme bytes":
		return gemm.Of(testkit.Filled(a, func(i int) int8 { return [...]int8{-128, 127, 0}[i/d%3] }, n, d)), kind
	case a.Rand.IntN(2) == 0:
		return gemm.Of(testkit.Filled(a, value, n, d)), kind
	}
	return gemm.Of(testkit.Filled(a, func(i int) float32 { return float32(value(i)) }, n, d)), kind
}

func TestQuantisedBoundsEncloseTheScores(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(300) {
			const n = 24
			d, inLanes := a.Length(maxDepth), a.Rand.IntN(2) == 0
			rows, kind := awkwardRows(a, n, d)
			name := testkit.Pick(a, "sqeuclidean", "cosine", "correlation", "dot")
			m, err := metric.Resolve(name, nil, true)
			testkit.Must(t, err)
			var p Problem
			p.Init(m, metric.Values{}, Operands{X: rows, Y: rows, M: n, N: n, D: d, Result: testkit.Pick(a, array.Float32, array.Float64)})
			if !p.Has(Int8Bound) {
				return
			}
			testkit.Must(t, new(parallel.Context).Alone(func(w *parallel.Worker) {
				tiler := NewTiler(w, &p, p.Tiling(n, n))
				bounder := newInt8Bounder(tiler, inLanes, nil)
				tiler.Bind(array.Offsets{})
				tiler.Down.Show(0, min(n, tiler.Rows))
				tiler.Across.Show(0, min(n, tiler.Cols))
				bounder.Score()
				bounds := tiler.matrix(p.Work, n, n)
				gemm.Convert(w, bounds, tiler.Scores, tiler.Down.Len, tiler.Across.Len, array.Auto)
				tiler.Score()
				for i := range tiler.Down.Len {
					for j := range tiler.Across.Len {
						lower, score, width := bounds.RowOf(i).Get(j), tiler.Scores.RowOf(i).Get(j), bounder.Width(i, j)
						if inLanes {
							width = bounder.Width(j, i)
						}
						if score == score && !math.IsInf(lower, -1) && !(lower <= score && score <= lower+width) {
							t.Errorf("%s, %s of depth %d in %v: %g is not from %g to %g", kind, name, d, p.Work, score, lower, lower+width)
							return
						}
					}
				}
			}))
			a.Free()
		}
	})
}
