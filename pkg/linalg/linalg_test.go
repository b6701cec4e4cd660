package linalg

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"gokern/internal/simd/simdtest"
	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// matrix is the tests' own, in the widest dtype.
type matrix struct {
	values []complex128
	cols   int
}

func (m matrix) rows() int               { return len(m.values) / m.cols }
func (m matrix) at(i, j int) *complex128 { return &m.values[i*m.cols+j] }

func build(rows, cols int, f func(i, j int) complex128) matrix {
	m := matrix{make([]complex128, rows*cols), cols}
	for i := range m.values {
		m.values[i] = f(i/cols, i%cols)
	}
	return m
}

func diagonal(d []complex128) matrix {
	m := build(len(d), len(d), func(int, int) complex128 { return 0 })
	for i, x := range d {
		*m.at(i, i) = x
	}
	return m
}

func identity(n int) matrix { return diagonal(slices.Repeat([]complex128{1}, n)) }

func (m matrix) adjoint() matrix {
	return build(m.cols, m.rows(), func(i, j int) complex128 { return cmplx.Conj(*m.at(j, i)) })
}

func (m matrix) times(x matrix) matrix {
	return build(m.rows(), x.cols, func(i, j int) (sum complex128) {
		for k := range m.cols {
			sum += *m.at(i, k) * *x.at(k, j)
		}
		return sum
	})
}

func (m matrix) norm() (sum float64) {
	for _, x := range m.values {
		sum = math.Hypot(sum, cmplx.Abs(x))
	}
	return sum
}

func (m matrix) distance(x matrix) float64 {
	return build(m.rows(), m.cols, func(i, j int) complex128 { return *m.at(i, j) - *x.at(i, j) }).norm()
}

// embedded returns the real matrix of twice the side, which has each eigenvalue and its conjugate.
func (m matrix) embedded() []float64 {
	return parts(build(2*m.cols, m.cols, func(i, j int) complex128 {
		return cmplx.Conj(*m.at(i/2, j)) * [...]complex128{1, 1i}[i%2]
	}).values)
}

// split returns the matrices of an array.
func split(v *array.View, rows, cols int) (all []matrix) {
	values := make([]complex128, v.Len())
	testkit.Each(v, func(i int, p unsafe.Pointer) {
		switch v.Type.DType {
		case array.Float32:
			values[i] = complex(float64(*(*float32)(p)), 0)
		case array.Float64:
			values[i] = complex(*(*float64)(p), 0)
		case array.Complex64:
			values[i] = complex128(*(*complex64)(p))
		default:
			values[i] = *(*complex128)(p)
		}
	})
	for one := range slices.Chunk(values, rows*cols) {
		all = append(all, matrix{one, cols})
	}
	return all
}

// filled returns an array in some layout.
func filled(a *testkit.Arena, d array.DType, value func(i int) complex128, shape ...int) *array.View {
	switch d {
	case array.Float32:
		return testkit.Filled(a, func(i int) float32 { return float32(real(value(i))) }, shape...)
	case array.Float64:
		return testkit.Filled(a, func(i int) float64 { return real(value(i)) }, shape...)
	case array.Complex64:
		return testkit.Filled(a, func(i int) complex64 { return complex64(value(i)) }, shape...)
	}
	return testkit.Filled(a, value, shape...)
}

func random(a *testkit.Arena, d array.DType, shape ...int) *array.View {
	return filled(a, d, func(int) complex128 { return complex(a.Rand.NormFloat64(), a.Rand.NormFloat64()) }, shape...)
}

// A trial is the sizes of one call, which between them reach every width, method and kind of tail.
type trial struct {
	*testing.T
	a        *testkit.Arena
	dtype    array.DType
	batch    []int
	n, count int
}

func (c trial) shape(tail ...int) []int { return slices.Concat(c.batch, tail) }

