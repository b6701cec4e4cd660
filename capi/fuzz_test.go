package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/isa"
	"gokern/pkg/parallel"
)

const (
	// A call that needs more than maxBytes is only planned, and one that costs
	// more than maxCost is cancelled as soon as it has started.
	maxBytes = 1 << 20
	maxCost  = 20_000_000

	// smallCost is the cost under which Python makes a call that Ctrl-C cannot stop.
	smallCost = 5000
)

// FuzzCalls sends calls with any shapes, strides, dtypes and options through the library's entry.
func FuzzCalls(f *testing.F) {
	for _, tape := range tapes(64) {
		f.Add(tape)
	}
	f.Fuzz(func(t *testing.T, tape []byte) { try(t, tape) })
}

func TestSeededCalls(t *testing.T) {
	n := 5000
	if testing.Short() {
		n = 1000
	}
	compared := [len(declarations)]int{}
	for _, tape := range tapes(n) {
		if op, done := try(t, tape); done {
			compared[op]++
		}
	}
	for _, op := range []int{opCount, opNonzero, opMask, opScatter, opCdist, opGradient, opNearest, opMatmul, opFarthest} {
		if compared[op] < n/200 {
			t.Errorf("only %d of %d calls compared results of %s", compared[op], n, declarations[op].name)
		}
	}
	if slices.Contains(compared[opSolve:opEigvalsh+1], 0) {
		t.Errorf("from solve to eigvalsh, the calls compared %v results", compared[opSolve:opEigvalsh+1])
	}
}

func tapes(n int) [][]byte {
	random, all := rand.NewChaCha8([32]byte{}), make([][]byte, n)
	for i := range all {
		all[i] = make([]byte, 160)
		random.Read(all[i])
	}
	return all
}

// A trial is one request, and the means to make its outputs.
type trial struct {
	*testing.T
	*drawer
	request
	tape []byte
	todo int32 // added to that of every step
}

// try makes the call that tape describes. It reports whether there were results to compare.
func try(t *testing.T, tape []byte) (op int, compared bool) {
	d := &drawer{testkit.NewArena(t), tape}
	defer d.Free()
	d.Rand = rand.New(rand.NewPCG(uint64(d.below(256)), 0))
	if err := isa.Use(pick(d, isa.Supported()...)); err != nil {
		t.Fatal(err)
	}
	if err := parallel.SetThreads(pick(d, 1, 3)); err != nil {
		t.Fatal(err)
	}
	c := trial{t, d, d.request(), tape, 0}

	got := c.perform(c.inputs, true)
	if got == nil || slices.ContainsFunc(c.inputs, func(v *array.View) bool { return v != nil && v.Len() > maxElements }) {
		return c.op, false
	}
	copies := make([]*array.View, len(c.inputs))
	for i, v := range c.inputs {
		if v != nil {
			copies[i] = contiguous(v)
		}
	}
	want := c.perform(copies, false)
	if want == nil || !c.agree(got, want) {
		c.fail("the result differs from that on contiguous copies")
	}
	return c.op, true
}

func (c trial) fail(format string, args ...any) {
	c.Helper()
	for _, v := range c.inputs {
		c.Logf("input %+v", v)
	}
	c.Fatalf("%s on %s: %s\ntape %x", declarations[c.op].name, isa.Active(), fmt.Sprintf(format, args...), c.tape)
}

// call returns the library's status. It may refuse a call, but for no fault of its own.
func (c trial) call(step *cStep) array.Code {
	c.Helper()
	step.todo |= c.todo
	err := enter(step)
	if err == nil {
		return ok
	}
	if err.Code == array.Internal || err.Code == array.Fault || err.Message == "" {
		c.fail("status %d: %s", err.Code, err.Message)
	}
	return err.Code
}

