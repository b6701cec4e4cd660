package kdtree

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

const depth = 3

// cloud returns n points whose coordinates take so many values.
func cloud(n, values int) []float64 {
	r, data := rand.New(rand.NewPCG(1, 2)), make([]float64, n*depth)
	for i := range data {
		data[i] = float64(r.IntN(values))
	}
	return data
}

func buildOver(t testing.TB, data []float64) *Tree {
	shape := Shape{N: len(data) / depth, D: depth, DType: array.Float64}
	v, memory, tree := array.Of(data, shape.N, depth), make([]uint64, array.Ceil(shape.Bytes(), 8)), new(Tree)
	if err := tree.Build(new(parallel.Context), unsafe.Pointer(&memory[0]), shape, gemm.Rows{Matrix: gemm.Of(&v)}, array.Float64); err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestEachPointIsInTheTreeOnceAndInsideItsBoxes(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, _ *testkit.Arena) {
		for _, n := range []int{1, leafSize, leafSize + 1, 20000} {
			for _, values := range []int{1, 3, 1 << 20} {
				data, seen := cloud(n, values), make([]bool, n)
				tree := buildOver(t, data)
				for row := range n {
					index := tree.Indices().Int(row)
					if seen[index] {
						t.Fatalf("%d points of %d values: %d comes twice", n, values, index)
					}
					seen[index] = true
					for axis := range depth {
						x := tree.column(axis).Get(row)
						if x != data[index*depth+axis] {
							t.Fatalf("%d points of %d values: row %d is not point %d", n, values, row, index)
						}
						for level := range tree.height {
							if low, high := tree.bounds(tree.box(level, row/spanOf(level)), axis); x < low || x > high {
								t.Fatalf("%d points of %d values: row %d is outside its box of level %d", n, values, row, level)
							}
						}
					}
				}
			}
		}
	})
}

func TestAPointWithANaNIsAStray(t *testing.T) {
	data := cloud(100, 1000)
	data[42*depth+1] = math.NaN()
	tree := buildOver(t, data)
	if stray := tree.Indices().Int(tree.Stray(0)); tree.Len() != 99 || stray != 42 {
		t.Errorf("%d points are in the tree, and the first stray is %d", tree.Len(), stray)
	}
}

func BenchmarkBuild(b *testing.B) {
	data := cloud(100000, 1<<20)
	for b.Loop() {
		buildOver(b, data)
	}
}
