package matmul_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/matmul"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

type number interface {
	int8 | uint8 | int16 | uint16 | int32 | int64 | float32 | float64
}

// A shape is that of a batch of products.
type shape struct{ batch, m, k, n int }

// definition returns x @ y + add, in the arithmetic of C. add may be nil.
func definition[A, B, C number](s shape, x []A, y []B, add []C) []C {
	want := make([]C, s.batch*s.m*s.n)
	copy(want, add)
	for row := range s.batch * s.m {
		sums := want[row*s.n:][:s.n]
		for k, a := range x[row*s.k:][:s.k] {
			for j, b := range y[(row/s.m*s.k+k)*s.n:][:s.n] {
				sums[j] += C(a) * C(b)
			}
		}
	}
	return want
}

// broadcast returns v with a stride of 0 along the axes that it picks.
func broadcast(a *testkit.Arena, v *array.View, odds int, axes ...int) *array.View {
	for _, axis := range axes {
		if a.Rand.IntN(odds) == 0 {
			v.Strides[axis] = 0
		}
	}
	return v
}

// check multiplies random layouts, with no addend, with one that may be broadcast, or into it.
// If bools, the operands are bytes that are read as bools.
func check[A, B, C number](t *testing.T, a *testkit.Arena, s shape, left func(int) A, right func(int) B, bools bool) {
	t.Helper()
	defer a.Free()
	x := testkit.Filled(a, left, s.batch, s.m, s.k)
	y := testkit.Filled(a, right, s.batch, s.k, s.n)
	if a.Rand.IntN(2) == 0 { // contiguous along k, half of the time
		y = testkit.Filled(a, right, s.batch, s.n, s.k)
		slices.Reverse(y.Shape[1:])
		slices.Reverse(y.Strides[1:])
	}
	xs, ys := testkit.Values[A](broadcast(a, x, 6, 0)), testkit.Values[B](broadcast(a, y, 3, 0))
	if bools {
		x.Type, y.Type = array.Bool.Type(), array.Bool.Type()
		for i := range xs {
			xs[i] = min(xs[i], 1)
		}
		for i := range ys {
			ys[i] = min(ys[i], 1)
		}
	}
	small := func(int) C { return C(a.Rand.IntN(100)) }
	out := testkit.Filled(a, small, s.batch, s.m, s.n)
	p, addends := matmul.Product{A: x, B: y, DType: out.Type.DType}, []C(nil)
	if mode := a.Rand.IntN(4); mode > 0 {
		if p.Add = out; mode > 1 {
			p.Add = broadcast(a, testkit.Filled(a, small, s.batch, s.m, s.n), 2, 0, 1, 2)
		}
		addends = testkit.Values[C](p.Add)
	}
	call, err := p.Prepare(nil, operation.Results{out})
	testkit.Must(t, err)
	if call.Result(0).Workspace != 0 {
		t.Fatalf("%v takes a workspace", s)
	}
	testkit.Must(t, call.Run(new(parallel.Context), operation.Results{out}))
	if !slices.Equal(testkit.Values[C](out), definition(s, xs, ys, addends)) {
		t.Fatalf("%+v @ %+v + %+v into %+v is wrong", x, y, p.Add, out)
	}
}

func checkSmall[T number](t *testing.T, a *testkit.Arena, s shape) {
	t.Helper()
	small := func(int) T { return T(a.Rand.IntN(7) - 3) }
	check[T, T, T](t, a, s, small, small, false)
}

func TestTheAddendOnEveryKindOfShape(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(60) {
			var s shape
			s.batch, s.m, s.k, s.n = sizes(a, 500_000)
			testkit.Pick(a, checkSmall[float32], checkSmall[float64], checkSmall[int32], checkSmall[int64])(t, a, s)
		}
	})
}

func TestNarrowProducts(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		side := func() int { return 1 + a.Rand.IntN(4) }
		for trial := range testkit.Trials(400) {
			many := 128 + a.Rand.IntN(40)
			s := testkit.Pick(a, shape{many, side(), side(), side()}, shape{side(), many, side(), side()}, shape{side(), side(), side(), many})
			if long := 65 * many; trial%10 == 0 {
				s = testkit.Pick(a, shape{1, 1, long, side()}, shape{1, side(), long, 1}, shape{1, 3 * long, 3, side()})
			}
			testkit.Pick(a, checkSmall[float32], checkSmall[float64])(t, a, s)
		}
	})
}

func TestThreadsThatShareTheirPanels(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		if !testing.Short() {
			checkSmall[float64](t, a, shape{1, 200 + a.Rand.IntN(30), 350 + a.Rand.IntN(50), 420 + a.Rand.IntN(50)})
		}
	})
}

// wordShape draws sizes on both sides of the edges of tiles, words and blocks.
func wordShape(a *testkit.Arena) shape {
	side, depth := func() int { return 1 + a.Rand.IntN(70) }, 16+a.Rand.IntN(200)
	return testkit.Pick(a, shape{1, side(), depth, side()}, shape{2, side(), depth &^ 3, side()},
		shape{1, side(), 1300 + depth, a.Length(20)}, shape{1, a.Length(5), 20_000 + 90*depth, a.Length(3)})
}

