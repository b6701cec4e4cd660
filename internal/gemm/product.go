// Package gemm is the loop nest around the block kernels. It computes batches
// of generalised matrix products of any size, layout and dtype: plain products,
// and the distances that are one step per coordinate.
//
// The order of every sum follows from the problem and the CPU. How the work is
// shared among threads never changes a bit of the result.
package gemm

import (
	"slices"
	"unsafe"

	"gokern/internal/simd"
	"gokern/internal/strided"
	"gokern/pkg/array"
)

// A Matrix is an operand, with its strides in bytes.
type Matrix struct {
	Data     unsafe.Pointer
	Type     array.Type
	Row, Col int
	Batch    int // to the next matrix of a group
}

// Of returns the matrix in the last two axes of v.
func Of(v *array.View) Matrix {
	n := len(v.Strides)
	if v.Shape[n-2] == 0 || v.Shape[n-1] == 0 { // a step would lead out of its memory
		return Matrix{Data: v.Data, Type: v.Type}
	}
	return Matrix{Data: v.Data, Type: v.Type, Row: v.Strides[n-2], Col: v.Strides[n-1]}
}

// T returns the transpose of m.
func (m Matrix) T() Matrix {
	m.Row, m.Col = m.Col, m.Row
	return m
}

// At returns the address of an element.
func (m *Matrix) At(i, j int) unsafe.Pointer { return unsafe.Add(m.Data, i*m.Row+j*m.Col) }

// From returns the part of m from row i and column j on.
func (m Matrix) From(i, j int) Matrix {
	m.Data = m.At(i, j)
	return m
}

// Moved returns the matrix that lies offset bytes from m.
func (m Matrix) Moved(offset int) Matrix {
	m.Data = unsafe.Add(m.Data, offset)
	return m
}

// A Product sets C[i, j] to the fold of Step over A[i, k] and B[k, j].
type Product struct {
	A, B, C Matrix
	M, N, K int
	Step    simd.Step

	// The operands are rounded to Via, and then converted to Work: a float, int32,
	// int64 or, for simd.Product, a complex dtype.
	Via, Work array.DType

	Depth int // the most terms that one running sum may take, or 0
	Flags int // as in simd.Block; Accumulate needs C in Work, with contiguous rows

	// Add, unless its Data is nil, is converted like an operand and added to a simd.Product.
	// It is C itself, or apart from it. AddBatch is its input A in each loop of the batch.
	Add      Matrix
	AddBatch array.Nest
}

// BatchWith is Arena.Batch for a product with an addend, and returns its AddBatch too.
func BatchWith(arena *array.Arena, out, a, b, add *array.View) (batch, adds array.Nest) {
	ndim := len(out.Shape) - 2
	batch, adds = arena.Nest(ndim), arena.Nest(ndim)
	for i, n := range out.Shape[:ndim] {
		step := array.Offsets{Out: out.Strides[i], A: a.BatchStride(i, ndim), B: b.BatchStride(i, ndim)}
		addStep, last := add.BatchStride(i, ndim), len(batch)-1
		switch {
		case n == 1:
		case last >= 0 && batch[last].Offsets == (array.Offsets{}).Plus(n, step) && adds[last].A == n*addStep:
			n *= batch[last].N
			batch[last], adds[last] = array.Loop{N: n, Offsets: step}, array.Over(n, 0, addStep)
		default:
			batch, adds = append(batch, array.Loop{N: n, Offsets: step}), append(adds, array.Over(n, 0, addStep))
		}
	}
	return batch, adds
}

// transpose turns p into the same product with the roles of A and B exchanged.
// Every step is symmetric.
func (p *Product) transpose(batch array.Nest) {
	p.A, p.B, p.C, p.M, p.N = p.B.T(), p.A.T(), p.C.T(), p.N, p.M
	p.Add = p.Add.T()
	for i := range batch {
		batch[i].A, batch[i].B = batch[i].B, batch[i].A
	}
}

// Fold turns the loops of batch over which B stays the same into more rows, where
// the strides allow, and those over which A does into more columns. It returns the rest.
func (p *Product) Fold(batch array.Nest) array.Nest {
	if len(batch) == 0 {
		return batch
	}
	for range 2 {
		batch = p.foldRows(batch)
		p.transpose(batch)
	}
	return batch
}

func (p *Product) foldRows(batch array.Nest) array.Nest {
	for i := len(batch) - 1; i >= 0; i-- {
		l, addStep := batch[i], 0
		if p.Add.Data != nil {
			addStep = p.AddBatch[i].A
		}
		if l.B == 0 && p.M == 1 {
			p.A.Row, p.C.Row, p.Add.Row = l.A, l.Out, addStep
		}
		if l.Offsets == (array.Offsets{Out: p.M * p.C.Row, A: p.M * p.A.Row}) && addStep == p.M*p.Add.Row {
			p.M *= l.N
			batch = slices.Delete(batch, i, i+1)
			if p.Add.Data != nil {
				p.AddBatch = slices.Delete(p.AddBatch, i, i+1)
			}
		}
	}
	return batch
}

// normalise makes the axes of length 1 count as contiguous.
func (m *Matrix) normalise(rows, cols int) {
	if rows == 1 {
		m.Row = m.Type.Size
	}
	if cols == 1 {
		m.Col = m.Type.Size
	}
}

// plain reports whether the product is real, has no flags, and finds every operand in Work.
func (p *Product) plain() bool {
	work := p.Work.Type()
	return p.A.Type == work && p.B.Type == work && p.C.Type == work && (p.Add.Data == nil || p.Add.Type == work) &&
		p.Via == p.Work && p.Work.Kind() != array.Complex && p.Flags == 0 && p.Depth == 0
}

// reading returns the conversion that an operand needs.
func (p *Product) reading(m *Matrix) strided.Conversion {
	return strided.Conversion{From: m.Type, Via: p.Via, To: p.Work}
}

func (p *Product) writing() strided.Conversion {
	return strided.Conversion{From: p.Work.Type(), To: p.C.Type.DType}
}
