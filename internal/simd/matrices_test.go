package simd_test

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/testkit"
)

// A problem is the four parts of a Tile, for one matrix.
type problem[T float32 | float64] [4][]T

// newProblem returns a matrix of one of several kinds, so that neighbouring lanes take different
// pivots and numbers of sweeps, or fail.
func newProblem[T float32 | float64](a *testkit.Arena, n, k int) (p problem[T]) {
	p = problem[T]{make([]T, n*n), make([]T, n*k), make([]T, n), make([]T, n)}
	for _, part := range p[:2] {
		for i := range part {
			part[i] = T(a.Rand.NormFloat64())
		}
	}
	kind := a.Rand.IntN(8)
	for i := range n {
		row := p[0][i*n:][:n]
		switch kind {
		case 0:
			clear(row[:i])
			row[0] *= -1
		case 1:
			row[n/2] = 0
		case 2:
			row[0] = T(math.NaN())
		case 3, 4, 5:
			row[i] += T(4 * n)
		}
	}
	return p
}

// runLanes runs a kernel on a tile of the problems, and returns what became of them.
func runLanes[T float32 | float64](a *testkit.Arena, problems []problem[T], n, k int, kernel func(simd.Tile) uint64) ([]problem[T], uint64) {
	var tile problem[T]
	for part := range tile {
		tile[part] = testkit.Slice[T](a, len(problems)*len(problems[0][part]))
		for i := range tile[part] {
			tile[part][i] = problems[i%len(problems)][part][i/len(problems)]
		}
	}
	failed := kernel(simd.Tile{A: testkit.Pointer(tile[0]), B: testkit.Pointer(tile[1]),
		Pivots: testkit.Pointer(tile[2]), Values: testkit.Pointer(tile[3]), N: n, K: k})
	results := make([]problem[T], len(problems))
	for part := range tile {
		for i, x := range tile[part] {
			results[i%len(problems)][part] = append(results[i%len(problems)][part], x)
		}
	}
	return results, failed
}

// closeTo reports whether x is within a fraction of the largest of want. With none, zeros have signs.
func closeTo[T float32 | float64](x, want []T, fraction float64) bool {
	largest := 0.0
	for _, y := range want {
		if size := math.Abs(float64(y)); size > largest {
			largest = size
		}
	}
	return slices.EqualFunc(x, want, func(x, y T) bool {
		return x != x && y != y || math.Float64bits(float64(x)) == math.Float64bits(float64(y)) ||
			math.Abs(float64(x-y)) < fraction*largest+fraction*1e-30
	})
}

// checkLanewise holds each lane to the portable kernel, and to the bit to the narrowest tile of that matrix alone.
func checkLanewise[T float32 | float64](t *testing.T, a *testkit.Arena, set, portable *simd.Matrices, tolerance float64) {
	type kernel = func(simd.Tile) uint64
	for name, test := range map[string]struct {
		of    func(simd.Lanewise) kernel
		parts []int // that hold results
	}{
		"Factor": {func(l simd.Lanewise) kernel { return l.Factor }, []int{0, 2, 3}},
		"Substitute": {func(l simd.Lanewise) kernel {
			return func(tile simd.Tile) uint64 { defer l.Substitute(tile); return l.Factor(tile) }
		}, []int{1}},
		"Cholesky":    {func(l simd.Lanewise) kernel { return l.Cholesky }, []int{0}},
		"Diagonalise": {func(l simd.Lanewise) kernel { return l.Diagonalise }, []int{1, 3}},
	} {
		a.Rand = testkit.NewArena(t).Rand
		for trial := range 3 * max(testkit.Trials(18), 5) {
			n, wide, narrow := 1+trial/3%9, set.Widths[trial%3], set.Widths[0]
			k := 1 + trial%5
			if name == "Diagonalise" {
				k = n * min(trial%4, 1)
			}
			problems := make([]problem[T], wide.Lanes)
			for lane := range problems {
				problems[lane] = newProblem[T](a, n, k)
			}
			got, failed := runLanes(a, problems, n, k, test.of(wide))
			for lane, p := range problems {
				want, fails := runLanes(a, problems[lane:lane+1], n, k, test.of(portable.Widths[0]))
				alone, _ := runLanes(a, slices.Repeat([]problem[T]{p}, narrow.Lanes), n, k, test.of(narrow))
				if failed>>lane&1 != fails {
					t.Fatalf("%s of %v in lane %d of %d: failed is %b", name, p[0], lane, wide.Lanes, failed)
				}
				for _, part := range test.parts {
					if x := got[lane][part]; fails == 0 && !(closeTo(x, want[0][part], tolerance) && closeTo(x, alone[0][part], 0)) {
						t.Fatalf("%s of %v in lane %d of %d: part %d is %v, alone %v, want %v",
							name, p[0], lane, wide.Lanes, part, x, alone[0][part], want[0][part])
					}
				}
				a.Free()
			}
		}
	}
}

func TestLanewiseKernels(t *testing.T) {
	portable := simd.Supported()[0]
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		checkLanewise[float32](t, a, &set.F32.Matrices, &portable.F32.Matrices, 1e-2)
		checkLanewise[float64](t, a, &set.F64.Matrices, &portable.F64.Matrices, 1e-10)
	})
}

func checkInterleaving[T uint32 | uint64](t *testing.T, a *testkit.Arena, kernels *simd.Matrices) {
	size := int(unsafe.Sizeof(T(0)))
	for trial := range testkit.Trials(300) {
		lanes, lines, n, step := kernels.Widths[trial%3].Lanes, a.Length(3), 1+a.Rand.IntN(11), testkit.Pick(a, 1, 1, 2)
		line := (n-1)*step + 1 + a.Rand.IntN(2)
		span := (lines-1)*line + (n-1)*step + 1
		data, tile, offsets := testkit.Slice[T](a, lanes*span), testkit.Slice[T](a, lanes*lines*n), a.Rand.Perm(lanes)
		back := testkit.Slice[T](a, len(data))
		wantTile, wantBack := slices.Clone(tile), slices.Clone(back)
		tileLine, tileStep := n*lanes, lanes
		if trial%2 == 0 {
			tileLine, tileStep = lanes, lines*lanes
		}
		for lane, matrix := range offsets {
			for i := range lines * n {
				place := matrix*span + i/n*line + i%n*step
				wantTile[lane+i/n*tileLine+i%n*tileStep], wantBack[place] = data[place], data[place]
			}
			offsets[lane] *= span * size
		}
		x := simd.Interleaving{Tile: testkit.Pointer(tile), Data: testkit.Pointer(data), Offsets: &offsets[0], Lanes: lanes,
			Lines: lines, N: n, Line: line * size, Step: step * size, TileLine: tileLine * size, TileStep: tileStep * size, Ahead: 4096}
		kernels.Interleave(x)
		same(t, tile, wantTile, "interleaving %+v", x)
		x.Data = testkit.Pointer(back)
		kernels.Deinterleave(x)
		same(t, back, wantBack, "deinterleaving %+v", x)
		a.Free()
	}
}

func TestLanewiseInterleaving(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set, a *testkit.Arena) {
		checkInterleaving[uint32](t, a, &set.F32.Matrices)
		checkInterleaving[uint64](t, a, &set.F64.Matrices)
	})
}