// small fails unless an error is within a few roundings for each row.
func (c trial) small(what string, err float64) {
	c.Helper()
	rounding := map[array.DType]float64{array.Float32: 0x1p-24, array.Float64: 0x1p-53}[c.dtype.Part()]
	if !(err <= 8*float64(c.n+1)*rounding) {
		c.Fatalf("%s of %v %v: the error is %.3g roundings", what, c.dtype, c.shape(c.n, c.n), err/rounding)
	}
}

var dtypes = []array.DType{array.Float32, array.Float64, array.Float32, array.Float64, array.Complex64, array.Complex128}

func eachTrial(t *testing.T, test func(c trial)) {
	simdtest.OnEverySet(t, func(t *testing.T, a *testkit.Arena) {
		for i := range testkit.Trials(150) {
			n := testkit.Pick(a, a.Length(5), a.Length(9), a.Length(maxJacobi+4), a.Length(maxEliminated+30))
			if i%25 == 24 {
				n = maxEliminated + 1 + a.Rand.IntN(panel)
			}
			batch := a.Shape(a.Rand.IntN(3), min(2000/(n*n), 300)+1)
			test(trial{t, a, dtypes[i%len(dtypes)], batch, n, array.Product(batch...)})
			a.Free()
		}
	})
}

func TestSolutionsHaveSmallResiduals(t *testing.T) {
	eachTrial(t, func(c trial) {
		k := testkit.Pick(c.a, 1, c.a.Length(9), c.a.Length(20000/(c.n*c.count)))
		shared := c.a.Rand.IntN(3) // 0 is a, and 1 is b
		aShape, bShape := c.shape(c.n, c.n), c.shape(c.n, k)
		if shared == 0 {
			aShape = aShape[len(c.batch):]
		} else if shared == 1 {
			bShape = bShape[len(c.batch):]
		}
		a, b := random(c.a, c.dtype, aShape...), random(c.a, testkit.Pick(c.a, c.dtype, array.Float32), bShape...)
		as, bs := split(a, c.n, c.n), split(b, c.n, k)
		for i, x := range split(c.a.Run(Solve{a, b}), c.n, k) {
			a, b := as[i%len(as)], bs[i%len(bs)]
			c.small(fmt.Sprint("solve for ", bShape), a.times(x).distance(b)/a.norm()/x.norm())
		}
		for i, x := range split(c.a.Run(Inverse{a}), c.n, c.n) {
			c.small("inverse", as[i].times(x).distance(identity(c.n))/as[i].norm()/x.norm())
		}
	})
}

func TestDeterminantsAreGonums(t *testing.T) {
	eachTrial(t, func(c trial) {
		// The rows of a matrix near the identity, rotated by one: the sign alternates with n.
		a := filled(c.a, c.dtype, func(i int) complex128 {
			x := complex(c.a.Rand.NormFloat64(), c.a.Rand.NormFloat64()) / complex(float64(20*c.n), 0)
			if (i/c.n+1)%c.n == i%c.n {
				x++
			}
			return x
		}, c.shape(c.n, c.n)...)
		out := c.a.Perform(LogDeterminant{a}, 0)
		signs, logs, dets := split(out[0], 1, 1), split(out[1], 1, 1), split(c.a.Run(Determinant{a}), 1, 1)
		for i, m := range split(a, c.n, c.n) {
			twice, _ := mat.LogDet(mat.NewDense(2*c.n, 2*c.n, m.embedded()))
			sign := signs[i].values[0]
			c.small("log det", cmplx.Abs(logs[i].values[0]-complex(twice/2, 0)))
			c.small("det", cmplx.Abs(dets[i].values[0]-sign*complex(math.Exp(twice/2), 0)))
			if real(sign) > 0 != (c.n%2 == 1) {
				c.Fatalf("the sign for n = %d is %v", c.n, sign)
			}
		}
	})
}

