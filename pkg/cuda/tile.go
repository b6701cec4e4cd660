//go:build cgo

package cuda

import (
	"slices"

	"gokern/internal/gemm"
	"gokern/pkg/array"
)

// A shape is what a block computes at a time, as in tile.cuh.
type shape struct {
	name          string
	height, width int
}

var (
	wide    = shape{"wide", 64, 128}
	thin    = shape{"thin", 4, 256}
	element = shape{height: 1, width: 1} // for the kernels that have no tiles
)

// A matrix is the last two axes of an array, with its strides in bytes.
type matrix struct {
	data            uintptr
	dtype, row, col int
}

func matrixOf(v *array.View) matrix {
	m := gemm.Of(v)
	return matrix{address(v), int(v.Type.DType), m.Row, m.Col}
}

func (m matrix) transposed() matrix { return matrix{m.data, m.dtype, m.col, m.row} }

// from returns the part of m that starts at row i and column j.
func (m matrix) from(i, j int) matrix { return m.moved(i*m.row + j*m.col) }

func (m matrix) moved(bytes int) matrix {
	m.data += uintptr(bytes)
	return m
}

// denseMatrix returns a matrix whose rows are pitch elements apart.
func denseMatrix(data uintptr, dtype array.DType, pitch int) matrix {
	return matrix{data, int(dtype), pitch * dtype.Size(), dtype.Size()}
}

// A pairing is the m rows of x against the n rows of y, each of d coordinates, for
// batch.length matrices of the batch from matrix first on.
type pairing struct {
	x, y, out    matrix
	m, n, d      int
	via          int // the dtype that the operands are rounded to
	first        int
	down, across divisor // the tiles of one matrix
	batch        nest
}

// rows returns the length of the last axis but one, and cols that of the last.
func rows(v *array.View) int { return v.Shape[len(v.Shape)-2] }
func cols(v *array.View) int { return v.Shape[len(v.Shape)-1] }

// pair returns the pairing of the rows of x and y, over the batch of out.
func (q *queue) pair(x, y, out *array.View) pairing {
	return pairing{x: matrixOf(x), y: matrixOf(y), out: matrixOf(out), m: rows(x), n: rows(y), d: cols(x),
		via: int(out.Type.DType), batch: q.nest(batchOf(out, x, y))}
}

// cover divides the result into tiles, and returns their number.
func (p *pairing) cover(s shape) int {
	p.down, p.across = by(array.Ceil(p.m, s.height)), by(array.Ceil(p.n, s.width))
	return p.batch.length * p.down.n * p.across.n
}

// single returns the pairing of the one matrix at those offsets.
func (p pairing) single(at array.Offsets) pairing {
	p.x, p.y, p.out = p.x.moved(at.A), p.y.moved(at.B), p.out.moved(at.Out)
	p.batch = nest{length: 1}
	return p
}

// window returns the pairing of at most m rows of x from row i on, and n of y from j on.
func (p pairing) window(i, j, m, n int) pairing {
	p.x, p.y, p.out = p.x.from(i, 0), p.y.from(j, 0), p.out.from(i, j)
	p.m, p.n = min(m, p.m-i), min(n, p.n-j)
	return p
}

// divide cuts n steps into parts of one span, so that the tasks become about as many as
// wanted. A span is a multiple of least, and at most about most.
func divide(n, tasks, wanted, least, most int) (span, parts int) {
	even := array.Ceil(n, array.Ceil(wanted, max(tasks, 1)))
	span = array.RoundUp(max(min(even, most), 1), least)
	return span, max(array.Ceil(n, span), 1)
}

// transposed returns v with its last two axes exchanged.
func transposed(v *array.View) *array.View {
	t := array.View{Data: v.Data, Type: v.Type, Shape: slices.Clone(v.Shape), Strides: slices.Clone(v.Strides)}
	slices.Reverse(t.Shape[len(t.Shape)-2:])
	slices.Reverse(t.Strides[len(t.Strides)-2:])
	return &t
}