// extremes draws the ends of T's range, and now and then any value. One draw in three is constant.
func extremes[T number](a *testkit.Arena) func(int) T {
	top := 1 << (8*unsafe.Sizeof(T(0)) - 1)
	ends := []T{T(top), T(top - 1), T(2*top - 1)}
	if a.Rand.IntN(3) == 0 {
		end := testkit.Pick(a, ends...)
		return func(int) T { return end }
	}
	return func(int) T { return testkit.Pick(a, ends[0], ends[1], ends[2], T(a.Rand.Int())) }
}

func checkExtremes[A, B, C number](t *testing.T, a *testkit.Arena) {
	t.Helper()
	check[A, B, C](t, a, wordShape(a), extremes[A](a), extremes[B](a), false)
}

func TestNarrowIntegersNeverSaturate(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(8) {
			checkExtremes[int8, int8, int32](t, a)
			checkExtremes[int8, uint8, int32](t, a)
			checkExtremes[uint8, int8, int32](t, a)
			checkExtremes[uint8, uint8, int32](t, a)
			checkExtremes[int8, int8, int8](t, a)
			checkExtremes[int8, int8, int16](t, a)
			checkExtremes[uint8, uint8, int64](t, a)
			checkExtremes[int16, int16, int32](t, a)
			checkExtremes[int16, uint8, int64](t, a)
			checkExtremes[uint16, uint16, uint16](t, a)
			checkExtremes[uint16, int16, int32](t, a)
			checkExtremes[int64, int32, int8](t, a)
		}
	})
}

func TestBytesWhoseSumPassesInt32(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for _, k := range []int{math.MaxInt32 / (255 * 255), math.MaxInt32/(255*255) + 1} {
			x := array.Of(slices.Repeat([]uint8{255}, k), k)
			if got := testkit.Values[int64](a.Run(matmul.Product{A: &x, B: &x, DType: array.Int64})); got[0] != int64(k)*255*255 {
				t.Errorf("%d terms give %d", k, got[0])
			}
		}
	})
}

// truths draws bytes of which a share is not 0.
func truths(a *testkit.Arena, share float64) func(int) uint8 {
	return func(int) uint8 {
		if a.Rand.Float64() >= share {
			return 0
		}
		return 1 << a.Rand.IntN(8)
	}
}

func TestBoolsAreCounted(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(40) {
			checkAs := testkit.Pick(a, check[uint8, uint8, int32], check[uint8, uint8, int64], check[uint8, uint8, uint8], check[uint8, uint8, float32])
			checkAs(t, a, wordShape(a), truths(a, 0.5), truths(a, 0.9), true)
		}
	})
}

func TestABoolResultStopsOnlyWhenItIsAllTrue(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(40) {
			s := wordShape(a)
			draw := truths(a, min(math.Sqrt(testkit.Pick(a, 1.0, 8, 50, 1e4)/float64(s.k)), 1))
			x, y := testkit.Filled(a, draw, s.batch, s.m, s.k), testkit.Filled(a, draw, s.batch, s.k, s.n)
			counts := definition[uint8, uint8, int64](s, testkit.Values[uint8](x), testkit.Values[uint8](y), nil)
			x.Type, y.Type = array.Bool.Type(), array.Bool.Type()
			for i, got := range testkit.Values[uint8](a.Run(matmul.Product{A: x, B: y})) {
				if got != uint8(min(counts[i], 1)) {
					t.Fatalf("element %d of %+v @ %+v is %d", i, x, y, got)
				}
			}
			a.Free()
		}
	})
}

func TestOneFalseRowKeepsABoolProductGoing(t *testing.T) {
	const m, k, n, late = 100, 3000, 40, 57
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		left, right := slices.Repeat([]bool{true}, m*k), slices.Repeat([]bool{true}, k*n)
		clear(left[late*k:][:k-1])
		right[(k-1)*n] = false
		x, y := array.Of(left, m, k), array.Of(right, k, n)
		for i, got := range testkit.Values[bool](a.Run(matmul.Product{A: &x, B: &y})) {
			if got != (i != late*n) {
				t.Fatalf("element %d is %v", i, got)
			}
		}
	})
}

func ExampleProduct() {
	sums := []float64{100, 200, 300, 400}
	a, c := array.Of([]float64{1, 2, 3, 4}, 2, 2), array.Of(sums, 2, 2)
	out := operation.Results{&c}
	call, err := matmul.Product{A: &a, B: &a, Add: &c}.Prepare(nil, out)
	if err == nil {
		err = call.Run(new(parallel.Context), out) // a product counts nothing, and this one needs no workspace
	}
	fmt.Println(sums, err)
	// Output: [107 210 315 422] <nil>
}
