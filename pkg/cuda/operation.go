//go:build cgo

package cuda

import (
	"cmp"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/distance"
	"gokern/pkg/mask"
	"gokern/pkg/matmul"
	"gokern/pkg/nonzero"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// launchCost is a plan's cost. It is above what a caller should spend with a
// lock held, since a full queue or a first call makes a launch wait.
const launchCost = 20_000

// An Operation is one of the CPU's, on arrays that are on a device. Only the Fill of a mask stays
// in host memory. Of a context its call reads just the Workspace, which is on the device too.
//
// Count waits for the stream if a length depends on the elements, or must be checked against
// them, and so fails while a graph is captured. Nothing else waits.
type Operation struct {
	Of     operation.Operation
	Device int
	Stream uintptr // a CUstream; 0 is the legacy default stream

	recorder driver // takes the device's place in the tests of plans
}

// A twin is the device's side of an operation.
type twin interface {
	// plan continues the CPU's plan, and sets c.run and perhaps c.count.
	plan(c *call) error
}

// twinOf lists the operations that have kernels, and refuses the options that have none. It comes
// before the CPU's Prepare, which would read an index.
func twinOf(op operation.Operation) (twin, error) {
	const conditions = "a condition has no CUDA kernel; evaluate it into an array of bools"
	switch op := op.(type) {
	case nonzero.Count:
		return count(op), refuse(op.Condition != nil, conditions)
	case nonzero.Find:
		return find(op), refuse(op.Condition != nil, conditions)
	case mask.Select:
		return selection(op), refuse(op.Condition != nil, conditions)
	case mask.Scatter:
		return scatter(op), refuse(op.Condition != nil, conditions)
	case distance.All:
		return cdist(op), cmp.Or(refuse(op.Packed, packedBits), refuse(op.Box != nil, periodicSpace))
	case distance.Gradient:
		return gradient(op), nil
	case distance.KNearest:
		return nearest(op), nearest(op).refusal()
	case matmul.Product:
		return product(op), nil
	}
	return nil, refuse(true, "there is no CUDA kernel for this operation; move the arrays to the CPU")
}

func refuse(lacking bool, message string) error {
	if !lacking {
		return nil
	}
	return array.Unsupported.Errorf("%s", message)
}

// A call is a prepared Operation.
type call struct {
	Operation
	array.Plan // of the first result: the CPU's, with the device's workspace and cost
	cpu        operation.Call
	out        operation.Results // those that exist already
	staging    int               // the offset of a buffer for the result, or -1

	count func(q *queue) int
	run   func(q *queue, out operation.Results)
}

// Prepare is that of operation.Operation.
func (o Operation) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	twin, err := twinOf(o.Of)
	if err != nil {
		return nil, err
	}
	cpu, err := o.Of.Prepare(arena, out)
	if err != nil {
		return nil, err
	}
	c := &call{Operation: o, Plan: *cpu.Result(0), cpu: cpu, out: out, staging: -1}
	c.Workspace, c.Cost = 0, launchCost
	if err := twin.plan(c); err != nil {
		return nil, err
	}
	return c, c.Finish(nil)
}

func (c *call) Result(i int) *array.Plan {
	if i == 0 {
		return &c.Plan
	}
	return c.cpu.Result(i)
}

func (c *call) Count(ctx *parallel.Context) (n int, err error) {
	if c.count != nil {
		err = c.enqueue(ctx, func(q *queue) { n = c.count(q) })
	}
	return n, err
}

func (c *call) Run(ctx *parallel.Context, out operation.Results) error {
	return c.enqueue(ctx, func(q *queue) {
		if out[0].Len() > 0 {
			c.run(q, out)
		}
	})
}

// enqueue checks the workspace, and has work fill a queue.
func (c *call) enqueue(ctx *parallel.Context, work func(q *queue)) error {
	if err := ctx.Check(c.Workspace); err != nil {
		return err
	}
	q := queue{device: c.recorder, stream: c.Stream, workspace: uintptr(unsafe.Pointer(unsafe.SliceData(ctx.Workspace)))}
	if q.device == nil {
		q.device, q.err = open(c.Device)
	}
	if q.err == nil {
		work(&q)
	}
	return q.err
}

// An input is a named argument, which may be nil.
type input struct {
	*array.View
	name string
}

// accept checks that kernels can read the inputs and write the result. If that overlaps one of
// them, it reserves a staging buffer.
func (c *call) accept(inputs ...input) error {
	out := c.out[0]
	for _, in := range inputs {
		if err := checkLayout(in.View, in.name); err != nil {
			return err
		}
		if out != nil && in.View != nil && c.staging < 0 && out.Overlaps(in.View) {
			c.staging = c.Reserve(out.Len(), out.Type.Size)
		}
	}
	return checkLayout(out, "out")
}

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

// deliver has compute write the one result, through the staging buffer if there is one. If
// partial, compute leaves some elements as they were.
func (c *call) deliver(partial bool, compute func(q *queue, out *array.View)) {
	c.run = func(q *queue, results operation.Results) {
		out := results[0]
		if c.staging < 0 {
			compute(q, out)
			return
		}
		temp := dense(q.workspace+uintptr(c.staging), out.Type, out.Shape)
		if partial {
			q.copy(temp, out)
		}
		compute(q, temp)
		q.copy(out, temp)
	}
}

// A buffer is a part of the workspace.
type buffer int

// buffer reserves n items of size bytes.
func (c *call) buffer(n, size int) buffer {
	offset := c.Reserve(alignment, 1)
	c.Reserve(n, size)
	return buffer(offset)
}
