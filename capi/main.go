// Command capi is the Go half of the C ABI, built with -buildmode=c-shared. The C
// front loads it and sends every call through gokern_enter. It converts
// arguments, calls package pkg, and turns errors and panics into statuses.
package main

// #include "entry.h"
import "C"

import (
	"errors"
	"runtime/debug"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

func main() {}

// names begin the messages of each operation.
var names = [...]string{
	C.GK_OP_CONFIGURE:       "gokern",
	C.GK_OP_SET_THREADS:     "set_num_threads",
	C.GK_OP_GET_THREADS:     "get_num_threads",
	C.GK_OP_INFO:            "info",
	C.GK_OP_SCAN:            "scan",
	C.GK_OP_COUNT_NONZERO:   "count_nonzero",
	C.GK_OP_NONZERO:         "nonzero",
	C.GK_OP_BOOLEAN_MASK:    "boolean_mask",
	C.GK_OP_BOOLEAN_SCATTER: "boolean_scatter",
	C.GK_OP_CDIST:           "cdist",
	C.GK_OP_CDIST_GRADIENT:  "cdist_gradient",
	C.GK_OP_NEAREST:         "nearest",
	C.GK_OP_BATCHED_MATMUL:  "batched_matmul",
}

//export gokern_enter
func gokern_enter(call *C.gk_call) {
	debug.SetPanicOnFault(true)
	defer func() {
		if r := recover(); r != nil {
			report(call, parallel.Recovered(r))
		}
	}()
	call.status = C.GK_OK
	if err := dispatch(call); err != nil {
		report(call, err)
	}
}

func dispatch(call *C.gk_call) error {
	switch call.op {
	case C.GK_OP_CONFIGURE:
		return configure((*C.gk_settings)(call.args))
	case C.GK_OP_SET_THREADS:
		return parallel.SetThreads(*(*int)(call.args))
	case C.GK_OP_GET_THREADS:
		*required[int](call.result, "threads") = parallel.Threads()
		return nil
	case C.GK_OP_INFO:
		return info(required[C.gk_info](call.result, "info"))
	}
	f := newFrame(call)
	err := f.operate()
	f.release()
	return err
}

// required returns p as a pointer to T. Like the other conversions of arguments
// it fails by panicking with an error, which gokern_enter reports.
func required[T any](p unsafe.Pointer, name string) *T {
	if p == nil {
		panic(array.BadValue.Errorf("%s is NULL", name))
	}
	return (*T)(p)
}

func report(call *C.gk_call, err error) {
	call.status = C.GK_ERROR_INTERNAL
	if e, ok := errors.AsType[*array.Error](err); ok {
		call.status = C.gk_status(e.Code)
	}
	if call.error != nil {
		setText(call.error.message[:], names[call.op&^C.GK_OP_PLAN]+": "+err.Error())
	}
}

// setText stores as much of text as fits, with a closing NUL.
func setText(dst []C.char, text string) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&dst[0])), len(dst))
	bytes[copy(bytes[:len(bytes)-1], text)] = 0
}