// hermitian returns positive definite matrices, and an array that has NaN in their other triangle.
func (c trial) hermitian(upper bool) ([]matrix, *array.View) {
	all := split(random(c.a, c.dtype, c.shape(c.n, c.n+3)...), c.n, c.n+3)
	for i, m := range all {
		all[i] = m.times(m.adjoint())
	}
	return all, filled(c.a, c.dtype, func(i int) complex128 {
		if row, col := i/c.n%c.n, i%c.n; row != col && col > row != upper {
			return cmplx.NaN()
		}
		return all[i/(c.n*c.n)].values[i%(c.n*c.n)]
	}, c.shape(c.n, c.n)...)
}

func TestCholeskyFactorsOneTriangle(t *testing.T) {
	eachTrial(t, func(c trial) {
		upper := c.a.Rand.IntN(2) == 0
		all, a := c.hermitian(upper)
		for i, l := range split(c.a.Run(Cholesky{a, upper}), c.n, c.n) {
			if upper {
				l = l.adjoint()
			}
			c.small("cholesky", l.times(l.adjoint()).distance(all[i])/all[i].norm())
			if c.n > 1 && *l.at(0, c.n-1) != 0 {
				c.Fatal("the factor is not triangular")
			}
		}
	})
}

func TestEigenvaluesAreGonums(t *testing.T) {
	eachTrial(t, func(c trial) {
		upper := c.a.Rand.IntN(2) == 0
		all, a := c.hermitian(upper)
		out := c.a.Perform(Eigen{a, upper}, 0)
		values, alone := split(out[0], 1, c.n), split(c.a.Run(Eigenvalues{a, upper}), 1, c.n)
		for i, v := range split(out[1], c.n, c.n) {
			var lapack mat.EigenSym
			lapack.Factorize(mat.NewSymDense(2*c.n, all[i].embedded()), false)
			want := build(1, c.n, func(_, j int) complex128 { return complex(lapack.RawValues()[2*j], 0) })
			c.small("eigenvalues", values[i].distance(want)/all[i].norm())
			c.small("residual", all[i].times(v).distance(v.times(diagonal(values[i].values)))/all[i].norm())
			c.small("orthogonality", v.adjoint().times(v).distance(identity(c.n))/identity(c.n).norm())
			if !slices.Equal(values[i].values, alone[i].values) {
				c.Fatalf("the eigenvalues are %v with vectors, and %v without", values[i], alone[i])
			}
		}
	})
}

// run returns the error of op, which writes to out.
func run(t testing.TB, ctx *parallel.Context, op operation.Operation, out ...*array.View) error {
	var results operation.Results
	copy(results[:], out)
	call, err := op.Prepare(nil, results)
	testkit.Must(t, err)
	ctx.Workspace = make([]byte, call.Result(0).Workspace)
	return call.Run(ctx, results)
}

func TestAFailureNamesTheFirstMatrixAndSpoilsNoOther(t *testing.T) {
	eachTrial(t, func(c trial) {
		first, last := c.a.Rand.IntN(c.count), c.count-1
		a := filled(c.a, c.dtype, func(i int) complex128 {
			if m := i / (c.n * c.n); i/c.n%c.n != i%c.n || (m == first || m == last) && i%c.n == c.n/2 {
				return 0
			}
			return 1
		}, c.count, c.n, c.n)
		for failure, op := range map[string]operation.Operation{solving.failure: Inverse{a}, cholesky.failure: Cholesky{A: a}} {
			out := c.a.View(c.dtype.Type(), a.Shape...)
			err := run(t, new(parallel.Context), op, out)
			if want := fmt.Sprintf("%s: a[%d]", failure, first); !errors.Is(err, array.Singular.Errorf("")) || err.Error() != want {
				c.Fatalf("got %v, want %s", err, want)
			}
			for i, x := range split(out, c.n, c.n) {
				isNumber := func(z complex128) bool { return !cmplx.IsNaN(z) }
				if failed := i == first || i == last; failed && slices.ContainsFunc(x.values, isNumber) || !failed && x.distance(identity(c.n)) != 0 {
					c.Fatalf("%s: matrix %d of %d is %v", err, i, c.count, x)
				}
			}
		}
	})
}

