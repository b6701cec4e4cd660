package pairwise

import (
	"math"
	"slices"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
)

const (
	// centreSamples rows make a centre that adds about 6% to the squared lengths.
	centreSamples = 16

	// A sample is an outlier if it is this many times as far from the most central one
	// as half of them are, in squared distance.
	outlying = 100
)

// centreFor returns cols coordinates, from k on, of a point amid the rows of X.
func (t *Tiler) centreFor(k, cols int) unsafe.Pointer {
	if t.centreAt == k {
		return t.centre.Data
	}
	defer t.w.Release(t.w.Mark())
	n, every := min(centreSamples, t.M), t.X.Moved(t.at.A).From(0, k)
	every.Row *= t.M / n
	samples := t.matrix(t.Work, n, cols)
	gemm.Convert(t.w, samples, every, n, cols, t.Result)
	if n = t.dropOutliers(samples, n, cols); n == 0 {
		t.centre.Fill(cols, 0)
	} else {
		t.Arith.Steps[simd.Product].Tile(simd.Block{A: t.vector(1).Fill(1, 1/float64(n)).Data, B: samples.Data, C: t.centre.Data,
			Batch: 1, M: 1, N: cols, K: n, BStep: samples.Row, BPanel: t.Arith.Panel * t.centre.Size})
	}
	t.centreAt = k
	return t.centre.Data
}

// dropOutliers moves to the front the samples that are finite and not far from the rest,
// and returns their number. One sentinel value would otherwise drag the centre away.
func (t *Tiler) dropOutliers(samples gemm.Matrix, n, cols int) (kept int) {
	apart := t.matrix(t.Work, n, n)
	t.Arith.Steps[simd.SqDiff].Dot(simd.Block{A: samples.Data, B: samples.Data, C: apart.Data, Batch: 1, M: n, N: n, K: cols,
		ARow: samples.Row, BPanel: samples.Row, CRow: apart.Row, CCol: apart.Col})
	central, spread := 0, math.Inf(1)
	for i := range n {
		var room [centreSamples]float64
		distances := room[:0]
		for j := range n {
			if d := apart.RowOf(i).Get(j); finite(d) {
				distances = append(distances, d)
			}
		}
		slices.Sort(distances)
		if len(distances) > 0 && distances[len(distances)/2] < spread {
			central, spread = i, distances[len(distances)/2]
		}
	}
	for i := range n {
		if d := apart.RowOf(central).Get(i); finite(d) && d <= outlying*spread {
			copy(rowBytes(samples, kept), rowBytes(samples, i))
			kept++
		}
	}
	return kept
}

func rowBytes(m gemm.Matrix, i int) []byte { return unsafe.Slice((*byte)(m.At(i, 0)), m.Row) }

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
