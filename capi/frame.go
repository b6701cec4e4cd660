package main

/*
#include "entry.h"

static inline int call_poll(int (*poll)(void *), void *arg) { return poll(arg); }
*/
import "C"

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A frame holds one call's arguments in their Go form. Frames are reused, so
// that a small call allocates next to nothing.
type frame struct {
	call    *C.gk_call
	c       C.gk_context
	context parallel.Context
	poll    func() bool
	views   [6]array.View // cdist has the most
	used    int
	device  C.gk_device // of the views
}

var frames = sync.Pool{New: func() any {
	f := new(frame)
	f.poll = func() bool { return C.call_poll(f.c.poll, f.c.poll_arg) != 0 }
	return f
}}

func newFrame(call *C.gk_call) *frame {
	f := frames.Get().(*frame)
	f.call = call
	if call.context == nil {
		return f
	}
	if call.context.size >= C.sizeof_gk_context {
		f.c = *call.context
	} else if err := copySized(&f.c, call.context, call.context.size, "context"); err != nil {
		panic(err)
	}
	if f.c.max_threads < 0 {
		panic(array.BadValue.Errorf("context.max_threads is negative: %d", f.c.max_threads))
	}
	f.context.MaxThreads = int(f.c.max_threads)
	if f.c.workspace != nil {
		f.context.Workspace = unsafe.Slice((*byte)(f.c.workspace), min(f.c.workspace_bytes, math.MaxInt/2))
	}
	if f.c.poll != nil {
		f.context.Poll = f.poll
	}
	return f
}

// release forgets the caller's memory, whose addresses Go may come to own.
func (f *frame) release() {
	clear(f.views[:f.used])
	f.call, f.c, f.context, f.used, f.device = nil, C.gk_context{}, parallel.Context{}, 0, C.gk_device{}
	frames.Put(f)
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
	v := &f.views[f.used]
	f.used++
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
		*v = array.Contiguous(v.Data, v.Type, v.Shape)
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
