package main

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"gokern/internal/testkit"
	"gokern/pkg/array"
	"gokern/pkg/bincount"
)

type bincountArgs struct {
	labels        [bincount.MaxArrays]*cArray
	minlength     [bincount.MaxArrays]int
	weights       *cArray
	axes          *int
	naxes, zeroed int32
	where         *cArray
	condition     unsafe.Pointer
}

// FuzzTables is FuzzCalls for bincount, whose result may have several lengths to count.
func FuzzTables(f *testing.F) {
	for _, tape := range tapes(64) {
		f.Add(tape)
	}
	f.Fuzz(func(t *testing.T, tape []byte) { tryTable(t, tape) })
}

func TestSeededTables(t *testing.T) {
	n, compared := testkit.Trials(2000), 0
	for _, tape := range tapes(n) {
		if tryTable(t, tape) {
			compared++
		}
	}
	if compared < n/50 {
		t.Errorf("only %d of %d calls compared results", compared, n)
	}
}

func (d *drawer) bincount() request {
	shape, inputs := d.shape(3), make([]*array.View, bincount.MaxArrays+2)
	var minlength [bincount.MaxArrays]int
	for i := range pick(d, 1, 1, 2, 4) {
		inputs[i], minlength[i] = d.input(shape...), d.mostly(pick(d, 0, d.length()))
		// Most dtypes that are drawn are floats. Their 1 is a huge label, unless only its low byte is read.
		if t := &inputs[i].Type; t.DType.Numeric() && t.DType.Kind() >= array.Float && !d.oneIn(8) {
			*t = array.Type{DType: pick(d, array.Uint8, array.Int8, array.Bool), Size: 1}
		}
	}
	if d.oneIn(2) {
		inputs[bincount.MaxArrays] = d.input(slices.Concat(shape, d.shape(2))...)
	}
	if d.oneIn(2) {
		inputs[bincount.MaxArrays+1] = d.input(d.batch(shape)...)
	}
	axes := []int{d.mostly(0), d.mostly(-1)}
	naxes := pick[int32](d, -1, -1, 0, 1, 2)
	op := opMatmul
	for declarations[op].name != "bincount" {
		op++
	}
	return request{op, inputs, func(in []*cArray) unsafe.Pointer {
		return unsafe.Pointer(&bincountArgs{[bincount.MaxArrays]*cArray(in), minlength, in[bincount.MaxArrays], &axes[0], naxes, 0, in[bincount.MaxArrays+1], nil})
	}}
}

// tryTable is try for bincount.
func tryTable(t *testing.T, tape []byte) (compared bool) {
	d := &drawer{testkit.NewArena(t), tape}
	defer d.Free()
	d.Rand = rand.New(rand.NewPCG(uint64(d.below(256)), 0))
	c := trial{t, d, d.bincount(), tape, 0}
	got := c.table(c.inputs)
	if got == nil || slices.ContainsFunc(c.inputs, func(v *array.View) bool { return v != nil && v.Len() > maxElements }) {
		return false
	}
	copies := make([]*array.View, len(c.inputs))
	for i, v := range c.inputs {
		if v != nil {
			copies[i] = contiguous(v)
		}
	}
	if want := c.table(copies); want == nil || !slices.Equal(got.Shape, want.Shape) || !bytes.Equal(contents(got), contents(want)) {
		c.fail("the result differs from that on contiguous copies")
	}
	return true
}

// table plans, counts and runs, and returns the result unless a step refused or it is too large.
func (c trial) table(inputs []*array.View) *array.View {
	in := make([]*cArray, len(inputs))
	for i, v := range inputs {
		if v != nil {
			in[i] = describe(v)
		}
	}
	step := &cStep{op: c.op, args: c.args(in)}
	if c.call(step) != ok {
		return nil
	}
	if step.cost < 0 || step.workspaceBytes < 0 {
		c.fail("the plan has overflowed: %+v", *step)
	}
	workspace := make([]int, step.workspaceBytes/8)
	step.context = &cContext{size: unsafe.Sizeof(cContext{}), workspace: testkit.Pointer(workspace), workspaceBytes: step.workspaceBytes}
	if step.todo = toCount; step.cost > maxCost {
		c.todo = mayDetach
	}
	if c.call(step) != ok {
		return nil
	}
	result := &step.outlines[0]
	shape := slices.Clone(result.shape[:result.ndim])
	if array.Product(array.Product(shape...), 8) > maxBytes {
		return nil
	}
	out := array.Contiguous(testkit.Pointer(c.Bytes(8*array.Product(shape...))), result.dtype.Type(), shape)
	if !c.run(step.args, step.context, []*array.View{&out}, false) {
		return nil
	}
	return &out
}
