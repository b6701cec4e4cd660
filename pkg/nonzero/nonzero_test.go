package nonzero_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/nonzero"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

func ExampleFind() {
	a := array.Of([]float64{0, 7, 0, 9}, 4)
	call, _ := nonzero.Find{A: &a, Form: nonzero.Flat}.Prepare(nil, operation.Results{})
	ctx := &parallel.Context{Workspace: make([]byte, call.Result(0).Workspace)}
	n, _ := call.Count(ctx)

	indices := make([]int64, n)
	out := array.Of(indices, n)
	fmt.Println(call.Run(ctx, operation.Results{&out}), indices)
	// Output: <nil> [1 3]
}

// sparse returns an array of some dtype, layout and density, and its truth in C order.
func sparse(a *testkit.Arena) (*array.View, []bool) {
	shape, density := a.Shape(1+a.Rand.IntN(4), 150_000), testkit.Pick(a, 0.002, 0.1, 0.5, 1)
	truth := make([]bool, array.Product(shape...))
	for i := range truth {
		truth[i] = a.Rand.Float64() < density
	}
	switch minus := math.Copysign(0, -1); a.Rand.IntN(4) {
	case 0:
		return from(a, truth, shape, uint8(0), 128), truth
	case 1:
		return from(a, truth, shape, int16(0), math.MinInt16), truth
	case 2:
		return from(a, truth, shape, float32(minus), math.SmallestNonzeroFloat32), truth
	default:
		return from(a, truth, shape, complex(minus, minus), complex(0, math.NaN())), truth
	}
}

func from[T array.Element](a *testkit.Arena, truth []bool, shape []int, no, yes T) *array.View {
	return testkit.Filled(a, func(i int) T {
		if truth[i] {
			return yes
		}
		return no
	}, shape...)
}

// coordinates returns those of element i.
func coordinates(i int, shape []int) []int {
	c := make([]int, len(shape))
	for axis := len(shape) - 1; axis >= 0; axis-- {
		c[axis], i = i%shape[axis], i/shape[axis]
	}
	return c
}

func TestCountsAlongAnyAxes(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(150) {
			v, truth := sparse(a)
			axes := a.Rand.Perm(len(v.Shape))[:a.Rand.IntN(len(v.Shape)+1)]
			got := testkit.Values[int](a.Run(nonzero.Count{A: v, Axes: axes, KeepDims: a.Rand.IntN(2) == 0}))
			want := make([]int, len(got))
			for i := range truth {
				if !truth[i] {
					continue
				}
				place := 0
				for axis, c := range coordinates(i, v.Shape) {
					if !slices.Contains(axes, axis) {
						place = place*v.Shape[axis] + c
					}
				}
				want[place]++
			}
			if !slices.Equal(got, want) {
				t.Fatalf("the counts of %+v along %v are wrong", v, axes)
			}
			a.Free()
		}
	})
}

func TestIndicesComeInCOrderAndAreCutOrPadded(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(150) {
			v, truth := sparse(a)
			var want []int
			for i := range truth {
				if truth[i] {
					want = append(want, coordinates(i, v.Shape)...)
				}
			}
			ndim := len(v.Shape)
			find := nonzero.Find{A: v, Form: nonzero.ByElement, Fill: -7}
			n := len(want) / ndim
			if a.Rand.IntN(3) == 0 {
				find.Size = array.Size{Fixed: true, N: a.Rand.IntN(2*n + 2)}
			}
			if find.Size.Fixed {
				n = find.Size.N
				want = append(want, slices.Repeat([]int{-7}, n*ndim)...)[:n*ndim]
			}
			out := a.View(array.Int64.Type(), ndim, n) // so that it is often contiguous along n
			slices.Reverse(out.Shape)
			slices.Reverse(out.Strides)
			a.Perform(find, 0, out)
			if !slices.Equal(testkit.Values[int](out), want) {
				t.Fatalf("the indices of %+v in %+v are wrong", v, out)
			}
			a.Free()
		}
	})
}
