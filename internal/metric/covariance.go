package metric

import (
	"unsafe"

	"gokern/internal/gemm"
	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Sample is the rows from which parameters are estimated: those of up to two matrices.
type Sample struct {
	Matrices [2]gemm.Matrix
	Rows     [2]int
	Via      array.DType // the rows are rounded to this first
}

func (s *Sample) len() int { return s.Rows[0] + s.Rows[1] }

// blockBytes of rows are converted at a time for their statistics.
const blockBytes = 256 << 10

// blocks calls f on the rows, a block at a time, with cols
// coordinates from k on, in float64 and less mean.
func (s *Sample) blocks(w *parallel.Worker, k, cols int, mean []float64, f func(rows gemm.Matrix, n int)) {
	defer w.Release(w.Mark())
	height := min(max(blockBytes/(8*cols), 4), 1024)
	buf := gemm.Contiguous(w.Alloc(8*height*cols), array.Float64, cols)
	for i, src := range s.Matrices {
		for lo, end := 0, s.Rows[i]; lo < end && !w.Stopped(); lo += height {
			n := min(height, end-lo)
			gemm.Convert(w, buf, src.From(lo, k), n, cols, s.Via)
			simd.Active().F64.Maps[simd.Subtract](simd.Elementwise{A: buf.Data, B: unsafe.Pointer(&mean[k]), C: buf.Data,
				M: n, N: cols, ARow: buf.Row, CRow: buf.Row})
			f(buf, n)
		}
	}
}

// moments finds each coordinate's mean, and then its variance about that.
func (s *Sample) moments(ctx *parallel.Context, mean, variances []float64) error {
	const width = 64
	f64, count, d, one := &simd.Active().F64, float64(s.len()), len(mean), 1.0
	return ctx.Run(array.Ceil(d, width), ctx.Threads(array.Product(s.len(), d)/4), func(w *parallel.Worker, task int) {
		k := task * width
		cols := min(width, d-k)
		// Against a column of zeros, the sum of squared differences is that of squares.
		columnSums := func(sums []float64, step simd.Step, against *float64, divisor float64) {
			clear(sums)
			s.blocks(w, k, cols, mean, func(rows gemm.Matrix, n int) {
				f64.Steps[step].Tile(simd.Block{A: unsafe.Pointer(against), B: rows.Data, C: unsafe.Pointer(&sums[0]),
					Batch: 1, M: 1, N: cols, K: n, BStep: rows.Row, BPanel: 8 * f64.Panel, Flags: simd.Accumulate})
			})
			for j := range sums {
				sums[j] /= divisor
			}
		}
		// Measuring from the first row leaves a constant coordinate no variance at all.
		gemm.Convert(w, gemm.Contiguous(unsafe.Pointer(&mean[k]), array.Float64, cols), s.Matrices[0].From(0, k), 1, cols, s.Via)
		columnSums(variances[k:k+cols], simd.Product, &one, count)
		for j := k; j < k+cols; j++ {
			mean[j] += variances[j]
		}
		columnSums(variances[k:k+cols], simd.SqDiff, new(float64), count-1)
	})
}

// covariance fills the upper triangle of the covariance matrix, band by band.
func (s *Sample) covariance(ctx *parallel.Context, matrix square, mean []float64) error {
	const band = 4 * simd.StripRows
	d := matrix.d
	return ctx.Run(array.Ceil(d, band), ctx.Threads(gemm.Cost(1, d, d, s.len(), array.Float64)), func(w *parallel.Worker, task int) {
		k := task * band
		height := min(band, d-k)
		for i := k; i < k+height; i++ {
			clear(matrix.row(w, i))
		}
		s.blocks(w, k, d-k, mean, func(rows gemm.Matrix, n int) {
			gemm.Serial(w, gemm.Product{A: rows.T(), B: rows, C: matrix.from(k, k), M: height, N: d - k, K: n,
				Work: array.Float64, Flags: simd.Accumulate}, array.Offsets{}, array.Loop{N: 1})
		})
		for i := k; i < k+height; i++ {
			for j, sum := range matrix.row(w, i)[k:] {
				matrix.values[i*d+k+j] = sum / float64(s.len()-1)
			}
		}
	})
}
