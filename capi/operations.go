package main

/*
#include "entry.h"

typedef struct { const char *name; int results; } declaration;

#define DECLARATION(op, name, args_type, results) [op] = {#name, results},
static declaration declared(int op) {
	return (declaration[]){GK_OPERATIONS(DECLARATION)}[op];
}
*/
import "C"

import (
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/cuda"
	"gokern/pkg/distance"
	"gokern/pkg/linalg"
	"gokern/pkg/mask"
	"gokern/pkg/matmul"
	"gokern/pkg/nonzero"
	"gokern/pkg/operation"
)

// declarations is GK_OPERATIONS, by opcode.
var declarations = func() (all [C.GK_OP_END]struct {
	name    string
	results int
}) {
	for op := range all {
		d := C.declared(C.int(op))
		all[op].name, all[op].results = C.GoString(d.name), int(d.results)
	}
	return all
}()

// A binding converts the arguments of one operation, and prepares it.
type binding func(f *frame) (operation.Call, error)

// The length on the left is the header's, and that on the right is counted, so an
// operation that has no binding does not compile.
var bindings [C.GK_OP_END]binding = [...]binding{
	C.GK_OP_COUNT_NONZERO: func(f *frame) (operation.Call, error) {
		a := args[C.gk_count_nonzero_args](f)
		v, where := f.subject(a.a, a.condition, "a")
		return prepare(f, nonzero.Count{A: v, Condition: where, Axes: axes(a.axes, a.naxes), KeepDims: a.keepdims != 0})
	},
	C.GK_OP_NONZERO: func(f *frame) (operation.Call, error) {
		a := args[C.gk_nonzero_args](f)
		v, where := f.subject(a.a, a.condition, "a")
		return prepare(f, nonzero.Find{A: v, Condition: where, Form: nonzero.Form(a.form), Size: size(a.size), Fill: int(a.fill_value)})
	},
	C.GK_OP_BOOLEAN_MASK: func(f *frame) (operation.Call, error) {
		return prepare(f, f.selection("a"))
	},
	C.GK_OP_BOOLEAN_SCATTER: func(f *frame) (operation.Call, error) {
		return prepare(f, mask.Scatter(f.selection("values")))
	},
	C.GK_OP_CDIST: func(f *frame) (operation.Call, error) {
		a := args[C.gk_cdist_args](f)
		return prepare(f, distance.All{XA: f.view(a.xa, "XA"), XB: f.view(a.xb, "XB"), Metric: metric(a.metric, a.p),
			DType: array.DType(a.dtype), W: f.optional(a.w, "w"), V: f.optional(a.v, "V"), VI: f.optional(a.vi, "VI"), Packed: a.packed != 0,
			Box: f.optional(a.box, "box")})
	},
	C.GK_OP_CDIST_GRADIENT: func(f *frame) (operation.Call, error) {
		a := args[C.gk_cdist_gradient_args](f)
		return prepare(f, distance.Gradient{XA: f.view(a.xa, "XA"), XB: f.view(a.xb, "XB"),
			Weights: f.view(a.weights, "weights"), Distances: f.optional(a.distances, "distances"), P: float64(a.p)})
	},
	C.GK_OP_NEAREST: func(f *frame) (operation.Call, error) {
		a := args[C.gk_nearest_args](f)
		return prepare(f, distance.KNearest{Search: f.search(a.queries, a.points, metric(a.metric, a.p), &a.options, a.parts, &a.filter, a.box),
			K: int(a.k), Radius: (*float64)(a.radius)})
	},
	C.GK_OP_BATCHED_MATMUL: func(f *frame) (operation.Call, error) {
		a := args[C.gk_matmul_args](f)
		return prepare(f, matmul.Product{A: f.view(a.a, "a"), B: f.view(a.b, "b"), Add: f.optional(a.add, "add"), DType: array.DType(a.dtype)})
	},
	C.GK_OP_PDIST: func(f *frame) (operation.Call, error) {
		a := args[C.gk_pdist_args](f)
		return prepare(f, distance.Condensed{X: f.view(a.x, "X"), Metric: metric(a.metric, a.p),
			DType: array.DType(a.dtype), W: f.optional(a.w, "w"), V: f.optional(a.v, "V"), VI: f.optional(a.vi, "VI"), Packed: a.packed != 0,
			Box: f.optional(a.box, "box")})
	},
	C.GK_OP_WITHIN: func(f *frame) (operation.Call, error) {
		return prepare(f, f.within())
	},
	C.GK_OP_COUNT_WITHIN: func(f *frame) (operation.Call, error) {
		return prepare(f, distance.CountWithin(f.within()))
	},
	C.GK_OP_INDEX: func(f *frame) (operation.Call, error) {
		a := args[C.gk_index_args](f)
		return prepare(f, distance.Index{Points: f.view(a.points, "points"), Metric: metric(a.metric, a.p),
			DType: array.DType(a.dtype), Packed: a.packed != 0,
			Box: f.optional(a.box, "box")})
	},
	C.GK_OP_INDEX_POINTS: func(f *frame) (operation.Call, error) {
		a := args[C.gk_index_points_args](f)
		return prepare(f, distance.IndexPoints{Index: f.parts(a.index, a.parts)})
	},
	C.GK_OP_INDEX_IDS: func(f *frame) (operation.Call, error) {
		a := args[C.gk_index_points_args](f)
		return prepare(f, distance.IndexIDs{Index: f.parts(a.index, a.parts)})
	},
	C.GK_OP_INDEX_INFO: func(f *frame) (operation.Call, error) {
		return prepare(f, distance.IndexInfo{Last: f.view(args[C.gk_index_info_args](f).last, "last")})
	},
	C.GK_OP_INDEX_ADD: func(f *frame) (operation.Call, error) {
		a := args[C.gk_index_change_args](f)
		return prepare(f, distance.IndexAdd{Index: f.parts(a.index, a.parts), Points: f.view(a.items, "points")})
	},
	C.GK_OP_INDEX_REMOVE: func(f *frame) (operation.Call, error) {
		a := args[C.gk_index_change_args](f)
		return prepare(f, distance.IndexRemove{Index: f.parts(a.index, a.parts), IDs: f.view(a.items, "ids")})
	},
	C.GK_OP_INDEX_SAVE: func(f *frame) (operation.Call, error) {
		a := args[C.gk_index_save_args](f)
		return prepare(f, distance.IndexSave{Index: f.parts(a.index, a.parts), Notes: f.optional(a.notes, "notes"), Bare: a.bare != 0})
	},
	C.GK_OP_INDEX_LOAD: func(f *frame) (operation.Call, error) {
		return prepare(f, distance.IndexLoad{File: f.view(args[C.gk_index_load_args](f).file, "file")})
	},
	C.GK_OP_BINCOUNT: func(f *frame) (operation.Call, error) {
		return prepare(f, f.table())
	},
	C.GK_OP_FARTHEST_POINTS: func(f *frame) (operation.Call, error) {
		a := args[C.gk_farthest_points_args](f)
		return prepare(f, distance.Farthest{Points: f.view(a.points, "points"), K: int(a.k), Start: int(a.start)})
	},
	C.GK_OP_SOLVE: func(f *frame) (operation.Call, error) {
		a := args[C.gk_solve_args](f)
		return prepare(f, linalg.Solve{A: f.view(a.a, "a"), B: f.view(a.b, "b")})
	},
	C.GK_OP_INV:      square[linalg.Inverse],
	C.GK_OP_DET:      square[linalg.Determinant],
	C.GK_OP_SLOGDET:  square[linalg.LogDeterminant],
	C.GK_OP_CHOLESKY: symmetric[linalg.Cholesky],
	C.GK_OP_EIGH:     symmetric[linalg.Eigen],
	C.GK_OP_EIGVALSH: symmetric[linalg.Eigenvalues],
}

