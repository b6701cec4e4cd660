package gemm

import (
	"bytes"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// Rows is the rows of a matrix that Chosen lists, or all of them if that is nil.
type Rows struct {
	Matrix
	Chosen []int
}

// Read is Convert from n of the rows, from first on.
func (r *Rows) Read(w *parallel.Worker, dst Matrix, first, n, cols int, via array.DType) {
	if r.Chosen == nil {
		Convert(w, dst, r.From(first, 0), n, cols, via)
	} else {
		Gather(w, dst, r.Matrix, r.Chosen[first:][:n], cols, via)
	}
}

// Gather is Convert from the listed rows of src.
func Gather(w *parallel.Worker, dst, src Matrix, rows []int, cols int, via array.DType) {
	const longRow, stagedRows = 64, 64 // a long row is worth a conversion of its own
	size := src.Type.Size
	switch {
	case cols == 0 || len(rows) == 0:
	case src.Type == dst.Type && (src.Type.Swapped || strided.Conversion{From: src.Type, Via: via, To: dst.Type.DType}.Trivial()):
		take(dst, src, rows, cols)
	case cols >= longRow:
		for i, row := range rows {
			Convert(w, dst.From(i, 0), src.From(row, 0), 1, cols, via)
		}
	default:
		defer w.Release(w.Mark())
		staged := Matrix{Data: w.Alloc(stagedRows * cols * size), Type: src.Type, Row: cols * size, Col: size}
		for i := 0; i < len(rows); i += stagedRows {
			group := rows[i:min(i+stagedRows, len(rows))]
			take(staged, src, group, cols)
			Convert(w, dst.From(i, 0), staged, len(group), cols, via)
		}
	}
}

// take is Gather without a conversion.
func take(dst, src Matrix, rows []int, cols int) {
	x := simd.Indexed{Packed: dst.Data, Full: src.Data, Index: &rows[0], N: len(rows), Size: src.Type.Size, Rows: cols,
		PackedStep: dst.Row, PackedRow: dst.Col, FullStep: src.Row, FullRow: src.Col}
	if src.Col == x.Size && dst.Col == x.Size {
		x.Size, x.Rows = cols*x.Size, 1
	}
	simd.Active().Take(x)
}

// SameRows reports whether the first rows of two matrices have one type, and the same bytes.
func SameRows(x, y Matrix, cols int) bool {
	size := x.Type.Size
	switch {
	case x.Type != y.Type:
		return false
	case x.Data == y.Data && x.Col == y.Col:
		return true
	case x.Col == size && y.Col == size:
		size, cols = size*cols, 1
	}
	for k := range cols {
		if !bytes.Equal(unsafe.Slice((*byte)(x.At(0, k)), size), unsafe.Slice((*byte)(y.At(0, k)), size)) {
			return false
		}
	}
	return true
}
