package matmul_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/matmul"
	"gokern/pkg/operation"
)

// sizes draws a batch and the sizes of a product of at most work terms.
func sizes(a *testkit.Arena, work int) (batch, m, k, n int) {
	s := a.Shape(4, work)
	if a.Rand.IntN(4) == 0 { // large in every direction
		side := int(math.Cbrt(float64(work)))
		return 1, 1 + a.Rand.IntN(side), 1 + a.Rand.IntN(2*side), 1 + a.Rand.IntN(side)
	}
	for array.Product(s[0], s[1]*s[2]+s[2]*s[3]+s[1]*s[3]) > 200_000 {
		s[slices.Index(s, slices.Max(s))] /= 2
	}
	return s[0], s[1], s[2], s[3]
}

// agreeWithGonum multiplies small integers, whose sums are exact in any order.
func agreeWithGonum[T float32 | float64 | int8 | int32 | int64](t *testing.T, a *testkit.Arena, dtype array.DType) {
	for range testkit.Trials(60) {
		batch, m, k, n := sizes(a, 2_000_000)
		shared := a.Rand.IntN(3) == 0
		small := func(int) T { return T(a.Rand.IntN(7) - 3) }
		x, y := testkit.Filled(a, small, batch, m, k), testkit.Filled(a, small, batch, k, n)
		if shared {
			y.Strides[0] = 0
		}
		out := a.Run(matmul.Product{A: x, B: y, DType: dtype})
		left, right := floats(testkit.Values[T](x)), floats(testkit.Values[T](y))
		var got []float64
		if dtype == array.Auto {
			got = floats(testkit.Values[T](out))
		} else {
			got = floats(testkit.Values[int32](out))
		}
		for g := range batch {
			var want mat.Dense
			want.Mul(mat.NewDense(m, k, left[g*m*k:][:m*k]), mat.NewDense(k, n, right[g*k*n:][:k*n]))
			if !slices.Equal(got[g*m*n:][:m*n], want.RawMatrix().Data) {
				t.Fatalf("matrix %d of %+v @ %+v into %+v is wrong", g, x, y, out)
			}
		}
		a.Free()
	}
}

func floats[T float32 | float64 | int8 | int32 | int64](values []T) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}

func TestProductsAgreeWithGonum(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		agreeWithGonum[float32](t, a, array.Auto)
		agreeWithGonum[float64](t, a, array.Auto)
		agreeWithGonum[int64](t, a, array.Auto)
		agreeWithGonum[int8](t, a, array.Int32)
	})
}

func TestComplexProductsAgreeWithTheDefinition(t *testing.T) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for range testkit.Trials(60) {
			_, m, k, n := sizes(a, 300_000)
			small := func(int) complex64 { return complex(float32(a.Rand.IntN(5)-2), float32(a.Rand.IntN(5)-2)) }
			x, y := testkit.Filled(a, small, m, k), testkit.Filled(a, small, k, n)
			left, right, want := testkit.Values[complex64](x), testkit.Values[complex64](y), make([]complex64, m*n)
			for i := range m * n * k {
				want[i/k] += left[i/k/n*k+i%k] * right[i%k*n+i/k%n]
			}
			if !slices.Equal(testkit.Values[complex64](a.Run(matmul.Product{A: x, B: y})), want) {
				t.Fatalf("%+v @ %+v is wrong", x, y)
			}
			a.Free()
		}
	})
}

func TestAMismatchNamesBothShapes(t *testing.T) {
	a, b := array.Of(make([]float32, 96), 8, 3, 4), array.Of(make([]float32, 80), 8, 5, 2)
	_, err := matmul.Product{A: &a, B: &b}.Prepare(nil, operation.Results{})
	if want := "a is (8, 3, 4) and b is (8, 5, 2): 4 != 5"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
