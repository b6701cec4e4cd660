package neighbors

import (
	"slices"
	"testing"

	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/internal/simd"
	"gokern/internal/testkit"
	"gokern/pkg/array"
)

// The choices were tuned by measuring, so a change here needs a benchmark.
func TestTheMethodFollowsTheShape(t *testing.T) {
	if !slices.Contains(simd.Names(), "avx2") {
		t.Skip("the choices are those of AVX2")
	}
	defer simd.Use(simd.Active().Name)
	testkit.Must(t, simd.Use("avx2"))
	tuning := &simd.Active().Tuning
	defer func(before simd.Tuning) { *tuning = before }(*tuning)
	zen := *tuning
	zen.ExpandDepth, zen.Int16Depth, zen.RerankWork = 64, 64, 12<<10

	for _, c := range []struct {
		metric           string
		m, n, d, k       int
		codes, fastBytes bool // an index has the points in 8 bits; the CPU has VNNI
		want             string
	}{
		{"cityblock", 50, 3000000, 8, 10, false, false, "scan"},
		{"dot", 100, 100000, 64, 1500, true, true, "scan"},
		{"dot", 3, 10, 2048, 10, true, true, "scan"},
		{"dot", 9, 64, 2, 10, true, false, "scan"},
		{"hamming", 50, 5000, 2048, 1, true, false, "scan"},
		{"cosine", 50, 3000000, 8, 1500, false, true, "scan, GEMM"},
		{"cosine", 50, 3000000, 20, 100, false, true, "scan, GEMM"},
		{"cosine", 9, 100000, 8, 100, false, true, "scan, GEMM"},
		{"cosine", 1, 10, 20, 1, true, false, "scan, GEMV"},
		{"cosine", 3, 5000, 8, 1, false, true, "scan, GEMV"},
		{"cosine", 3, 64, 8, 1, true, true, "scan, GEMV"},
		{"cosine", 1000, 3000000, 384, 1500, false, false, "scan, int16"},
		{"dot", 100000, 3000000, 384, 100, true, false, "scan, int16"},
		{"euclidean", 50, 100000, 384, 1, false, false, "scan, int16"},
		{"dot", 9, 5000, 384, 1, true, false, "scan, int8"},
		{"euclidean", 9, 3000000, 2048, 10, true, false, "scan, int8"},
		{"euclidean", 9, 3000000, 64, 10, true, true, "scan, int8"},
		{"cosine", 9, 100000, 384, 10, true, true, "scan, int8, GEMM"},
		{"cosine", 9, 100000, 64, 1, true, true, "scan, int8, GEMM"},
		{"cosine", 9, 3000000, 2048, 1, true, true, "scan, int8, GEMM"},
		{"cosine", 1, 100000, 384, 1, true, true, "scan, int8, GEMV"},
		{"cosine", 3, 3000000, 64, 1500, true, true, "scan, int8, GEMV"},
		{"euclidean", 1, 3000000, 2048, 10, true, true, "scan, int8, GEMV"},
		{"dot", 1000, 3000000, 64, 1500, true, true, "scan, int8, int16"},
		{"euclidean", 100, 3000000, 384, 100, false, true, "scan, int8, int16"},
		{"euclidean", 50, 50000, 2048, 1, true, true, "scan, int8, int16"},
		{"euclidean", 50, 5000, 2048, 1, true, true, "scan, int16"},
		{"dot", 1, 500, 384, 10, false, false, "scan, GEMV"},
		{"minkowski", 1000, 3000000, 3, 1500, false, true, "tree, packets"},
		{"cosine", 100000, 100000, 3, 10, false, false, "tree, packets"},
		{"minkowski", 50, 3000000, 384, 100, true, false, "scan, power"},
		{"minkowski", 9, 100000, 20, 100, true, true, "scan, power"},
		{"cityblock", 1, 10, 2, 1, true, false, "small"},
		{"euclidean", 1, 10, 3, 10, true, false, "small"},
		{"euclidean", 1, 64, 20, 1, false, false, "small"},
		{"euclidean", 100, 5000, 2, 10, true, false, "tree"},
		{"euclidean", 50, 5000, 3, 1500, true, false, "tree"},
		{"euclidean", 9, 256, 2, 100, false, true, "tree"},
		{"cityblock", 1000, 5000, 3, 10, true, false, "tree, packets"},
		{"euclidean", 1000, 5000, 3, 10, false, true, "tree, packets"},
		{"euclidean", 100000, 3000000, 8, 10, true, true, "tree, packets"},
	} {
		if *tuning = zen; c.fastBytes {
			tuning.BoundQueries, tuning.Int8Queries = 16, 48
		}
		var order *float64
		if c.metric == "minkowski" {
			order = new(3.0)
		}
		found, err := metric.Resolve(c.metric, order, true)
		testkit.Must(t, err)
		s, rows := &Nearest{K: c.k}, gemm.Matrix{Type: array.Float32.Type()}
		s.Init(found, metric.Values{}, pairwise.Operands{X: rows, Y: rows, M: c.m, N: c.n, D: c.d, Result: array.Float32})
		if c.codes {
			s.Segments = []Segment{{Rows: rows, N: c.n, Count: c.n, Codes: new(pairwise.Quantised)}}
		}
		if testkit.Must(t, s.Plan(nil, new(array.Plan))); s.method.String() != c.want {
			t.Errorf("%+v is searched by %v", c, s.method)
		}
	}
}
