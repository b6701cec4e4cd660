package main

// #include "entry.h"
import "C"

import (
	"cmp"
	"unsafe"

	"gokern/pkg/array"
)

// takeStep prepares a call, and does as much of it as the step asks for.
func takeStep(step *C.gk_step) error {
	f := newFrame(step)
	var err error
	if f.call, err = bindings[step.op](f); err == nil {
		err = f.advance()
	}
	if step.detached == 0 {
		f.release()
	}
	return err
}

func (f *frame) advance() (err error) {
	plan := f.call.Result(0)
	switch {
	case f.todo&C.GK_IF_SMALL != 0:
		err = f.workIfSmall(plan)
	case f.todo&C.GK_DETACH != 0 && f.isLong(plan):
		f.detach()
		return nil
	default:
		err = f.work()
	}
	if err == nil {
		f.report()
	}
	return err
}

func (f *frame) isLong(plan *array.Plan) bool {
	return f.todo&(C.GK_COUNT|C.GK_RUN) != 0 && !f.onDevice() && plan.Cost/f.context.Threads(plan.Cost) >= C.GK_LONG_COST
}

// work counts and runs, as far as those are to do.
func (f *frame) work() (err error) {
	if f.todo&C.GK_COUNT != 0 {
		if err = f.takeCount(); err != nil {
			return err
		}
	}
	if f.todo&C.GK_RUN != 0 && (f.out[0] != nil || f.placeResults()) {
		f.todo &^= C.GK_RUN
		f.ran = true
		return f.call.Run(&f.context, f.out)
	}
	return nil
}

func (f *frame) takeCount() (err error) {
	f.count, err = f.call.Count(&f.context)
	f.todo, f.counted = f.todo&^C.GK_COUNT, true
	return err
}

// workIfSmall is work in the step's buffer, as far as the call is small, if its workspace fits.
func (f *frame) workIfSmall(plan *array.Plan) error {
	if f.onDevice() || cmp.Or(plan.CountCost, plan.Cost) >= C.GK_SMALL_COST || plan.Workspace > int(f.step.buffer_bytes) {
		return nil
	}
	buffer := unsafe.Slice((*byte)(f.step.buffer), f.step.buffer_bytes)
	f.context.Workspace, f.spare = buffer[:plan.Workspace], buffer[plan.Workspace:]
	if plan.Cost >= C.GK_SMALL_COST {
		err := f.takeCount()
		if plan.Cost >= C.GK_LONG_COST { // it may be detached, and then needs a workspace that is not on the stack
			f.todo, f.counted = f.todo|C.GK_COUNT, false
		}
		if err != nil || plan.Cost >= C.GK_SMALL_COST {
			return err
		}
	}
	return f.work()
}

// placeResults puts the results in the rest of the buffer, if they fit.
func (f *frame) placeResults() bool {
	const alignment = 16
	f.outline()
	outlines, used := f.step.outlines[:f.step.results], 0
	for i := range outlines {
		used += array.RoundUp(min(int(outlines[i].bytes), len(f.spare)), alignment)
	}
	if used >= len(f.spare) {
		return false
	}
	used = 0
	for i := range outlines {
		o := &outlines[i]
		v := f.newView()
		v.Data, v.Type = unsafe.Pointer(&f.spare[used]), f.call.Result(i).Type
		v.Shape, v.Strides = axesOf(&o.shape)[:o.ndim], axesOf(&o.strides)[:o.ndim]
		o.offset = C.int64_t(len(f.context.Workspace) + used)
		used += array.RoundUp(int(o.bytes), alignment)
		f.out[i] = v
	}
	return true
}

// report tells the front how far the call has got, and if it is to go on, what it needs.
func (f *frame) report() {
	f.step.todo, f.step.count = f.todo, C.int64_t(f.count)
	if !f.ran {
		plan := f.call.Result(0)
		f.step.workspace_bytes, f.step.cost, f.step.device = C.int64_t(plan.Workspace), C.int64_t(plan.Cost), f.device
		f.outline()
	}
}

// outline describes the results to the front. It panics with an error if the count
// has made one too large.
func (f *frame) outline() {
	f.step.results = C.int32_t(declarations[f.step.op].results)
	for i := range f.step.outlines[:f.step.results] {
		plan, o := f.call.Result(i), &f.step.outlines[i]
		shape := axesOf(&o.shape)[:len(plan.Shape)]
		copy(shape, plan.Shape)
		o.scan_axis = -1
		if plan.Scanned && f.counted {
			shape[plan.ScanAxis] = f.count
		} else if plan.Scanned {
			o.scan_axis = C.int64_t(plan.ScanAxis)
		}
		bytes, err := array.ResultBytes(plan.Type, shape)
		if err != nil {
			panic(err)
		}
		array.DenseStrides(axesOf(&o.strides), shape, plan.Type.Size, plan.Fortran)
		o.dtype, o.ndim, o.itemsize = C.gk_dtype(plan.Type.DType), C.int32_t(len(shape)), C.int64_t(plan.Type.Size)
		o.flags, o.bytes, o.offset = 0, C.int64_t(bytes), -1
		if plan.Type.Swapped {
			o.flags = C.GK_BYTESWAPPED
		}
	}
}

func axesOf(values *[C.GK_MAX_DIMS]C.int64_t) []int {
	return (*[array.MaxDims]int)(unsafe.Pointer(values))[:]
}
