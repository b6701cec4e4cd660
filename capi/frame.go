package main

// #include "entry.h"
import "C"

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// A frame holds one step's arguments in their Go form. Frames are reused, so that a
// small call allocates nothing.
type frame struct {
	state
	views  []*array.View // the first few are in use, and the rest are zero
	arena  array.Arena
	lender func(threads int, work func(index int)) // the method lend, bound once
}

// state is the part of a frame that starts as zero.
type state struct {
	step    *C.gk_step
	context parallel.Context
	stream  uintptr     // may be 1 or 2, which must never be on Go's stack as a pointer
	used    int         // of the views
	device  C.gk_device // of those
	spare   []byte      // room for the results

	call         operation.Call
	out          operation.Results
	todo         C.int32_t
	count        int
	counted, ran bool
}

var frames = sync.Pool{New: func() any {
	f := new(frame)
	f.lender = f.lend
	return f
}}

func newFrame(step *C.gk_step) *frame {
	f := frames.Get().(*frame)
	f.step, f.todo, f.context.Arena = step, step.todo, &f.arena
	if step.context != nil {
		f.readContext(step.context)
	}
	return f
}

func (f *frame) readContext(c *C.gk_context) {
	if c.size < C.sizeof_gk_context {
		whole := array.New[C.gk_context](&f.arena)
		if err := copySized(whole, c, c.size, "context"); err != nil {
			panic(err)
		}
		c = whole
	}
	if c.max_threads < 0 {
		panic(array.BadValue.Errorf("context.max_threads is negative: %d", c.max_threads))
	}
	f.context.MaxThreads = int(c.max_threads)
	if c.workspace != nil {
		f.context.Workspace = unsafe.Slice((*byte)(c.workspace), min(c.workspace_bytes, math.MaxInt/2))
	}
	if c.lend != nil {
		f.context.Lend = f.lender
	}
	f.stream = *(*uintptr)(unsafe.Pointer(&c.stream))
}

// release forgets the caller's memory, whose addresses Go may come to own.
func (f *frame) release() {
	for _, v := range f.views[:f.used] {
		*v = array.View{}
	}
	f.arena.Reset()
	f.state = state{}
	frames.Put(f)
}

// viewResults converts the step's out, if it has one.
func (f *frame) viewResults() {
	if f.step.out == nil {
		return
	}
	out := unsafe.Slice(f.step.out, declarations[f.step.op].results)
	for i := range out {
		name := "out"
		if len(out) > 1 {
			name = [...]string{"out[0]", "out[1]", "out[2]"}[i]
		}
		f.out[i] = f.view(&out[i], name)
	}
}

// newView returns a zero View that lasts until f is released.
func (f *frame) newView() *array.View {
	if f.used == len(f.views) {
		f.views = append(f.views, new(array.View))
	}
	f.used++
	return f.views[f.used-1]
}

// view converts an array. The operation checks what an array.View can express.
func (f *frame) view(a *C.gk_array, name string) *array.View {
	required[C.gk_array](unsafe.Pointer(a), name)
	dtype := array.DType(a.dtype)
	if a.device != f.device {
		f.place(a.device, name)
	}
	switch {
	case a.ndim < 0 || a.ndim > C.GK_MAX_DIMS:
		panic(array.BadValue.Errorf("%s has %d dimensions, not 0 to %d", name, a.ndim, C.GK_MAX_DIMS))
	case a.flags&^C.GK_BYTESWAPPED != 0:
		panic(array.BadValue.Errorf("%s has the unknown flags %#x", name, a.flags))
	}
	v := f.newView()
	v.Type = array.Type{DType: dtype, Size: int(a.itemsize)}
	if dtype.Numeric() {
		v.Type.Size = dtype.Size()
	}
	v.Type.Swapped = a.flags != 0 && v.Type.Size > 1
	v.Shape = ints(a.shape, a.ndim, name, ".shape")
	address := *(*uintptr)(unsafe.Pointer(&a.data))
	switch {
	case address >= firstPage:
		v.Data = a.data
	case slices.Contains(v.Shape, 0): // PyTorch gives these NULL, and Rust their alignment
		v.Data, v.Strides = unsafe.Pointer(&noSteps), noSteps[:a.ndim]
		return v
	case address != 0:
		panic(array.Fault.Errorf("%s has elements at the address %#x", name, address))
	}
	if a.strides == nil {
		v.Strides = array.DenseStrides(f.arena.Ints(len(v.Shape)), v.Shape, v.Type.Size, false)
	} else {
		v.Strides = ints(a.strides, a.ndim, name, ".strides")
	}
	return v
}

// firstPage holds no memory. Go aborts if it grows a stack that has a pointer into it.
const firstPage = 4096

// noSteps is the address and the strides of an empty array that has no memory. With the
// caller's strides, a step from any address might point the collector at a free object.
var noSteps [array.MaxDims]int

func (f *frame) optional(a *C.gk_array, name string) *array.View {
	if a == nil {
		return nil
	}
	return f.view(a, name)
}

func ints(p *C.int64_t, n C.int32_t, name, field string) []int {
	if n == 0 {
		return []int{}
	}
	if p == nil {
		panic(array.BadValue.Errorf("%s%s is NULL", name, field))
	}
	return unsafe.Slice((*int)(unsafe.Pointer(p)), n)
}
