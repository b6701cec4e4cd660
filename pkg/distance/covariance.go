package distance

import (
	"math"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

// The Mahalanobis distance is the Euclidean one between rows that have been
// multiplied by a whitening matrix, which is a factor of VI.

var solver gonum.Implementation

// blockBytes of rows are converted at a time for their statistics.
const blockBytes = 256 << 10

// blocks calls f on the rows of x and of y, a block at a time, with cols
// coordinates from k on, in float64 and less mean unless that is nil.
func (p *problem) blocks(w *parallel.Worker, k, cols int, mean []float64, f func(rows tiled.Matrix, n int)) {
	defer w.Release(w.Mark())
	height := min(max(blockBytes/(8*cols), 4), 1024)
	buf := contiguous(w.Alloc(8*height*cols), array.Float64, cols)
	for i, src := range [...]tiled.Matrix{p.x, p.y} {
		for lo, end := 0, [...]int{p.m, p.n}[i]; lo < end && !w.Stopped(); lo += height {
			n := min(height, end-lo)
			tiled.Convert(w, buf, src.From(lo, k), n, cols, p.result)
			if mean != nil {
				simd.Active().F64.Maps[simd.Subtract](simd.Sheet{A: buf.Data, B: unsafe.Pointer(&mean[k]), C: buf.Data,
					M: n, N: cols, ARow: buf.Row, CRow: buf.Row})
			}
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
		columnSums := func(sums []float64, step simd.Step, against *float64, mean []float64, divisor float64) {
			clear(sums)
			p.blocks(w, k, cols, mean, func(rows tiled.Matrix, n int) {
				f64.Steps[step].Tile(simd.Block{A: unsafe.Pointer(against), B: rows.Data, C: unsafe.Pointer(&sums[0]),
					Batch: 1, M: 1, N: cols, K: n, BStep: rows.Row, BPanel: 8 * f64.Panel, Flags: simd.Accumulate})
			})
			for j := range sums {
				sums[j] /= divisor
			}
		}
		columnSums(mean[k:k+cols], simd.Product, &unit[0], nil, count)
		columnSums(variances[k:k+cols], simd.SqDiff, new(float64), mean, count-1)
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

// useFinite makes matrix the whitening, and reports whether it can be
// factorised. If not, it spoils every distance, as it does in SciPy.
func (p *problem) useFinite(matrix []float64) bool {
	p.whitening = matrix
	if !slices.ContainsFunc(matrix, func(x float64) bool { return !finite(x) }) {
		return true
	}
	for i := range matrix {
		matrix[i] = math.NaN()
	}
	return false
}

// factorCovariance inverts the Cholesky factor: if the covariance is UᵀU, the whitening is U⁻¹.
func (p *problem) factorCovariance(matrix, variances []float64) error {
	d := p.d
	if !p.useFinite(matrix) {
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

// factorInverse factorises the VI that read puts in matrix. Cholesky's method is
// indifferent to the coordinates' scales, so it goes first. If VI is not positive
// definite, the whitening is its eigenvectors, and the eigenvalues become weights.
func (p *problem) factorInverse(matrix, vectors []float64, read func() error) error {
	d := p.d
	for _, definite := range [...]bool{true, false} {
		if err := read(); err != nil || !p.useFinite(matrix) {
			return err
		}
		for i := range d { // only the symmetric part counts in a quadratic form
			for j := range i {
				matrix[i*d+j], matrix[j*d+i] = matrix[i*d+j]/2+matrix[j*d+i]/2, 0
			}
		}
		if definite && solver.Dpotrf(blas.Lower, d, matrix, d) {
			return nil
		}
	}
	p.weights = vectors[:d]
	if !solver.Dsyev(lapack.EVCompute, blas.Lower, d, matrix, d, p.weights, vectors[d:], len(vectors)-d) {
		return array.Singular.Errorf("the eigenvalues of VI did not converge")
	}
	noise := max(-p.weights[0], p.weights[d-1]) * float64(d) * 0x1p-52
	for k, w := range p.weights {
		if w < 0 && w >= -noise {
			p.weights[k] = 0
		}
	}
	return nil
}