// perform plans, counts and runs, and returns the results unless a step refused. If
// hostile, out has any layout, and it and the context may be wrong.
func (c trial) perform(inputs []*array.View, hostile bool) []*array.View {
	in := make([]*cArray, len(inputs))
	for i, v := range inputs {
		if v != nil {
			in[i] = describe(v)
		}
	}
	if hostile && c.oneIn(32) {
		c.spoil(in[0])
	}
	args, context := c.args(in), &cContext{size: unsafe.Sizeof(cContext{})}
	plan := &cStep{op: c.op, args: args}
	if c.call(plan) != ok {
		// Each step prepares the call anew, so the run must refuse too.
		out := []*array.View{c.output(array.Float64.Type(), []int{2, 2}), c.output(array.Int64.Type(), []int{2, 2})}
		if c.run(args, context, out[:declarations[c.op].results], false) {
			c.fail("the run accepts what the plan refuses")
		}
		return nil
	}
	first := &plan.outlines[0]
	shape, t := first.shape[:first.ndim], first.dtype.Type()
	if c.op == opMask || c.op == opScatter {
		t = inputs[0].Type
	}
	if plan.cost < 0 || plan.workspaceBytes < 0 || slices.Min(append(shape, 0)) < 0 {
		c.fail("the plan has overflowed: %+v", *plan)
	}
	if plan.cost < smallCost && array.Product(shape...) > 1<<20 && t.Size > 0 {
		c.fail("a result of shape %v is said to cost %d ns", shape, plan.cost)
	}
	if hostile && plan.workspaceBytes > maxBytes {
		return nil
	}

	context.workspaceBytes = plan.workspaceBytes
	if hostile && plan.cost > maxCost {
		c.todo = mayDetach
	} else if hostile && c.oneIn(16) {
		context.workspaceBytes = max(plan.workspaceBytes-pick(c.drawer, 0, 1, 8, maxBytes), 0)
		context.size, context.maxThreads = pick(c.drawer, context.size, 0, 7, 8, 24, 1<<63), c.extreme()
	}
	context.workspace = unsafe.Pointer(unsafe.SliceData(c.Arena.Context(array.Plan{Workspace: context.workspaceBytes}).Workspace))
	if opNonzero <= c.op && c.op <= opScatter {
		scan := &cStep{op: c.op, todo: toCount, context: context, args: args}
		if c.call(scan) != ok {
			return nil
		}
		if first.scanAxis >= 0 {
			shape[first.scanAxis] = scan.count
		}
	}
	if array.Product(array.Product(shape...), max(t.Size, 1)) > maxBytes {
		return nil
	}
	out := []*array.View{c.output(t, shape)}
	if second := &plan.outlines[1]; declarations[c.op].results > 1 {
		if array.Product(second.shape[:second.ndim]...) > maxBytes {
			return nil
		}
		out = append(out, c.output(second.dtype.Type(), second.shape[:second.ndim]))
	}
	if !c.run(args, context, out, hostile && c.oneIn(16)) {
		return nil
	}
	return out
}

// output returns an array for a result.
func (c trial) output(t array.Type, shape []int) *array.View {
	if array.Product(shape...) == 0 {
		return &array.View{Type: t, Shape: shape, Strides: make([]int, len(shape))}
	}
	return c.layOut(t, shape)
}

// run reports whether the library accepts the call, and checks that it writes nothing otherwise.
func (c trial) run(args unsafe.Pointer, context *cContext, out []*array.View, spoilt bool) bool {
	var described [2]cArray
	var before [2][]byte
	for i, v := range out {
		described[i], before[i] = *describe(v), contents(v)
	}
	if spoilt {
		c.spoil(&described[c.below(len(out))])
	}
	switch status := c.call(&cStep{op: c.op, todo: toRun, context: context, args: args, out: &described[0]}); {
	case status == ok && spoilt:
		c.fail("the run accepts the out %+v", described)
	case status == ok || status == array.Interrupted:
		return status == ok
	case status == array.Singular && opSolve <= c.op && c.op <= opEigvalsh: // which still fills out
		return true
	}
	for i, v := range out {
		if !bytes.Equal(contents(v), before[i]) {
			c.fail("a refused call wrote to out")
		}
	}
	return false
}

// spoil makes a into something that describes no array.
func (c trial) spoil(a *cArray) {
	switch c.below(5) {
	case 0:
		a.ndim = pick[int32](c.drawer, -1, array.MaxDims+1, math.MaxInt32, math.MinInt32)
	case 1:
		a.ndim, a.shape = 1, nil
	case 2:
		a.dtype = pick(c.drawer, array.Auto, -1, array.Opaque+1, math.MaxInt32)
	case 3:
		a.flags |= 2 << c.below(63)
	case 4:
		a.device[0] = pick[int32](c.drawer, -1, 1, 3)
	}
}

// contents returns the elements of v in C order.
func contents(v *array.View) (all []byte) {
	testkit.Each(v, func(_ int, p unsafe.Pointer) { all = append(all, unsafe.Slice((*byte)(p), v.Type.Size)...) })
	return all
}

// contiguous returns a copy of v with no strides, which means C order.
func contiguous(v *array.View) *array.View {
	return &array.View{Data: unsafe.Pointer(unsafe.SliceData(append(contents(v), 0))), Type: v.Type, Shape: v.Shape}
}

// agree compares bits. Only distances may differ, by the order of their sums, which follows the
// layout. Neighbours then may too, so the indices are not compared.
func (c trial) agree(got, want []*array.View) bool {
	if !slices.Equal(got[0].Shape, want[0].Shape) {
		return false
	}
	if c.op < opCdist || c.op >= opMatmul {
		return bytes.Equal(contents(got[0]), contents(want[0]))
	}
	return slices.EqualFunc(numbers(got[0]), numbers(want[0]), func(x, y float64) bool {
		return x == y || math.IsNaN(x) && math.IsNaN(y) || math.Abs(x-y) <= 1e-5*max(math.Abs(y), 1)
	})
}

func numbers(v *array.View) (all []float64) {
	testkit.Each(v, func(_ int, p unsafe.Pointer) {
		if v.Type.Size == 4 {
			all = append(all, float64(*(*float32)(p)))
		} else {
			all = append(all, *(*float64)(p))
		}
	})
	return all
}
