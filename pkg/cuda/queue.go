//go:build cgo

package cuda

import (
	"math/bits"
	"unsafe"

	"gokern/pkg/array"
)

const (
	threads  = 256 // in a block
	warps    = threads / 32
	maxLoops = 16
	inFlight = 4 // loads, in a thread of a streaming kernel

	// maxBlocks bounds a grid. The kernels loop over whatever lies beyond it.
	maxBlocks = 1 << 20

	// busyBlocks fill the largest GPUs: about 8 blocks on each of 132 multiprocessors.
	// Work is divided until there are that many. It is fixed so that no plan depends on a device.
	busyBlocks = 1024

	// alignment is that of a buffer in the workspace. cuBLAS wants it.
	alignment = 256
)

// A driver is what a queue needs of a device.
type driver interface {
	launch(stream uintptr, kernel string, blocks int, args unsafe.Pointer, size uintptr) error
	capturing(stream uintptr) (bool, error)
	read(stream, address uintptr) (int, error)
	startBLAS(stream uintptr) (bool, error)
	gemm(stream uintptr, g *blasProduct) (bool, error)
}

// A queue takes one call's launches. After an error it ignores the rest.
type queue struct {
	device            driver
	stream, workspace uintptr
	err               error
}

func (q *queue) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

// launch queues a kernel, unless it has no blocks. Args must be laid out as its C++ twin.
func launch[Args any](q *queue, kernel string, blocks int, args *Args) {
	if q.err == nil && blocks > 0 {
		q.err = q.device.launch(q.stream, kernel, min(blocks, maxBlocks), unsafe.Pointer(args), unsafe.Sizeof(*args))
	}
}

// A divisor lets a kernel divide by n with a multiplication, for dividends below 2^63.
type divisor struct {
	n     int
	magic uint64
	shift int
}

func by(n int) divisor {
	if n <= 1 { // nothing is ever divided by 0
		return divisor{n: n}
	}
	shift := bits.Len(uint(n - 1))
	magic, _ := bits.Div64(1<<shift-uint64(n), 0, uint64(n))
	return divisor{n, magic + 1, shift}
}

// A nest is an array.Nest as a kernel takes it.
type nest struct {
	length, depth int
	loops         [maxLoops]struct {
		n    divisor
		step array.Offsets
	}
}

func (q *queue) nest(loops array.Nest) nest {
	n := nest{length: loops.Len(), depth: len(loops)}
	if len(loops) > maxLoops && n.length > 0 {
		q.fail(array.Unsupported.Errorf("the CUDA kernels take at most %d axes that cannot be merged, not %d",
			maxLoops, len(loops)))
	}
	for i, l := range loops[:min(len(loops), maxLoops)] {
		n.loops[i].n, n.loops[i].step = by(l.N), l.Offsets
	}
	return n
}

// along returns the loops over axes lo to hi of a, and over as many of out from axis outLo on.
func along(out *array.View, outLo int, a *array.View, lo, hi int) (loops array.Nest) {
	for i := lo; i < hi; i++ {
		loops = loops.Push(array.Over(a.Shape[i], out.Strides[outLo+i-lo], a.Strides[i]))
	}
	return loops
}

// batchOf returns the loops over the matrices of out, to which those of x and y broadcast.
func batchOf(out, x, y *array.View) array.Nest {
	return (*array.Arena)(nil).Batch(out.Shape[:len(out.Shape)-2], out, x, y)
}

func address(v *array.View) uintptr { return uintptr(v.Data) }

func (q *queue) at(b buffer) uintptr {
	return (q.workspace + uintptr(b) + alignment - 1) &^ (alignment - 1)
}

// dense returns a C-order view of the device's memory.
func dense(at uintptr, t array.Type, shape []int) *array.View {
	v := array.Contiguous(*(*unsafe.Pointer)(unsafe.Pointer(&at)), t, shape)
	return &v
}
