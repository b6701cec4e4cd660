package main

// #include "entry.h"
import "C"

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/cuda"
	"gokern/pkg/distance"
	"gokern/pkg/mask"
	"gokern/pkg/matmul"
	"gokern/pkg/nonzero"
	"gokern/pkg/parallel"
)

type operation interface {
	Plan(out *array.View) (array.Plan, error)
	Run(ctx *parallel.Context, out *array.View) error
}

func (f *frame) operate() error {
	switch f.call.op &^ C.GK_OP_PLAN {
	case C.GK_OP_SCAN:
		a := f.view((*C.gk_array)(f.call.args), "mask")
		if f.onDevice() {
			return cuda.Scan(f.deviceContext(), a, (*int)(f.call.result))
		}
		count := required[int](f.call.result, "count")
		n, err := nonzero.Scan(&f.context, a)
		if err == nil {
			*count = n
		}
		return err
	case C.GK_OP_COUNT_NONZERO:
		a := args[C.gk_count_nonzero_args](f)
		op := nonzero.Count{A: f.view(a.a, "a"), KeepDims: a.keepdims != 0}
		if a.naxes < C.GK_ALL_AXES {
			return array.BadValue.Errorf("naxes is negative: %d", a.naxes)
		}
		if a.naxes != C.GK_ALL_AXES {
			op.Axes = ints(a.axes, a.naxes, "axes", "")
		}
		return perform(f, op)
	case C.GK_OP_NONZERO:
		a := args[C.gk_nonzero_args](f)
		return perform(f, nonzero.Find{A: f.view(a.a, "a"), Form: nonzero.Form(a.form), Size: size(a.size), Fill: int(a.fill_value)})
	case C.GK_OP_BOOLEAN_MASK:
		return perform(f, f.selection("a"))
	case C.GK_OP_BOOLEAN_SCATTER:
		return perform(f, mask.Scatter(f.selection("values")))
	case C.GK_OP_CDIST:
		a := args[C.gk_cdist_args](f)
		return perform(f, distance.All{XA: f.view(a.xa, "XA"), XB: f.view(a.xb, "XB"), Metric: metric(a.metric, a.p),
			DType: array.DType(a.dtype), W: f.optional(a.w, "w"), V: f.optional(a.v, "V"), VI: f.optional(a.vi, "VI")})
	case C.GK_OP_CDIST_GRADIENT:
		a := args[C.gk_cdist_gradient_args](f)
		return perform(f, distance.Gradient{XA: f.view(a.xa, "XA"), XB: f.view(a.xb, "XB"),
			Weights: f.view(a.weights, "weights"), Distances: f.optional(a.distances, "distances"), P: float64(a.p)})
	case C.GK_OP_NEAREST:
		return f.nearest()
	case C.GK_OP_BATCHED_MATMUL:
		a := args[C.gk_matmul_args](f)
		return perform(f, matmul.Product{A: f.view(a.a, "a"), B: f.view(a.b, "b"), DType: array.DType(a.dtype)})
	}
	return array.Internal.Errorf("unknown operation %d", f.call.op)
}

func args[T any](f *frame) *T { return required[T](f.call.args, "args") }

func size(n C.int64_t) array.Size {
	if n == C.GK_SIZE_EXACT {
		return array.Size{}
	}
	return array.Size{Fixed: true, N: int(n)}
}

func (f *frame) selection(name string) mask.Select {
	a := args[C.gk_mask_args](f)
	return mask.Select{A: f.view(a.a, name), Mask: f.view(a.mask, "mask"), Axis: int(a.axis), Size: size(a.size), Fill: a.fill_value}
}

func metric(name *C.char, p *C.double) distance.Metric {
	m := distance.Metric{Name: C.GoString(name), P: (*float64)(p)}
	if name != nil && m.Name == "" {
		panic(array.BadValue.Errorf("the metric's name is empty"))
	}
	return m
}

// nearest is perform for the one operation with two results.
func (f *frame) nearest() error {
	a := args[C.gk_nearest_args](f)
	op := distance.Nearest{Queries: f.view(a.queries, "queries"), Points: f.view(a.points, "points"),
		K: int(a.k), Metric: metric(a.metric, a.p)}
	var distances, indices *array.View
	if f.call.out != nil || !f.planning() {
		out := required[[2]C.gk_array](unsafe.Pointer(f.call.out), "out")
		distances, indices = f.view(&out[0], "out[0]"), f.view(&out[1], "out[1]")
	}
	if f.onDevice() {
		return f.nearestOnDevice(cuda.Nearest(op), distances, indices)
	}
	if !f.planning() {
		return op.Run(&f.context, distances, indices)
	}
	return f.setPlan(op.Plan(distances, indices))
}

func (f *frame) planning() bool { return f.call.op&C.GK_OP_PLAN != 0 }

// perform plans or runs op. As a generic function it spares op a trip to the heap.
func perform[Op operation](f *frame, op Op) error {
	if f.onDevice() {
		return f.performOnDevice(op)
	}
	if !f.planning() {
		return op.Run(&f.context, f.view(f.call.out, "out"))
	}
	return f.setPlan(op.Plan(f.optional(f.call.out, "out")))
}

// setPlan hands a plan to the caller, unless there is an error in its place.
func (f *frame) setPlan(p array.Plan, err error) error {
	if err != nil {
		return err
	}
	plan := required[C.gk_plan](f.call.result, "plan")
	plan.dtype, plan.ndim = C.gk_dtype(p.Type.DType), C.int32_t(len(p.Shape))
	plan.workspace_bytes, plan.cost, plan.scan_axis = C.int64_t(p.Workspace), C.int64_t(p.Cost), -1
	if p.Scanned {
		plan.scan_axis = C.int64_t(p.ScanAxis)
	}
	copy(unsafe.Slice((*int)(unsafe.Pointer(&plan.shape)), C.GK_MAX_DIMS), p.Shape)
	return nil
}
