// Command capi is the Go half of the C ABI, built with -buildmode=c-shared. The C
// front loads it and sends every request through gokern_enter. It converts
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

//export gokern_enter
func gokern_enter(request *C.gk_request) {
	debug.SetPanicOnFault(true)
	defer func() {
		if r := recover(); r != nil {
			report(request, parallel.Recovered(r))
		}
	}()
	request.status = C.GK_OK
	if err := dispatch(request); err != nil {
		report(request, err)
	}
}

func dispatch(request *C.gk_request) error {
	switch request.kind {
	case C.GK_STEP:
		return takeStep((*C.gk_step)(request.result))
	case C.GK_WAIT:
		return wait((*C.gk_step)(request.result))
	case C.GK_CANCEL:
		return cancel((*C.gk_step)(request.result))
	case C.GK_HELP:
		help((*C.gk_lent_thread)(request.args))
		return nil
	case C.GK_DESCRIBE_METRIC:
		return describeMetric((*C.gk_metric)(request.args), required[C.gk_metric_info](request.result, "info"))
	case C.GK_CONFIGURE:
		return configure((*C.gk_settings)(request.args))
	case C.GK_ADMIT_THREAD:
		admitCaller()
		return nil
	case C.GK_SET_THREADS:
		return parallel.SetThreads(*(*int)(request.args))
	case C.GK_GET_THREADS:
		*required[int](request.result, "threads") = parallel.Threads()
		return nil
	case C.GK_INFO:
		return info(required[C.gk_info](request.result, "info"))
	}
	return array.Internal.Errorf("unknown request %d", request.kind)
}

// required returns p as a pointer to T. Like the other conversions of arguments
// it fails by panicking with an error, which gokern_enter reports.
func required[T any](p unsafe.Pointer, name string) *T {
	if p == nil {
		panic(array.BadValue.Errorf("%s is NULL", name))
	}
	return (*T)(p)
}

func report(request *C.gk_request, err error) {
	request.status = C.GK_ERROR_INTERNAL
	if e, ok := errors.AsType[*array.Error](err); ok {
		request.status = C.gk_status(e.Code)
	}
	if request.error != nil {
		setText(request.error.message[:], nameOf(request)+": "+err.Error())
	}
}

// nameOf returns the word that begins a request's messages.
func nameOf(request *C.gk_request) string {
	switch request.kind {
	case C.GK_STEP, C.GK_WAIT, C.GK_CANCEL:
		return declarations[(*C.gk_step)(request.result).op].name
	case C.GK_DESCRIBE_METRIC:
		return "describe_metric"
	case C.GK_SET_THREADS:
		return "set_num_threads"
	case C.GK_GET_THREADS:
		return "get_num_threads"
	case C.GK_INFO:
		return "info"
	}
	return "gokern"
}

// setText stores as much of text as fits, with a closing NUL.
func setText(dst []C.char, text string) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&dst[0])), len(dst))
	bytes[copy(bytes[:len(bytes)-1], text)] = 0
}