// args returns the step's arguments. If the caller's structure is shorter than T, the
// fields that it lacks are zero.
func args[T any](f *frame) *T {
	given := required[T](f.step.args, "args")
	if uintptr(f.step.args_size) >= unsafe.Sizeof(*given) {
		return given
	}
	whole := array.New[T](&f.arena)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(whole)), f.step.args_size), unsafe.Slice((*byte)(f.step.args), f.step.args_size))
	return whole
}

// prepare prepares op where its arrays are. As a generic function it spares op a trip to the heap.
func prepare[Op operation.Operation](f *frame, op Op) (operation.Call, error) {
	f.viewResults()
	if f.onDevice() {
		return cuda.Operation{Of: op, Device: int(f.device.index), Stream: f.stream}.Prepare(&f.arena, f.out)
	}
	return op.Prepare(&f.arena, f.out)
}

func axes(list *C.int64_t, n C.int32_t) []int {
	switch {
	case n == C.GK_ALL_AXES:
		return nil
	case n < 0:
		panic(array.BadValue.Errorf("naxes is negative: %d", n))
	}
	return ints(list, n, "axes", "")
}

func size(n C.int64_t) array.Size {
	if n == C.GK_SIZE_EXACT {
		return array.Size{}
	}
	return array.Size{Fixed: true, N: int(n)}
}

func (f *frame) selection(name string) mask.Select {
	a := args[C.gk_mask_args](f)
	v := f.view(a.a, name)
	marks, where := f.subject(a.mask, a.condition, "mask")
	fill := a.fill_value
	if fill == nil && (f.step.out == nil || f.todo&C.GK_NEW_RESULTS != 0) { // they hold nothing to keep
		fill = array.Zero
	}
	return mask.Select{A: v, Mask: marks, Condition: where, Axis: int(a.axis), Size: size(a.size), Fill: fill}
}

// search converts what all searches have.
func (f *frame) search(queries, points *C.gk_array, m distance.Metric, options *C.gk_search_options,
	parts C.int64_t, filter *C.gk_search_filter, box *C.gk_array) distance.Search {
	s := distance.Search{Metric: m, DType: array.DType(options.dtype), Packed: options.packed != 0, Self: options.self != 0}
	if !s.Self || queries != nil {
		s.Queries = f.view(queries, "queries")
	}
	if options.index == nil || points != nil {
		s.Points = f.view(points, "points")
	}
	if s.Box = f.optional(box, "box"); options.index != nil {
		s.Index = f.parts(options.index, parts)
	}
	if filter.where != nil || filter.condition != nil {
		s.Where, s.Condition = f.subject(filter.where, filter.condition, "where")
	}
	return s
}

// parts converts those of an index.
func (f *frame) parts(first *C.gk_array, n C.int64_t) distance.Parts {
	if n < 0 || n > C.GK_MAX_PARTS {
		panic(array.BadValue.Errorf("the index has %d parts, not 1 to %d", n, C.GK_MAX_PARTS))
	}
	given, parts := unsafe.Slice(required[C.gk_array](unsafe.Pointer(first), "index"), max(n, 1)), array.New[[distance.MaxParts]*array.View](&f.arena)
	for i := range given {
		parts[i] = f.view(&given[i], "index")
	}
	return parts[:len(given)]
}

func (f *frame) within() distance.Within {
	a := args[C.gk_within_args](f)
	return distance.Within{Search: f.search(a.queries, a.points, metric(a.metric, a.p), &a.options, a.parts, &a.filter, a.box),
		Radius: float64(a.radius), Radii: f.optional(a.radii, "radius")}
}
