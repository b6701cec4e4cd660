//go:build cgo

package cuda

import (
	"math"

	"gokern/pkg/array"
)

const (
	// cuBLAS gets scratch from the caller's workspace, so that one handle can serve
	// every stream, and allocates nothing during a capture. This much is what it wants on Hopper.
	blasWorkspace = 32 << 20

	// maxBLASCalls bounds the calls for a batch that one stride does not describe.
	maxBLASCalls = 64
)

// The values of cublasComputeType_t. Only the pedantic ones hold whatever the environment says:
// under NVIDIA_TF32_OVERRIDE=1 the plain one may round float32 to 11 bits, which no error bound
// allows for. The 16-bit floats have no more bits than that, and keep their tensor cores.
const (
	compute32  = 68
	pedantic32 = 69
	pedantic64 = 71
)

// blasTypes holds each dtype's cudaDataType, and the type in which it is multiplied.
var blasTypes = map[array.DType]struct{ data, compute int }{
	array.Float16: {2, compute32}, array.BFloat16: {14, compute32},
	array.Float32: {0, pedantic32}, array.Complex64: {4, pedantic32},
	array.Float64: {1, pedantic64}, array.Complex128: {5, pedantic64},
}

// A blasProduct is a strided batch of products c = a b, as cuBLAS takes it.
type blasProduct struct {
	a, b, c        columns
	m, n, k, batch int
	dtype          array.DType
	workspace      uintptr
	accumulate     bool // c is added to
}

// A columns is a column-major matrix, or the transpose of one. Its strides are in elements.
type columns struct {
	data            uintptr
	leading, stride int
	transposed      bool
}

// asColumns describes a matrix whose successors are step bytes apart, if cuBLAS can read it.
func asColumns(m matrix, rows, cols, step int) (columns, bool) {
	size := array.DType(m.dtype).Size()
	for _, transposed := range [...]bool{false, true} {
		if cols == 1 { // the stride of an axis of length 1 means nothing, but cuBLAS checks it
			m.col = rows * size
		}
		if leading := m.col / size; (m.row == size || rows == 1) && rows <= leading && leading <= math.MaxInt32 {
			aligned := (int(m.data)|m.col|step)%size == 0
			return columns{m.data, leading, step / size, transposed}, aligned && step >= 0
		}
		m, rows, cols = m.transposed(), cols, rows
	}
	return columns{}, false
}

// asGemm describes the products along one loop, if cuBLAS can take them.
func (p *pairing) asGemm(at array.Offsets, l array.Loop) (blasProduct, bool) {
	x, y, out, m, n := p.x, p.y, p.out, p.m, p.n
	x.data, y.data, out.data = x.data+uintptr(at.A), y.data+uintptr(at.B), out.data+uintptr(at.Out)
	c, ok := asColumns(out, m, n, l.Out)
	if ok && c.transposed { // a row-major result is the transposed product's column-major one
		x, y, m, n, l.A, l.B, c.transposed = y, x, n, m, l.B, l.A, false
	}
	a, okA := asColumns(x, m, p.d, l.A)
	b, okB := asColumns(y.transposed(), p.d, n, l.B)
	apart := l.N == 1 || c.stride >= (n-1)*c.leading+m
	return blasProduct{a: a, b: b, c: c, m: m, n: n, k: p.d, batch: l.N, dtype: array.DType(p.via)},
		ok && okA && okB && apart && max(m, n, p.d, l.N) <= math.MaxInt32
}

// startBLAS reports whether there is a cuBLAS to call.
func (q *queue) startBLAS() (ok bool) {
	if q.err == nil {
		ok, q.err = q.device.startBLAS(q.stream)
	}
	return ok
}

// gemm reports whether cuBLAS has taken a product.
func (q *queue) gemm(g *blasProduct, scratch buffer) (ok bool) {
	if q.err == nil {
		g.workspace = q.at(scratch)
		ok, q.err = q.device.gemm(q.stream, g)
	}
	return ok
}

// multiplyWithBLAS reports whether cuBLAS has taken the whole product. If accumulate, it
// is added to the result, and no other kernel can take over once a part has been.
func (q *queue) multiplyWithBLAS(p *pairing, batch array.Nest, scratch buffer, accumulate bool) bool {
	outer, inner := batch.Pop()
	if outer.Len() > maxBLASCalls || !q.startBLAS() {
		return false
	}
	for i := range outer.Len() {
		g, ok := p.asGemm(outer.At(i), inner)
		g.accumulate = accumulate
		if ok && q.gemm(&g, scratch) {
			continue
		}
		if accumulate && i > 0 {
			q.fail(array.Unsupported.Errorf("cuBLAS took only a part of a batch of equal products"))
		}
		return false
	}
	return true
}
