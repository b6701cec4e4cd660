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

	// launchCost is a plan's cost. It is above what a caller should spend with a
	// lock held, since a full queue or a first call makes a launch wait.
	launchCost = 20_000
)

// A Context is what one call may use.
type Context struct {
	Device         int
	Stream         uintptr // a CUstream; 0 is the legacy default stream
	Workspace      uintptr // device memory, aligned to 8 bytes
	WorkspaceBytes int

	// Scanned is the count that Scan reported, if the caller has it. It saves a
	// selection of exact size from waiting for the stream again.
	Scanned *int

	recorder driver // takes the device's place in the tests of plans
}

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
	*Context
	device driver
	err    error
}

// run checks the workspace, and has work fill a queue.
func (c *Context) run(workspace int, work func(q *queue)) error {
	if err := array.CheckWorkspace(c.Workspace, c.WorkspaceBytes, workspace); err != nil {
		return err
	}
	q := queue{Context: c, device: c.recorder}
	if q.device == nil {
		q.device, q.err = open(c.Device)
	}
	if q.err == nil {
		work(&q)
	}
	return q.err
}

func (q *queue) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

// launch queues a kernel, unless it has no blocks. Args must be laid out as its C++ twin.
func launch[Args any](q *queue, kernel string, blocks int, args *Args) {
	if q.err == nil && blocks > 0 {
		q.err = q.device.launch(q.Stream, kernel, min(blocks, maxBlocks), unsafe.Pointer(args), unsafe.Sizeof(*args))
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

func address(v *array.View) uintptr { return uintptr(v.Data) }

// checkLayout refuses what a kernel could not read: on a GPU a misaligned access
// would end the context, for the caller's library too. A nil view passes.
func checkLayout(v *array.View, name string) error {
	if v == nil {
		return nil
	}
	size := v.Type.Size
	switch {
	case v.Type.Swapped:
		return array.Unsupported.Errorf("%s is byte-swapped, which has no CUDA kernel", name)
	case size < 1 || size > 16 || size&(size-1) != 0:
		return array.Unsupported.Errorf("%s has items of %d bytes, which have no CUDA kernel", name, size)
	}
	offsets := int(address(v))
	for i, n := range v.Shape {
		if n > 1 {
			offsets |= v.Strides[i]
		}
	}
	if align := min(size, 8); offsets&(align-1) != 0 && v.Len() > 0 {
		return array.Unsupported.Errorf("%s is not aligned to %d bytes, as the CUDA kernels need", name, align)
	}
	return nil
}

// A plan is the CPU's, with the device's workspace.
type plan struct {
	array.Plan
	detour int // the offset of a temporary result, or -1
}

// A buffer is a part of the workspace.
type buffer int

// buffer reserves n items of size bytes.
func (p *plan) buffer(n, size int) buffer {
	offset := p.Reserve(alignment, 1)
	p.Reserve(n, size)
	return buffer(offset)
}

func (q *queue) at(b buffer) uintptr {
	return (q.Workspace + uintptr(b) + alignment - 1) &^ (alignment - 1)
}

// dense returns a C-order view of the device's memory.
func dense(at uintptr, t array.Type, shape []int) *array.View {
	v := array.Contiguous(*(*unsafe.Pointer)(unsafe.Pointer(&at)), t, shape)
	return &v
}

// An input is a named argument, which may be nil.
type input struct {
	*array.View
	name string
}

// adopt starts a plan from the CPU's. If out overlaps an input, the result will
// take a detour through the workspace, after its first `reserved` bytes.
func adopt(cpu array.Plan, reserved int, out *array.View, inputs ...input) (plan, error) {
	p := plan{cpu, -1}
	p.Workspace, p.Cost = reserved, launchCost
	for _, in := range inputs {
		if err := checkLayout(in.View, in.name); err != nil {
			return p, err
		}
		if out != nil && in.View != nil && p.detour < 0 && out.Overlaps(in.View) {
			p.detour = p.Reserve(out.Len(), out.Type.Size)
		}
	}
	return p, checkLayout(out, "out")
}

// deliver has compute write the result, and sees that it ends up in out. If
// partial, compute leaves some elements as they were.
func (q *queue) deliver(p plan, out *array.View, partial bool, compute func(out *array.View)) {
	switch {
	case out.Len() == 0:
	case p.detour < 0:
		compute(out)
	default:
		temp := dense(q.Workspace+uintptr(p.detour), out.Type, out.Shape)
		if partial {
			q.copy(temp, out)
		}
		compute(temp)
		q.copy(out, temp)
	}
}
