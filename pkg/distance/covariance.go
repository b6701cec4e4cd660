package distance

import (
	"math"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack/gonum"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

var solver gonum.Implementation

// blockBytes of rows are converted at a time for their statistics.
const blockBytes = 256 << 10

// blocks calls f on the rows of x and of y, a block at a time, with cols
// coordinates from k on, in float64 and less mean.
func (p *problem) blocks(w *parallel.Worker, k, cols int, mean []float64, f func(rows tiled.Matrix, n int)) {
	defer w.Release(w.Mark())
	height := min(max(blockBytes/(8*cols), 4), 1024)
	buf := contiguous(w.Alloc(8*height*cols), array.Float64, cols)
	for i, src := range [...]tiled.Matrix{p.x, p.y} {
		for lo, end := 0, [...]int{p.m, p.n}[i]; lo < end && !w.Stopped(); lo += height {
			n := min(height, end-lo)
			tiled.Convert(w, buf, src.From(lo, k), n, cols, p.result)
			simd.Active().F64.Maps[simd.Subtract](simd.Sheet{A: buf.Data, B: unsafe.Pointer(&mean[k]), C: buf.Data,
				M: n, N: cols, ARow: buf.Row, CRow: buf.Row})
			f(buf, n)
		}
	}
}

// moments finds each coordinate's mean, and then its variance about that.
func (p *problem) moments(ctx *parallel.Context, mean, variances []float64) error {
	const width = 64
	f64, count := &simd.Active().F64, float64(p.m+p.n)
	return ctx.Run(array.Ceil(p.d, width), ctx.Threads((p.m+p.n)*p.d/4), func(w *parallel.Worker, task int) {
		k := task * width
		cols := min(width, p.d-k)
		// Against a column of zeros, the sum of squared differences is that of squares.
		columnSums := func(sums []float64, step simd.Step, against *float64, divisor float64) {
			clear(sums)
			p.blocks(w, k, cols, mean, func(rows tiled.Matrix, n int) {
				f64.Steps[step].Tile(simd.Block{A: unsafe.Pointer(against), B: rows.Data, C: unsafe.Pointer(&sums[0]),
					Batch: 1, M: 1, N: cols, K: n, BStep: rows.Row, BPanel: 8 * f64.Panel, Flags: simd.Accumulate})
			})
			for j := range sums {
				sums[j] /= divisor
			}
		}
		// Measuring from the first row leaves a constant coordinate no variance at all.
		tiled.Convert(w, contiguous(unsafe.Pointer(&mean[k]), array.Float64, cols), p.x.From(0, k), 1, cols, p.result)
		columnSums(variances[k:k+cols], simd.Product, &unit[0], count)
		for j := k; j < k+cols; j++ {
			mean[j] += variances[j]
		}
		columnSums(variances[k:k+cols], simd.SqDiff, new(float64), count-1)
	})
}

// covariance fills the upper triangle of the covariance matrix, band by band.
func (p *problem) covariance(ctx *parallel.Context, matrix, mean []float64) error {
	const band = 4 * stripRows
	clear(matrix)
	cost := tiled.Cost(1, p.d, p.d, p.m+p.n, array.Float64)
	err := ctx.Run(array.Ceil(p.d, band), ctx.Threads(cost), func(w *parallel.Worker, task int) {
		k := task * band
		c := contiguous(unsafe.Pointer(&matrix[0]), array.Float64, p.d).From(k, k)
		p.blocks(w, k, p.d-k, mean, func(rows tiled.Matrix, n int) {
			tiled.Serial(w, tiled.Product{A: rows.T(), B: rows, C: c, M: min(band, p.d-k), N: p.d - k, K: n,
				Work: array.Float64, Flags: simd.Accumulate}, array.Offsets{}, array.Loop{N: 1})
		})
	})
	for i := range matrix {
		matrix[i] /= float64(p.m + p.n - 1)
	}
	return err
}

// factorCovariance inverts the Cholesky factor: if the covariance is UᵀU, then U⁻¹
// is a factor of VI. One that is not finite spoils every distance, as in SciPy.
func (p *problem) factorCovariance(matrix, variances []float64) error {
	d := p.d
	if p.mixing, p.factored = matrix, allFinite(matrix); !p.factored {
		matrix[0] = math.NaN()
		return nil
	}
	ok := solver.Dpotrf(blas.Upper, d, matrix, d)
	for k := 0; k < d && ok; k++ {
		// What is left of a variance, once the earlier coordinates have explained
		// what they can, must be more than rounding error.
		pivot := matrix[k*d+k]
		ok = pivot*pivot > variances[k]*float64(d+32)*0x1p-52
		clear(matrix[k*d : k*d+k])
	}
	if !ok {
		return array.Singular.Errorf("the covariance of the rows is singular, so mahalanobis needs VI")
	}
	solver.Dtrtri(blas.Upper, blas.NonUnit, d, matrix, d)
	return nil
}

func allFinite(values []float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return !finite(x) })
}

// factorInverse has read put VI in matrix, and factorises it if that can be done
// and pays. gonum takes about as long over it as 8d pairs do.
func (p *problem) factorInverse(matrix []float64, read func() error) error {
	d := p.d
	p.mixing = matrix
	if err := read(); err != nil || array.Product(p.count, p.m, p.n) < 8*d || !allFinite(matrix) {
		return err
	}
	for i := range d { // only the symmetric part counts in a quadratic form
		for j := range i {
			matrix[i*d+j], matrix[j*d+i] = matrix[i*d+j]/2+matrix[j*d+i]/2, 0
		}
	}
	if p.factored = solver.Dpotrf(blas.Lower, d, matrix, d); p.factored {
		return nil
	}
	return read()
}