func TestOutMayBeTheInputUnlessThereAreTwoResults(t *testing.T) {
	data := []float64{0, 2, 4, 0, 1, 1, 1, 1}
	a, first := array.Of(data, 2, 2, 2), array.Of(data[:4], 2, 2)
	if err := run(t, new(parallel.Context), Inverse{&a}, &a); err == nil || data[1] != 2 {
		t.Errorf("a singular matrix gave %v, and left %v", err, data)
	}
	testkit.Must(t, run(t, new(parallel.Context), Inverse{&first}, &first))
	if !slices.Equal(data[:4], []float64{0, 0.25, 0.5, 0}) {
		t.Errorf("the inverse is %v", data[:4])
	}
	values := array.Of(make([]float64, 2), 2)
	if _, err := (Eigen{A: &first}).Prepare(nil, operation.Results{&values, &first}); !errors.Is(err, array.BadValue.Errorf("")) {
		t.Errorf("eigenvectors over a gave %v", err)
	}
}

// dominant returns count diagonally dominant matrices.
func dominant[T float32 | float64](count, n int) *array.View {
	data := make([]T, count*n*n)
	for i := range data {
		if data[i] = T(math.Sin(float64(i) * float64(i))); i/n%n == i%n {
			data[i] += T(n + 1)
		}
	}
	v := array.Of(data, count, n, n)
	return &v
}

func TestOneHugeMatrixStopsWhenAskedAndStaysOffTheHeap(t *testing.T) {
	const n = 2000
	a, out, values := dominant[float64](1, n), array.Of(make([]float64, n*n), 1, n, n), array.Of(make([]float64, n), 1, n)
	for op, out := range map[operation.Operation]*array.View{Inverse{a}: &out, Cholesky{A: a}: &out, Eigenvalues{A: a}: &values} {
		var err error
		allocations := testing.AllocsPerRun(1, func() { err = run(t, &parallel.Context{Poll: func() bool { return true }}, op, out) })
		if !errors.Is(err, array.Interrupted.Errorf("")) || allocations > 50 {
			t.Errorf("%T gave %v after %v allocations", op, err, allocations)
		}
	}
}

func TestAMatrixBeyondTheScratchMemoryUsesTheWorkspace(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for an emulator")
	}
	const n = 1030
	a, b := dominant[float64](1, n), array.Of(slices.Repeat([]float64{1}, n), n)
	x, m := split(testkit.NewArena(t).Run(Solve{a, &b}), n, 1)[0], split(a, n, n)[0]
	if residual := m.times(x).distance(split(&b, n, 1)[0]); !(residual < 1e-12) {
		t.Errorf("the residual is %v", residual)
	}
}

// BenchmarkTiles is for choosing maxEliminated, maxJacobi and the constants of call.go.
func BenchmarkTiles(b *testing.B) {
	for _, n := range []int{2, 3, 4, 6, 8, 12, 16, 24, 32, 48} {
		for _, count := range []int{1, 1000} {
			a, out := dominant[float64](count, n), dominant[float64](count, n)
			values, many := array.Of(make([]float64, count*n), count, n), array.Of(make([]float64, count*n*100), count, n, 100)
			solved := array.Of(make([]float64, many.Len()), many.Shape...)
			time := func(name string, op operation.Operation, out ...*array.View) {
				b.Run(fmt.Sprintf("%s/%dx%d", name, count, n), func(b *testing.B) {
					for b.Loop() {
						testkit.Must(b, run(b, &parallel.Context{MaxThreads: 1}, op, out...))
					}
				})
			}
			time("inverse", Inverse{a}, out)
			time("solve100", Solve{a, &many}, &solved)
			time("cholesky", Cholesky{A: a}, out)
			time("eigen", Eigen{A: a}, &values, out)
		}
	}
}
