//go:build cgo

package cuda

import (
	"gokern/pkg/array"
	"gokern/pkg/internal/tiled"
)

// tile is the height and the width of what a block computes.
const tile = 64

// A matrix is the last two axes of an array, with its strides in bytes.
type matrix struct {
	data            uintptr
	dtype, row, col int
}

func matrixOf(v *array.View) matrix {
	m := tiled.Of(v)
	return matrix{address(v), int(v.Type.DType), m.Row, m.Col}
}

func (m matrix) transposed() matrix { return matrix{m.data, m.dtype, m.col, m.row} }

// A pairing is the m rows of x against the n rows of y, each of d coordinates.
type pairing struct {
	x, y, out matrix
	m, n, d   int
	via       int // the dtype that the operands are rounded to
	batch     nest
}

// rows returns the length of the last axis but one, and cols that of the last.
func rows(v *array.View) int { return v.Shape[len(v.Shape)-2] }
func cols(v *array.View) int { return v.Shape[len(v.Shape)-1] }

// pair returns the pairing of the rows of x and y, over the batch of out.
func (q *queue) pair(x, y, out *array.View) pairing {
	return pairing{matrixOf(x), matrixOf(y), matrixOf(out), rows(x), rows(y), cols(x),
		int(out.Type.DType), q.nest(tiled.Batch(out, x, y))}
}

func (p *pairing) tiles() int { return p.batch.length * array.Ceil(p.m, tile) * array.Ceil(p.n, tile) }
