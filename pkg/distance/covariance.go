package distance

import (
	"math"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/internal/tiled"
	"gokern/pkg/parallel"
)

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
	return ctx.Run(array.Ceil(p.d, width), ctx.Threads(array.Product(p.m+p.n, p.d)/4), func(w *parallel.Worker, task int) {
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
	s, cost := square{matrix, p.d}, tiled.Cost(1, p.d, p.d, p.m+p.n, array.Float64)
	return ctx.Run(array.Ceil(p.d, band), ctx.Threads(cost), func(w *parallel.Worker, task int) {
		k := task * band
		height := min(band, p.d-k)
		for i := k; i < k+height; i++ {
			clear(s.row(w, i))
		}
		p.blocks(w, k, p.d-k, mean, func(rows tiled.Matrix, n int) {
			tiled.Serial(w, tiled.Product{A: rows.T(), B: rows, C: s.from(k, k), M: height, N: p.d - k, K: n,
				Work: array.Float64, Flags: simd.Accumulate}, array.Offsets{}, array.Loop{N: 1})
		})
		for i := k; i < k+height; i++ {
			for j, sum := range s.row(w, i)[k:] {
				matrix[i*p.d+k+j] = sum / float64(p.m+p.n-1)
			}
		}
	})
}

// factorCovariance inverts the Cholesky factor: if the covariance is UᵀU, then U⁻¹
// is a factor of VI. One that is not finite spoils every distance, as in SciPy.
// It panics with an error if the covariance is singular.
func (p *problem) factorCovariance(w *parallel.Worker, matrix, variances []float64) {
	s := square{matrix, p.d}
	if p.mixing, p.factored = matrix, allFinite(w, matrix); !p.factored {
		matrix[0] = math.NaN()
		return
	}
	ok := s.factor(w)
	for k := 0; k < p.d && ok; k++ {
		// What is left of a variance, once the earlier coordinates have explained
		// what they can, must be more than rounding error.
		row := s.row(w, k)
		ok = row[k]*row[k] > variances[k]*float64(p.d+32)*0x1p-52
		clear(row[:k])
	}
	if !ok {
		panic(array.Singular.Errorf("the covariance of the rows is singular, so mahalanobis needs VI"))
	}
	s.invert(w)
}

func allFinite(w *parallel.Worker, values []float64) bool {
	for _, x := range parallel.Paced(w, values) {
		if !finite(x) {
			return false
		}
	}
	return true
}

// factorInverse puts VI in matrix, and factorises it if that can be done and pays,
// which is from about 8d pairs.
func (p *problem) factorInverse(w *parallel.Worker, matrix []float64, vi tiled.Matrix) {
	d, s := p.d, square{matrix, p.d}
	read := func() {
		for i := range d {
			readRow(w, s.row(w, i), vi.From(i, 0))
		}
	}
	p.mixing = matrix
	if read(); array.Product(p.count, p.m, p.n) < 8*d || !allFinite(w, matrix) {
		return
	}
	for i := range d { // only the symmetric part counts in a quadratic form
		for j, lower := range s.row(w, i)[:i] {
			matrix[j*d+i] = lower/2 + matrix[j*d+i]/2
		}
	}
	if p.factored = s.factor(w); !p.factored {
		read()
		return
	}
	for i := range d { // rows are multiplied by Uᵀ
		for j := range s.row(w, i)[:i] {
			matrix[i*d+j], matrix[j*d+i] = matrix[j*d+i], 0
		}
	}
}
